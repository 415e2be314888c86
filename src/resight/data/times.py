"""Dates and times in the usual spellings. One with no zone stays as it was written."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime

from dateutil import parser

ORDERS = ("dmy", "mdy", "ymd")
_NUMERIC = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?")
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
            raise ValueError(f"is ambiguous, since day and month could be swapped; give {options}")
        if not days:
            raise ValueError(f"is not a date in the order {' or '.join(orders)}; {_ADVICE}")
        text = f"{days.pop()}{text[numeric.end() :]}"
    text = re.sub(r"^(\d{4})[:/.](\d\d?)[:/.]", r"\1-\2-", text)
    text = re.sub(r"(?<= )(\d\d?)[.h](\d\d)(?:\.(\d\d))?$", lambda clock: ":".join(clock.groups("00")), text)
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
    return first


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
