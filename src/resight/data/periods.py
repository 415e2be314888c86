"""Choosing photos by the year, month, day or date of their time."""

import calendar
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime

from resight.data.faults import some
from resight.data.sheets import squash
from resight.runtime.errors import InputError

#: What `--where` takes in place of a column, with an example of each.
PERIODS = {"year": "2024", "month": "5 or May", "day": "31", "date": "2024-05-31"}
_MONTHS = {
    name.casefold(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}


def in_period(times: Sequence[datetime | None], period: Mapping[str, str]) -> list[bool]:
    """Whether each time, as it is written, has all the parts in `period`. Raises InputError if none does."""
    chosen = [time is not None for time in times]
    for name, text in period.items():
        part = squash(name)
        wanted = _parse_part(part, str(text).strip())
        found = [_part_of(time, part) if time and kept else None for time, kept in zip(times, chosen, strict=True)]
        if not any(found):
            raise InputError(
                f"No photo has a time, so none has {part} {text!r}. If their names hold dates, give --date-pattern."
            )
        if wanted not in found:
            raise InputError(f"No photo has {part} {text!r}. They have {some(sorted({*filter(None, found)}), 12)}.")
        chosen = [each == wanted for each in found]
    return chosen


def _part_of(time: datetime, part: str) -> int | str:
    return time.date().isoformat() if part == "date" else int(getattr(time, part))


def _parse_part(part: str, text: str) -> int | str:
    if part == "month" and text.casefold() in _MONTHS:
        return _MONTHS[text.casefold()]
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat() if part == "date" else int(text)
    raise InputError(f"--where {part}={text} is not a {part}. Write it as {PERIODS[part]}.")
