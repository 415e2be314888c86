"""The thresholds of identification: when a catalogue may link two annotations, or call one a new animal.

A search compares a photo with many strangers, so its best wrong candidate scores far higher than a random pair does,
and the more so as the catalogue grows. A threshold for pairs would therefore break the budget. So `training.linking`
fits an exponential tail to the log-odds of the best wrong candidates of its own searches. For log-odds x in that tail:

    P(a search's best wrong candidate is above x) = TAIL_FRACTION * exp(-(x - start) / scale)

If a catalogue's searches have as many chances of error as n of training's, it expects n times that many wrong links
above x. Of k links, `false_link * k` may be wrong. Solving for x gives the lowest threshold that k links can afford:

    x(k) = start + scale * log(n * TAIL_FRACTION / (false_link * k))

The link threshold is x(k) for the largest k whose k-th best search does score at least x(k).
"""

from dataclasses import dataclass

import numpy as np

from resight.model.decision import Evidence
from resight.runtime.arrays import Floats, Indices

#: The share of searches that form the tail. A larger one gives more evidence, but is less like the rare extremes.
TAIL_FRACTION = 0.1
#: A candidate that is likelier a match than not is always asked about.
EVEN_ODDS = 0.5
#: Keeps the log-odds of 0 and 1 finite.
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Linking:
    """What training learned about searches. Models and catalogues store it under these field names."""

    false_link: float  # the budget: the share of automatic links that may be wrong
    searches: int  # how many it was learned from
    gallery: float  # their mean gallery size: the number of photos that a query was compared with
    start: float  # the log-odds at which the tail begins. `TAIL_FRACTION` of the best wrong candidates were above it
    scale: float | None  # the tail's mean excess over `start`, plus its standard error. None with too few animals
    new: float  # see `new_threshold`
    recaptured: int  # how many animals had a true match
    rests_on: Evidence = "labels"

    @property
    def new_threshold(self) -> float:
        """The `p_positive` below which all of a photo's candidates must stay for it to be marked a new animal."""
        return self.new

    @property
    def merge_threshold(self) -> float:
        """The `p_positive` above which a person is asked whether two individuals are one."""
        return min(to_probability(self.start), EVEN_ODDS)

    def link_threshold(self, best_scores: Floats, gallery_sizes: Indices) -> float:
        """Return the lowest `p_positive` at which a catalogue's links keep the budget, or infinity if there is none.

        `best_scores` has the top `p_positive` of each search in the catalogue that may give a link. `gallery_sizes`
        has, for every search, how many photos its query was compared with. The module's docstring has the formula.
        """
        equivalent_searches = self._equivalent_searches(gallery_sizes)
        if self.scale is None or not self.false_link or not equivalent_searches:
            return np.inf

        # x(k) for each k. The fit says nothing below the tail's start, so no threshold is lower than that.
        allowed_wrong = self.false_link * np.arange(1, len(best_scores) + 1)
        needed = self.start + self.scale * np.log(equivalent_searches * TAIL_FRACTION / allowed_wrong).clip(0)
        # Each link must also keep the budget alone. Sure links would otherwise pay for uncertain ones, which are few
        # and so cheap to ask about.
        needed = needed.clip(np.log(1 / self.false_link - 1))
        kth_best = to_log_odds(np.sort(best_scores)[::-1])
        feasible = needed[kth_best >= needed]
        return to_probability(feasible[-1]) if len(feasible) else np.inf

    def _equivalent_searches(self, gallery_sizes: Indices) -> float:
        """The formula's n: how many of training's searches have as many chances of error as these have together.

        A search in a gallery twice the size of training's counts as two. One in a gallery half the size counts as more
        than a half. That is because errors come from animals that look alike, and half of a gallery's photos still
        show most of its animals. So a smaller gallery counts by the square root of its relative size.
        """
        relative_size = gallery_sizes / self.gallery
        return float(np.maximum(relative_size, np.sqrt(relative_size)).sum())


def to_log_odds(p: Floats) -> Floats:
    """Return the log-odds of each probability. They are finite even for 0 and 1."""
    p = np.clip(p, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.log(p / (1 - p))


def to_probability(log_odds: float) -> float:
    """Return the probability that has these log-odds."""
    return float(1 / (1 + np.exp(-log_odds)))
