"""Which photos belong to one encounter, that is, to one sighting of one animal.

Training, the catalogue and capture histories all take their encounters from `find_encounters`.
"""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd

from resight.runtime.arrays import Floats, Indices
from resight.runtime.union_find import connected_components

HOUR = 3600  # seconds
#: Where a table names no encounter, photos of one animal this many hours apart at most are taken for one.
ENCOUNTER_GAP = 1.0
#: People reuse names such as `visit1` from season to season. After this many seconds, a name means another encounter.
LONGEST_PAUSE = 30 * 24 * HOUR
#: A later table is likelier to start its names afresh than to continue an encounter, so a day is enough there.
LONGEST_PAUSE_BETWEEN_TABLES = 24 * HOUR


def find_encounters(
    name: Indices,
    seconds: Floats,
    *,
    animal: Indices | None = None,
    table: Indices | None = None,
    gap_hours: float | None = None,
) -> Indices:
    """A code for each photo's encounter, shape (n,), or -1 where nothing says which it is in.

    Photos with one encounter name are one encounter, until a long pause shows that the name was reused. An undated
    photo joins the latest dated one of its name and table, or else the other undated ones of its name.

    Args:
        name: a code for the encounter name that each photo was given, or -1 for none.
        seconds: when each photo was taken, or NaN.
        animal: a code for each photo's individual, where those are known. Two animals never share an encounter.
        table: a code for the table that each photo came from, where there are several.
        gap_hours: if given, a dated photo with no name joins the photos of its `animal` within so many hours.
    """
    if animal is None:
        animal = np.full(len(name), -1)
    if table is None:
        table = np.zeros(len(name), int)
    named = _named_encounters(name, seconds, animal, table)
    if gap_hours is None:
        return named

    run = runs_in_time(animal, seconds, gap_hours * HOUR)
    named_in_run = pd.Series(named).groupby(run).transform("max").to_numpy()
    own_code = len(name) + run  # beyond the codes of the named encounters
    by_time = np.where(named_in_run >= 0, named_in_run, own_code)
    return np.where((named < 0) & (run >= 0), by_time, named)


def _named_encounters(name: Indices, seconds: Floats, animal: Indices, table: Indices) -> Indices:
    """A code below n for each photo that has an encounter name, and -1 for the others."""
    series = np.unique(np.column_stack([animal, name]), axis=0, return_inverse=True)[1].ravel()
    in_time_order = np.lexsort([table, seconds, series])
    in_time_order = in_time_order[name[in_time_order] >= 0]
    dated = in_time_order[~np.isnan(seconds[in_time_order])]
    undated = np.flatnonzero((name >= 0) & np.isnan(seconds))

    earlier, later = dated[:-1], dated[1:]
    longest_pause = np.where(table[earlier] == table[later], LONGEST_PAUSE, LONGEST_PAUSE_BETWEEN_TABLES)
    continues = (series[earlier] == series[later]) & (seconds[later] - seconds[earlier] <= longest_pause)
    edges = np.column_stack([earlier, later])[continues].tolist()

    latest_dated = {(series[photo], table[photo]): photo for photo in dated.tolist()}
    first_undated: dict[int, int] = {}
    for photo in undated.tolist():
        first_undated.setdefault(series[photo], photo)
        edges.append([photo, latest_dated.get((series[photo], table[photo]), first_undated[series[photo]])])
    return np.where(name >= 0, connected_components(len(name), edges), -1)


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
