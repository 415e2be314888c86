"""From the text of one cell to its value. A parser raises ValueError with the rest of a sentence about the cell."""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from resight.data.annotation import Box, Points
from resight.data.times import parse_time
from resight.data.viewpoints import parse_viewpoint

QUALITIES = ("junk", "poor", "ok", "good", "excellent")
MAX_SPINE_POINTS = 200
_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "unknown", "unidentified"}
_NAMELESS = re.compile(
    r"-(1|99+)|#(ref|value|name|div0|num|null)|(unknown|unidentified)[^\d]*|unkn?|n[ad]|blank|empty|missing"
    r"|(un|not?)(id|ided|assigned|marked|matched|named?|match|identified|identifiable|determined|known|sure|certain)"
    r"|new(animal|individual|whale)?|tb[acd]|pending"
)
_SEXAGESIMAL = re.compile(r"([NSEW-]?) *([\d.,]++)(?:[°º ]|DEG)*([\d.,]++)?['′’ ]*([\d.,]++)?[\"″”' ]*([NSEW]?)")  # noqa: RUF001
#: How NumPy prints a number or an array inside a list, as in `np.int64(792)` and `array([1, 2], dtype=int32)`.
_NUMPY_WRAPPER = re.compile(r"\b(?:np\.u?int\d+|np\.float\d+|array)\(([^()]*?)(?:, *dtype=\w+)?\)")
DEGREES = "; give the angle in radians, not degrees"


def as_text(value: object) -> str:
    """A value from a data frame or from JSON, as it would be typed."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):  # str would spell NumPy's numbers as np.float64(1.0)
        return json.dumps(value, ensure_ascii=False, default=lambda part: getattr(part, "tolist", part.__str__)())
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None or str(value) in ("nan", "NaT", "<NA>") else str(value).strip()


def is_missing(text: str) -> bool:
    return text.casefold().strip("-_?.–— ") in _MISSING


def parse_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def parse_identity(text: str) -> str | None:
    """None for a placeholder, which would otherwise make all unknown animals one."""
    word = re.sub(r"\.0+$|[\s_.?!/()[\]]|(?<=\w)-", "", text.casefold())
    return None if _NAMELESS.fullmatch(word) else parse_name(text)


def parse_number(text: str, limit: float = math.inf, advice: str = "") -> float:
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", " "))
    except ValueError:
        raise ValueError(f"is not a number{advice}") from None
    if not math.isfinite(number) or abs(number) > limit:
        raise ValueError(f"is out of range{advice}")
    return number


def parse_coordinate(text: str, limit: int, sides: str) -> float | None:
    """Decimal degrees, or degrees, minutes and seconds with one of two `sides`. None for a placeholder."""
    advice = f"; use decimal degrees from -{limit} to {limit}"
    if re.fullmatch(r"-?9{3,}([.,][09]*)?", text):
        return None
    found = len(text) < 40 and _SEXAGESIMAL.fullmatch(text.upper())
    if not found or (side := found[1] + found[5]) not in (*sides, "", "-", f"-{sides[1]}"):
        return parse_number(text, limit, advice)
    parts = zip(found.groups("0")[1:4], (limit, 60, 60), strict=True)
    degrees = sum(parse_number(part, most, advice) / 60**k for k, (part, most) in enumerate(parts))
    return parse_number(repr(degrees if side in ("", sides[0]) else -degrees), limit, advice)


def plain_numbers(text: str) -> str:
    """`[np.int64(792), np.int64(101)]`, as pandas saves a list of NumPy's numbers, becomes `[792, 101]`."""
    return _NUMPY_WRAPPER.sub(r"\1", text)


def parse_box(text: str, fractions: bool = False) -> Box:
    inner = plain_numbers(text).strip("[]() ")
    parts = next((parts for gap in (";", r",\s", r"\s+", ",") if len(parts := re.split(gap, inner)) == 4), None)
    if parts is None:
        raise ValueError("is not four numbers, [x, y, width, height]")
    x, y, width, height = (parse_number(part, 1e6, "; a box is [x, y, width, height] in pixels") for part in parts)
    if min(width, height) <= 0:
        raise ValueError("is an empty box; width and height must be above 0")
    if fractions and max(map(abs, (x, y, width, height))) > 1.5:
        raise ValueError("is not in fractions of the photo")
    if not fractions and min(width, height) <= 1:
        raise ValueError("is at most one pixel across; for fractions of the photo, name the column bbox_fraction")
    return x, y, width, height


def parse_spine(text: str) -> Points:
    advice = "; a spine is [[x, y], [x, y], ...] in pixels, from head to tail"
    groups = [words for part in re.split(r"[]);]", plain_numbers(text)) if (words := re.findall(r"[^[(,\s]+", part))]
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


def parse_flag(text: str) -> bool:
    word = re.sub(r"[.,]0*$", "", text.casefold())
    if word not in ("true", "yes", "y", "1", "x", "false", "no", "n", "0"):
        raise ValueError("is not true or false")
    return word not in ("false", "no", "n", "0")


PARSERS: dict[str, Callable[[str], Any]] = {
    "identity": parse_identity,
    "bbox": parse_box,
    "theta": lambda text: parse_number(text, 2 * math.pi + 0.01, DEGREES),
    "spine": parse_spine,
    "viewpoint": parse_viewpoint,
    "quality": parse_quality,
    "time": parse_time,
    "latitude": lambda text: parse_coordinate(text, 90, "NS"),
    "longitude": lambda text: parse_coordinate(text, 180, "EW"),
    "encounter": parse_name,
    "group": parse_name,
    "species": parse_name,
}
