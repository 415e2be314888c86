"""Effort: what shows that cameras were working, besides the photos of animals.

An occasion on which cameras worked and saw nothing belongs in a capture history, or the estimates would take the
animals to be easier to catch than they are. Frames that were set aside show such work, and so do deployments.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd

from resight.catalogue.traits import TRAITS
from resight.data.deployments import Deployment, days_worked, deployments_in
from resight.data.formats.tables import SYNONYMS, VIEWPOINT_HEADERS
from resight.data.reading import Dataset
from resight.data.selection import day_test
from resight.data.sheets import squash
from resight.data.table import COLUMNS
from resight.survey.occasions import DAY, Occasion

#: The columns that describe an animal. Selecting on one leaves the effort as it is.
ANIMAL_COLUMNS = ("identity", "species", "viewpoint", "quality")


@dataclass(frozen=True)
class Effort:
    """What shows that a survey's cameras worked. By default there is nothing."""

    #: The rows of the annotation table and those that are set aside, whichever animals they show.
    photos: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    set_aside: pd.DataFrame = field(default_factory=pd.DataFrame)  # as in a `Dataset`
    deployments: Sequence[Deployment] = ()
    conditions: Mapping[str, str] = field(default_factory=dict)  # of `--where`, which the deployments have yet to meet


def effort_of(dataset: Dataset) -> Effort:
    """Return the effort that a dataset shows."""
    return Effort(dataset.all_rows(), dataset.set_aside, deployments_in(dataset.deployments))


def survey_conditions(where: Mapping[str, str]) -> dict[str, str]:
    """Return the conditions of `--where` that choose a part of the survey, rather than some of its animals."""
    headers = [*VIEWPOINT_HEADERS, *TRAITS, *(header for column in ANIMAL_COLUMNS for header in SYNONYMS[column])]
    about_animals = set(map(squash, headers))
    return {name: value for name, value in where.items() if squash(name) not in about_animals}


def with_set_aside(table: pd.DataFrame, effort: Effort) -> pd.DataFrame:
    """Return an annotation table with the rows that were set aside after its own."""
    if effort.set_aside.empty:
        return table
    return pd.concat([table, effort.set_aside], ignore_index=True)[table.columns]


def station_days(effort: Effort, day_start: timedelta) -> list[datetime]:
    """Return the start of each day on which a station worked, once for each such station, in order."""
    return sorted(day for days in days_by_station(effort, day_start).values() for day in days)


def days_by_station(effort: Effort, day_start: timedelta) -> dict[str, list[datetime]]:
    """Return the start of each day on which each station worked, in order.

    A condition on the calendar is applied to the days. The deployments know no other column, so any other condition
    keeps the stations of the selected photos. Unless it is on `station`, it may also choose a season, and so keeps
    only the days from the first of those photos to the last.
    """
    photos = effort.photos
    all_days = days_worked(effort.deployments, photos, day_start)
    worked = [(station, day) for station, days in all_days.items() for day in days]
    own_columns = set(map(squash, photos.columns))
    stations = set(photos["station"])
    for name, value in effort.conditions.items():
        is_selected = None if squash(name) in own_columns else day_test(name, value)
        if is_selected:
            worked = [(station, day) for station, day in worked if is_selected(day)]
            continue
        worked = [(station, day) for station, day in worked if station in stations]
        if squash(name) != "station":
            first, last = _first_and_last_day(photos, day_start)
            worked = [(station, day) for station, day in worked if first <= day <= last]
    starts = defaultdict(list)
    for station, day in sorted(worked):
        starts[station].append(datetime.combine(day, time()) + day_start)
    return dict(starts)


def station_days_per_occasion(days: Sequence[datetime], occasions: Sequence[Occasion]) -> list[int | None]:
    """Count the sorted `station_days` that overlap each occasion. An occasion with no dates has None."""
    starts = np.array(days, "datetime64[us]")
    counts: list[int | None] = []
    for occasion in occasions:
        if occasion.start is None or occasion.stop is None:
            counts.append(None)
            continue
        first = np.searchsorted(starts, np.datetime64(occasion.start - DAY), side="right")
        stop = np.searchsorted(starts, np.datetime64(occasion.stop), side="left")
        counts.append(int(stop - first))
    return counts


def _first_and_last_day(photos: pd.DataFrame, day_start: timedelta) -> tuple[date, date]:
    """If no photo is dated, the first day comes after the last."""
    days = [(moment - day_start).date() for moment in photos["time"].dropna()]
    return min(days, default=date.max), max(days, default=date.min)
