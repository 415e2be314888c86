"""Parsing one row of annotation columns, from a table or from a request.

`parse_row` parses each cell (see `cells`), opens the photo, and then checks what only the cells together can show,
such as a box outside its photo. It collects the faults, so that a table's can be reported together. `read_row` is the
short way from a single row to its `Annotation`, which `verify` and the service take.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from resight.data.annotation import Annotation, Box, Points
from resight.data.cells import PARSERS, as_text, is_missing, parse_box
from resight.data.faults import Fault
from resight.data.in_memory import Picture, is_picture, open_picture, picture_label
from resight.data.paths import Finder
from resight.data.photo_cache import open_file
from resight.data.photos import Photo
from resight.data.sheets import squash
from resight.data.times import ORDERS, join_date_and_time, parse_time
from resight.runtime.errors import InputError

#: The columns that name a file.
FILES = ("path", "mask")
#: Every column that resight itself reads in a row. Any other is the user's own. So is `station`, in that a model
#: may take it for a feature.
OUR_COLUMNS = frozenset(("image_id", *FILES, *PARSERS, "date", "bbox_fraction")) - {"station"}
#: The latitudes and longitudes that stand for an unknown place.
NO_FIX = ((None, None), (0, 0), (-1, -1))
#: A mask may be a scaled copy of its photo. Their aspect ratios may differ by this share, as rounding makes them.
MAX_MASK_DISTORTION = 0.02
#: Pixels. A box from fractions is made this large, since the table would not read back with one of a single pixel.
MIN_BOX_SIDE = 2.0

# What has to be done to the stored pixels to make them upright, by EXIF orientation.
_TRANSPOSED = (5, 6, 7, 8)
_FLIPPED_LEFT_TO_RIGHT = (2, 3, 6, 7)
_FLIPPED_TOP_TO_BOTTOM = (3, 4, 7, 8)
_MIRRORED = (2, 4, 5, 7)  # by an odd number of those steps


@dataclass(frozen=True)
class Conventions:
    """How the rows of one file are meant, which a single row cannot tell."""

    finder: Finder = field(default_factory=Finder)  # by default, paths start in the working folder
    date_orders: Sequence[str] = ORDERS  # the orders of day, month and year that fit all of the file's dates
    stored_pixels: bool = False  # boxes ignore EXIF orientation


@dataclass
class ParsedRow:
    """A row's values, named as the table's columns are. None means unknown, or that the cell has a fault."""

    photo: Photo | None  # from the column `path`
    mask: Photo | None
    identity: str | None
    bbox: Box | None  # in upright pixels
    theta: float | None
    spine: Points | None
    viewpoint: str | None
    quality: int | None
    time: datetime | None
    latitude: float | None
    longitude: float | None
    encounter: str | None
    group: str | None
    species: str | None
    station: str | None
    faults: list[Fault] = field(default_factory=list)

    @property
    def is_sound(self) -> bool:
        """Whether the row has no faults."""
        return not self.faults

    def value(self, column: str) -> object:
        """Return what the annotation table holds in a column. For a photo or a mask, that is its absolute path."""
        if column not in FILES:
            return getattr(self, column)
        file = self.photo if column == "path" else self.mask
        return str(file.source) if file else None

    def to_annotation(self) -> Annotation:
        """Return the row's annotation. Raises `InputError`, which lists the faults, unless the row is sound."""
        if self.faults or self.photo is None:
            raise InputError("\n".join(map(str, self.faults)))
        place = None
        if self.latitude is not None and self.longitude is not None:
            place = (self.latitude, self.longitude)
        return Annotation(
            self.photo,
            bbox=self.bbox,
            theta=self.theta or 0.0,
            mask=self.mask,
            viewpoint=self.viewpoint,
            quality=self.quality,
            time=self.time,
            place=place,
            spine=self.spine,
            species=self.species,
        )


def read_row(cells: Mapping[Any, object], upload: Photo | None = None) -> Annotation:
    """Return the annotation of a single row, or raise `InputError` with all its faults.

    Paths start in the working folder. A request has no `path`, and gives its photo as `upload`.
    """
    return with_other_cells(parse_row(cells, Conventions(), upload).to_annotation(), cells)


def with_other_cells(annotation: Annotation, cells: Mapping[Any, object]) -> Annotation:
    """Return the annotation with the known cells of its row that are in none of resight's columns."""
    texts = {squash(str(header)): as_text(cell) for header, cell in cells.items() if header not in OUR_COLUMNS}
    known = tuple(sorted((header, text) for header, text in texts.items() if not is_missing(text)))
    return replace(annotation, other_cells=known) if known else annotation


def parse_row(cells: Mapping[Any, object], conventions: Conventions, upload: Photo | None = None) -> ParsedRow:
    """Return a row's values and faults. Where it gives no time or place, those of the photo's EXIF are taken.

    Besides the table's columns, `cells` may have `date`, which is joined with `time`, and `bbox_fraction`, which
    stands in for `bbox`. Its `path` and `mask` may be pictures in memory.
    """
    has_date = "date" in cells
    pictures = {column: cell for column in FILES if is_picture(cell := cells.get(column))}
    parsers = _parsers(conventions, has_date) | {column: _opener(picture) for column, picture in pictures.items()}
    labels = {column: picture_label(picture) for column, picture in pictures.items()}
    texts = {column: labels.get(column) or as_text(cells.get(column)) for column in parsers}
    values, problems = _parse_cells(texts, parsers)

    day = values.pop("date")
    if has_date:
        try:
            values["time"] = join_date_and_time(day, values["time"], conventions.date_orders)
        except ValueError as error:
            values["time"] = None
            problems["time"] = str(error)

    fractions = values.pop("bbox_fraction")
    photo = values.pop("path") or upload
    row = ParsedRow(photo=photo, **values)
    if photo is None:
        problems.setdefault("path", "names no photo")
    else:
        box_column = "bbox" if row.bbox else "bbox_fraction"
        if row.bbox and conventions.stored_pixels:
            row.bbox, row.theta = _turn_upright(row.bbox, row.theta, photo)
        if fractions and not row.bbox:
            row.bbox = _in_pixels(fractions, photo)
        problems |= _geometry_problems(row, photo, box_column)

    if row.latitude is None and row.longitude is not None:
        problems.setdefault("latitude", "is missing, though longitude is given")
    if row.longitude is None and row.latitude is not None:
        problems.setdefault("longitude", "is missing, though latitude is given")

    _fall_back_on_exif(row)
    row.faults = [Fault(column, texts[column], problem) for column, problem in problems.items()]
    return row


def _parsers(conventions: Conventions, has_date: bool) -> dict[str, Callable[[str], Any]]:
    """The parser for each column that a row may have, in the order in which faults are reported."""

    def find_and_open(text: str) -> Photo:
        return open_file(conventions.finder.find(text))

    parse_date = partial(parse_time, orders=conventions.date_orders)
    return {
        "path": find_and_open,
        "mask": find_and_open,
        **PARSERS,
        "time": str if has_date else parse_date,  # beside a date, it stays text until the two are joined
        "date": parse_date,
        "bbox_fraction": partial(parse_box, fractions=True),
    }


def _opener(picture: Picture) -> Callable[[str], Photo]:
    """The parser for a cell that holds a picture. The cell's text is only the picture's label."""
    return lambda label: open_picture(picture)


def _parse_cells(
    texts: Mapping[str, str], parsers: Mapping[str, Callable[[str], Any]]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Each column's value or None, and the problem with each cell that did not parse."""
    values: dict[str, Any] = dict.fromkeys(texts)
    problems = {}
    for column, text in texts.items():
        if not text or is_missing(text):
            continue
        try:
            values[column] = parsers[column](text)
        except (ValueError, InputError) as error:
            problems[column] = str(error)
    return values, problems


def _turn_upright(box: Box, theta: float | None, photo: Photo) -> tuple[Box, float | None]:
    """Move a box and its angle from the pixels as they are stored to the upright photo."""
    x, y, width, height = box
    if photo.orientation in _TRANSPOSED:
        x, y = y, x
        width, height = height, width
    if photo.orientation in _FLIPPED_LEFT_TO_RIGHT:
        x = photo.width - x - width
    if photo.orientation in _FLIPPED_TOP_TO_BOTTOM:
        y = photo.height - y - height
    if theta and photo.orientation in _MIRRORED:
        theta = -theta
    return (x, y, width, height), theta


def _in_pixels(fractions: Box, photo: Photo) -> Box:
    """Scale a box from fractions of the photo to pixels, with two decimals."""
    sides = (photo.width, photo.height, photo.width, photo.height)
    x, y, width, height = (round(fraction * side, 2) for fraction, side in zip(fractions, sides, strict=True))
    return x, y, max(width, MIN_BOX_SIDE), max(height, MIN_BOX_SIDE)


def _geometry_problems(row: ParsedRow, photo: Photo, box_column: str) -> dict[str, str]:
    """The problems, by column, of a box, spine or mask that does not fit the photo."""
    size = f"{photo.width} x {photo.height}"
    problems = {}
    if row.bbox and not _overlaps(row.bbox, row.theta or 0, photo):
        problems[box_column] = f"lies outside the photo, which is {size} pixels"
    if row.spine and not all(0 <= x <= photo.width and 0 <= y <= photo.height for x, y in row.spine):
        problems["spine"] = f"leaves the photo, which is {size} pixels"
    if row.mask and not _has_same_proportions(row.mask, photo):
        problems["mask"] = f"is {row.mask.width} x {row.mask.height} pixels, but the photo is {size}"
    return problems


def _overlaps(box: Box, theta: float, photo: Photo) -> bool:
    """Whether the upright rectangle around a turned box overlaps the photo.

    Two rectangles overlap if, along each axis, twice the distance of their centres is less than the sum of their sides.
    """
    x, y, width, height = box
    cos = abs(np.cos(theta))
    sin = abs(np.sin(theta))
    overlaps_in_x = abs(2 * x + width - photo.width) < photo.width + width * cos + height * sin
    overlaps_in_y = abs(2 * y + height - photo.height) < photo.height + width * sin + height * cos
    return bool(overlaps_in_x and overlaps_in_y)


def _has_same_proportions(mask: Photo, photo: Photo) -> bool:
    distortion = abs(np.log(mask.width * photo.height / (mask.height * photo.width)))
    return bool(distortion <= MAX_MASK_DISTORTION)


def _fall_back_on_exif(row: ParsedRow) -> None:
    """Replace an unknown time or place with the photo's own, which may be unknown too."""
    if (row.latitude, row.longitude) in NO_FIX:
        place = row.photo.place if row.photo else None
        row.latitude, row.longitude = place or (None, None)
    if row.time is None and row.photo:
        row.time = row.photo.time
