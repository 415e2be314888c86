"""Evaluating a Boolean OR of ANDs (BOA) over detectors' scores, after Mahkonen.

The cascade uses one to stop hopeless pairs early, and `training.boats` fits it. A BOA is an array of thresholds,
shape (conjunctions, detectors). A conjunction holds where every score reaches its threshold, and the BOA accepts
where any conjunction holds. A threshold of minus infinity leaves that detector out of the conjunction.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from resight.runtime.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class OperatingPoints:
    """A BOA for each of some sensitivities that rise from 0 to 1.

    All have the same shape. A conjunction that is not in use at some point has a threshold of infinity there.
    """

    thresholds: Floats  # (points, conjunctions, detectors)
    alphas: Floats  # (points,) the sensitivities: the share of the training targets that each point accepts

    def at(self, alpha: float) -> Floats:
        """Return the first BOA whose sensitivity is at least `alpha`, without its unused conjunctions."""
        point = min(int(np.searchsorted(self.alphas, alpha)), len(self.alphas) - 1)
        thresholds = self.thresholds[point]
        return thresholds[(thresholds < np.inf).all(axis=1)]


def accepts(thresholds: Floats, scores: Floats) -> Mask:
    """Return whether the BOA accepts each row of `scores`, which has the shape (n, detectors)."""
    holds = np.all(scores[:, None] >= thresholds, axis=2)
    return np.any(holds, axis=1)


def accepts_lazily(thresholds: Floats, detect: Callable[[int, Indices], Floats], count: int) -> tuple[Mask, Indices]:
    """Return what `accepts` would for `count` items, and the last detector that each item needed, or -1.

    `detect(detector, items)` gives those items' scores. It is called in the detectors' order, and only for the items
    whose answer that detector could still change.
    """
    tests = thresholds > -np.inf  # whether each conjunction tests each detector
    may_hold = np.ones((count, len(thresholds)), bool)
    last_detector = np.full(count, -1)
    for detector, own_thresholds in enumerate(thresholds.T):
        fully_tested = ~tests[:, detector:].any(axis=1)
        accepted = may_hold[:, fully_tested].any(axis=1)
        depends_on_detector = may_hold[:, tests[:, detector]].any(axis=1)
        items = np.flatnonzero(~accepted & depends_on_detector)
        if len(items):
            may_hold[items] &= detect(detector, items)[:, None] >= own_thresholds
            last_detector[items] = detector
    return np.asarray(may_hold.any(axis=1)), last_detector


def negation(thresholds: Floats) -> Floats:
    """Return upper bounds, shape (rows, detectors): the BOA rejects where every score is below its bound in some row.

    By De Morgan's laws, each row picks one detector to fail in every conjunction. Rows that another covers are dropped.
    """
    detectors = thresholds.shape[1]
    bounds = np.full((1, detectors), np.inf)
    for conjunction in thresholds:
        ways_to_fail = np.where(np.eye(detectors, dtype=bool), conjunction, np.inf)[conjunction > -np.inf]
        bounds = np.unique(np.minimum(bounds[:, None], ways_to_fail).reshape(-1, detectors), axis=0)
        covered_by = (bounds[:, None] <= bounds).all(axis=2)
        bounds = bounds[covered_by.sum(axis=1) == 1]  # every row covers itself
    return bounds
