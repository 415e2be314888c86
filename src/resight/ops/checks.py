"""Validating the pair table with the Great Expectations suites in `data_checks/`."""

import json
import re
from pathlib import Path
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.render.renderer import ValidationResultsPageRenderer
from great_expectations.render.view import DefaultJinjaPageView

from resight.learning.pair_table import BOOKKEEPING
from resight.ops.config import ChecksConfig
from resight.runtime.errors import InputError
from resight.runtime.files import bundled, write_whole


def check_pair_table(table: pd.DataFrame, names: list[str], limits: ChecksConfig, report: Path) -> None:
    """Write the HTML report, and raise if any expectation fails. `names` are the features that must be there."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    batches = (
        context.data_sources.add_pandas("resight")
        .add_dataframe_asset("pair table")
        .add_batch_definition_whole_dataframe("all")
    )
    parameters = {
        "columns": [*BOOKKEEPING, *names],
        "min_pairs": limits.min_pairs,
        "min_class_share": limits.min_class_share,
        "min_present_metadata": 1 - limits.max_nan_metadata,
        "min_present_statistics": 1 - limits.max_nan_statistics,
    }
    views, results = _views(table), []
    for path in sorted(bundled("data_checks").glob("*.json")):
        try:
            stored = json.loads(path.read_bytes())
            view = views[stored["meta"]["view"]]
            suite = gx.ExpectationSuite(
                stored["name"], [each for entry in stored["expectations"] for each in _expand(entry, view)]
            )
        except Exception as error:  # JSON, pydantic and Great Expectations each have their own types
            raise InputError(f"The suite {path} cannot be read: {error!r}") from error
        results.append(batches.get_batch({"dataframe": view}).validate(suite, expectation_parameters=parameters))

    merged = results[0]
    merged.results = sorted(
        (each for result in results for each in result.results), key=lambda each: bool(each.success)
    )
    failed = [each for each in merged.results if not each.success]
    passed, total = len(merged.results) - len(failed), len(merged.results)
    merged.success, merged.suite_name = not failed, "pair table"
    merged.meta |= {
        "expectation_suite_name": "pair table",
        "run_id": {"run_name": "resight train", "run_time": merged.meta.get("validation_time")},
    }
    merged.statistics = {
        "evaluated_expectations": total,
        "successful_expectations": passed,
        "unsuccessful_expectations": len(failed),
        "success_percent": 100 * passed / total,
    }
    with np.printoptions(legacy="1.25"):
        write_whole(report, DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(merged)).encode())
    if failed:
        raise InputError(
            f"The pair table failed its checks, so nothing was trained or registered.\n{_explain(failed)}\n"
            f"The run's {report.name} has the details: `resight ui`."
        )


def _views(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The forms of the table that a suite can name as its `meta.view`."""
    rows = table.reindex(columns=list(BOOKKEEPING))
    first, second = np.sort(rows[["a", "b"]].astype(str), axis=1).T
    real = rows[rows["made"] == ""]
    return {
        "pairs": table,
        "unordered pairs": pd.DataFrame({"first": first, "second": second}),
        "real pairs": real.assign(
            **{f"is_{state}": (real["label"] == state).astype(int) for state in ("positive", "negative")}
        ),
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


def _explain(failed: list[Any]) -> str:
    details: dict[str, list[str]] = {}
    for each in failed:
        config, result = each.expectation_config, each.result
        seen = result.get("details", {}).get("mismatched") or result.get("observed_value")
        seen = (
            f"{result['unexpected_count']} rows"
            if "unexpected_count" in result
            else f"{seen:.3g}"
            if isinstance(seen, float)
            else seen
        )
        details.setdefault(config.meta.get("advice", config.type), []).append(
            f"{config.kwargs.get('column', 'table')}: {seen}"
        )
    return "\n".join(
        f"  - {advice} ({seen[0]}{f', and {len(seen) - 1} more' * (len(seen) > 1)})" for advice, seen in details.items()
    )
