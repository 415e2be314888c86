"""Which of an animal's photos belong to one encounter, that is, to one sighting of it."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd

from resight.runtime.arrays import Floats, Indices

HOUR = 3600  # seconds
#: Where a table names no encounter, photos of one animal this many hours apart at most are taken for one.
ENCOUNTER_GAP = 1.0
#: People reuse names such as `visit1` from season to season. After this many seconds, a name means another encounter.
LONGEST_PAUSE = 30 * 24 * HOUR


def clock_seconds(times: Iterable[datetime | None]) -> Floats:
    """Seconds since 1970 on the clock as it was written, shape (n,). NaN where the time is unknown."""
    epoch = datetime(1970, 1, 1)
    return np.array([(time.replace(tzinfo=None) - epoch).total_seconds() if time else np.nan for time in times])


def runs_in_time(owner: Indices, seconds: Floats, gap: float) -> Indices:
    """A code for each run of one owner's photos that has no pause longer than `gap` seconds, shape (n,).

    The code is -1 where the photo is undated, or its owner is unknown (-1).
    """
    order = np.lexsort([seconds, owner])
    new_owner = np.diff(owner[order], prepend=-2) != 0
    after_pause = np.diff(seconds[order], prepend=0) > gap
    run = np.cumsum(new_owner | after_pause)[np.argsort(order)]
    return np.where(np.isnan(seconds) | (owner < 0), -1, run)


def dated_encounters(animal: Indices, name: Indices, seconds: Floats, gap_hours: float | None) -> Indices:
    """A code for each photo's encounter, shape (n,), or -1 where that cannot be told.

    `animal` and `name` are codes for the individual and for the encounter that the table names, with -1 for none.
    A photo with no name belongs with the animal's photos within `gap_hours` of it, unless that is None.
    """
    animal_and_name = pd.factorize(pd.MultiIndex.from_arrays([animal, name]))[0]
    named = runs_in_time(np.where(name < 0, -1, animal_and_name), seconds, LONGEST_PAUSE)
    if gap_hours is None:
        return named
    run = runs_in_time(animal, seconds, gap_hours * HOUR)
    inherited = pd.Series(named).groupby(run).transform("max").to_numpy()
    unnamed = np.where(inherited < 0, run + len(run) + 1, inherited)
    return np.where((named < 0) & (run >= 0), unnamed, named)
