"""Recording the result of `resight compare`, a comparison of matchers, as an MLflow run."""

from collections.abc import Mapping
from typing import Any

from resight.evaluation.matcher_comparison import MatcherComparison
from resight.ops.store import Store
from resight.ops.tracking import start_run

#: A model's experiment has the model's name. No such name has a space, so this one cannot clash.
EXPERIMENT = "matcher comparisons"
#: A run is named by the end of its data's path, which says most and fits MLflow's list of runs.
RUN_NAME_LENGTH = 60


def log_comparison(comparison: MatcherComparison, data: str, params: Mapping[str, Any]) -> str:
    """Log a comparison on the table `data`, with its metrics as `matcher/metric` and its files. Return the run's id."""
    store = Store.locate()
    figures = comparison.summary.set_index("matcher").stack().dropna()
    metrics = {f"{matcher}/{metric}": float(value) for (matcher, metric), value in figures.items()}
    tags = {"data": data, "recommended": comparison.summary["matcher"].iloc[0]}
    with store.reporting():
        store.prepare()
        with start_run(store, store.experiment(EXPERIMENT), data[-RUN_NAME_LENGTH:], tags) as run:
            run.log(params=params, metrics=metrics)
            comparison.write(run.folder)
    return run.id
