"""The thresholds of identification: when a catalogue may link two annotations, or call one a new animal.

A search compares a photo with many strangers, so its best wrong candidate scores far higher than a random pair does,
and the more so as the catalogue grows. A threshold for pairs would therefore break the budget. So `training.linking`
fits an exponential tail to the likeness of the best wrong candidates of its own searches. For log-odds x in that tail:

    P(a search's best wrong candidate is above x) = TAIL_FRACTION * exp(-(x - start) / scale)

If a catalogue's searches have as many chances of error as n of training's, it expects n times that many wrong links
above x. Of k links, `false_link * k` may be wrong. Solving for x gives the lowest threshold that k links can afford:

    x(k) = start + scale * log(n * TAIL_FRACTION / (false_link * k))

The link threshold is x(k) for the largest k whose k-th best search does score at least x(k).

Earlier releases had no `likeness`. Their models' thresholds are on the log-odds of the best pair of photos.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from resight.model.decision import Evidence
from resight.model.likeness import MIN_PROBABILITY, Weights, probability_of
from resight.runtime.arrays import Floats, Indices

#: The share of searches that form the tail. A larger one gives more evidence, but is less like the rare extremes.
TAIL_FRACTION = 0.1
#: A candidate that is likelier a match than not is always asked about.
EVEN_ODDS = 0.5
#: Two individuals with a smaller chance of being one are never asked about. If they are one, the match is missed.
MIN_CHANCE = 0.02
#: A question is worth asking from this chance of finding an error. So no animal is marked new with a likelier
#: candidate.
WORTHWHILE_CHANCE = 0.1
#: How many of a query's candidates are verified. Verifying is the slow step, and more would miss fewer matches.
CANDIDATES_VERIFIED = 20
#: How many of those may be of one animal, so that an often seen look-alike leaves room for others.
CANDIDATES_PER_ANIMAL = 5


@dataclass(frozen=True)
class Linking:
    """What training learned about searches. Models and catalogues store it under these field names."""

    false_link: float  # the budget: the share of automatic links that may be wrong
    searches: int  # how many it was learned from
    gallery: float  # their mean gallery size: the number of photos that a query was compared with
    start: float  # the log-odds at which the tail begins. `TAIL_FRACTION` of the best wrong candidates were above it
    scale: float | None  # the tail's mean excess over `start`, plus its standard error. None with too few animals
    new: float  # an animal whose candidates all stay below this probability is marked new
    recaptured: int  # how many animals had a true match
    rests_on: Evidence = "labels"
    weights: Weights | None = None  # of likeness. None in the models of earlier releases
    resightings: int = 0  # how many the rehearsed review had. 0 where those could not show what is missed
    missed: int = 0  # how many of them it would never have asked about

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Linking":
        """The record that `dataclasses.asdict` and JSON made this of."""
        if not stored.get("weights"):
            return cls(**stored)
        intercept, slopes, centres = stored["weights"]
        return cls(**{**stored, "weights": Weights(intercept, tuple(slopes), tuple(centres))})

    def link_threshold(self, best_scores: Floats, gallery_sizes: Indices) -> float:
        """Return the lowest probability at which a catalogue's links keep the budget, or infinity if there is none.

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
        alone = np.log(1 / self.false_link - 1)
        needed = needed.clip(alone + self.crowding(gallery_sizes) if self.weights else alone)
        kth_best = to_log_odds(np.sort(best_scores)[::-1])
        feasible = needed[kth_best >= needed]
        return probability_of(float(feasible[-1])) if len(feasible) else np.inf

    def crowding(self, gallery_sizes: Indices) -> float:
        """By how much a likeness overstates the log-odds, with more photos to choose from than in training."""
        return float(np.log(max(gallery_sizes.max(initial=0) / self.gallery, 1)))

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
