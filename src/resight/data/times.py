"""Dates and times in the usual spellings. One with no zone stays as it was written."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

from dateutil import parser

ORDERS = ("dmy", "mdy", "ymd")
_NUMERIC = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?")
_CLOCK = re.compile(r"(\d\d?)(?:[:.h-]?(\d\d))?(?:[:.-](\d\d))?( ?[ap]\.?m\.?|(\.\d+)? ?(Z|[+-]\d\d:?\d\d)?)", re.I)
_ADVICE = "write it as 2024-05-31 14:30, with any zone as +03:00"


def date_orders(texts: Iterable[str]) -> Sequence[str]:
    """The orders of day, month and year that fit a whole column; all of them, if it mixes several."""
    fitting = set(ORDERS).intersection(*filter(None, (_readings(text, ORDERS) for text in set(texts))))
    return [order for order in ORDERS if order in fitting] or ORDERS


def parse_time(text: str, orders: Sequence[str] = ORDERS) -> datetime:
    """A full date, with or without a time and zone. One that `orders` read in several ways is refused."""
    if numeric := _NUMERIC.match(text):
        days = set(_readings(text, orders).values())
        if len(days) > 1:
            options = " or ".join(f"--dates {order} ({day})" for order, day in _readings(text, orders).items())
            raise ValueError(f"is ambiguous, since its day, month and year fit several orders; give {options}")
        if not days:
            raise ValueError(f"is not a date in the order {' or '.join(orders)}; {_ADVICE}")
        text = f"{days.pop()}{text[numeric.end() :]}"
    text = re.sub(r"^(\d{4})[:/.](\d\d?)[:/.]", r"\1-\2-", text)
    text = re.sub(r"[ _T](\d\d?)[.h-](\d\d)(?:[.-](\d\d))?$", lambda clock: " " + ":".join(clock.groups("00")), text)
    text = re.sub(r"\s*(UTC|GMT)(?=[+-])", "", text)  # dateutil reads UTC+3 as POSIX does: three hours west
    if re.fullmatch(r"[\d.,]+", text) and not re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", text):
        raise ValueError(f"is a number, and not a full date; {_ADVICE}")
    with suppress(ValueError):
        if not text.isdigit():
            return datetime.fromisoformat(text)
    # Two readings that differ show that the parser had to guess, at the order or at a missing part.
    try:
        first, second = (
            parser.parse(
                text,
                tzinfos=_offset,
                default=datetime(2000 + k, 1 + 2 * k, 1 + k),
                dayfirst=bool(k) and not re.match(r"\d{4}", text),
            )
            for k in (0, 1)
        )
        first.isoformat()  # fails on an impossible zone
    except (ValueError, ArithmeticError):
        raise ValueError(f"is not a date; {_ADVICE}") from None
    if first != second:
        raise ValueError(f"is incomplete or ambiguous; {_ADVICE}")
    short_year = first.year > date.today().year and str(first.year) not in text
    return first.replace(year=first.year - 100) if short_year else first


def on_day(day: datetime | None, text: str | None, orders: Sequence[str]) -> datetime | None:
    """The time of a row that has a date column too. A clock time with no date is no more use than none."""
    if text is None:
        return day
    if clock := _CLOCK.fullmatch(text):
        hour, minute, second, rest = clock.groups("00")[:4]
        if clock[3] is None and "-" in rest:
            raise ValueError("may be a span of time; give one time, with seconds before any zone")
        return day and parse_time(f"{day.date()} {hour:0>2}:{minute}:{second}{rest}")
    time = parse_time(text, orders)
    if time.year <= 1900:  # spreadsheets and R store a clock time on their first day
        return day and datetime.combine(day, time.time())
    if day and day.date() != time.date():
        raise ValueError(f"is not on the row's date, {day.date()}; drop one with --column time= or --column date=")
    return time


def is_clock(text: str) -> bool:
    """Whether it is a time of day with no date."""
    return bool(_CLOCK.fullmatch(text))


def _readings(text: str, orders: Sequence[str]) -> dict[str, date]:
    """Of a date that is three numbers and does not start with a full year. A short year is never a future one."""
    readings, numeric = {}, _NUMERIC.match(text)
    for order in orders if numeric else ():
        part = dict(zip(order, numeric.group(1, 3, 4), strict=True))  # type: ignore[union-attr]
        with suppress(ValueError):
            day = datetime.strptime("{y} {m} {d}".format(**part), "%Y %m %d" if len(part["y"]) == 4 else "%y %m %d")
            if len(part["y"]) == 4 or day.year <= date.today().year:
                readings[order] = day.date()
    return readings


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError(f"{name} may be one of several zones")
    return seconds


def posix_seconds(time: datetime | None) -> float:
    """A time with no zone is read as UTC, so that gaps do not depend on the computer's zone."""
    return math.nan if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()
