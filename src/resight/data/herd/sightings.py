"""A season of sightings of the herd: who was photographed when and where, and what the observer wrote down.

Animals go about in couples, each couple around its own home. Couples alternate between the species. The labels have
gaps, as a real table's do. Nothing is drawn here: each photo is only planned, as a `Shot`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.herd.animal import SPECIES
from resight.data.herd.scene import Shot
from resight.runtime.arrays import Floats

FIRST_MORNING = datetime(2024, 1, 1, 7)
SEASON_DAYS = 365
DAYLIGHT_MINUTES = 600
SECONDS_BETWEEN_FRAMES = 20

#: The latitude and longitude of the reserve, and standard deviations in degrees. Animals roam farther than their homes
#: lie apart, so a place hints at the animal without giving it away.
RESERVE_CENTRE = (-1.4, 36.8)
HOME_SPREAD = 0.03
ROAMING_SPREAD = 0.04

# The chances of the hard cases. Each is common enough to occur in a small herd, and rare enough to leave most pairs
# of photos comparable.
LEFT_SIDE_CHANCE = 0.8
SECOND_FRAME_CHANCE = 0.4
COMPANION_CHANCE = 0.12
RECOGNISABLE_CHANCE = 0.96

# The chances that the observer wrote something down.
PLACE_NOTED_CHANCE = 0.7
TIME_NOTED_CHANCE = 0.85
SIDE_NOTED_CHANCE = 0.9
QUALITY_NOTED_CHANCE = 0.5
#: Nobody reviews every incomparable pair of different animals.
STRANGERS_REVIEWED_CHANCE = 0.1


@dataclass(frozen=True)
class Herd:
    """The size and the seed of a synthetic herd, which decide every byte of it."""

    animals: int
    encounters: int  # per animal
    seed: int = 0


@dataclass(frozen=True)
class Labels:
    """A photo's cells in the annotation table, in the order of its columns. None is an empty cell."""

    identity: str
    species: str
    encounter: str
    viewpoint: str | None
    quality: int | None
    time: datetime | None
    latitude: float | None
    longitude: float | None


@dataclass(frozen=True)
class Sighting:
    """One photo: the truth about it, and what was written down."""

    shot: Shot
    labels: Labels


def plan_sightings(herd: Herd) -> list[Sighting]:
    """Return all the herd's photos, by animal, encounter and frame."""
    sightings: list[Sighting] = []
    for animal in range(herd.animals):
        rng = np.random.default_rng([herd.seed, animal])
        couple = animal // 2
        species = SPECIES[couple % len(SPECIES)]
        home = np.random.default_rng([herd.seed, couple, 1]).normal(RESERVE_CENTRE, HOME_SPREAD)
        for encounter in range(herd.encounters):
            sightings += _plan_encounter(herd.seed, species, animal, encounter, home, rng)
    return sightings


def review_pairs(sightings: Mapping[str, Sighting], seed: int) -> pd.DataFrame:
    """Return the pair file for sightings by image id, with the columns `a`, `b`, `label` and `photobomb`.

    It holds what the table cannot say: which pairs are photobombs, and which show too little to compare.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for (id_a, sighting_a), (id_b, sighting_b) in combinations(sightings.items(), 2):
        if _is_settled_by_labels(sighting_a.labels, sighting_b.labels):
            continue
        a = sighting_a.shot
        b = sighting_b.shot
        if a.hidden or b.hidden or a.side != b.side:
            if a.animal == b.animal or rng.random() < STRANGERS_REVIEWED_CHANCE:
                rows.append((id_a, id_b, "incomparable", False))
        elif a.companion == b.animal or b.companion == a.animal:
            rows.append((id_a, id_b, "negative", True))
    return pd.DataFrame(rows, columns=["a", "b", "label", "photobomb"])


def _plan_encounter(
    seed: int, species: str, animal: int, encounter: int, home: Floats, rng: Generator
) -> Iterator[Sighting]:
    """The one or two frames of an encounter, which have the same side, day and place."""
    side = "left" if rng.random() < LEFT_SIDE_CHANCE else "right"
    day = int(rng.integers(SEASON_DAYS))
    minute = int(rng.integers(DAYLIGHT_MINUTES))
    start = FIRST_MORNING + timedelta(days=day, minutes=minute)
    latitude = longitude = None
    if rng.random() < PLACE_NOTED_CHANCE:
        latitude, longitude = rng.normal(home, ROAMING_SPREAD).round(5)
    is_time_noted = rng.random() < TIME_NOTED_CHANCE
    is_side_noted = rng.random() < SIDE_NOTED_CHANCE
    frames = 2 if rng.random() < SECOND_FRAME_CHANCE else 1
    mate = animal + 1 if animal % 2 == 0 else animal - 1

    for frame in range(frames):
        luck = rng.random()  # one draw for both, so that a photobomb is never hidden too
        companion = mate if luck < COMPANION_CHANCE else None
        hidden = luck > RECOGNISABLE_CHANCE
        time = start + timedelta(seconds=SECONDS_BETWEEN_FRAMES * frame)
        labels = Labels(
            identity=f"{species}-{animal:02d}",
            species=species,
            encounter=f"{animal:02d}-{encounter}",
            viewpoint=side if is_side_noted else None,
            quality=_noted_quality(hidden, rng),
            time=time if is_time_noted else None,
            latitude=latitude,
            longitude=longitude,
        )
        yield Sighting(Shot(seed, species, animal, side, encounter, frame, companion, hidden), labels)


def _noted_quality(hidden: bool, rng: Generator) -> int | None:
    """The observer's grade, if any: 1 or 2 for a hidden animal, and otherwise 2 to 5."""
    if rng.random() >= QUALITY_NOTED_CHANCE:
        return None
    return int(rng.integers(1, 3) if hidden else rng.integers(2, 6))


def _is_settled_by_labels(a: Labels, b: Labels) -> bool:
    """Whether the table already shows that two photos are of different species, or of opposite sides."""
    are_opposite_sides = {a.viewpoint, b.viewpoint} == {"left", "right"}
    return a.species != b.species or are_opposite_sides
