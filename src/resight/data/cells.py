"""Parsers that turn the text of one cell into its value. `PARSERS` has the one for each column of the table.

Whatever a value comes from (a sheet, JSON or a data frame), `as_text` first spells it as text, so that one parser
serves all. A parser raises ValueError with the rest of a sentence about the cell, such as "is not a number". Its caller
adds the row, the column and the value.
"""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from resight.data.annotation import Box, Points
from resight.data.times import parse_time
from resight.data.viewpoints import parse_viewpoint

#: The words for the qualities 1 to 5.
QUALITIES = ("junk", "poor", "ok", "good", "excellent")
RADIANS_ADVICE = "; give the angle in radians, not degrees"

#: A full turn, with room for one that was rounded up. A larger angle is probably in degrees.
MAX_THETA = 2 * math.pi + 0.01
#: No photo is this many pixels across, so a larger number in a box or a spine is a mistake.
MAX_PIXEL_POSITION = 1e6
#: A box may reach past the photo's edge, so fractions may exceed 1. Numbers beyond this are pixels or percentages.
MAX_BOX_FRACTION = 1.5
#: Enough for any curled body. A longer list is more likely an outline.
MAX_SPINE_POINTS = 200
#: Pixels. Two points that are no further apart give no direction, and points in fractions of the photo never are.
MIN_SPINE_STEP = 1.5
#: No coordinate takes this many characters, so longer text is not tried as degrees, minutes and seconds.
MAX_COORDINATE_LENGTH = 40

_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "unknown", "unidentified"}
_TRUE = ("true", "yes", "y", "1", "x")
_FALSE = ("false", "no", "n", "0")
#: What people and programs write for an animal that has no identity, without case, spaces and punctuation.
_PLACEHOLDER_IDENTITY = re.compile(
    r"-(1|99+)|#(ref|value|name|div0|num|null)|(unknown|unidentified)[^\d]*|unkn?|n[ad]|blank|empty|missing"
    r"|(un|not?)(id|ided|assigned|marked|matched|named?|match|identified|identifiable|determined|known|sure|certain)"
    r"|new(animal|individual|whale)?|tb[acd]|pending"
)
#: Such as -9999 and 999.9.
_PLACEHOLDER_COORDINATE = re.compile(r"-?9{3,}([.,][09]*)?")
#: Such as `1°30'15"S`, `S 1 30.25` and `-1.5`.
_DEGREES_MINUTES_SECONDS = re.compile(
    r"(?P<before>[NSEW-]?) *"
    r"(?P<degrees>[\d.,]++)(?:[°º ]|DEG)*"
    r"(?P<minutes>[\d.,]++)?['′’ ]*"  # noqa: RUF001
    r"(?P<seconds>[\d.,]++)?[\"″”' ]*"
    r"(?P<after>[NSEW]?)"
)
#: How NumPy prints a number or an array inside a list, as in `np.int64(792)` and `array([1, 2], dtype=int32)`.
_NUMPY_WRAPPER = re.compile(r"\b(?:np\.u?int\d+|np\.float\d+|array)\(([^()]*?)(?:, *dtype=\w+)?\)")
#: What may stand between the numbers of a box. A bare comma is tried last, since it may be a decimal comma.
_BOX_SEPARATORS = (";", r",\s", r"\s+", ",")


def as_text(value: object) -> str:
    """Spell a value from a data frame or from JSON as it would be typed in a cell. A missing value is empty."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):  # `str` would spell NumPy's numbers as np.float64(1.0)
        return json.dumps(value, ensure_ascii=False, default=_for_json)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return ""
    return str(value).strip()


def is_missing(text: str) -> bool:
    """Whether a cell is empty, or says that its value is unknown, as `NA` and `?` do."""
    return text.casefold().strip("-_?.–— ") in _MISSING


def parse_name(text: str) -> str:
    """Return a name with single spaces and composed accents, so that names which look equal are equal."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def parse_identity(text: str) -> str | None:
    """Return an animal's name, or None for a placeholder such as `new`, which would make all unknown animals one."""
    word = re.sub(r"\.0+$|[\s_.?!/()[\]]|(?<=\w)-", "", text.casefold())
    if _PLACEHOLDER_IDENTITY.fullmatch(word):
        return None
    return parse_name(text)


def parse_number(text: str, limit: float = math.inf, advice: str = "") -> float:
    """Return a finite number within ±`limit`, written with a decimal point or comma. `advice` ends any error."""
    plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        number = float(plain.replace("_", " "))  # `float` would read 1_2 as 12
    except ValueError:
        raise ValueError(f"is not a number{advice}") from None
    if not math.isfinite(number) or abs(number) > limit:
        raise ValueError(f"is out of range{advice}")
    return number


def parse_theta(text: str) -> float:
    """Return a box's angle, in radians."""
    return parse_number(text, MAX_THETA, RADIANS_ADVICE)


def parse_latitude(text: str) -> float | None:
    """Return degrees north, or None for a placeholder such as -9999."""
    return _parse_coordinate(text, limit=90, positive="N", negative="S")


def parse_longitude(text: str) -> float | None:
    """Return degrees east, or None for a placeholder such as -9999."""
    return _parse_coordinate(text, limit=180, positive="E", negative="W")


def plain_numbers(text: str) -> str:
    """Remove NumPy's wrappers from a list that pandas saved: `[np.int64(792), np.int64(101)]` gives `[792, 101]`."""
    return _NUMPY_WRAPPER.sub(r"\1", text)


def parse_box(text: str, fractions: bool = False) -> Box:
    """Return x, y, width and height. They are in pixels or, with `fractions`, in fractions of the photo."""
    advice = "; a box is [x, y, width, height] in pixels"
    x, y, width, height = (parse_number(part, MAX_PIXEL_POSITION, advice) for part in _split_box(text))
    if min(width, height) <= 0:
        raise ValueError("is an empty box; width and height must be above 0")
    if fractions and max(map(abs, (x, y, width, height))) > MAX_BOX_FRACTION:
        raise ValueError("is not in fractions of the photo")
    if not fractions and min(width, height) <= 1:
        raise ValueError("is at most one pixel across; for fractions of the photo, name the column bbox_fraction")
    return x, y, width, height


def parse_spine(text: str) -> Points:
    """Return the points along an animal's body, from text such as `[[10, 20], [30, 25]]` or `10 20; 30 25`."""
    advice = "; a spine is [[x, y], [x, y], ...] in pixels, from head to tail"
    typed_points = []
    for part in re.split(r"[]);]", plain_numbers(text)):
        if numbers := re.findall(r"[^[(,\s]+", part):
            typed_points.append(numbers)
    are_pairs = all(len(numbers) == 2 for numbers in typed_points)
    if not are_pairs or not 2 <= len(typed_points) <= MAX_SPINE_POINTS:
        raise ValueError(f"is not 2 to {MAX_SPINE_POINTS} points of two numbers, with decimal points{advice}")

    points = tuple(
        (parse_number(x, MAX_PIXEL_POSITION, advice), parse_number(y, MAX_PIXEL_POSITION, advice))
        for x, y in typed_points
    )
    if min(map(math.dist, points, points[1:])) <= MIN_SPINE_STEP:
        raise ValueError(f"has two points in one place{advice}")
    return points


def parse_quality(text: str) -> int:
    """Return a grade from 1 to 5, which was typed as that number or as one of `QUALITIES`."""
    for grade, word in enumerate(QUALITIES, 1):
        if re.fullmatch(rf"{word}|{grade}([.,]0*)?", text.casefold()):
            return grade
    raise ValueError(f"is not a quality; use 1 to 5, or {', '.join(QUALITIES)}")


def parse_flag(text: str) -> bool:
    """Return True for a word such as `yes`, `1` or `x`, and False for one such as `no` or `0`."""
    word = re.sub(r"[.,]0*$", "", text.casefold())
    if word not in _TRUE + _FALSE:
        raise ValueError("is not true or false")
    return word in _TRUE


def _for_json(value: object) -> object:
    """What `json` should write for a value that it does not know, such as one of NumPy's."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _split_box(text: str) -> list[str]:
    """The four numbers of a box, as they were typed."""
    inner = plain_numbers(text).strip("[]() ")
    for separator in _BOX_SEPARATORS:
        parts = re.split(separator, inner)
        if len(parts) == 4:
            return parts
    raise ValueError("is not four numbers, [x, y, width, height]")


def _parse_coordinate(text: str, limit: int, positive: str, negative: str) -> float | None:
    """Read decimal degrees, or degrees, minutes and seconds. `positive` and `negative` are the hemispheres' letters."""
    if _PLACEHOLDER_COORDINATE.fullmatch(text):
        return None
    advice = f"; use decimal degrees from -{limit} to {limit}"
    match = _DEGREES_MINUTES_SECONDS.fullmatch(text.upper()) if len(text) < MAX_COORDINATE_LENGTH else None
    if match is None:
        return parse_number(text, limit, advice)

    signs = {"": 1, positive: 1, "-": -1, negative: -1, f"-{negative}": -1}
    hemisphere = match["before"] + match["after"]
    if hemisphere not in signs:
        return parse_number(text, limit, advice)
    degrees = parse_number(match["degrees"], limit, advice)
    minutes = parse_number(match["minutes"] or "0", 60, advice)
    seconds = parse_number(match["seconds"] or "0", 60, advice)
    total = sum([degrees, minutes / 60, seconds / 3600])
    if total > limit:
        raise ValueError(f"is out of range{advice}")
    return signs[hemisphere] * total


#: The parser for each column of the annotation table, in the table's order. The id and the two files need none.
PARSERS: dict[str, Callable[[str], Any]] = {
    "identity": parse_identity,
    "bbox": parse_box,
    "theta": parse_theta,
    "spine": parse_spine,
    "viewpoint": parse_viewpoint,
    "quality": parse_quality,
    "time": parse_time,
    "latitude": parse_latitude,
    "longitude": parse_longitude,
    "encounter": parse_name,
    "group": parse_name,
    "species": parse_name,
    "station": parse_name,
}
