"""Sampling occasions: calendar periods, the values of a column, or the rows of a user's file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from resight.data.cells import as_text, is_missing, parse_name
from resight.data.codes import codes_of
from resight.data.faults import Faults, some
from resight.data.sheets import read_sheet, squash
from resight.data.table import column_named
from resight.data.times import date_orders, parse_time
from resight.runtime.arrays import Indices
from resight.runtime.errors import InputError

PERIODS = {"day": ("D", "%Y-%m-%d"), "week": ("W", "%G-W%V"), "month": ("M", "%Y-%m"), "year": ("Y", "%Y")}
HEADERS = {"occasion": "occasion name label session", "start": "start date from startdate", "end": "end to enddate"}
DAY = timedelta(days=1)
SECOND = timedelta(seconds=1)
MIDNIGHT = timedelta()  # as the time of day at which days start
MOST = 10_000


@dataclass(frozen=True)
class Occasion:
    name: str
    start: datetime | None
    stop: datetime | None  # the first moment after it

    @property
    def middle(self) -> datetime | None:
        return self.start and self.stop and self.start + (self.stop - self.start) / 2


def clock_times(table: pd.DataFrame) -> "pd.Series[datetime]":
    """As they were written: a survey's day is the local one."""
    return pd.Series([each and each.replace(tzinfo=None) for each in table["time"]], table.index, "datetime64[us]")


def surveyed(table: pd.DataFrame, by: str, day_start: timedelta = MIDNIGHT) -> list[Occasion]:
    """The periods, or the column's values, in which any photo was taken. By date, or else as a person would sort.

    A period begins `day_start` after the midnight of its first day.
    """
    times = clock_times(table)
    if by in PERIODS:
        periods = set((times.dropna() - day_start).dt.to_period(PERIODS[by][0]))
        return [_period(each.start_time + day_start, by) for each in sorted(periods)]
    values, found = table[column_named(by, table.columns)], []
    for code, own in times.groupby(codes_of(values)):
        if code >= 0:
            start, last = (None, None) if own.isna().all() else (own.min().normalize(), own.max().normalize())
            found.append(Occasion(parse_name(as_text(values[own.index[0]])), start, last and last + DAY))
    return _by_date(sorted(found, key=lambda each: _naturally(each.name)))


def assign(table: pd.DataFrame, occasions: Sequence[Occasion], by: str | None) -> Indices:
    """Each row's place among the occasions, or -1."""
    if not occasions:
        return np.full(len(table), -1)
    if by is None or by in PERIODS:
        spans = pd.IntervalIndex.from_tuples(
            [(e.start, e.stop) for e in occasions], "left", dtype="interval[M8[us], left]"
        )
        return spans.get_indexer(clock_times(table))
    codes = codes_of([*(each.name for each in occasions), *table[column_named(by, table.columns)]])
    return pd.Index(codes[: len(occasions)]).get_indexer(codes[len(occasions) :])


def intervals(occasions: Sequence[Occasion], by: str | None) -> tuple[list[float] | None, str]:
    """From each occasion's middle to the next one's, if all are dated; and the unit."""
    middles = [each.middle for each in occasions if each.middle]
    starts = [each.start for each in occasions if each.start]
    if len(middles) < len(occasions):
        return None, ""
    if by in PERIODS and all(e.start and replace(_period(e.start, by), name=e.name) == e for e in occasions):
        return [b - a for a, b in pairwise(pd.Period(each, PERIODS[by][0]).ordinal for each in starts)], f"{by}s"
    return [round((b - a) / DAY, 3) for a, b in pairwise(middles)], "days"


def read_occasions(path: Path, by: str | None, dates: str | None, day_start: timedelta = MIDNIGHT) -> list[Occasion]:
    """The occasions that a user's file lists, by date.

    With no `end`, a row is the day of its `start`, or that whole period. A date with no time of day begins
    `day_start` after midnight. A column's occasions may be undated.
    """
    faults, timed = Faults(str(path)), by is None or by in PERIODS
    needed = "start" if timed else "occasion"
    cells = _listed_cells(path, needed, faults)
    orders = [dates] if dates else date_orders([*cells["start"], *cells["end"]])
    found = []
    for row, name, start_text, end_text in cells[["occasion", "start", "end"]].itertuples():
        moments = {}
        for column, text in (("start", start_text), ("end", end_text)):
            try:
                moments[column] = _listed_moment(text, orders, day_start) if text else None
            except ValueError as error:
                faults.add(row, column, text, error)
        name, start, end = parse_name(name), moments.get("start"), moments.get("end")
        if not cells[needed][row]:
            faults.add(row, needed, "", "is empty")
        if start is None:
            found.append(Occasion(name, None, None))
        elif end is None:
            period = _period(start, by if by in PERIODS else "day")
            found.append(replace(period, name=name or period.name))
        elif (stop := end + (SECOND if _has_clock(end_text, end - day_start) else DAY)) > start:
            found.append(Occasion(name or as_written(start), start, stop))
        else:
            faults.add(row, "end", end_text, "is before the start")
    if faults.rows:
        raise InputError(faults.report().rpartition("\n")[0])
    found = _abutting(_by_date(found))
    if timed and (clash := [(a.name, b.name) for a, b in pairwise(found) if a.stop and b.start and b.start < a.stop]):
        raise InputError(
            f"In {path}, the occasions {some(clash[0])} overlap. An end with no time of day includes that whole day."
        )
    if repeated := [name for name, count in Counter(each.name.casefold() for each in found).items() if count > 1]:
        raise InputError(f"{path} lists the occasion {some(repeated)} more than once.")
    return found


def _listed_cells(path: Path, needed: str, faults: Faults) -> pd.DataFrame:
    """The file's text under the columns `occasion`, `start` and `end`, of which it must have the `needed` one."""
    spellings = set(HEADERS[needed].split())
    cells = read_sheet(path, lambda headers: len(spellings.intersection(headers)), repr(needed), faults).cells
    if not 0 < len(cells) <= MOST:
        raise InputError(f"{path} must list 1 to {MOST:,} occasions.")
    cells = cells.rename(columns=squash).map(lambda cell: "" if is_missing(cell) else cell)
    columns = {}
    for ours, theirs in HEADERS.items():
        columns[ours] = next((cells[name] for name in theirs.split() if name in cells), "")
    return pd.DataFrame(columns, cells.index)


def _listed_moment(text: str, orders: Sequence[str], day_start: timedelta) -> datetime:
    moment = parse_time(text, orders).replace(tzinfo=None)
    return moment if _has_clock(text, moment) else moment + day_start


def _has_clock(text: str, moment: datetime) -> bool:
    """Whether a time of day was typed. A date alone is read as its midnight, which may be typed as well."""
    return moment.time() != time() or bool(re.search(r"[ T]\d\d?:\d\d", text))


def _abutting(occasions: list[Occasion]) -> list[Occasion]:
    """Where one occasion ends at the very moment at which the next begins, that moment is the next one's."""
    starts = {each.start for each in occasions}

    def shortened(occasion: Occasion) -> Occasion:
        end = occasion.stop and occasion.stop - SECOND
        return replace(occasion, stop=end) if end in starts and end != occasion.start else occasion

    return list(map(shortened, occasions))


def as_written(moment: datetime | None, last: bool = False) -> str:
    """So that `read_occasions` reads it back. With `last`, it is an occasion's `stop`, and the end is written."""
    if moment is None:
        return ""
    return f"{moment - DAY * last:%Y-%m-%d}" if moment.time() == time() else f"{moment - timedelta(seconds=last)}"


def _by_date(occasions: list[Occasion]) -> list[Occasion]:
    return sorted(occasions, key=lambda each: each.start or 0) if all(each.start for each in occasions) else occasions


def _naturally(name: str) -> list[str | int]:
    """So that "trip 2" comes before "trip 10"."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def _period(moment: datetime, unit: str) -> Occasion:
    """The calendar period that holds the moment's date. It starts and stops at the moment's time of day."""
    frequency, name_format = PERIODS[unit]
    period = pd.Period(moment, frequency)
    time_of_day = moment - datetime.combine(moment.date(), time())
    start, stop = period.start_time, (period + 1).start_time
    return Occasion(f"{start:{name_format}}", start + time_of_day, stop + time_of_day)
