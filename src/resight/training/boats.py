"""Training a BOA in the style of Mahkonen's BOATS, as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from resight.model.boolean import OperatingPoints, accepts, negation
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.compiled import compiled

WORTHWHILE = 0.97  # more conjunctions must bring the held-out price below this share


class BOA(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An OR of ANDs of thresholds on the columns of X, each a detector's score that rises with the second class.

    `lists` holds the columns of each kind of conjunction; by default (0,), (0, 1), (0, 1, 2) and so on. Training
    gives each list up to `max_conjunctions`, as many as pay on a held-out half of the samples, split by `groups`.
    `alpha` is the share of the training targets to accept, and may be changed after fitting. Training keeps false
    positives few or, with `costs`, the total of `costs[k]` over the other samples that pass columns 0 to k.
    """

    def __init__(
        self,
        lists: Sequence[Sequence[int]] | None = None,
        alpha: float = 0.9,
        max_conjunctions: int = 4,
        costs: Sequence[float] | None = None,
    ) -> None:
        self.lists, self.alpha, self.max_conjunctions, self.costs = lists, alpha, max_conjunctions, costs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        scores, y = validate_data(self, X, y, dtype=float, order="C")
        self.classes_, count = np.unique(y), scores.shape[1]
        check_classification_targets(y)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported. y has {len(self.classes_)} class(es).")
        lists = nested_lists(count) if self.lists is None else self.lists
        costs = np.arange(count) == count - 1 if self.costs is None else np.array(self.costs)
        if not len(lists) or not all(len(each) and set(each) <= set(range(count)) for each in lists):
            raise ValueError(f"lists must each name some of the {count} columns of X, but are {lists}.")
        if costs.shape != (count,) or not 0 <= self.alpha <= 1 or self.max_conjunctions < 1:
            raise ValueError(
                "costs needs one number per column, alpha lies from 0 to 1, and max_conjunctions is 1 or more."
            )
        uses, target = uses_of(lists, count), y == self.classes_[1]
        prices = np.append(0.0, np.cumsum(costs))
        half = np.unique(np.arange(len(target)) if groups is None else groups, return_inverse=True)[1] % 2 == 0
        each = _conjunctions_that_pay(scores, target, half, uses, prices, self.max_conjunctions)
        self.points_ = relax(scores, target, uses.repeat(each, axis=0), prices)
        self.conjunctions_ = (self.points_.thresholds[-1] < np.inf).all(axis=1).reshape(-1, each).sum(axis=1)
        return self

    def thresholds(self) -> Floats:
        """(conjunctions, columns) at `alpha`. A conjunction holds where X reaches its whole row."""
        check_is_fitted(self)
        return self.points_.at(self.alpha)

    def negation(self) -> Floats:
        """(conjunctions, columns) of the opposite, which holds where X is below the whole of some row."""
        return negation(self.thresholds())

    def predict(self, X: ArrayLike) -> Any:
        accepted = accepts(self.thresholds(), validate_data(self, X, dtype=float, reset=False))
        return self.classes_[accepted.astype(int)]

    def decision_function(self, X: ArrayLike) -> Floats:
        """How far `alpha` is above the sensitivity beyond which each sample is accepted."""
        check_is_fitted(self)
        scores = validate_data(self, X, dtype=float, reset=False)
        refusals = sum(~accepts(each, scores) for each in self.points_.thresholds)
        return self.alpha - self.points_.alphas[refusals - 1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.classifier_tags.poor_score = False, True  # on scores that fall
        return tags


def nested_lists(count: int) -> list[range]:
    return [range(last + 1) for last in range(count)]


def uses_of(lists: Sequence[Sequence[int]], count: int) -> Mask:
    return np.array([np.isin(np.arange(count), each) for each in lists])


def _conjunctions_that_pay(scores: Floats, target: Mask, half: Mask, uses: Mask, prices: Floats, most: int) -> int:
    """Per list. The price is that of the other samples, at the point where each held-out target is first accepted."""
    best, lowest = 1, np.inf
    if most == 1 or len(set(zip(half, target, strict=True))) < 4:
        return best
    for each in sorted({*(2**power for power in range(int(most).bit_length())), most}):
        price = 0.0
        for fitted in (half, ~half):
            points = relax(scores[fitted], target[fitted], uses.repeat(each, axis=0), prices).thresholds
            price += _held_out_price(scores[~fitted], target[~fitted], points, prices)
        if price >= WORTHWHILE * lowest:
            break
        best, lowest = each, price
    return best


def relax(scores: Floats, target: Mask, uses: Mask, prices: Floats) -> OperatingPoints:
    """From accepting nothing, lower thresholds to admit one more target at a time, at the least price in others.

    `uses` (conjunctions, detectors) marks what each tests. A sample that passes k leading detectors costs `prices[k]`.
    """
    strongest = np.argsort(-scores.argsort(axis=0, kind="stable").argsort(axis=0).sum(axis=1), kind="stable")
    targets, others = (scores[strongest][target[strongest] == side] for side in (True, False))
    points, alphas = [np.where(uses, np.inf, -np.inf)], [0.0]
    waiting, passed = targets, _passed(others, points[-1])
    while len(waiting):
        others, passed = others[passed < uses.shape[1]], passed[passed < uses.shape[1]]
        points.append(_cheapest_step(points[-1], waiting, others, passed, prices))
        waiting, passed = waiting[_passed(waiting, points[-1]) < uses.shape[1]], _passed(others, points[-1])
        alphas.append(1 - len(waiting) / len(targets))
    return OperatingPoints(np.array(points), np.array(alphas))


@compiled
def _cheapest_step(thresholds: Floats, waiting: Floats, others: Floats, passed: Indices, prices: Floats) -> Floats:
    """Of equal steps, the first: so the strongest target, by the earliest conjunction."""
    least, best, lowered = np.inf, thresholds.copy(), np.empty(thresholds.shape[1])
    chosen = wanted = 0
    for target in range(len(waiting)):
        for conjunction in range(len(thresholds)):
            for k in range(len(lowered)):
                lowered[k] = min(thresholds[conjunction, k], waiting[target, k])
            price, other = 0.0, 0
            while other < len(others) and price < least:
                price += max(prices[_leading(others[other], lowered)] - prices[passed[other]], 0.0)
                other += 1
            if price < least:
                least, chosen, wanted = price, conjunction, target
    for k in range(len(lowered)):
        best[chosen, k] = min(best[chosen, k], waiting[wanted, k])
    return best


@compiled
def _held_out_price(scores: Floats, target: Mask, points: Floats, prices: Floats) -> float:
    total, found, full = 0.0, 0, scores.shape[1]
    for point in range(len(points)):
        passed, price, hits = _passed(scores, points[point]), 0.0, 0
        for i in range(len(scores)):
            hits += target[i] and passed[i] == full
            price += 0.0 if target[i] else prices[passed[i]]
        total, found = total + (hits - found) * price, hits
    targets = target.sum()
    total += (targets - found) * (len(target) - targets) * prices[full]  # one that is never accepted costs them all
    return total


@compiled
def _passed(scores: Floats, thresholds: Floats) -> Indices:
    """For each sample, the most leading detectors that it passes in any conjunction."""
    passed = np.zeros(len(scores), np.intp)
    for i in range(len(scores)):
        for conjunction in range(len(thresholds)):
            passed[i] = max(passed[i], _leading(scores[i], thresholds[conjunction]))
    return passed


@compiled
def _leading(scores: Floats, thresholds: Floats) -> int:
    count = 0
    while count < len(scores) and scores[count] >= thresholds[count]:
        count += 1
    return count
