"""The two reference methods that Mahkonen compares BOATS with. Both join two ROC curves at a time."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from resight.model.boolean import OperatingPoints, accepts
from resight.runtime.arrays import Floats, Mask

POINTS = 60  # kept on each curve


@dataclass(frozen=True)
class Curve:
    thresholds: Floats  # (points, conjunctions, detectors)
    rates: Floats  # (2, points): true and false positives


def roc_algebra(scores: Floats, target: Mask, uses: Mask) -> OperatingPoints:
    """Boolean algebra of ROC curves (Oxley et al. 2007), which takes the detectors to be independent."""
    return _combine(scores, target, uses, independent=True)


def exhaustive_search(scores: Floats, target: Mask, uses: Mask) -> OperatingPoints:
    """Iterative exhaustive search (Tao and Veldhuis 2009), which tries every two points on the samples."""
    return _combine(scores, target, uses, independent=False)


def _combine(scores: Floats, target: Mask, uses: Mask, independent: bool) -> OperatingPoints:
    """One conjunction for each row of `uses`."""
    sides = scores[target], scores[~target]

    def answers(thresholds: Floats) -> list[Floats]:
        return [np.array([accepts(each, side) for each in thresholds], np.float32) for side in sides]

    def alone(detector: int) -> Curve:
        thresholds = np.full((POINTS + 2, 1, scores.shape[1]), -np.inf)
        thresholds[:-1, 0, detector] = [np.inf, *np.quantile(sides[0][:, detector], np.linspace(1, 0, POINTS))]
        return Curve(thresholds, np.array([each.mean(axis=1) for each in answers(thresholds)]))

    def join(first: Curve, second: Curve, either: bool) -> Curve:
        both = first.rates[:, :, None] * second.rates[:, None]
        if not independent:
            both = np.array(
                [
                    a @ b.T / a.shape[1]
                    for a, b in zip(*map(answers, (first.thresholds, second.thresholds)), strict=True)
                ]
            )
        rates = (first.rates[:, :, None] + second.rates[:, None] - both if either else both).reshape(2, -1)
        reaching = rates[0] >= np.linspace(0, 1, POINTS + 1)[:, None] - 1e-6
        best = np.unique(np.where(reaching, rates[1] - 1e-5 * rates[0], np.inf).argmin(axis=1))
        i, j = np.divmod(best, len(second.thresholds))
        parts = first.thresholds[i], second.thresholds[j]
        return Curve(np.concatenate(parts, axis=1) if either else np.maximum(*parts), rates[:, best])

    singles = [alone(detector) for detector in range(scores.shape[1])]
    conjunctions = [reduce(partial(join, either=False), [singles[k] for k in np.flatnonzero(row)]) for row in uses]
    thresholds = reduce(partial(join, either=True), conjunctions).thresholds
    alphas = answers(thresholds)[0].mean(axis=1, dtype=float)
    return OperatingPoints(thresholds[np.argsort(alphas, kind="stable")], np.sort(alphas))
