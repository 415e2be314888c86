"""What `resight compare` does: compare matchers on a user's labelled photos, and record that as an MLflow run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from resight.data.reading import Dataset
from resight.evaluation.matcher_comparison import PLOTTED_RANKS, MatcherComparison, compare_matchers
from resight.evaluation.training_record import trained_on
from resight.ops.lineage import annotation_input
from resight.ops.loading import load_verifier
from resight.ops.store import Store
from resight.ops.tracking import start_run
from resight.retrieval.matchers import VERIFIER, untrained_matchers, verifier_matcher
from resight.retrieval.poses import extractor_for
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.training.table_warnings import log_table_warnings

#: A model's experiment has the model's name. No such name has a space, so this one cannot clash.
EXPERIMENT = "matcher comparisons"
#: A run is named by the end of its data's path, which says most and fits MLflow's list of runs.
RUN_NAME_LENGTH = 60


def run_comparison(
    dataset: Dataset, data: Path, output: Path, *, names: Sequence[str], max_queries: int, pose: str, model: str | None
) -> dict[str, Any]:
    """Compare the matchers of those `names`, write the results to `output`, and return the summary for `--json`.

    `data` is where the dataset was read from. With no `names` every matcher takes part, but the verifier is left out
    if no `model` was named and none can be found.
    """
    log_table_warnings(dataset.table, dataset.annotations, Cache.default())
    annotations = list(dataset.annotations.values())
    extractor = extractor_for(annotations, pose)
    matchers = untrained_matchers(extractor, PLOTTED_RANKS)
    params = {"pose": extractor.pose}
    notes = []

    if not names or VERIFIER in names:
        try:
            verifier = load_verifier(model)
        except InputError as error:
            if model or names:
                raise
            notes.append(f"The verifier was left out. {error}")
        else:
            matchers = {VERIFIER: verifier_matcher(verifier, 1, pose), **matchers}
            params["model"] = verifier.version
            if seen := trained_on(verifier, annotations):
                notes.append(f"{verifier.version} trained on {seen:,} of these photos, which flatters the verifier.")
    if names:
        matchers = {name: matchers[name] for name in names}

    comparison = compare_matchers(dataset, matchers, max_queries)
    comparison.write(output)
    run_id = log_comparison(comparison, dataset, str(data.absolute()), {**params, "queries": comparison.queries})
    return {**comparison.as_dict(), **params, "output": str(output), "run_id": run_id, "notes": notes}


def log_comparison(comparison: MatcherComparison, dataset: Dataset, data: str, params: Mapping[str, Any]) -> str:
    """Log a comparison on the table `data`, with its metrics as `matcher/metric` and its files. Return the run's id."""
    store = Store.locate()
    figures = comparison.summary.set_index("matcher").stack().dropna()
    metrics = {f"{matcher}/{metric}": float(value) for (matcher, metric), value in figures.items()}
    tags = {"data": data, "recommended": comparison.summary["matcher"].iloc[0]}
    inputs = [annotation_input(dataset, data, context="evaluation")]
    with store.reporting():
        store.prepare()
        with start_run(store, store.experiment(EXPERIMENT), data[-RUN_NAME_LENGTH:], tags, inputs) as run:
            run.log(params=params, metrics=metrics)
            comparison.write(run.folder)
    return run.id
