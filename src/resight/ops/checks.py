"""Validating pairs with Great Expectations: the pair table by the suites in `data_checks/`, and a log by ranges."""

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
    suite: str
    column: str
    expected: str
    observed: str
    passed: bool
    advice: str


def check_pair_table(table: pd.DataFrame, names: list[str], limits: ChecksConfig) -> list[Check]:
    """The outcome of every expectation. `names` are the features that must be there."""
    batches = _batches()
    parameters = {
        "columns": [*BOOKKEEPING, *names],
        "min_pairs": limits.min_pairs,
        "min_class_share": limits.min_class_share,
        "min_present_metadata": 1 - limits.max_nan_metadata,
        "max_nan_metadata_gap": limits.max_nan_metadata_gap,
        "min_present_statistics": 1 - limits.max_nan_statistics,
    }
    views, checks = _views(table), []
    for path in sorted(bundled("data_checks").glob("*.json")):
        try:
            stored = json.loads(path.read_bytes())
            view = views[stored["meta"]["view"]]
            suite = gx.ExpectationSuite(
                stored["name"], [each for entry in stored["expectations"] for each in _expand(entry, view)]
            )
        except Exception as error:  # JSON, pydantic and Great Expectations each have their own types
            raise InputError(f"The suite {path} cannot be read: {error!r}") from error
        validation = batches.get_batch({"dataframe": view}).validate(suite, expectation_parameters=parameters)
        checks += [_summarise(stored["name"], result) for result in validation.results if not _is_off(result)]
    return checks


def check_ranges(title: str, rows: pd.DataFrame, ends: pd.DataFrame, mostly: float) -> list[Check]:
    """Whether that share of each column's values lies between its two `ends`."""
    between = gx.expectations.ExpectColumnValuesToBeBetween
    expectations = [
        between(column=name, min_value=low, max_value=high, mostly=mostly) for name, (low, high) in ends.items()
    ]
    validation = _batches().get_batch({"dataframe": rows}).validate(gx.ExpectationSuite(title, expectations))
    return [_summarise(title, result) for result in validation.results]


def enforce(checks: list[Check], pairs: int, report: Path) -> None:
    """Write the HTML report, and raise if any check failed."""
    # Great Expectations' own pages fetch scripts and a logo from the internet whenever they are opened.
    write_page("checks.html", report, checks=checks, pairs=pairs)
    failed: dict[str, list[Check]] = {}
    for check in checks:
        if not check.passed:
            failed.setdefault(check.advice, []).append(check)
    if failed:
        lines = [
            f"  - {advice} ({first.column}: {first.observed}{f', and {len(more)} more' * bool(more)})"
            for advice, (first, *more) in failed.items()
        ]
        opening = "The pair table failed its checks, so nothing was trained or registered."
        raise ChecksFailed("\n".join([opening, *lines, f"The run's {report.name} has the details: `resight ui`."]))


def _batches() -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return (
        context.data_sources.add_pandas("resight")
        .add_dataframe_asset("pairs")
        .add_batch_definition_whole_dataframe("all")
    )


def _views(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The forms of the table that a suite can name as its `meta.view`."""
    rows = table.reindex(columns=list(BOOKKEEPING))
    first, second = np.sort(rows[["a", "b"]].astype(str), axis=1).T
    real = table[rows["made"] == ""]
    return {
        "pairs": table,
        "unordered pairs": pd.DataFrame({"first": first, "second": second}),
        "real pairs": real.assign(
            **{f"is_{state}": (rows["label"] == state).astype(int) for state in ("positive", "negative")}
        ),
        "missing rate gaps": missing_rate_gaps(real),
        "animals": rows.melt("fold", ["animal_a", "animal_b"], value_name="animal")[
            ["animal", "fold"]
        ].drop_duplicates(),
    }


def _expand(entry: dict[str, Any], view: pd.DataFrame) -> list[Any]:
    """An entry's expectation, or one for each column that its `meta.columns` pattern matches."""
    kind = getattr(gx.expectations, entry["type"].title().replace("_", ""))
    meta = entry.get("meta", {})
    columns = (
        [{"column": name} for name in view.columns if re.search(meta["columns"], name)] if "columns" in meta else [{}]
    )
    return [kind(**entry["kwargs"], **column, meta=meta) for column in columns]


def _is_off(outcome: Any) -> bool:
    """Whether a limit lets every value be missing. Such an expectation cannot fail, so it is not listed as passed."""
    config = outcome.expectation_config
    counts_missing = config.type == "expect_column_proportion_of_non_null_values_to_be_between"
    return counts_missing and config.kwargs.get("min_value") == 0 and config.kwargs.get("max_value") is None


def _summarise(suite: str, outcome: Any) -> Check:
    config, result = outcome.expectation_config, outcome.result
    limits = [
        f"{name.removesuffix('_value')} {config.kwargs[name]:g}"
        for name in ("min_value", "max_value")
        if isinstance(config.kwargs.get(name), int | float)
    ]
    observed = result.get("observed_value", "could not be measured")
    if "unexpected_count" in result:
        observed = f"{result['unexpected_count']} unexpected of {result['element_count']} rows"
    elif isinstance(observed, list):
        observed = result.get("details", {}).get("mismatched") or f"{len(observed)} as expected"
    elif isinstance(observed, float):
        observed = f"{observed:.3g}"
    expected = ", ".join([config.type.removeprefix("expect_").replace("_", " "), *limits])
    return Check(
        suite,
        config.kwargs.get("column", "table"),
        expected,
        str(observed),
        bool(outcome.success),
        config.meta.get("advice", expected),
    )
