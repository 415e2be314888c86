"""Filling `bbox` for a table that gives its boxes under four headers, or only as outlines.

The result is still text. Cells that cannot be understood are passed on, so that parsing reports them as typed.
"""

import re
from itertools import product

from resight.data.cells import is_missing, parse_box, parse_number, plain_numbers
from resight.data.formats.listing import Listing

#: If a table has several groups of headers, the last is taken, since a bare `width` and `height` may be the photo's.
PREFIXES = ("", "box", "bbox")
CORNER_AND_SIZE = ("x y w h", "x y width height", "left top width height")
TWO_CORNERS = ("left top right bottom", "xmin ymin xmax ymax", "x1 y1 x2 y2")
#: Fewer points enclose no area.
MIN_OUTLINE_POINTS = 3


def put_box_from_columns(listing: Listing) -> None:
    """Fill `bbox` from four headers, such as `x, y, w, h` or `bbox_left, bbox_top, bbox_right, bbox_bottom`."""
    for prefix, names in product(PREFIXES, CORNER_AND_SIZE):
        headers = [prefix + name for name in names.split()]
        listing.join("bbox", *headers, gap="; ")
    for prefix, names in product(PREFIXES, TWO_CORNERS):
        headers = [prefix + name for name in names.split()]
        if listing.has_headers(*headers):
            corners = zip(*map(listing.get, headers), strict=True)
            listing.put("bbox", (_box_between(*row) for row in corners), *headers)


def put_box_from_outline(listing: Listing) -> None:
    """Give each row that has no box the one around its `segmentation`."""
    boxes = listing.our_cells("bbox")
    fractional_boxes = listing.our_cells("bbox_fraction")
    filled_rows = []
    unusable_outlines = 0
    for row, outline in enumerate(listing.get("segmentation")):
        if not is_missing(outline) and is_missing(boxes[row]) and is_missing(fractional_boxes[row]):
            boxes[row] = _box_around(outline)
            if boxes[row]:
                filled_rows.append(row)
            else:
                unusable_outlines += 1

    if filled_rows:
        listing.put("bbox", boxes, *listing.origin.get("bbox", ()), "segmentation")
    if "theta" in listing.ours:
        for row in filled_rows:  # the outline is turned already, so its box must not be turned again
            listing.ours["theta"][row] = ""
    listing.note(
        unusable_outlines,
        "{} row(s) have no box, and a segmentation that is not a whole outline in pixels. Their photos stay whole.",
    )


def _box_between(*cells: str) -> str:
    """`[x, y, width, height]` from the cells for left, top, right and bottom, or the cells if they are no numbers."""
    try:
        left, top, right, bottom = map(parse_number, cells)
    except ValueError:
        return "; ".join(cell for cell in cells if not is_missing(cell))
    return _box_text(left, top, right, bottom)


def _box_around(outline: str) -> str:
    """The box around `[x1, y1, x2, y2, ...]`. It is empty for a mask, or an outline that NumPy cut short with `...`."""
    words = re.findall(r"[^][(),\s]+", plain_numbers(outline))
    if len(words) % 2 or len(words) < 2 * MIN_OUTLINE_POINTS:
        return ""
    try:
        xs = [parse_number(word) for word in words[0::2]]
        ys = [parse_number(word) for word in words[1::2]]
        box = _box_text(min(xs), min(ys), max(xs), max(ys))
        parse_box(box)  # raises if it has no area
    except ValueError:
        return ""
    return box


def _box_text(left: float, top: float, right: float, bottom: float) -> str:
    """`[x, y, width, height]`, without the floating-point noise of the subtraction."""
    return str([left, top, round(right - left, 6), round(bottom - top, 6)])
