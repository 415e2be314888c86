"""From the text of one cell to its value. A parser raises ValueError with the rest of a sentence about the cell."""

import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from dateutil import parser as dates

from resight.data.annotation import Box, Points
from resight.data.viewpoints import parse_viewpoint

QUALITIES = ("junk", "poor", "ok", "good", "excellent")
MAX_SPINE_POINTS = 200
_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "unknown", "unidentified"}


def as_text(value: object) -> str:
    """A value from a data frame or from JSON, as it would be typed."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None or str(value) in ("nan", "NaT", "<NA>") else str(value).strip()


def is_missing(text: str) -> bool:
    return text.casefold().strip("-_?.–— ") in _MISSING


def parse_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def parse_number(text: str, limit: float = math.inf, advice: str = "") -> float:
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", " "))
    except ValueError:
        raise ValueError(f"is not a number{advice}") from None
    if not math.isfinite(number) or abs(number) > limit:
        raise ValueError(f"is out of range{advice}")
    return number


def parse_box(text: str) -> Box:
    inner = text.strip("[]() ")
    parts = next((parts for gap in (";", r",\s", r"\s+", ",") if len(parts := re.split(gap, inner)) == 4), None)
    if parts is None:
        raise ValueError("is not four numbers, [x, y, width, height]")
    x, y, width, height = (parse_number(part, 1e6, "; a box is [x, y, width, height] in pixels") for part in parts)
    if min(width, height) <= 0:
        raise ValueError("is an empty box; width and height must be above 0")
    if min(width, height) <= 1:
        raise ValueError("is at most one pixel across; give the box in pixels, not as fractions of the photo")
    return x, y, width, height


def parse_spine(text: str) -> Points:
    advice = "; a spine is [[x, y], [x, y], ...] in pixels, from head to tail"
    groups = [words for part in re.split(r"[]);]", text) if (words := re.findall(r"[^[(,\s]+", part))]
    if {len(words) for words in groups} != {2} or not 2 <= len(groups) <= MAX_SPINE_POINTS:
        raise ValueError(f"is not 2 to {MAX_SPINE_POINTS} points of two numbers, with decimal points{advice}")
    points = tuple((parse_number(x, 1e6, advice), parse_number(y, 1e6, advice)) for x, y in groups)
    if min(map(math.dist, points, points[1:])) <= 1.5:
        raise ValueError(f"has two points in one place{advice}")
    return points


def parse_quality(text: str) -> int:
    for grade, word in enumerate(QUALITIES, 1):
        if re.fullmatch(rf"{word}|{grade}([.,]0*)?", text.casefold()):
            return grade
    raise ValueError(f"is not a quality; use 1 to 5, or {', '.join(QUALITIES)}")


def parse_time(text: str) -> datetime:
    """A full date, with or without a time and zone. One whose day and month could be swapped is refused."""
    text = re.sub(r"^(\d{4})[:/.](\d\d?)[:/.]", r"\1-\2-", text)
    text = re.sub(r"\s*(UTC|GMT)(?=[+-])", "", text)  # dateutil reads UTC+3 as POSIX does: three hours west
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    # Two readings that differ show that the parser had to guess, at the order or at a missing part.
    try:
        first, second = (
            dates.parse(
                text,
                tzinfos=_offset,
                default=datetime(2000 + k, 1 + 2 * k, 1 + k),
                dayfirst=bool(k) and not re.match(r"\d{4}", text),
            )
            for k in (0, 1)
        )
        first.isoformat()  # fails on an impossible zone
    except (ValueError, ArithmeticError):
        raise ValueError("is not a date; write it as 2024-05-31 14:30, with any zone as +03:00") from None
    if first != second:
        raise ValueError("is incomplete, or its day and month could be swapped; write it year first, as 2024-05-31")
    return first


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError(f"{name} may be one of several zones")
    return seconds


def parse_flag(text: str) -> bool:
    word = re.sub(r"[.,]0*$", "", text.casefold())
    if word not in ("true", "yes", "y", "1", "x", "false", "no", "n", "0"):
        raise ValueError("is not true or false")
    return word not in ("false", "no", "n", "0")


PARSERS: dict[str, Callable[[str], Any]] = {
    "identity": parse_name,
    "bbox": parse_box,
    "theta": lambda text: parse_number(text, 2 * math.pi + 0.01, "; give the angle in radians, not degrees"),
    "spine": parse_spine,
    "viewpoint": parse_viewpoint,
    "quality": parse_quality,
    "time": parse_time,
    "latitude": lambda text: parse_number(text, 90, "; use decimal degrees from -90 to 90"),
    "longitude": lambda text: parse_number(text, 180, "; use decimal degrees from -180 to 180"),
    "encounter": parse_name,
    "group": parse_name,
    "species": parse_name,
}
