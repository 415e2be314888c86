"""Likeness: the log-odds that two animals are one, from all their comparable photos.

The best pair of photos says most. A second good pair adds to it. But the more photos two animals have, the better their
best pair would be if they were one, and the more chances strangers have had. So a match that is convincing between two
single photos says little between two animals that were each seen eight times.

Likeness is a logistic regression on a `Comparison`, which `training.linking` fits.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from resight.data.places import great_circle_km
from resight.data.viewpoints import viewpoint_distance

#: A pair that scores lower says no more than a pair that no search shortlisted, and both count as these log-odds.
NO_MATCH = -5.0
#: A second pair supports the best one by how far its log-odds are above these.
NO_SUPPORT = -3.0
#: Further visits of one side seldom show anything new, and may be near copies. So only so many are counted.
MAX_VISITS = 8
#: Keeps the log-odds of 0 and 1 finite.
MIN_PROBABILITY = 1e-12
SECONDS_PER_HOUR = 3600
HOURS_PER_DAY = 24


class Sighting(NamedTuple):
    """What is known of one annotation, apart from its pixels."""

    visit: Hashable  # the same for the annotations of one encounter or burst
    viewpoint: str | None
    seconds: float  # since 1970, or NaN
    place: tuple[float, float] | None


class Profile(NamedTuple):
    """How often, when and where an animal was seen."""

    visits: dict[str | None, int]  # by viewpoint, up to `MAX_VISITS`
    dated: list[Sighting]  # earliest first
    place: tuple[float, float] | None  # of any sighting, for when there are no dates to choose one by

    @classmethod
    def of(cls, sightings: Iterable[Sighting]) -> "Profile":
        """The profile of the animal with these sightings."""
        sightings = list(sightings)
        visits = Counter(viewpoint for _, viewpoint in {sighting[:2] for sighting in sightings})
        dated = [sighting for sighting in sightings if not math.isnan(sighting.seconds)]
        return cls(
            visits={viewpoint: min(count, MAX_VISITS) for viewpoint, count in visits.items()},
            dated=sorted(dated, key=lambda sighting: sighting.seconds),
            place=next((sighting.place for sighting in sightings if sighting.place), None),
        )


class Comparison(NamedTuple):
    """What likeness is computed from. The last three are of the two sightings closest in time, and NaN if unknown."""

    best: float  # the log-odds of the best pair of photos
    support: float  # from the second best
    log_pairs: float  # of the number of pairs of visits that can be compared
    log_days: float  # these three are logarithms of 1 more than the value
    log_km: float
    log_speed: float  # in km/h


class Weights(NamedTuple):
    """A logistic regression on a `Comparison`. Models store its fields in this order."""

    intercept: float
    slopes: Sequence[float]
    centres: Sequence[float]  # what each measure is taken from, so that an unknown one counts as a usual one

    def likeness(self, comparison: Comparison) -> float:
        """The log-odds that the two animals are one, in a catalogue that is as large as training's were."""
        total = self.intercept
        for value, slope, centre in zip(comparison, self.slopes, self.centres, strict=True):
            if not math.isnan(value):
                total += slope * (value - centre)
        return total


#: For models that have learned none, and as the prior for those that do. The training photos of five data sets each
#: gave about these. The forest has weighed time and place for each pair already.
USUAL_WEIGHTS = Weights(intercept=1.0, slopes=(1.0, 0.3, -2.0, 0.0, 0.0, 0.0), centres=(0.0,) * 6)


def compare(probabilities: Sequence[float], first: Profile, second: Profile) -> Comparison:
    """Compare two animals, from the `p_positive` of their distinct pairs that were verified, highest first."""
    best = max(log_odds_of(probabilities[0]), NO_MATCH) if probabilities else NO_MATCH
    support = max(log_odds_of(probabilities[1]) - NO_SUPPORT, 0) if len(probabilities) > 1 else 0
    hours, km = _closest_in_time(first, second)
    return Comparison(
        best=best,
        support=support,
        log_pairs=math.log(max(comparable_pairs(first, second), 1)),
        log_days=math.log1p(hours / HOURS_PER_DAY),
        log_km=math.log1p(km),
        log_speed=math.log1p(km / max(hours, 1 / SECONDS_PER_HOUR)),
    )


def comparable_pairs(first: Profile, second: Profile) -> int:
    """How many pairs of two animals' visits could show the same markings."""
    pairs = 0
    for viewpoint, visits in first.visits.items():
        for other_viewpoint, other_visits in second.visits.items():
            if not viewpoint_distance(viewpoint, other_viewpoint) > 1:  # an unknown distance is NaN
                pairs += visits * other_visits
    return pairs


def log_odds_of(p: float) -> float:
    """The log-odds of one probability. They are finite even for 0 and 1."""
    return math.log(max(p, MIN_PROBABILITY) / max(1 - p, MIN_PROBABILITY))


def probability_of(log_odds: float) -> float:
    """The probability that has these log-odds."""
    return (1 + math.tanh(log_odds / 2)) / 2  # which cannot overflow


def _closest_in_time(first: Profile, second: Profile) -> tuple[float, float]:
    """The hours and the km between the two animals' sightings that are closest in time. Either may be NaN."""
    seconds = math.nan
    places = first.place, second.place
    if second.dated:
        for sighting in first.dated:
            later = bisect(second.dated, sighting.seconds, key=lambda other: other.seconds)
            for other in second.dated[max(later - 1, 0) : later + 1]:
                if not abs(other.seconds - sighting.seconds) >= seconds:
                    seconds = abs(other.seconds - sighting.seconds)
                    places = sighting.place, other.place
    here, there = places
    return seconds / SECONDS_PER_HOUR, great_circle_km(here, there) if here and there else math.nan
