"""Choosing a threshold that keeps an error budget, from out-of-fold scores.

Training sets each automatic decision this way. The error rate gets a Clopper-Pearson upper bound. Pairs that share an
animal tend to err together, so their number is first divided by a design effect, as for a clustered survey.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import beta

from resight.runtime.arrays import Floats, Indices

#: How sure it must be that a threshold keeps its budget.
CONFIDENCE = 0.95
#: With no error among n independent pairs, the error rate is below 3 / n with that confidence.
RULE_OF_THREE = 3
#: The design effect is that of the worst-scoring pairs, whose share is this many budgets. In simulation (see
#: docs/decisions.md), 2 leaves most surveys of 50 animals unable to accept, and 1 breaks the budget too often.
WORST_PAIRS_IN_BUDGETS = 1.25


@dataclass(frozen=True)
class Budget:
    """How often automatic decisions may be wrong."""

    false_match: float  # the share of non-positive pairs that may be decided positive
    missed_match: float  # the share of positive pairs that may be decided negative or incomparable


@dataclass(frozen=True)
class Cut:
    """A threshold that keeps a budget, and the evidence for it."""

    score: float | None  # decide strictly above it. None if the pairs are too few, and then the decision is off
    pairs: int  # how many it was chosen on
    pairs_needed: int  # about the fewest that would allow any threshold
    errors: int = 0  # how many of the pairs the budget lets pass

    def placed_on(self, scores: Floats) -> float:
        """Return the threshold that is as strict on these other `scores`, however few they are.

        The k-th worst of n scores is passed by k / (n + 1) of new ones, on average, and that share is kept.
        """
        passing = (self.errors + 1) / (self.pairs + 1)
        return float(np.quantile(scores, 1 - passing, method="weibull"))


def cut(scores: Floats, animals: Indices, budget: float) -> Cut:
    """Return the lowest threshold above which at most `budget` of pairs like these fall, with 95% confidence.

    `scores` (n,) are those of the pairs for which the decision would be an error, and `animals` (n, 2) has a code
    for the two animals of each.
    """
    count = len(scores)
    if not budget:
        return Cut(None, count, pairs_needed=0)
    if not count:
        return Cut(None, count, pairs_needed=int(np.ceil(RULE_OF_THREE / budget)))

    worst_first = np.sort(scores)[::-1]
    worst_count = min(int(np.ceil(WORST_PAIRS_IN_BUDGETS * budget * count)), count)
    effect = design_effect(scores >= worst_first[worst_count - 1], animals)
    pairs_needed = int(np.ceil(RULE_OF_THREE * effect / budget))

    error_counts = np.arange(min(int(budget * count) + 1, count))
    upper_bounds = beta.ppf(CONFIDENCE, error_counts / effect + 1, (count - error_counts) / effect)
    affordable = error_counts[upper_bounds <= budget]
    if not len(affordable):
        return Cut(None, count, pairs_needed)
    errors = int(affordable[-1])
    return Cut(float(worst_first[errors]), count, pairs_needed, errors)


def design_effect(marks: np.ndarray, animals: Indices) -> float:
    """Return how many of these pairs are worth one independent pair, which is at least 1.

    `marks` (n,) says which pairs are errors, and `animals` is (n, 2). The result is the variance of the number of
    errors if pairs that share an animal are correlated, over its variance if none are.
    """
    residuals = marks - marks.mean()
    if not residuals.any():
        return 1.0
    first, second = np.sort(animals, axis=1).T
    two_animals = first != second
    by_animal = np.bincount(
        np.concatenate([first, second[two_animals]]), np.concatenate([residuals, residuals[two_animals]])
    )
    # Pairs that share both their animals were counted under each, so they are taken off once.
    couple_codes = first[two_animals] * (second.max() + 1) + second[two_animals]
    by_couple = np.bincount(np.unique(couple_codes, return_inverse=True)[1], residuals[two_animals])
    clustered_variance = by_animal @ by_animal - by_couple @ by_couple
    return max(1.0, float(clustered_variance / (residuals @ residuals)))
