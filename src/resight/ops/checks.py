"""Data checks: which expectations a table must meet, and what follows if it does not. `validation` runs them.

In the train journey, the pair table is checked before any forest is fitted. The suites are the JSON files in
`data_checks/`, in Great Expectations' format with three additions under `meta`:

- a suite's `view` names the form of the table that it checks (see `_views`);
- an expectation's `columns` is a regular expression, and the expectation is repeated for each column that it matches;
- an expectation's `advice` tells the user what to do if it fails.

`check_ranges` serves `resight drift`.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from resight.evaluation.missing_metadata import missing_rate_gaps
from resight.evaluation.pages import write_page
from resight.features.feature_file import FileFeatures
from resight.ops.config import ChecksConfig
from resight.ops.validation import IN_RANGE, PRESENT, BadExpectation, Check, run_suite
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.runtime.files import bundled
from resight.training.pair_table import BOOKKEEPING


class ChecksFailed(InputError):
    """The pair table broke an expectation."""


def check_pair_table(table: pd.DataFrame, names: list[str], limits: ChecksConfig, cache: Cache) -> list[Check]:
    """Return the outcome of every expectation in `data_checks/`. `names` are the features that the table must have."""
    parameters = {
        "columns": [*BOOKKEEPING, *names],
        "min_pairs": limits.min_pairs,
        "min_class_share": limits.min_class_share,
        "min_present_metadata": 1 - limits.max_nan_metadata,
        "max_nan_metadata_gap": limits.max_nan_metadata_gap,
        "min_present_statistics": 1 - limits.max_nan_statistics,
    }
    views = _views(table)
    checks = []
    for path in sorted(bundled("data_checks").glob("*.json")):
        try:
            suite = json.loads(path.read_bytes())
            checks += run_suite(suite["name"], suite["expectations"], views[suite["meta"]["view"]], cache, parameters)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, re.error, BadExpectation) as error:
            reason = error if isinstance(error, BadExpectation) else repr(error)
            raise InputError(f"The suite {path} cannot be read: {reason}") from error
    return checks


def check_feature_files(table: pd.DataFrame, groups: Sequence[FileFeatures], cache: Cache) -> list[Check]:
    """Return whether each feature of the user's files has any values, and keeps to the range that its file gives."""
    checks = []
    for group in groups:
        empty = {"advice": f"A feature of {group.file} is NaN for every pair. Correct its measure, or remove the name."}
        outside = {"advice": f"A feature of {group.file} left its range. Correct its measure, or widen RANGES."}
        entries = []
        for name, (low, high) in zip(group.names, group.ranges, strict=True):
            some_values = {"column": name, "min_value": 0, "strict_min": True, "max_value": 1}
            entries.append({"type": PRESENT, "kwargs": some_values, "meta": empty})
            if low is not None or high is not None:
                in_range = {"column": name, "min_value": low, "max_value": high}
                entries.append({"type": IN_RANGE, "kwargs": in_range, "meta": outside})
        checks += run_suite(group.file, entries, table[group.names], cache)
    return checks


def check_ranges(title: str, rows: pd.DataFrame, ranges: pd.DataFrame, mostly: float) -> list[Check]:
    """Return one check per column of `ranges`: whether the share `mostly` of that column of `rows` lies in its range.

    `ranges` has two rows, the low ends and the high ends.
    """
    entries = [
        {"type": IN_RANGE, "kwargs": {"column": name, "min_value": low, "max_value": high, "mostly": mostly}}
        for name, (low, high) in ranges.items()
    ]
    return run_suite(title, entries, rows, Cache())


def enforce(checks: list[Check], pairs: int, report: Path) -> None:
    """Write the checks of a table of so many `pairs` as an HTML `report`, and raise `ChecksFailed` if any failed."""
    # Great Expectations' own pages fetch scripts and a logo from the internet whenever they are opened.
    write_page("checks.html", report, checks=checks, pairs=pairs)

    failures_by_advice: dict[str, list[Check]] = {}
    for check in checks:
        if not check.passed:
            failures_by_advice.setdefault(check.advice, []).append(check)
    if not failures_by_advice:
        return

    lines = ["The pair table failed its checks, so nothing was trained or registered."]
    for advice, (first, *others) in failures_by_advice.items():
        example = f"{first.column}: {first.observed}"
        if others:
            example += f", and {len(others)} more"
        lines.append(f"  - {advice} ({example})")
    lines.append(f"The run's {report.name} has the details: `resight ui`.")
    raise ChecksFailed("\n".join(lines))


def _views(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the tables that a suite can name as its `meta.view`, all derived from the pair table."""
    # A missing column is filled with NaN here, so that a suite reports it.
    bookkeeping = table.reindex(columns=list(BOOKKEEPING))
    first, second = np.sort(bookkeeping[["a", "b"]].astype(str), axis=1).T
    real_pairs = table[bookkeeping["made"] == ""]  # that column names the kind of a synthetic pair
    indicators = {f"is_{state}": (bookkeeping["label"] == state).astype(int) for state in ("positive", "negative")}
    animals = bookkeeping.melt("fold", ["animal_a", "animal_b"], value_name="animal")
    return {
        "pairs": table,
        "unordered pairs": pd.DataFrame({"first": first, "second": second}),
        "real pairs": real_pairs.assign(**indicators),
        "missing rate gaps": missing_rate_gaps(real_pairs),
        "animals": animals[["animal", "fold"]].drop_duplicates(),
    }
