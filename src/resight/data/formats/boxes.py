"""Boxes that a table gives in four columns, or as an outline."""

import re
from contextlib import suppress
from itertools import product

from resight.data.cells import is_missing, parse_box, parse_number, plain_numbers
from resight.data.formats.listing import Listing

#: Of several sets of columns in one table, the last is taken. A bare `width` and `height` may be the photo's.
PREFIXES = ("", "box", "bbox")
CORNER_AND_SIZE = ("x y w h", "x y width height", "left top width height")
TWO_CORNERS = ("left top right bottom", "xmin ymin xmax ymax", "x1 y1 x2 y2")
MIN_OUTLINE_POINTS = 3


def put_box_from_columns(listing: Listing) -> None:
    """Make `bbox` from four columns, such as `x, y, w, h` or `bbox_left, bbox_top, bbox_right, bbox_bottom`."""
    for prefix, names in product(PREFIXES, CORNER_AND_SIZE):
        listing.join("bbox", *(prefix + name for name in names.split()), gap="; ")
    for prefix, names in product(PREFIXES, TWO_CORNERS):
        headers = [prefix + name for name in names.split()]
        if all(map(listing.header, headers)):
            listing.put("bbox", map(_between, *map(listing.get, headers)), *headers)


def put_box_from_outline(listing: Listing) -> None:
    """Give a row that has no box the one around its `segmentation`."""
    blank = listing.get()
    boxes = list(listing.ours.get("bbox", blank))
    fractions = listing.ours.get("bbox_fraction", blank)
    outlined = [
        (row, outline)
        for row, outline in enumerate(listing.get("segmentation"))
        if not is_missing(outline) and is_missing(boxes[row]) and is_missing(fractions[row])
    ]
    for row, outline in outlined:
        boxes[row] = _around(outline)
    boxed_rows = [row for row, _ in outlined if boxes[row]]
    if boxed_rows:
        listing.put("bbox", boxes, *listing.origin.get("bbox", ()), "segmentation")
    if "theta" in listing.ours:
        for row in boxed_rows:  # the outline is turned already
            listing.ours["theta"][row] = ""
    listing.note(
        len(outlined) - len(boxed_rows),
        "{} row(s) have no box, and a segmentation that is not a whole outline in pixels. Their photos stay whole.",
    )


def _between(*corners: str) -> str:
    with suppress(ValueError):
        left, top, right, bottom = map(parse_number, corners)
        return str([left, top, round(right - left, 6), round(bottom - top, 6)])
    return "; ".join(cell for cell in corners if not is_missing(cell))


def _around(outline: str) -> str:
    """The box around `[x1, y1, x2, y2, ...]`. It is empty for a mask, or an outline that NumPy cut short with `...`."""
    with suppress(ValueError):
        numbers = [parse_number(word) for word in re.findall(r"[^][(),\s]+", plain_numbers(outline))]
        xs = numbers[0::2]
        ys = numbers[1::2]
        if len(xs) == len(ys) >= MIN_OUTLINE_POINTS:
            box = _between(*map(str, (min(xs), min(ys), max(xs), max(ys))))
            parse_box(box)  # raises if it has no area
            return box
    return ""
