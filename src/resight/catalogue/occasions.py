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

from resight.catalogue.search import codes_of
from resight.data.cells import as_text, is_missing, parse_name
from resight.data.faults import Faults, some
from resight.data.sheets import read_sheet, squash
from resight.data.table import column_named
from resight.data.times import date_orders, parse_time
from resight.runtime.arrays import Indices
from resight.runtime.errors import InputError

PERIODS = {"day": ("D", "%Y-%m-%d"), "week": ("W", "%G-W%V"), "month": ("M", "%Y-%m"), "year": ("Y", "%Y")}
HEADERS = {"occasion": "occasion name label session", "start": "start date from startdate", "end": "end to enddate"}
DAY = timedelta(days=1)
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


def surveyed(table: pd.DataFrame, by: str) -> list[Occasion]:
    """The periods, or the column's values, in which any photo was taken. By date, or else as a person would sort."""
    times = clock_times(table)
    if by in PERIODS:
        return [_period(each.start_time, by) for each in sorted(set(times.dropna().dt.to_period(PERIODS[by][0])))]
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
    if len(middles) < len(occasions):
        return None, ""
    if by in PERIODS and all(e.start and replace(_period(e.start, by), name=e.name) == e for e in occasions):
        return [b - a for a, b in pairwise(pd.Period(each, PERIODS[by][0]).ordinal for each in middles)], f"{by}s"
    return [round((b - a) / DAY, 3) for a, b in pairwise(middles)], "days"


def read_occasions(path: Path, by: str | None, dates: str | None) -> list[Occasion]:
    """With no `end`, a row is the day of its `start`, or that whole period. A column's occasions may be undated."""
    faults, timed = Faults(str(path)), by is None or by in PERIODS
    needed = "start" if timed else "occasion"
    cells = read_sheet(path, lambda found: len({*HEADERS[needed].split()} & {*found}), repr(needed), faults).cells
    cells, columns = cells.rename(columns=squash).map(lambda cell: "" if is_missing(cell) else cell), {}
    for ours, theirs in HEADERS.items():
        columns[ours] = next((cells[name] for name in theirs.split() if name in cells), pd.Series("", cells.index))
    if not 0 < len(cells) <= MOST:
        raise InputError(f"{path} must list 1 to {MOST:,} occasions.")
    orders, found = [dates] if dates else date_orders([*columns["start"], *columns["end"]]), []
    for row in cells.index:
        moments: dict[str, datetime] = {}
        for column in ("start", "end"):
            try:
                if columns[column][row]:
                    moments[column] = parse_time(columns[column][row], orders).replace(tzinfo=None)
            except ValueError as error:
                faults.add(row, column, columns[column][row], error)
        name, start, end = parse_name(columns["occasion"][row]), moments.get("start"), moments.get("end")
        if not columns[needed][row]:
            faults.add(row, needed, "", "is empty")
        if start is None:
            found.append(Occasion(name, None, None))
        elif end is None:
            period = _period(start, by if by in PERIODS else "day")
            found.append(Occasion(name or period.name, period.start, period.stop))
        elif (stop := end + (DAY if end.time() == time() else timedelta(seconds=1))) > start:
            found.append(Occasion(name or as_written(start), start, stop))
        else:
            faults.add(row, "end", columns["end"][row], "is before the start")
    if faults.rows:
        raise InputError(faults.report().rpartition("\n")[0])
    found = _by_date(found)
    if timed and (clash := [(a.name, b.name) for a, b in pairwise(found) if a.stop and b.start and b.start < a.stop]):
        raise InputError(f"In {path}, the occasions {some(clash[0])} overlap.")
    if repeated := [name for name, count in Counter(each.name.casefold() for each in found).items() if count > 1]:
        raise InputError(f"{path} lists the occasion {some(repeated)} more than once.")
    return found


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
    period = pd.Period(moment, PERIODS[unit][0])
    return Occasion(f"{period.start_time:{PERIODS[unit][1]}}", period.start_time, (period + 1).start_time)
