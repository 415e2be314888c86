"""A model's error rates in use, beside its budget.

They come from the random sample alone. The other kept pairs are the ones that the model found hard, and the labels that
clients send unasked are often complaints, so neither says how common an error is.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

#: A rate is over its budget if so many errors would be less likely than this, were the budget just kept.
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class ErrorRate:
    """One kind of error. Its fields are the keys under `error_rates` in `resight drift --json`."""

    kind: str  # `false_match` or `missed_match`, as in the budget
    errors: int
    pairs: int  # that could have had this error: the non-matches for a false match, and the matches for a missed one
    rate: float | None  # None without such pairs
    budget: float
    over_budget: bool


def error_rates(sample: Counter[tuple[str, str | None]], card: Mapping[str, Any]) -> list[ErrorRate]:
    """Return both rates, from how many pairs of the sample have each decision and label."""
    wrong_decisions = {
        "false_match": ("negative", ["positive"]),
        "missed_match": ("positive", ["negative", "incomparable"]),
    }
    rates = []
    for kind, (label, decisions) in wrong_decisions.items():
        pairs = sum(count for (_, given), count in sample.items() if given == label)
        errors = sum(sample[decision, label] for decision in decisions)
        budget = card["config"]["budget"][kind]
        is_over = _chance_of_at_least(errors, pairs, budget) < SIGNIFICANCE
        rates.append(ErrorRate(kind, errors, pairs, errors / pairs if pairs else None, budget, is_over))
    return rates


def unlabelled_in(sample: Counter[tuple[str, str | None]]) -> int:
    """Return how many pairs of the sample have no label yet."""
    return sum(count for (_, label), count in sample.items() if label is None)


def _chance_of_at_least(errors: int, pairs: int, rate: float) -> float:
    """The upper tail of the binomial distribution."""
    if not 0 < rate < 1:
        return float(errors <= rate * pairs)

    def chance_of(k: int) -> float:
        ways = math.lgamma(pairs + 1) - math.lgamma(k + 1) - math.lgamma(pairs - k + 1)
        return math.exp(ways + k * math.log(rate) + (pairs - k) * math.log1p(-rate))

    return 1 - sum(map(chance_of, range(errors)))
