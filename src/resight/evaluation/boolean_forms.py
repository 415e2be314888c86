"""What Boolean forms of the cascade's detectors achieve and cost, on animals that were held out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from resight.model.boolean import OperatingPoints, accepts, accepts_lazily
from resight.model.cascade import FULL
from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.boats import BOA, nested_lists, uses_of
from resight.training.cascade import Detectors, choose_stages, fit_gate, stopping_stage
from resight.training.combining import exhaustive_search, roc_algebra
from resight.training.split import FOLDS

Method = Callable[[Floats, Mask, Indices], OperatingPoints]
BOUNDARY = ("signature", "coarse")  # the two detectors that are plotted


def compare_forms(detectors: Detectors, timings: Mapping[str, float]) -> pd.DataFrame:
    """Each form is fitted on two folds, set to its best F1 there, and evaluated lazily on the third."""
    names = [*(stage.name for stage in detectors.stages), FULL]
    scores, seconds, count = detectors.scores[0], np.array([timings[name] for name in names]), len(names)
    truth, fold, animals = _labels(detectors)
    forms: dict[str, Method] = {name: partial(_boats, [[k]], 1) for k, name in enumerate(names)}
    forms |= {"and": partial(_boats, [range(count)], 1), "or": partial(_boats, [[k] for k in range(count)], 1)}
    rows = []
    for form, method in (forms | _methods(count)).items():
        accepted, spent = np.zeros(len(truth), bool), np.zeros(len(truth))
        for k in range(FOLDS):
            held = np.flatnonzero(fold == k)

            def detect(detector: int, items: Indices, held: Indices = held, spent: Floats = spent) -> Floats:
                spent[held[items]] += seconds[detector]
                return scores[held[items], detector]

            thresholds = _best(method, scores[fold != k], truth[fold != k], animals[fold != k])
            accepted[held] = accepts_lazily(thresholds, detect, len(held))[0]
        rows.append((form, _f1(accepted, truth), 1000 * spent.mean(), 1000 * spent[~truth].mean()))
    return pd.DataFrame(rows, columns=["form", "f1", "ms", "ms_other"])


def assess_gate(detectors: Detectors, alpha: float, timings: Mapping[str, float]) -> dict[str, float]:
    """The stages that ship, under a gate that was fitted without the fold that it is measured on."""
    truth, fold, _ = _labels(detectors)
    kept = choose_stages(detectors, alpha)
    seconds = [*(timings[detectors.stages[each].name] for each in kept), timings[FULL]]
    stopped, spent = np.zeros(len(truth), bool), np.zeros(len(truth))
    for k in range(FOLDS):
        training = fold != k
        if not detectors.wanted[training].any():  # no gate can be fitted without this fold, so the shipped one stands
            training = np.ones(len(fold), bool)
        stops = stopping_stage(fit_gate(detectors, kept, alpha, training), detectors.scores[0, fold == k][:, kept])
        stopped[fold == k], spent[fold == k] = stops < len(kept), np.cumsum(seconds)[stops]
    return {
        "matches_lost": stopped[detectors.wanted].sum() / max(detectors.wanted.sum(), 1),
        "others_stopped": stopped[~truth].mean(),
        "speedup": timings[FULL] / spent[~truth].mean(),
    }


def boundaries(detectors: Detectors) -> tuple[Floats, Mask, dict[str, Floats]]:
    """The first fold's scores from the `BOUNDARY` detectors, its labels, and each method's BOA from the other folds."""
    names, (truth, fold, animals) = [stage.name for stage in detectors.stages], _labels(detectors)
    scores = detectors.scores[0][:, [names.index(name) for name in BOUNDARY]]
    fitted = {
        name: _best(method, scores[fold > 0], truth[fold > 0], animals[fold > 0])
        for name, method in _methods(2).items()
    }
    return scores[fold == 0], truth[fold == 0], fitted


def _methods(count: int) -> dict[str, Method]:
    lists = nested_lists(count)
    return {
        "boats": partial(_boats, lists, BOA().max_conjunctions),
        "roc_algebra": lambda scores, truth, _: roc_algebra(scores, truth, uses_of(lists, count)),
        "exhaustive": lambda scores, truth, _: exhaustive_search(scores, truth, uses_of(lists, count)),
    }


def _boats(
    lists: Sequence[Sequence[int]], conjunctions: int, scores: Floats, truth: Mask, animals: Indices
) -> OperatingPoints:
    return BOA(lists, max_conjunctions=conjunctions).fit(scores, truth, animals).points_


def _best(method: Method, scores: Floats, truth: Mask, animals: Indices) -> Floats:
    points = method(scores, truth, animals)
    return max(map(points.at, np.linspace(0.02, 1, 50)), key=lambda each: _f1(accepts(each, scores), truth))


def _f1(accepted: Mask, truth: Mask) -> float:
    return float(2 * (accepted & truth).sum() / (accepted.sum() + truth.sum()))


def _labels(detectors: Detectors) -> tuple[Mask, Indices, Indices]:
    rows = detectors.rows
    return (rows["label"] == "positive").to_numpy(), rows["fold"].to_numpy(), rows["animal_a"].to_numpy()
