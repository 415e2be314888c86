"""A Boolean OR of ANDs (BOA) over detectors' scores, after Mahkonen.

It is an array of thresholds, (conjunctions, detectors). A conjunction holds where every score reaches its
threshold, and leaves a detector out with a threshold of minus infinity.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from resight.runtime.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class OperatingPoints:
    """A BOA for each of some rising sensitivities, from 0 to 1. A conjunction that is not in use is all infinite."""

    thresholds: Floats  # (points, conjunctions, detectors)
    alphas: Floats  # (points,) the share of training targets that each accepts

    def at(self, alpha: float) -> Floats:
        """The first with at least that sensitivity."""
        chosen = self.thresholds[min(int(np.searchsorted(self.alphas, alpha)), len(self.alphas) - 1)]
        return chosen[(chosen < np.inf).all(axis=1)]


def accepts(thresholds: Floats, scores: Floats) -> Mask:
    """Full evaluation, of scores (n, detectors)."""
    return np.any(np.all(scores[:, None] >= thresholds, axis=2), axis=1)


def accepts_lazily(thresholds: Floats, detect: Callable[[int, Indices], Floats], count: int) -> tuple[Mask, Indices]:
    """The same answers, and the last detector that each of `count` items needed, or -1.

    `detect(detector, items)` is called in the detectors' order, only for items that the detector could still settle.
    """
    holding, last, used = np.ones((count, len(thresholds)), bool), np.full(count, -1), thresholds > -np.inf
    for detector, column in enumerate(thresholds.T):
        accepted = holding[:, ~used[:, detector:].any(axis=1)].any(axis=1)
        items = np.flatnonzero(~accepted & holding[:, used[:, detector]].any(axis=1))
        if len(items):
            holding[items] &= detect(detector, items)[:, None] >= column
            last[items] = detector
    return np.asarray(holding.any(axis=1)), last


def negation(thresholds: Floats) -> Floats:
    """The opposite, as an OR of ANDs too: it holds where every score is below its bound in some row.

    Each row fails one detector of each conjunction. Rows that another one covers are left out.
    """
    detectors = thresholds.shape[1]
    bounds = np.full((1, detectors), np.inf)
    for conjunction in thresholds:
        failing = np.where(np.eye(detectors, dtype=bool), conjunction, np.inf)[conjunction > -np.inf]
        bounds = np.unique(np.minimum(bounds[:, None], failing).reshape(-1, detectors), axis=0)
        bounds = bounds[(bounds[:, None] <= bounds).all(axis=2).sum(axis=1) == 1]
    return bounds
