"""Data checks, with Great Expectations.

In the train journey, the pair table is checked before any forest is fitted. The suites are the JSON files in
`data_checks/`, in Great Expectations' format with three additions under `meta`:

- a suite's `view` names the form of the table that it checks (see `_views`);
- an expectation's `columns` is a regular expression, and the expectation is repeated for each column that it matches;
- an expectation's `advice` tells the user what to do if it fails.

`check_ranges` serves `resight drift`.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from resight.evaluation.missing_metadata import missing_rate_gaps
from resight.evaluation.pages import write_page
from resight.ops.config import ChecksConfig
from resight.runtime.errors import InputError
from resight.runtime.files import bundled
from resight.training.pair_table import BOOKKEEPING


class ChecksFailed(InputError):
    """The pair table broke an expectation."""


@dataclass(frozen=True)
class Check:
    """The outcome of one expectation, in words for a report."""

    suite: str
    column: str  # or "table", for an expectation about the whole table
    expected: str
    observed: str
    passed: bool
    advice: str  # what to do if it failed


def check_pair_table(table: pd.DataFrame, names: list[str], limits: ChecksConfig) -> list[Check]:
    """Return the outcome of every expectation in `data_checks/`. `names` are the features that the table must have."""
    parameters = {
        "columns": [*BOOKKEEPING, *names],
        "min_pairs": limits.min_pairs,
        "min_class_share": limits.min_class_share,
        "min_present_metadata": 1 - limits.max_nan_metadata,
        "max_nan_metadata_gap": limits.max_nan_metadata_gap,
        "min_present_statistics": 1 - limits.max_nan_statistics,
    }
    batches = _batch_definition()
    views = _views(table)
    checks = []
    for path in sorted(bundled("data_checks").glob("*.json")):
        suite, view = _read_suite(path, views)
        validation = batches.get_batch({"dataframe": view}).validate(suite, expectation_parameters=parameters)
        checks += [_as_check(suite.name, outcome) for outcome in validation.results if not _is_turned_off(outcome)]
    return checks


def check_ranges(title: str, rows: pd.DataFrame, ranges: pd.DataFrame, mostly: float) -> list[Check]:
    """Return one check per column of `ranges`: whether the share `mostly` of that column of `rows` lies in its range.

    `ranges` has two rows, the low ends and the high ends.
    """
    expectations = [
        gx.expectations.ExpectColumnValuesToBeBetween(column=name, min_value=low, max_value=high, mostly=mostly)
        for name, (low, high) in ranges.items()
    ]
    batch = _batch_definition().get_batch({"dataframe": rows})
    validation = batch.validate(gx.ExpectationSuite(title, expectations))
    return [_as_check(title, outcome) for outcome in validation.results]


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


def _batch_definition() -> Any:
    """Return what Great Expectations needs to validate a whole data frame, in a context that writes no files."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("resight").add_dataframe_asset("pairs")
    return asset.add_batch_definition_whole_dataframe("all")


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


def _read_suite(path: Path, views: dict[str, pd.DataFrame]) -> tuple[Any, pd.DataFrame]:
    """Return the expectation suite in a file, and the view that it checks."""
    try:
        stored = json.loads(path.read_bytes())
        view = views[stored["meta"]["view"]]
        expectations = []
        for entry in stored["expectations"]:
            expectations += _expectations_of(entry, view)
        return gx.ExpectationSuite(stored["name"], expectations), view
    except Exception as error:  # JSON, pydantic and Great Expectations each have their own types
        raise InputError(f"The suite {path} cannot be read: {error!r}") from error


def _expectations_of(entry: dict[str, Any], view: pd.DataFrame) -> list[Any]:
    """Return a suite entry's expectation, or one for each column that its `meta.columns` pattern matches."""
    expectation_class = getattr(gx.expectations, entry["type"].title().replace("_", ""))
    meta = entry.get("meta", {})
    if "columns" not in meta:
        return [expectation_class(**entry["kwargs"], meta=meta)]
    columns = [name for name in view.columns if re.search(meta["columns"], name)]
    return [expectation_class(**entry["kwargs"], column=column, meta=meta) for column in columns]


def _is_turned_off(outcome: Any) -> bool:
    """Whether a limit lets every value be missing. Such an expectation cannot fail, so it is not listed as passed."""
    config = outcome.expectation_config
    counts_missing = config.type == "expect_column_proportion_of_non_null_values_to_be_between"
    return counts_missing and config.kwargs.get("min_value") == 0 and config.kwargs.get("max_value") is None


def _as_check(suite: str, outcome: Any) -> Check:
    """Put one of Great Expectations' validation results into words."""
    config = outcome.expectation_config
    expected = _describe_expected(config.type, config.kwargs)
    return Check(
        suite=suite,
        column=config.kwargs.get("column", "table"),
        expected=expected,
        observed=_describe_observed(outcome.result),
        passed=bool(outcome.success),
        advice=config.meta.get("advice", expected),
    )


def _describe_expected(expectation_type: str, arguments: dict[str, Any]) -> str:
    """Return a phrase such as `column values to be between, min 0, max 1`."""
    parts = [expectation_type.removeprefix("expect_").replace("_", " ")]
    for end in ("min", "max"):
        limit = arguments.get(f"{end}_value")
        if isinstance(limit, int | float):
            parts.append(f"{end} {limit:g}")
    return ", ".join(parts)


def _describe_observed(result: dict[str, Any]) -> str:
    """Return what an expectation found: a count of bad rows, a difference between lists, or a value."""
    if "unexpected_count" in result:
        return f"{result['unexpected_count']} unexpected of {result['element_count']} rows"
    observed = result.get("observed_value", "could not be measured")
    if isinstance(observed, list):
        mismatched = result.get("details", {}).get("mismatched")
        return str(mismatched) if mismatched else f"{len(observed)} as expected"
    if isinstance(observed, float):
        return f"{observed:.3g}"
    return str(observed)
