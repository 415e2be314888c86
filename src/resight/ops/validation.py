"""Running a suite of expectations on a table, with Great Expectations, and putting its outcomes into words.

Great Expectations takes seconds to import, and tens of milliseconds for each expectation. So outcomes are cached under
the table, the suite and its parameters, and the library is imported only for those that are not there yet.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError

#: An expectation as Great Expectations writes it in JSON, with `type`, `kwargs` and `meta`. See `checks` for `meta`.
Entry = Mapping[str, Any]

#: A part of every cache key. Raise it when the same suite would give other `Check`s for the same table.
VERSION = 1
IN_RANGE = "expect_column_values_to_be_between"
PRESENT = "expect_column_proportion_of_non_null_values_to_be_between"
#: With only these arguments, `IN_RANGE` holds for a column exactly if it holds for its least and greatest value.
_RANGE_ARGUMENTS = {"min_value", "max_value", "strict_min", "strict_max"}


class BadExpectation(InputError):
    """Great Expectations cannot make an expectation of an entry."""


@dataclass(frozen=True)
class Check:
    """The outcome of one expectation, in words for a report."""

    suite: str
    column: str  # or "table", for an expectation about the whole table
    expected: str
    observed: str
    passed: bool
    advice: str  # what to do if it failed


def run_suite(
    name: str, entries: Sequence[Entry], table: pd.DataFrame, cache: Cache, parameters: Mapping[str, Any] = {}
) -> list[Check]:
    """Return the outcome of each expectation on `table`. `parameters` has the value of each `$PARAMETER`."""

    def compute() -> Arrays:
        checks = _Validator(name, parameters).check_all(entries, table)
        return {"checks": np.array(json.dumps([asdict(check) for check in checks]).encode())}

    key = digest(VERSION, version("great-expectations"), name, entries, parameters, table_digest(table))
    return [Check(**fields) for fields in json.loads(cache.fetch("checks", key, compute)["checks"].item())]


def table_digest(table: pd.DataFrame) -> str:
    """Return a hash of a table's column names, types and values."""
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy() if table.shape[1] else np.zeros(len(table))
    return digest(list(table.columns), [str(dtype) for dtype in table.dtypes], hashlib.sha256(rows.data).hexdigest())


class _Validator:
    """Great Expectations, set up for one suite in a context that writes no files."""

    def __init__(self, suite: str, parameters: Mapping[str, Any]) -> None:
        import great_expectations as gx
        from great_expectations.data_context.types.base import ProgressBarsConfig

        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("resight").add_dataframe_asset("pairs")
        self._batches = asset.add_batch_definition_whole_dataframe("all")
        self._suite = suite
        self._parameters = dict(parameters)

    def check_all(self, entries: Sequence[Entry], table: pd.DataFrame) -> list[Check]:
        """Return a check for each entry, or for each of the columns that its `meta.columns` pattern matches."""
        checks = []
        singles = []
        for entry in entries:
            pattern = entry.get("meta", {}).get("columns")
            if pattern is None:
                singles.append(entry)
                continue
            columns = [column for column in table.columns if re.search(pattern, column)]
            if passes := self._passes_together(entry, table[columns]):
                checks += passes
            else:
                singles += [_for_column(entry, column) for column in columns]
        return checks + self._validate(singles, table)

    def _passes_together(self, entry: Entry, table: pd.DataFrame) -> list[Check]:
        """Return a passed check for every column, if one validation of all their extremes can show that. Else none."""
        is_plain_range = entry["type"] == IN_RANGE and set(entry["kwargs"]) <= _RANGE_ARGUMENTS
        if table.empty or not is_plain_range or not all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
            return []
        extremes = pd.DataFrame({"value": [*table.min(), *table.max()]}, dtype=float)
        (together,) = self._validate([_for_column(entry, "value")], extremes)
        if not together.passed:
            return []
        observed = _describe_observed({"unexpected_count": 0, "element_count": len(table)})
        return [replace(together, column=column, observed=observed) for column in table.columns]

    def _validate(self, entries: Sequence[Entry], table: pd.DataFrame) -> list[Check]:
        import great_expectations as gx

        if not entries:
            return []
        try:
            expectations = []
            for entry in entries:
                expectation_class = getattr(gx.expectations, entry["type"].title().replace("_", ""))
                expectations.append(expectation_class(**entry["kwargs"], meta=entry.get("meta", {})))
            suite = gx.ExpectationSuite(self._suite, expectations)
        except Exception as error:  # pydantic and Great Expectations each have their own types
            raise BadExpectation(repr(error)) from error
        batch = self._batches.get_batch({"dataframe": table})
        outcomes = batch.validate(suite, expectation_parameters=self._parameters).results
        return [_as_check(self._suite, outcome) for outcome in outcomes if not _is_turned_off(outcome)]


def _for_column(entry: Entry, column: str) -> Entry:
    return {**entry, "kwargs": {**entry["kwargs"], "column": column}}


def _is_turned_off(outcome: Any) -> bool:
    """Whether a limit lets every value be missing. Such an expectation cannot fail, so it is not listed as passed."""
    config = outcome.expectation_config
    counts_missing = config.type == PRESENT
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
