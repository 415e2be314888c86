"""Dates that a table or a Wildbook sheet spreads over several headers: year, month, day, hour and minute."""

import re
from datetime import datetime

from resight.data.cells import is_missing
from resight.data.formats.listing import Listing

PARTIAL_DATES_NOTE = "{} row(s) give only a part of their date, such as the year, which counts as no date."


def put_date_from_parts(listing: Listing, year: str, month: str, day: str, hour: str, minute: str) -> int:
    """Fill `date` from the cells under these headers, if the file has those for year, month and day.

    A year or a month alone is no date. Returns the number of rows that have a year, and yet no date.
    """
    if not listing.has_headers(year, month, day):
        return 0
    headers = (year, month, day, hour, minute)
    dates = list(map(_date_text, *map(listing.get, headers)))
    listing.put("date", dates, *headers)
    return sum(is_year(cell) and not date for cell, date in zip(listing.get(year), dates, strict=True))


def is_year(cell: str) -> bool:
    """Return whether a cell gives a year. Wildbook writes 0 or -1 for none."""
    return not is_missing(cell) and not re.fullmatch(r"(0+|-1)([.,]0+)?", cell)


def _date_text(*cells: str) -> str:
    """`2024-05-31 09:05` from the cells for year, month, day, hour and minute. Empty if the day is not known."""
    year, month, day, hour, minute = map(_whole_number, cells)
    if re.fullmatch("[0-9][0-9]", year):
        year = str(datetime.strptime(year, "%y").year)
    if not all(part.strip("0") for part in (year, month, day)):  # a part that is empty or 0 is unknown
        return ""
    date = f"{year}-{month:0>2}-{day:0>2}"
    if not hour:
        return date
    return f"{date} {hour:0>2}:{minute:0>2}"


def _whole_number(cell: str) -> str:
    """The cell without the `.0` that a spreadsheet may add. Empty for a placeholder, such as Wildbook's -1."""
    number = re.sub(r"[.,]0+$", "", cell)
    return "" if is_missing(number) or number == "-1" else number
