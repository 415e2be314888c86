"""The file in which a user lists a survey's occasions, including those on which nothing was seen.

Its columns are `occasion`, `start` and `end`. People write an end as the last day or second that belongs to the
occasion, whereas `Occasion.stop` is the first moment after it. This module converts both ways.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

import pandas as pd

from resight.data.cells import is_missing, parse_name
from resight.data.faults import Faults, some
from resight.data.sheets import read_sheet, squash
from resight.data.times import date_orders, has_time_of_day, parse_time
from resight.runtime.errors import InputError
from resight.survey.occasions import DAY, Division, Occasion, Period, calendar_occasion, in_date_order, is_by_time

SECOND = timedelta(seconds=1)
#: The headers that each column may have, the preferred one first.
HEADERS = {
    "occasion": ("occasion", "name", "label", "session"),
    "start": ("start", "date", "from", "startdate"),
    "end": ("end", "to", "enddate"),
}
#: A longer file is surely something else, such as a table of photos.
MAX_OCCASIONS = 10_000


def read_occasions(path: Path, division: Division, dates: str | None, day_start: timedelta) -> list[Occasion]:
    """Return the occasions that a file lists, in the order of their dates.

    With no `end`, a row is the day of its `start`, or the whole period if `division` is one. A date with no time of
    day begins `day_start` after midnight. Where a column divides the photos, the occasions need names but no dates.
    `dates` is the order of day, month and year, or None to infer it.
    """
    faults = Faults(str(path), skippable=False)
    required = "start" if is_by_time(division) else "occasion"
    cells = _read_cells(path, required, faults)
    parser = _RowParser(
        orders=[dates] if dates else date_orders([*cells["start"], *cells["end"]]),
        day_start=day_start,
        default_period=division if isinstance(division, Period) else Period.DAY,
        required=required,
        faults=faults,
    )
    occasions = [parser.parse(row, own_cells) for row, own_cells in cells.iterrows()]
    faults.settle()

    occasions = _without_shared_moments(in_date_order(occasions))
    if is_by_time(division):
        _refuse_overlaps(occasions, path)
    _refuse_repeated_names(occasions, path)
    return occasions


def format_start(start: datetime | None) -> str:
    """Return an occasion's start as the text that `read_occasions` reads back."""
    if start is None:
        return ""
    return f"{start:%Y-%m-%d}" if start.time() == time() else str(start)


def format_end(stop: datetime | None) -> str:
    """Return the last day or second before an occasion's `stop`, as the text that `read_occasions` reads back."""
    if stop is None:
        return ""
    return f"{stop - DAY:%Y-%m-%d}" if stop.time() == time() else str(stop - SECOND)


@dataclass(frozen=True)
class _RowParser:
    """Turns rows into occasions, and adds whatever is wrong with them to `faults`."""

    orders: Sequence[str]  # of day, month and year
    day_start: timedelta
    default_period: Period  # the length of an occasion with no end
    required: str  # the column that may not be empty
    faults: Faults

    def parse(self, row: object, cells: "pd.Series[str]") -> Occasion:
        name = parse_name(cells["occasion"])
        start = self._moment(row, "start", cells["start"])
        end = self._moment(row, "end", cells["end"])
        if not cells[self.required]:
            self.faults.add(row, self.required, "", "is empty")

        if start is None:
            return Occasion(name, None, None)
        if end is None:
            period = calendar_occasion(start, self.default_period)
            return replace(period, name=name or period.name)
        stop = end + (SECOND if has_time_of_day(cells["end"], end - self.day_start) else DAY)
        if stop <= start:
            self.faults.add(row, "end", cells["end"], "is before the start")
        return Occasion(name or format_start(start), start, stop)

    def _moment(self, row: object, column: str, text: str) -> datetime | None:
        if not text:
            return None
        try:
            moment = parse_time(text, self.orders).replace(tzinfo=None)
        except ValueError as error:
            self.faults.add(row, column, text, error)
            return None
        return moment if has_time_of_day(text, moment) else moment + self.day_start


def _read_cells(path: Path, required: str, faults: Faults) -> pd.DataFrame:
    """Return the file's text under our three column names, with "" for whatever is missing."""
    spellings = set(HEADERS[required])
    cells = read_sheet(path, lambda headers: len(spellings.intersection(headers)), repr(required), faults).cells
    if not 0 < len(cells) <= MAX_OCCASIONS:
        raise InputError(f"{path} must list 1 to {MAX_OCCASIONS:,} occasions.")
    cells = cells.rename(columns=squash).map(lambda cell: "" if is_missing(cell) else cell)
    columns = {}
    for column, headers in HEADERS.items():
        columns[column] = next((cells[header] for header in headers if header in cells), "")
    return pd.DataFrame(columns, cells.index)


def _without_shared_moments(occasions: list[Occasion]) -> list[Occasion]:
    """Where one occasion ends at the very second at which another starts, leave that second to the later one."""
    starts = {occasion.start for occasion in occasions}

    def shortened(occasion: Occasion) -> Occasion:
        if occasion.stop is None:
            return occasion
        last_second = occasion.stop - SECOND
        if last_second in starts and last_second != occasion.start:
            return replace(occasion, stop=last_second)
        return occasion

    return [shortened(occasion) for occasion in occasions]


def _refuse_overlaps(occasions: Sequence[Occasion], path: Path) -> None:
    for earlier, later in pairwise(occasions):
        if earlier.stop and later.start and later.start < earlier.stop:
            raise InputError(
                f"In {path}, the occasions {some([earlier.name, later.name])} overlap. "
                "An end with no time of day includes that whole day."
            )


def _refuse_repeated_names(occasions: Sequence[Occasion], path: Path) -> None:
    counts = Counter(occasion.name.casefold() for occasion in occasions)
    repeated = [name for name, count in counts.items() if count > 1]
    if repeated:
        raise InputError(f"{path} lists the occasion {some(repeated)} more than once.")
