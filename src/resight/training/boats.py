"""Fitting a Boolean OR of ANDs (see `model.boolean`) in the style of Mahkonen's BOATS, as a scikit-learn estimator.

Training uses it for the cascade's rule. The fit is greedy: it starts by accepting nothing, and at each step lowers the
thresholds of one conjunction just enough to admit one more target, choosing the step that costs least. Every step is
kept as an operating point.

Targets are the samples to accept, and the rest are called others. Another sample has a price, which depends on how
many leading detectors it passes: `prices[k]` for k of them. That is how a cascade's running time is minimised. If only
passing them all has a price, it is the false positives that are minimised.
"""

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

#: More conjunctions must bring the held-out price below this share, so that a gain by chance does not add them.
MAX_PRICE_RATIO = 0.97


class BOA(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An OR of ANDs of thresholds on the columns of X, each a detector's score that rises with the second class.

    Args:
        lists: the columns that each kind of conjunction tests. By default (0,), (0, 1), (0, 1, 2) and so on.
        alpha: the share of the training targets to accept. It may be changed after fitting.
        max_conjunctions: the most for each list. Fitting takes as many as pay on a held-out half of the samples.
        costs: `costs[k]` is the cost of a sample of the first class that passes columns 0 to k, and fitting keeps
            the total low. By default it keeps false positives few.

    Attributes:
        points_: the thresholds for every sensitivity, once fitted.
        conjunctions_: how many conjunctions of each list are in use at the highest sensitivity.
    """

    def __init__(
        self,
        lists: Sequence[Sequence[int]] | None = None,
        alpha: float = 0.9,
        max_conjunctions: int = 4,
        costs: Sequence[float] | None = None,
    ) -> None:
        self.lists = lists
        self.alpha = alpha
        self.max_conjunctions = max_conjunctions
        self.costs = costs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the thresholds, and return the estimator. Samples of one of the `groups` are held out together."""
        scores, y = validate_data(self, X, y, dtype=float, order="C")
        self.classes_ = np.unique(y)
        check_classification_targets(y)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported. y has {len(self.classes_)} class(es).")
        uses, prices = self._checked_settings(scores.shape[1])
        target = y == self.classes_[1]

        if groups is None:
            groups = np.arange(len(target))
        first_half = np.unique(groups, return_inverse=True)[1] % 2 == 0
        per_list = _conjunctions_per_list(scores, target, first_half, uses, prices, self.max_conjunctions)
        self.points_ = relax(scores, target, uses.repeat(per_list, axis=0), prices)
        in_use = (self.points_.thresholds[-1] < np.inf).all(axis=1)
        self.conjunctions_ = in_use.reshape(-1, per_list).sum(axis=1)
        return self

    def thresholds(self) -> Floats:
        """Return the rule at `alpha`, shape (conjunctions, columns). A conjunction holds where X reaches its row."""
        check_is_fitted(self)
        return self.points_.at(self.alpha)

    def negation(self) -> Floats:
        """Return the opposite rule, shape (conjunctions, columns). It holds where X is below the whole of some row."""
        return negation(self.thresholds())

    def predict(self, X: ArrayLike) -> Any:
        """Return the second class for each sample that the rule at `alpha` accepts, and the first for the rest."""
        accepted = accepts(self.thresholds(), validate_data(self, X, dtype=float, reset=False))
        return self.classes_[accepted.astype(int)]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return how far `alpha` is above the last sensitivity that rejects each sample: positive if it is accepted."""
        check_is_fitted(self)
        scores = validate_data(self, X, dtype=float, reset=False)
        rejections = sum(~accepts(point, scores) for point in self.points_.thresholds)
        return self.alpha - self.points_.alphas[rejections - 1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # on columns that fall with the second class
        return tags

    def _checked_settings(self, columns: int) -> tuple[Mask, Floats]:
        """Return the `uses` and `prices` for `relax`, or raise a ValueError that names the bad setting."""
        lists = nested_lists(columns) if self.lists is None else self.lists
        if not len(lists) or not all(len(tested) and set(tested) <= set(range(columns)) for tested in lists):
            raise ValueError(f"lists must each name some of the {columns} columns of X, but are {lists}.")
        only_the_last = np.arange(columns) == columns - 1
        costs = only_the_last if self.costs is None else np.array(self.costs)
        if costs.shape != (columns,) or not 0 <= self.alpha <= 1 or self.max_conjunctions < 1:
            raise ValueError(
                "costs needs one number per column, alpha lies from 0 to 1, and max_conjunctions is 1 or more."
            )
        return uses_of(lists, columns), np.append(0.0, np.cumsum(costs))


def nested_lists(count: int) -> list[range]:
    """Return the lists (0,), (0, 1) and so on for `count` detectors, which a cascade can evaluate in order."""
    return [range(last + 1) for last in range(count)]


def uses_of(lists: Sequence[Sequence[int]], count: int) -> Mask:
    """Return whether each list tests each of `count` detectors, shape (lists, detectors)."""
    return np.array([np.isin(np.arange(count), tested) for tested in lists])


def relax(scores: Floats, target: Mask, uses: Mask, prices: Floats) -> OperatingPoints:
    """Lower the thresholds step by step until every target is accepted, and return the BOA after each step.

    `scores` is (n, detectors), `uses` (conjunctions, detectors) marks what each conjunction tests, and `prices` is
    (detectors + 1,).
    """
    detectors = uses.shape[1]
    rank_sums = scores.argsort(axis=0, kind="stable").argsort(axis=0).sum(axis=1)
    strongest_first = np.argsort(-rank_sums, kind="stable")
    scores = scores[strongest_first]
    target = target[strongest_first]
    waiting = scores[target]  # the targets that are not yet accepted
    others = scores[~target]
    target_count = len(waiting)

    thresholds = np.where(uses, np.inf, -np.inf)
    points = [thresholds]
    alphas = [0.0]
    while len(waiting):
        passed = _detectors_passed(others, thresholds)
        rejected = passed < detectors  # once accepted, a sample can cost no more
        others = others[rejected]
        thresholds = _cheapest_step(thresholds, waiting, others, passed[rejected], prices)
        waiting = waiting[_detectors_passed(waiting, thresholds) < detectors]
        points.append(thresholds)
        alphas.append(1 - len(waiting) / target_count)
    return OperatingPoints(np.array(points), np.array(alphas))


def _conjunctions_per_list(
    scores: Floats, target: Mask, first_half: Mask, uses: Mask, prices: Floats, most: int
) -> int:
    """Return how many conjunctions to give each list: double them while that pays in two-fold cross-validation."""
    each_half_has_both_classes = len(set(zip(first_half, target, strict=True))) == 4
    if most == 1 or not each_half_has_both_classes:
        return 1
    powers_of_two = {2**power for power in range(int(most).bit_length())}
    best_count = 1
    lowest_price = np.inf
    for count in sorted({*powers_of_two, most}):
        price = 0.0
        for fitted in (first_half, ~first_half):
            points = relax(scores[fitted], target[fitted], uses.repeat(count, axis=0), prices)
            price += _held_out_price(scores[~fitted], target[~fitted], points.thresholds, prices)
        if price >= MAX_PRICE_RATIO * lowest_price:
            break
        best_count = count
        lowest_price = price
    return best_count


@compiled
def _cheapest_step(thresholds: Floats, waiting: Floats, others: Floats, passed: Indices, prices: Floats) -> Floats:
    """Return the thresholds with one conjunction lowered to admit the waiting target that adds least to the price.

    `passed` says how many detectors each of the others passes now. Of equal steps the first wins, which is that of
    the strongest target, by the earliest conjunction.
    """
    conjunctions, detectors = thresholds.shape
    lowered = np.empty(detectors)
    least_price = np.inf
    best_conjunction = 0
    best_target = 0
    for target in range(len(waiting)):
        for conjunction in range(conjunctions):
            for detector in range(detectors):
                lowered[detector] = min(thresholds[conjunction, detector], waiting[target, detector])
            price = 0.0
            other = 0
            while other < len(others) and price < least_price:
                price += max(prices[_leading_passes(others[other], lowered)] - prices[passed[other]], 0.0)
                other += 1
            if price < least_price:
                least_price = price
                best_conjunction = conjunction
                best_target = target

    stepped = thresholds.copy()
    for detector in range(detectors):
        stepped[best_conjunction, detector] = min(stepped[best_conjunction, detector], waiting[best_target, detector])
    return stepped


@compiled
def _held_out_price(scores: Floats, target: Mask, points: Floats, prices: Floats) -> float:
    """Return the sum, over the targets, of the price of the others at the first point that accepts that target."""
    detectors = scores.shape[1]
    total = 0.0
    accepted_before = 0
    for point in range(len(points)):
        passed = _detectors_passed(scores, points[point])
        price = 0.0
        accepted = 0
        for sample in range(len(scores)):
            if not target[sample]:
                price += prices[passed[sample]]
            elif passed[sample] == detectors:
                accepted += 1
        total += (accepted - accepted_before) * price
        accepted_before = accepted

    # A target that no point accepts costs as much as accepting everything.
    target_count = target.sum()
    total += (target_count - accepted_before) * (len(target) - target_count) * prices[detectors]
    return total


@compiled
def _detectors_passed(scores: Floats, thresholds: Floats) -> Indices:
    """Return, for each sample, the most leading detectors that it passes in any one conjunction."""
    passed = np.zeros(len(scores), np.intp)
    for sample in range(len(scores)):
        for conjunction in range(len(thresholds)):
            passed[sample] = max(passed[sample], _leading_passes(scores[sample], thresholds[conjunction]))
    return passed


@compiled
def _leading_passes(scores: Floats, thresholds: Floats) -> int:
    """Return how many of one sample's scores reach one conjunction's thresholds before the first that does not."""
    count = 0
    while count < len(scores) and scores[count] >= thresholds[count]:
        count += 1
    return count
