"""Thresholds that keep an error budget, allowing for pairs that share an animal."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import beta

from resight.runtime.arrays import Floats, Indices

CONFIDENCE = 0.95
#: The share of pairs, in budgets, whose clustering gives the design effect. In simulation (see
#: docs/decisions.md), 2 leaves most surveys of 50 animals unable to accept, and 1 breaks the budget too often.
MARKED = 1.25


@dataclass(frozen=True)
class Budget:
    false_match: float  # the share of non-positive pairs that may be decided positive
    missed_match: float  # the share of positive pairs that may be decided negative or incomparable


@dataclass(frozen=True)
class Cut:
    """Decide strictly above `score`. With too few pairs to keep the budget it is None, and the decision is off."""

    score: float | None
    pairs: int
    pairs_needed: int
    errors: int = 0  # how many of the pairs the budget lets pass

    def placed_on(self, scores: Floats) -> float:
        """The threshold that is as strict on these other `scores`, however few they are.

        The k-th worst of n scores is passed by k / (n + 1) of new ones, on average, and that share is kept.
        """
        passing = (self.errors + 1) / (self.pairs + 1)
        return float(np.quantile(scores, 1 - passing, method="weibull"))


def cut(scores: Floats, animals: Indices, budget: float) -> Cut:
    """The lowest threshold above which at most `budget` of pairs like these fall, with 95% confidence.

    `scores` (n,) are those of the pairs for which a decision would be an error; `animals` is (n, 2).
    """
    count = len(scores)
    if not count or not budget:
        return Cut(None, count, int(np.ceil(3 / budget)) if budget else 0)
    worst_first = np.sort(scores)[::-1]
    effect = design_effect(scores >= worst_first[min(int(np.ceil(MARKED * budget * count)), count) - 1], animals)
    errors = np.arange(min(int(budget * count) + 1, count))
    allowed = errors[beta.ppf(CONFIDENCE, errors / effect + 1, (count - errors) / effect) <= budget]
    needed = int(np.ceil(3 * effect / budget))
    if not len(allowed):
        return Cut(None, count, needed)
    return Cut(float(worst_first[allowed[-1]]), count, needed, int(allowed[-1]))


def design_effect(marks: np.ndarray, animals: Indices) -> float:
    """How many of these pairs are worth one independent pair, judged by how marks cluster on animals."""
    residual = marks - marks.mean()
    if not residual.any():
        return 1.0
    first, second = np.sort(animals, axis=1).T
    two = first != second
    by_animal = np.bincount(np.concatenate([first, second[two]]), np.concatenate([residual, residual[two]]))
    # Pairs that share both their animals were counted under each.
    couple = np.unique(first[two] * (second.max() + 1) + second[two], return_inverse=True)[1]
    by_couple = np.bincount(couple, residual[two])
    return max(1.0, float((by_animal @ by_animal - by_couple @ by_couple) / (residual @ residual)))
