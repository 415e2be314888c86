"""Recording a comparison of matchers as an MLflow run."""

from collections.abc import Mapping
from typing import Any

from resight.evaluation.matcher_comparison import MatcherComparison
from resight.ops.store import Store
from resight.ops.tracking import start_run

EXPERIMENT = "matcher comparisons"  # no model's name has a space


def log_comparison(study: MatcherComparison, data: str, params: Mapping[str, Any]) -> str:
    """Returns the run's id."""
    store, figures = Store.locate(), study.summary.set_index("matcher").stack().dropna()
    tags = {"data": data, "recommended": study.summary["matcher"].iloc[0]}
    with store.reporting():
        store.prepare()
        with start_run(store, store.experiment(EXPERIMENT), data[-60:], tags) as run:
            run.log(params=params, metrics={"/".join(names): float(value) for names, value in figures.items()})
            study.write(run.folder)
    return run.id
