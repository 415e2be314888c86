"""Finding wrong units that no single row gives away, but a whole column does.

An angle of 5 is valid in radians, but not among angles of 45 and 90. This step of reading follows the parsing of the
rows. What is surely wrong becomes a fault, and what is only likely to be wrong becomes a note.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from resight.data.cells import RADIANS_ADVICE, parse_number
from resight.data.faults import Fault, some
from resight.data.rows import ParsedRow
from resight.runtime.arrays import Floats

#: An angle above this is clearly more than a full turn in radians.
SURELY_DEGREES = 7
#: Different boxes that it takes to tell their units. Fewer could share a pattern by chance.
MIN_DISTINCT_BOXES = 5
#: A box overshoots if it ends beyond this multiple of the photo's side. True boxes often pass the edge by a little.
OVERSHOOT = 1.1
#: If a larger share of the boxes overshoot, their last two numbers are a corner, and not a size.
MAX_OVERSHOOTING_SHARE = 0.4
#: Where a box in percentages ends at the latest, with room for rounding.
MAX_PERCENTAGE = 101
#: Pixels. In a smaller photo, a true box may well lie within `MAX_PERCENTAGE` pixels of the top left corner.
MIN_SIDE_TO_SUSPECT_PERCENTAGES = 400


def check_units(cells: pd.DataFrame, rows: Sequence[ParsedRow]) -> list[str]:
    """Check the angles, boxes and stated photo sizes in `cells`. Adds faults to their `rows`, and returns notes."""
    typed = cells.reindex(columns=["theta", "bbox", "photo_size"], fill_value="")
    notes = []

    def refuse(column: str, positions: Iterable[int], problem: str) -> None:
        for position in positions:
            rows[position].faults.append(Fault(column, typed[column].iloc[position], problem))

    refuse("theta", _small_angles_in_degrees(typed["theta"]), f"is among angles that are out of range{RADIANS_ADVICE}")

    boxes = _typed_boxes(typed["bbox"], rows)
    if boxes and boxes.look_like_corners():
        refuse("bbox", boxes.positions, "looks like two corners, as all the boxes do; a box is [x, y, width, height]")
    elif boxes and boxes.look_like_percentages():
        notes.append("Every box lies in the top left 100 pixels. If they are percentages, convert them to pixels.")

    resized = _resized_photos(cells["path"], typed["photo_size"], rows)
    if resized:
        notes.append(
            f"{len(resized):,} photo(s) are not of the size that the file states, so their boxes may be misplaced: "
            f"{some(resized)}."
        )
    return notes


class _Boxes(NamedTuple):
    """The boxes of n rows. Each array has shape (n, 2), with x and then y, in pixels."""

    positions: list[int]  # of the rows
    starts: Floats
    sizes: Floats
    photo_sizes: Floats

    def look_like_corners(self) -> bool:
        """Whether every box makes sense as x1, y1, x2, y2, and many make none as x, y, width, height."""
        fit_as_corners = (self.starts < self.sizes) & (self.sizes <= self.photo_sizes + 1)
        overshoots = (self.starts + self.sizes > OVERSHOOT * self.photo_sizes).any(axis=1)
        return bool(fit_as_corners.all() and overshoots.mean() > MAX_OVERSHOOTING_SHARE)

    def look_like_percentages(self) -> bool:
        """Whether every box lies in the top left 100 pixels of a much larger photo."""
        in_top_left = self.starts + self.sizes <= MAX_PERCENTAGE
        return bool(in_top_left.all() and self.photo_sizes.min() >= MIN_SIDE_TO_SUSPECT_PERCENTAGES)


def _small_angles_in_degrees(texts: pd.Series) -> list[int]:
    """The positions of the angles that would pass for radians, if more angles are surely in degrees."""
    angles = np.zeros(len(texts))
    for position, text in enumerate(texts):
        with suppress(ValueError):
            angles[position] = abs(parse_number(text))
    small = np.flatnonzero((angles > 0) & (angles <= 2 * math.pi))
    if (angles > SURELY_DEGREES).sum() > len(small):
        return small.tolist()
    return []


def _typed_boxes(texts: Iterable[str], rows: Sequence[ParsedRow]) -> _Boxes | None:
    """The boxes that sound rows give in pixels, or None if they are too few to tell their units."""
    positions = []
    boxes = []
    photo_sizes = []
    for position, (text, row) in enumerate(zip(texts, rows, strict=True)):
        if row.is_sound and text and row.bbox and row.photo:
            positions.append(position)
            boxes.append(row.bbox)
            photo_sizes.append((row.photo.width, row.photo.height))
    if len(set(boxes)) < MIN_DISTINCT_BOXES:
        return None
    starts, sizes = np.hsplit(np.array(boxes), 2)
    return _Boxes(positions, starts, sizes, np.array(photo_sizes))


def _resized_photos(paths: Iterable[str], stated_sizes: Iterable[str], rows: Sequence[ParsedRow]) -> list[str]:
    """The sorted paths of the photos whose size is not the one that the file states, as `width x height`."""
    resized = set()
    for path, stated, row in zip(paths, stated_sizes, rows, strict=True):
        if row.photo and stated and stated != f"{row.photo.width} x {row.photo.height}":
            resized.add(path)
    return sorted(resized)
