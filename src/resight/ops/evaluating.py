"""What `resight evaluate` does: load some stored models, read labelled data, and compare the models on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resight.catalogue.tables import read_labelled
from resight.data.reading import Options
from resight.evaluation.comparison import compare_models
from resight.ops.feedback import with_labelled_pairs
from resight.ops.loading import load_verifier
from resight.training.labels import population_of
from resight.training.table_warnings import log_table_warnings


def evaluate_models(data: str, reading: Options, pair_files: Sequence[Path], models: Sequence[str]) -> dict[str, Any]:
    """Return each model's scores on the same labelled pairs, and how the later models differ from the first.

    With no `models`, the registry's only model is scored. Encounters are formed by the first model's settings.
    """
    verifiers = [load_verifier(model) for model in models] or [load_verifier()]
    baseline = verifiers[0]
    encounter_gap = baseline.card["config"]["data"]["encounter_gap"]
    dataset = read_labelled(data, **reading).report_or_raise()
    log_table_warnings(dataset.table, dataset.annotations, baseline.cache)
    dataset, pairs = with_labelled_pairs(dataset, pair_files)
    return compare_models(population_of(dataset, pairs, encounter_gap), verifiers)
