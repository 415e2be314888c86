"""How many animals a closed population has, with those that were never seen, from capture histories.

Chapman's estimator is for two occasions, and takes all animals to be equally easy to see. Chao's is for more, and
allows that they are not. It is then a lower bound. Neither interval falls below the number that were seen. Chapman's is
exact, from the hypergeometric distribution of the recaptures. Chao's (1987) takes the unseen to be log-normal.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from resight.runtime.arrays import Floats, Mask

#: An interval of 95% leaves this probability on each side, which is beyond Z in the normal distribution.
TAIL = 0.025
Z = 1.96
#: With fewer recaptured animals than this, either estimator is biased, and its interval is too wide to be of use.
MIN_RECAPTURED = 5
#: Where Chao's estimate says that all were seen, its interval is that of half an unseen animal, to leave room for more.
MIN_UNSEEN = 0.5


class Abundance(NamedTuple):
    """An estimate of a population's size, with its 95% interval."""

    method: str
    estimate: float
    standard_error: float
    low: int
    high: int


def estimate_abundance(seen: Mask) -> Abundance | None:
    """Return the estimate from who was seen when, shape (individuals, occasions). None if too few were recaptured."""
    times_seen = seen.sum(axis=1)
    if (times_seen > 1).sum() < MIN_RECAPTURED:
        return None
    if seen.shape[1] == 2:
        first, second = seen.sum(axis=0).tolist()
        return chapman(first, second, both=int((times_seen == 2).sum()))
    frequencies = np.bincount(times_seen, minlength=3).tolist()
    return chao(sum(frequencies[1:]), once=frequencies[1], twice=frequencies[2], occasions=seen.shape[1])


def chapman(first: int, second: int, both: int) -> Abundance:
    """Return the estimate from how many were seen on the first occasion, on the second, and on both, which is not 0."""
    estimate = (first + 1) * (second + 1) / (both + 1) - 1
    variance = (first + 1) * (second + 1) * (first - both) * (second - both) / ((both + 1) ** 2 * (both + 2))
    # The larger a population, the fewer recaptures are plausible. Beyond these sizes, not even one is.
    sizes = range(first + second - both, math.ceil(first * second / TAIL) + 1)
    low = bisect_left(sizes, True, key=lambda size: _recaptures(size, first, second)[: both + 1].sum() > TAIL)
    beyond = bisect_left(sizes, True, key=lambda size: _recaptures(size, first, second)[both:].sum() <= TAIL)
    return Abundance("Chapman", estimate, math.sqrt(variance), sizes[low], sizes[beyond - 1])


def _recaptures(size: int, first: int, second: int) -> Floats:
    """The probability of each number of recaptures, from 0 up, in a population of this size."""
    fewest = max(first + second - size, 0)
    k = np.arange(fewest, min(first, second), dtype=float)
    ratios = (first - k) * (second - k) / ((k + 1) * (size - first - second + k + 1))  # of k + 1 recaptures to k
    logs = np.concatenate([np.full(fewest, -np.inf), [0], np.log(ratios).cumsum()])
    relative = np.exp(logs - logs.max())
    return relative / relative.sum()


def chao(individuals: int, once: int, twice: int, occasions: int) -> Abundance:
    """Return the estimate from how many were seen at all, on just one occasion, and on just two.

    It has the factor (occasions - 1) / occasions, without which it is too high for a short survey. If none was seen
    twice, it takes the bias-corrected form.
    """
    factor = (occasions - 1) / occasions
    if twice:
        ratio = once / twice
        estimate = individuals + factor * once**2 / (2 * twice)
        variance = twice * (factor * ratio**2 / 2 + factor**2 * ratio**3 + factor**2 * ratio**4 / 4)
    else:
        unseen = factor * once * (once - 1) / 2
        estimate = individuals + unseen
        variance = unseen + factor**2 * (once * (2 * once - 1) ** 2 / 4 - once**4 / (4 * estimate))

    unseen = max(estimate - individuals, MIN_UNSEEN)
    spread = math.exp(Z * math.sqrt(math.log(1 + max(variance, MIN_UNSEEN) / unseen**2)))
    low = math.floor(individuals + unseen / spread)
    return Abundance("Chao", estimate, math.sqrt(variance), low, math.ceil(individuals + unseen * spread))
