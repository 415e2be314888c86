"""The two reference methods that Mahkonen compares BOATS with. Only the training report uses them.

Both build a BOA (see `model.boolean`) by joining two ROC curves at a time: first the detectors of each conjunction
with AND, and then the conjunctions with OR. They differ in how they tell how often two rules both accept.

Their arguments are `scores` (n, detectors), `target` (n,), which marks the samples to accept, and `uses`
(conjunctions, detectors), which marks the detectors that each conjunction tests.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from resight.model.boolean import OperatingPoints, accepts
from resight.runtime.arrays import Floats, Indices, Mask

#: About this many points are kept on each curve. A join tries every two, so its time grows with the square.
CURVE_POINTS = 60
#: Allows for the rounding of rates, which are in single precision.
RATE_TOLERANCE = 1e-6
#: So small that the true positive rate only breaks ties between equal false positive rates.
TIE_WEIGHT = 1e-5


def roc_algebra(scores: Floats, target: Mask, uses: Mask) -> OperatingPoints:
    """Fit a BOA by the Boolean algebra of ROC curves (Oxley et al. 2007), which takes detectors to be independent."""
    return _Combiner(scores[target], scores[~target], assume_independent=True).fit(uses)


def exhaustive_search(scores: Floats, target: Mask, uses: Mask) -> OperatingPoints:
    """Fit a BOA by iterative exhaustive search (Tao and Veldhuis 2009), which tries every two points on the samples."""
    return _Combiner(scores[target], scores[~target], assume_independent=False).fit(uses)


@dataclass(frozen=True)
class _Curve:
    """A ROC curve, with a BOA at each point."""

    thresholds: Floats  # (points, conjunctions, detectors)
    rates: Floats  # (2, points): of true positives, then of false positives


@dataclass(frozen=True)
class _Combiner:
    """Builds and joins curves on one set of samples."""

    targets: Floats  # (n, detectors): the scores of the samples to accept
    others: Floats  # and of the rest
    assume_independent: bool

    def fit(self, uses: Mask) -> OperatingPoints:
        singles = [self._single(detector) for detector in range(self.targets.shape[1])]
        conjunctions = []
        for tested in uses:
            conjunctions.append(reduce(self._and, [singles[detector] for detector in np.flatnonzero(tested)]))
        thresholds = reduce(self._or, conjunctions).thresholds
        alphas = _accepted(thresholds, self.targets).mean(axis=1, dtype=float)
        order = np.argsort(alphas, kind="stable")
        return OperatingPoints(thresholds[order], alphas[order])

    def _single(self, detector: int) -> _Curve:
        """Return one detector's curve, which runs from accepting nothing to accepting everything."""
        quantiles = np.quantile(self.targets[:, detector], np.linspace(1, 0, CURVE_POINTS))
        thresholds = np.full((CURVE_POINTS + 2, 1, self.targets.shape[1]), -np.inf)
        thresholds[:, 0, detector] = [np.inf, *quantiles, -np.inf]
        rates = [_accepted(thresholds, scores).mean(axis=1) for scores in (self.targets, self.others)]
        return _Curve(thresholds, np.array(rates))

    def _and(self, first: _Curve, second: _Curve) -> _Curve:
        rates = self._rates_of_both(first, second)
        i, j = _best_points(rates)
        return _Curve(np.maximum(first.thresholds[i], second.thresholds[j]), rates[:, i, j])

    def _or(self, first: _Curve, second: _Curve) -> _Curve:
        rates = first.rates[:, :, None] + second.rates[:, None] - self._rates_of_both(first, second)
        i, j = _best_points(rates)
        return _Curve(np.concatenate([first.thresholds[i], second.thresholds[j]], axis=1), rates[:, i, j])

    def _rates_of_both(self, first: _Curve, second: _Curve) -> Floats:
        """Return the rates at which a point of each curve both accept, shape (2, first's points, second's points)."""
        if self.assume_independent:
            return first.rates[:, :, None] * second.rates[:, None]
        rates = []
        for scores in (self.targets, self.others):
            rates.append(_accepted(first.thresholds, scores) @ _accepted(second.thresholds, scores).T / len(scores))
        return np.array(rates)


def _accepted(thresholds: Floats, scores: Floats) -> Floats:
    """Return 1 where a point's BOA accepts a sample and else 0, shape (points, samples)."""
    return np.array([accepts(point, scores) for point in thresholds], np.float32)


def _best_points(rates: Floats) -> tuple[Indices, Indices]:
    """Return the combinations (i, j) that have the fewest false positives for each of some true positive rates."""
    true_rates, false_rates = rates.reshape(2, -1)
    wanted = np.linspace(0, 1, CURVE_POINTS + 1)
    reaches = true_rates >= wanted[:, None] - RATE_TOLERANCE
    best = np.where(reaches, false_rates - TIE_WEIGHT * true_rates, np.inf).argmin(axis=1)
    return np.divmod(np.unique(best), rates.shape[2])
