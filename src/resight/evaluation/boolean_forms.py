"""What the cascade's detectors achieve and cost on held-out animals, in the gate and in other Boolean forms.

A detector is the small classifier of one stage, and the gate is the rule over their scores that lets a pair go on. The
other forms come from Mahkonen's work on Boolean cascades: each detector alone, all joined by AND or by OR, and an OR of
ANDs that is trained in three ways.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from resight.model.boolean import OperatingPoints, accepts, accepts_lazily
from resight.model.cascade import FULL
from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.boats import BOA, nested_lists, uses_of
from resight.training.cascade import Detectors, choose_stages, fit_gate, stopping_stage
from resight.training.combining import exhaustive_search, roc_algebra
from resight.training.split import FOLDS

#: Trains a Boolean form from the detectors' scores, whether each pair is a match, and each pair's first animal.
Method = Callable[[Floats, Mask, Indices], OperatingPoints]

PLOTTED_DETECTORS = ("signature", "coarse")
#: A form is set to the best F1 among these sensitivities.
TRIED_SENSITIVITIES = np.linspace(0.02, 1, 50)


class Boundaries(NamedTuple):
    """What the figure of decision boundaries shows."""

    scores: Floats  # (n, 2): of the first fold's pairs, from the `PLOTTED_DETECTORS`
    truth: Mask  # (n,) whether each is a match
    thresholds: dict[str, Floats]  # of each method, trained on the other folds


def assess_gate(detectors: Detectors, alpha: float, timings: Mapping[str, float]) -> dict[str, float]:
    """`matches_lost`, `others_stopped` and `speedup` of the stages that ship, under gates fitted without each fold."""
    truth, folds, _ = _columns(detectors)
    kept = choose_stages(detectors, alpha)
    seconds = [*(timings[detectors.stages[place].name] for place in kept), timings[FULL]]
    stops = np.zeros(len(truth), int)
    for fold in range(FOLDS):
        training = folds != fold
        if not detectors.wanted[training].any():  # no gate can be fitted without this fold, so the shipped one stands
            training = np.ones(len(folds), bool)
        gate = fit_gate(detectors, kept, alpha, training)
        stops[folds == fold] = stopping_stage(gate, detectors.scores[0, folds == fold][:, kept])
    stopped = stops < len(kept)
    spent = np.cumsum(seconds)[stops]
    return {
        "matches_lost": stopped[detectors.wanted].sum() / max(detectors.wanted.sum(), 1),
        "others_stopped": stopped[~truth].mean(),
        "speedup": timings[FULL] / spent[~truth].mean(),
    }


def compare_forms(detectors: Detectors, timings: Mapping[str, float]) -> pd.DataFrame:
    """A row for each `form`, with its held-out `f1`, its `ms` per pair and its `ms_other` per non-match."""
    names = [*(stage.name for stage in detectors.stages), FULL]
    seconds = np.array([timings[name] for name in names])
    scores = detectors.scores[0]
    truth, folds, animals = _columns(detectors)
    rows = []
    for form, method in _forms(names).items():
        accepted = np.zeros(len(truth), bool)
        spent = np.zeros(len(truth))
        for fold in range(FOLDS):
            held_out = folds == fold
            thresholds = _best_thresholds(method, scores[~held_out], truth[~held_out], animals[~held_out])
            accepted[held_out], spent[held_out] = _evaluate_lazily(thresholds, scores[held_out], seconds)
        rows.append((form, _f1(accepted, truth), 1000 * spent.mean(), 1000 * spent[~truth].mean()))
    return pd.DataFrame(rows, columns=["form", "f1", "ms", "ms_other"])


def boundaries(detectors: Detectors) -> Boundaries:
    """The three training methods' boundaries over two detectors."""
    names = [stage.name for stage in detectors.stages]
    scores = detectors.scores[0][:, [names.index(name) for name in PLOTTED_DETECTORS]]
    truth, folds, animals = _columns(detectors)
    shown = folds == 0
    thresholds = {
        name: _best_thresholds(method, scores[~shown], truth[~shown], animals[~shown])
        for name, method in _training_methods(len(PLOTTED_DETECTORS)).items()
    }
    return Boundaries(scores[shown], truth[shown], thresholds)


def _forms(names: Sequence[str]) -> dict[str, Method]:
    """Every form over the detectors of these names."""
    places = range(len(names))
    forms: dict[str, Method] = {name: partial(_boats, [[place]], 1) for place, name in enumerate(names)}
    forms["and"] = partial(_boats, [places], 1)
    forms["or"] = partial(_boats, [[place] for place in places], 1)
    return forms | _training_methods(len(names))


def _training_methods(detectors: int) -> dict[str, Method]:
    """The three ways to train an OR of ANDs over so many detectors."""
    lists = nested_lists(detectors)
    uses = uses_of(lists, detectors)
    return {
        "boats": partial(_boats, lists, BOA().max_conjunctions),
        "roc_algebra": lambda scores, truth, _: roc_algebra(scores, truth, uses),
        "exhaustive": lambda scores, truth, _: exhaustive_search(scores, truth, uses),
    }


def _boats(
    lists: Sequence[Sequence[int]], conjunctions: int, scores: Floats, truth: Mask, animals: Indices
) -> OperatingPoints:
    return BOA(lists, max_conjunctions=conjunctions).fit(scores, truth, animals).points_


def _best_thresholds(method: Method, scores: Floats, truth: Mask, animals: Indices) -> Floats:
    points = method(scores, truth, animals)
    return max(map(points.at, TRIED_SENSITIVITIES), key=lambda thresholds: _f1(accepts(thresholds, scores), truth))


def _evaluate_lazily(thresholds: Floats, scores: Floats, seconds: Floats) -> tuple[Mask, Floats]:
    """Whether each pair is accepted, and the seconds spent on the detectors that it needed."""
    spent = np.zeros(len(scores))

    def detect(detector: int, rows: Indices) -> Floats:
        spent[rows] += seconds[detector]
        return scores[rows, detector]

    accepted, _ = accepts_lazily(thresholds, detect, len(scores))
    return accepted, spent


def _f1(accepted: Mask, truth: Mask) -> float:
    return float(2 * (accepted & truth).sum() / (accepted.sum() + truth.sum()))


def _columns(detectors: Detectors) -> tuple[Mask, Indices, Indices]:
    """For each pair: whether it is a match, its fold and its first animal."""
    rows = detectors.rows
    return (rows["label"] == "positive").to_numpy(), rows["fold"].to_numpy(), rows["animal_a"].to_numpy()
