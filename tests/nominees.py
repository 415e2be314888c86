"""Versions of a trained verifier with a chosen skill, to put the champion rule to the test without training."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit

from resight import Verifier
from resight.data.reading import read_data
from resight.ops.model_entries import MATCH_STATE, PHOTOBOMB
from resight.ops.registry import Nominee
from resight.ops.tracking import start_run
from resight.training.labels import read_population
from resight.training.split import split_animals


@cache
def split_of(table, pairs):
    """Return the folds and evaluation pairs that training gives a table and its pair file."""
    return split_animals(read_population(read_data(table), [pairs], encounter_gap=1))


def skilled_record(split, skill, seed):
    """Return out-of-fold verdicts in which positives stand `skill` standard deviations above the other pairs."""
    keys = np.array([annotation.key for annotation in split.population.annotations], "S")
    positive = (split.pairs["label"] == "positive").to_numpy()
    noise = np.random.default_rng(seed).standard_normal(len(positive))
    return {
        "pairs": keys[split.pairs[["i", "j"]].to_numpy()],
        "p_positive": expit(skill * positive + noise),
        "decision": np.full(len(positive), b"review"),
    }


def nominee(store, verifier, herd, average_precision, skill, *, seed=0, candidates=1, **card_changes):
    """Log a copy of the verifier that reports this average precision and has verdicts of this skill, and return it."""
    split = split_of(herd.table, herd.pairs)
    metrics = verifier.card["metrics"] | {"average_precision": average_precision}
    model = verifier.model.with_card(metrics=metrics, **card_changes)
    changed = Verifier(replace(model, record=skilled_record(split, skill, seed)))
    with start_run(store, store.experiment("nominees"), "nominee", {}) as run:
        logged = store.client.create_logged_model(run.experiment, "both", run.id)
        changed.save(run.folder / "model/artifacts/verifier.resight")
        store.client.log_model_artifacts(logged.model_id, str(run.folder / "model"))
    return Nominee(changed, split, dict.fromkeys([MATCH_STATE, PHOTOBOMB], logged), candidates)
