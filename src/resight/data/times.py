"""Parsing dates and times in their usual spellings, without ever guessing.

`01/02/2024` may be in January or in February. `date_orders` settles that from the other dates of the file, and where
they do not, `parse_time` asks for `--dates`. A time with no zone stays as it was written.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

from dateutil import parser

#: The orders in which a date may give its day, month and year.
ORDERS = ("dmy", "mdy", "ymd")
#: Spreadsheets and R store a time of day on the first day of their calendar, which is in this year or the one before.
SPREADSHEET_EPOCH_YEAR = 1900

_ADVICE = "write it as 2024-05-31 14:30, with any zone as +03:00"
#: A date of three numbers that does not start with a full year, and so may be in any of the `ORDERS`.
_THREE_NUMBERS = re.compile(
    r"(?P<first>\d\d?)(?P<gap>[./-]) ?(?P<second>\d\d?)(?P=gap) ?(?P<third>\d{4}|\d\d?)(?![\d:])\.?"
)
#: A time of day, such as `14:30`, `1430`, `14h30`, `2:30 pm` or `14:30:00.5+03:00`.
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.h-]?(?P<minute>\d\d))?(?:[:.-](?P<second>\d\d))?"
    r"(?P<rest> ?[ap]\.?m\.?|(\.\d+)? ?(Z|[+-]\d\d:?\d\d)?)",
    re.IGNORECASE,
)
#: The only numbers that are dates: YYYYMMDD, perhaps followed by HHMM or HHMMSS.
_COMPACT_DATE = re.compile(r"(19|20)\d{6}(\d{4}|\d{6})?")
#: How a spreadsheet shows a date that has lost its format: as days since 1900 or, on old Macs, since 1904.
_SERIAL_DATE = re.compile(r"\d{5}([.,]\d+)?")


def date_orders(texts: Iterable[str]) -> Sequence[str]:
    """Return the `ORDERS` that fit all of a column's dates. If it mixes orders, so that none does, return them all."""
    fitting = set(ORDERS)
    for text in set(texts):
        days = _day_in_each_order(text, ORDERS)
        if days:
            fitting &= days.keys()
    return [order for order in ORDERS if order in fitting] or ORDERS


def parse_time(text: str, orders: Sequence[str] = ORDERS) -> datetime:
    """Return a full date, with its time and zone if it has them.

    Raises ValueError if a part is missing, or if the allowed `orders` read it as different days.
    """
    text = _standard_separators(_with_iso_date(text, orders))
    if _SERIAL_DATE.fullmatch(text):
        raise ValueError(f"is a number, and not a full date; give its column a date format, or {_ADVICE}")
    if re.fullmatch(r"[\d.,]+", text) and not _COMPACT_DATE.fullmatch(text):
        raise ValueError(f"is a number, and not a full date; {_ADVICE}")
    if not text.isdigit():
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return _parse_free_text(text)


def join_date_and_time(day: datetime | None, text: str | None, orders: Sequence[str]) -> datetime | None:
    """Return the time of a row that has a date column, which gave `day`, and a time column, which holds `text`.

    The text may be a time of day or a full time. A time of day with no date gives None.
    """
    if text is None:
        return day
    if clock := _CLOCK.fullmatch(text):
        if clock["second"] is None and "-" in clock["rest"]:
            raise ValueError("may be a span of time; give one time, with seconds before any zone")
        if day is None:
            return None
        parts = clock.groupdict("00")
        return parse_time(f"{day.date()} {parts['hour']:0>2}:{parts['minute']}:{parts['second']}{parts['rest']}")

    time = parse_time(text, orders)
    if time.year <= SPREADSHEET_EPOCH_YEAR:
        return datetime.combine(day, time.time()) if day else None
    if day and day.date() != time.date():
        raise ValueError(f"is not on the row's date, {day.date()}; drop one with --column time= or --column date=")
    return time


def is_clock(text: str) -> bool:
    """Whether a text is a time of day with no date."""
    return bool(_CLOCK.fullmatch(text))


def has_time_of_day(text: str, moment: datetime) -> bool:
    """Whether the text of `moment` has a time of day. A date alone gives its midnight, which may be typed too."""
    return moment.time() != datetime.min.time() or bool(re.search(r"[ T]\d\d?:\d\d", text))


def posix_seconds(time: datetime | None) -> float:
    """Return the seconds since 1970, or NaN for an unknown time.

    A time with no zone is taken as UTC, so that the gaps between times do not depend on the computer's zone.
    """
    if time is None:
        return math.nan
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _day_in_each_order(text: str, orders: Sequence[str]) -> dict[str, date]:
    """The day that a text of `_THREE_NUMBERS` means in each order that fits it. A short year is never a future one."""
    match = _THREE_NUMBERS.match(text)
    if match is None:
        return {}
    days = {}
    for order in orders:
        number = dict(zip(order, match.group("first", "second", "third"), strict=True))
        has_full_year = len(number["y"]) == 4
        layout = "%Y %m %d" if has_full_year else "%y %m %d"
        with suppress(ValueError):
            day = datetime.strptime(f"{number['y']} {number['m']} {number['d']}", layout).date()
            if has_full_year or day.year <= date.today().year:
                days[order] = day
    return days


def _with_iso_date(text: str, orders: Sequence[str]) -> str:
    """Rewrite a leading date of `_THREE_NUMBERS` as YYYY-MM-DD. Raises ValueError unless it means just one day."""
    match = _THREE_NUMBERS.match(text)
    if match is None:
        return text
    days = _day_in_each_order(text, orders)
    distinct = set(days.values())
    if len(distinct) > 1:
        options = " or ".join(f"--dates {order} ({day})" for order, day in days.items())
        raise ValueError(f"is ambiguous, since its day, month and year fit several orders; give {options}")
    if not distinct:
        raise ValueError(f"is not a date in the order {' or '.join(orders)}; {_ADVICE}")
    return f"{distinct.pop()}{text[match.end() :]}"


def _standard_separators(text: str) -> str:
    """Rewrite `2024:05:31` as `2024-05-31`, `14.30` as `14:30:00` and `UTC+3` as `+3`."""
    text = re.sub(r"^(\d{4})[:/.](\d\d?)[:/.]", r"\1-\2-", text)
    text = re.sub(r"[ _T](\d\d?)[.h-](\d\d)(?:[.-](\d\d))?$", lambda clock: " " + ":".join(clock.groups("00")), text)
    return re.sub(r"\s*(UTC|GMT)(?=[+-])", "", text)  # dateutil reads UTC+3 as POSIX does: three hours west


def _parse_free_text(text: str) -> datetime:
    """Parse a spelling such as `31 May 2024` with dateutil.

    dateutil guesses in silence, at the order and at missing parts. So the text is parsed twice, with different hints
    for both, and must come out the same.
    """
    starts_with_year = bool(re.match(r"\d{4}", text))
    try:
        time = parser.parse(text, tzinfos=_zone_offset, default=datetime(2000, 1, 1), dayfirst=False)
        again = parser.parse(text, tzinfos=_zone_offset, default=datetime(2001, 3, 2), dayfirst=not starts_with_year)
        time.isoformat()  # fails on an impossible zone
    except (ValueError, ArithmeticError):
        raise ValueError(f"is not a date; {_ADVICE}") from None
    if time != again:
        raise ValueError(f"is incomplete or ambiguous; {_ADVICE}")
    has_short_year = str(time.year) not in text
    if has_short_year and time.year > date.today().year:
        return time.replace(year=time.year - 100)
    return time


def _zone_offset(name: str | None, seconds: int | None) -> int | None:
    """Tell dateutil a zone's offset. An abbreviation alone, such as `EAT` or `IST`, is refused."""
    if name and seconds is None:
        raise ValueError(f"{name} may be one of several zones")
    return seconds
