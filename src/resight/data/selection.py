"""`--where NAME=VALUE`: reading only some of a file's rows.

A condition on a column is applied to the cells, before any photo is opened. A condition on the year, month, day or
date is a period. It is applied after parsing, since a row's time may come from EXIF or from the photo's name.
"""

import calendar
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from resight.data.cells import PARSERS, parse_name
from resight.data.columns import carried_columns
from resight.data.faults import some
from resight.data.formats.listing import Listing
from resight.data.rows import ParsedRow
from resight.data.sheets import squash
from resight.data.tags import tag_values
from resight.runtime.arrays import Mask
from resight.runtime.errors import InputError

#: The parts of a time that `--where` takes in place of a column, with an example of each.
PERIODS = {"year": "2024", "month": "5 or May", "day": "31", "date": "2024-05-31"}

_MONTH_NAMES = {calendar.month_name[number].casefold(): number for number in range(1, 13)}
_MONTH_ABBREVIATIONS = {calendar.month_abbr[number].casefold(): number for number in range(1, 13)}
_MONTHS = _MONTH_NAMES | _MONTH_ABBREVIATIONS


class Conditions(NamedTuple):
    """The user's `--where` options by kind, each as the wanted value under the name that was typed."""

    on_cells: dict[str, str]
    period: dict[str, str]


def split_conditions(listing: Listing, where: Mapping[str, str]) -> Conditions:
    """Sort the `--where` options by kind. If the file has a column such as `year`, that name means the column."""
    conditions = Conditions(on_cells={}, period={})
    for name, value in where.items():
        is_column = squash(name) in listing.ours or listing.header(name)
        if squash(name) in PERIODS and not is_column:
            conditions.period[name] = value
        else:
            conditions.on_cells[name] = value
    return conditions


def select_by_cells(listing: Listing, conditions: Mapping[str, str], tag_groups: Collection[str]) -> Mask:
    """Return which of the listing's rows meet every condition, shape (n,). Raises `InputError` if none does.

    A column may go by resight's name or by the file's. Values are compared by their meaning, so `viewpoint=L` selects
    `Left`. Of a photo's several tags in a group, one is enough.
    """
    selected = np.ones(len(listing.theirs), bool)
    for name, value in conditions.items():
        cells, are_tags = _column_to_select_on(listing, name, tag_groups)
        fitting = [cell for cell in cells.unique() if _fits(cell, value, name, are_tags)]
        remaining = selected & cells.isin(fitting).to_numpy()
        if not remaining.any():
            raise InputError(f"No row has {name} {value!r}. Its values are {some(cells[selected].unique(), 8)}.")
        selected = remaining
    return selected


def select_by_period(rows: Sequence[ParsedRow], period: Mapping[str, str]) -> tuple[Mask, list[str]]:
    """Return which rows are in the period, shape (n,), and notes. Raises `InputError` if none is.

    Faulty rows with no time are selected too. They may belong to the period, so their faults have to be reported.
    """
    undated = np.array([row.time is None for row in rows], bool)
    sound = np.array([row.is_sound for row in rows], bool)
    faults_may_hide_all_times = undated.all() and not sound.all()
    if not period or faults_may_hide_all_times:
        return np.ones(len(rows), bool), []

    notes = []
    if left_out := (undated & sound).sum():
        notes.append(f"{left_out:,} row(s) have no time, so --where {next(iter(period))} left them out.")
    inside = np.array(_in_period([row.time for row in rows], period), bool)
    return inside | (undated & ~sound), notes


def day_test(name: str, value: str) -> Callable[[date], bool] | None:
    """Return a test of whether a day meets `--where NAME=VALUE`, or None if that names no period."""
    part = squash(name)
    if part not in PERIODS:
        return None
    try:
        wanted = _parse_part(part, str(value).strip())
    except InputError:  # it was for a column of that name
        return None
    return lambda day: _part_of(day, part) == wanted


def _column_to_select_on(listing: Listing, name: str, tag_groups: Collection[str]) -> tuple[pd.Series, bool]:
    """The cells of the column that a user means by a name, and whether they hold tags."""
    for column, cells in listing.ours.items():
        if squash(column) == squash(name):
            headers = listing.origin.get(squash(name), ())
            return pd.Series(cells, dtype=object), any(header in tag_groups for header in headers)
    if header := listing.header(name):
        return pd.Series(listing.get(name), dtype=object), header in tag_groups
    offered = dict.fromkeys([*listing.ours, *carried_columns(listing, tag_groups).columns, *PERIODS])
    raise InputError(f"There is no column {name!r} to select on. The columns are {', '.join(offered)}.")


def _fits(cell: str, wanted: str, column: str, are_tags: bool) -> bool:
    values = tag_values(cell) if are_tags else [cell]
    return _meaning(column, wanted) in (_meaning(column, value) for value in values)


def _meaning(column: str, text: str) -> str:
    """A cell in the form in which it is compared: parsed if its column has a parser, and in lower case."""
    with suppress(KeyError, ValueError):
        text = str(PARSERS[squash(column)](text))
    return parse_name(text).casefold()


def _in_period(times: Sequence[datetime | None], period: Mapping[str, str]) -> list[bool]:
    """Whether each time, on the clock as it was written, has all the parts in `period`."""
    remaining = {position: time for position, time in enumerate(times) if time}
    for name, text in period.items():
        part = squash(name)
        wanted = _parse_part(part, str(text).strip())
        present = {_part_of(time, part) for time in remaining.values()}
        if not present:
            raise InputError(
                f"No photo has a time, so none has {part} {text!r}. If their names hold dates, give --date-pattern."
            )
        if wanted not in present:
            raise InputError(f"No photo has {part} {text!r}. They have {some(sorted(present), 12)}.")
        remaining = {position: time for position, time in remaining.items() if _part_of(time, part) == wanted}
    return [position in remaining for position in range(len(times))]


def _part_of(time: date, part: str) -> int | str:
    """A time's year, month or day as a number, or its date as YYYY-MM-DD."""
    return f"{time:%Y-%m-%d}" if part == "date" else int(getattr(time, part))


def _parse_part(part: str, text: str) -> int | str:
    """What a user typed for a part of the time, in the form that `_part_of` gives."""
    if part == "month" and text.casefold() in _MONTHS:
        return _MONTHS[text.casefold()]
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat() if part == "date" else int(text)
    raise InputError(f"--where {part}={text} is not a {part}. Write it as {PERIODS[part]}.")
