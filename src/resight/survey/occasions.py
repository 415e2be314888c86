"""Sampling occasions, which are the columns of a capture history.

Photos are divided into occasions by a calendar period, by the values of a column, or by the dates that a user lists
(see `occasion_file`). All times are clock times as they were written, since a survey's day is the local one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import Enum
from itertools import pairwise

import numpy as np
import pandas as pd

from resight.data.cells import as_text, parse_name
from resight.data.codes import codes_of
from resight.data.sheets import squash
from resight.data.table import column_named
from resight.runtime.arrays import Indices
from resight.runtime.text import natural_order

DAY = timedelta(days=1)
#: As the time of day at which days start.
MIDNIGHT = timedelta()


class Period(Enum):
    """A calendar period, with its frequency in pandas and the format of its occasions' names."""

    DAY = "D", "%Y-%m-%d"
    WEEK = "W", "%G-W%V"
    MONTH = "M", "%Y-%m"
    YEAR = "Y", "%Y"

    def __init__(self, frequency: str, name_format: str) -> None:
        self.frequency = frequency
        self.name_format = name_format


#: What divides photos into occasions: a period, the name of a column, or None for the dates in a file of occasions.
Division = Period | str | None


@dataclass(frozen=True)
class Occasion:
    """One sampling occasion. One that a column names may have no dates."""

    name: str
    start: datetime | None
    stop: datetime | None  # the first moment after it

    @property
    def middle(self) -> datetime | None:
        """The moment halfway through it, or None if it has no dates."""
        if self.start is None or self.stop is None:
            return None
        return self.start + (self.stop - self.start) / 2


@dataclass(frozen=True)
class Intervals:
    """The time from each occasion to the next, which an open-population model needs."""

    lengths: list[float] | None  # None unless every occasion is dated
    unit: str


def parse_division(text: str | None, table: pd.DataFrame) -> Division:
    """Return what `--occasion` means for this table.

    A word such as `year` means the period, unless no photo is dated and the table has a column of that name.
    """
    periods = {period.name.lower(): period for period in Period}
    if text is None or text.casefold() not in periods:
        return text
    if table["time"].isna().all() and text.casefold() in map(squash, table.columns):
        return text.upper()  # in messages, capitals tell the column from the period
    return periods[text.casefold()]


def is_by_time(division: Division) -> bool:
    """Return whether it is a photo's time that puts it in an occasion, rather than a column."""
    return not isinstance(division, str)


def surveyed_occasions(
    table: pd.DataFrame, days_worked: Sequence[datetime], division: Period | str, day_start: timedelta
) -> list[Occasion]:
    """Return the periods, or the column's values, in which any photo was taken, and the periods of the `days_worked`.

    They are in the order of their dates or, failing those, as a person would sort their names. Days begin
    `day_start` after midnight. A column's occasion spans the whole days from its first photo to its last.
    """
    times = clock_times(table)
    if isinstance(division, Period):
        moments = pd.concat([times.dropna(), pd.Series(days_worked, dtype=times.dtype)])
        periods = set((moments - day_start).dt.to_period(division.frequency))
        return [calendar_occasion(period.start_time + day_start, division) for period in sorted(periods)]

    values = table[column_named(division, table.columns)]
    occasions = []
    for code, own_times in times.groupby(codes_of(values)):
        if code < 0:
            continue
        name = parse_name(as_text(values[own_times.index[0]]))
        if own_times.isna().all():
            occasions.append(Occasion(name, None, None))
        else:
            day_starts = (own_times - day_start).dt.normalize() + day_start
            occasions.append(Occasion(name, day_starts.min(), day_starts.max() + DAY))
    return in_date_order(sorted(occasions, key=lambda occasion: natural_order(occasion.name)))


def assign_occasions(table: pd.DataFrame, occasions: Sequence[Occasion], division: Division) -> Indices:
    """Return the index of each row's occasion, or -1 where it falls in none."""
    if not occasions:
        return np.full(len(table), -1)
    if isinstance(division, str):
        names = [occasion.name for occasion in occasions]
        codes = codes_of([*names, *table[column_named(division, table.columns)]])
        return pd.Index(codes[: len(names)]).get_indexer(codes[len(names) :])
    bounds = [(occasion.start, occasion.stop) for occasion in occasions]
    spans = pd.IntervalIndex.from_tuples(bounds, "left", dtype="interval[M8[us], left]")
    return spans.get_indexer(clock_times(table))


def intervals_between(occasions: Sequence[Occasion], division: Division) -> Intervals:
    """Return the intervals: in periods if each occasion is a whole one, and else in days from middle to middle."""
    middles = [occasion.middle for occasion in occasions if occasion.middle]
    if len(middles) < len(occasions):
        return Intervals(None, "")
    if isinstance(division, Period) and all(_is_whole(occasion, division) for occasion in occasions):
        ordinals = [pd.Period(occasion.start, division.frequency).ordinal for occasion in occasions if occasion.start]
        return Intervals([later - earlier for earlier, later in pairwise(ordinals)], f"{division.name.lower()}s")
    return Intervals([round((later - earlier) / DAY, 3) for earlier, later in pairwise(middles)], "days")


def calendar_occasion(moment: datetime, period: Period) -> Occasion:
    """Return the period that holds the moment's date, as an occasion that starts and stops at its time of day."""
    span = pd.Period(moment, period.frequency)
    time_of_day = moment - datetime.combine(moment.date(), time())
    name = span.start_time.strftime(period.name_format)
    return Occasion(name, span.start_time + time_of_day, (span + 1).start_time + time_of_day)


def in_date_order(occasions: list[Occasion]) -> list[Occasion]:
    """Return the occasions sorted by their starts, or in their given order if any has none."""
    if not all(occasion.start for occasion in occasions):
        return occasions
    return sorted(occasions, key=lambda occasion: occasion.start or datetime.min)


def _is_whole(occasion: Occasion, period: Period) -> bool:
    if occasion.start is None:
        return False
    whole = calendar_occasion(occasion.start, period)
    return (whole.start, whole.stop) == (occasion.start, occasion.stop)


def clock_times(table: pd.DataFrame) -> "pd.Series[datetime]":
    """Return each row's time without its zone."""
    times = [moment.replace(tzinfo=None) if moment else None for moment in table["time"]]
    return pd.Series(times, table.index, "datetime64[us]")
