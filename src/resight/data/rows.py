"""From one row of annotation columns, in a table or a request, to an `Annotation`."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from resight.data.annotation import Annotation, Box
from resight.data.cells import PARSERS, as_text, is_missing, parse_box
from resight.data.paths import Finder
from resight.data.photos import MAX_PIXELS, Photo, open_photo
from resight.data.times import ORDERS, on_day, parse_time
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError

VERSION = 3  # keys what is cached about a photo
FILES = ("path", "mask")
NO_FIX = ((None, None), (0, 0), (-1, -1))  # what stands for a latitude and longitude that are unknown
Fault = tuple[str, str, str]  # column, value as typed, problem


@dataclass(frozen=True)
class Style:
    """What a row's file says about how to read it."""

    finder: Finder = field(default_factory=Finder)
    date_orders: Sequence[str] = ORDERS
    stored_pixels: bool = False  # boxes ignore EXIF orientation


def parse_row(
    row: Mapping[Any, object], style: Style, upload: Photo | None = None
) -> tuple[dict[str, Any], list[Fault]]:
    """The row's values, None where unknown, and its faults. `path` and `mask` become `Photo`s."""
    parsers: dict[str, Callable[[str], Any]] = dict.fromkeys(FILES, lambda text: _open(style.finder.find(text)))
    parsers |= PARSERS | {"date": partial(parse_time, orders=style.date_orders)}
    parsers["time"] = parsers["date"] if "date" not in row else str
    parsers["bbox_fraction"] = partial(parse_box, fractions=True)
    text = {column: as_text(row[column]) if column in row else "" for column in parsers}
    values: dict[str, Any] = dict.fromkeys(text) | {"path": upload}
    problems = {}
    for column, cell in text.items():
        try:
            if cell and not is_missing(cell):
                values[column] = parsers[column](cell)
        except (ValueError, InputError) as error:
            problems[column] = str(error)

    day = values.pop("date")
    try:
        values["time"] = on_day(day, values["time"], style.date_orders) if "date" in row else values["time"]
    except ValueError as error:
        problems["time"] = str(error)
        values["time"] = None
    photo, mask, share = values["path"], values["mask"], values.pop("bbox_fraction")
    box_column = "bbox" if values["bbox"] else "bbox_fraction"
    if photo and values["bbox"] and style.stored_pixels:
        values["bbox"], values["theta"] = _upright(values["bbox"], values["theta"], photo)
    if photo and share and not values["bbox"]:
        x, y, w, h = (round(part * side, 2) for part, side in zip(share, (photo.width, photo.height) * 2, strict=True))
        values["bbox"] = x, y, max(w, 2.0), max(h, 2.0)
    if photo is None:
        problems.setdefault("path", "names no photo")
    elif values["bbox"] and not _touches(values["bbox"], values["theta"] or 0, photo):
        problems[box_column] = f"lies outside the photo, which is {photo.width} x {photo.height} pixels"
    if photo and not all(0 <= x <= photo.width and 0 <= y <= photo.height for x, y in values["spine"] or ()):
        problems["spine"] = f"leaves the photo, which is {photo.width} x {photo.height} pixels"
    if photo and mask and abs(np.log(mask.width * photo.height / (mask.height * photo.width))) > 0.02:
        problems["mask"] = f"is {mask.width} x {mask.height} pixels, but the photo is {photo.width} x {photo.height}"
    for column, other in (("latitude", "longitude"), ("longitude", "latitude")):
        if values[column] is None and values[other] is not None and column not in problems:
            problems[column] = f"is missing, though {other} is given"

    if (values["latitude"], values["longitude"]) in NO_FIX:
        values["latitude"], values["longitude"] = (photo and photo.place) or (None, None)
    values["time"] = values["time"] or (photo and photo.time)
    return values, [(column, text[column], problem) for column, problem in problems.items()]


def to_annotation(values: Mapping[str, Any]) -> Annotation:
    """`values` come from `parse_row`, and had no faults."""
    place = None if values["latitude"] is None else (values["latitude"], values["longitude"])
    given = {name: values[name] for name in ("bbox", "mask", "viewpoint", "quality", "time", "spine")}
    return Annotation(values["path"], theta=values["theta"] or 0.0, place=place, **given)


def read_row(row: Mapping[Any, object], upload: Photo | None = None) -> Annotation:
    """One annotation, with paths relative to the working folder, or an error that lists its faults."""
    values, faults = parse_row(row, Style(), upload)
    if faults:
        raise InputError("\n".join(f"{column} {value!r}: {problem}" for column, value, problem in faults))
    return to_annotation(values)


def open_upload(content: bytes, cache: Cache, max_pixels: float = MAX_PIXELS) -> Photo:
    return _checked(content, digest(VERSION, hashlib.sha256(content).hexdigest(), max_pixels), cache, max_pixels)


def _upright(box: Box, theta: float | None, photo: Photo) -> tuple[Box, float | None]:
    """From the pixels as they are stored."""
    x, y, w, h = (box[1], box[0], box[3], box[2]) if photo.orientation > 4 else box
    x = photo.width - x - w if photo.orientation in (2, 3, 6, 7) else x
    y = photo.height - y - h if photo.orientation in (3, 4, 7, 8) else y
    return (x, y, w, h), -theta if theta and photo.orientation in (2, 4, 5, 7) else theta


def _touches(box: Box, theta: float, photo: Photo) -> bool:
    x, y, w, h = box
    cos, sin = abs(np.cos(theta)), abs(np.sin(theta))
    across = abs(2 * x + w - photo.width) < photo.width + w * cos + h * sin
    return bool(across and abs(2 * y + h - photo.height) < photo.height + w * sin + h * cos)


def _open(path: Path) -> Photo:
    try:
        stat = path.stat()
    except OSError as error:
        raise InputError(f"cannot be opened ({error.strerror})") from error
    return _open_unchanged(path.absolute(), stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)


@lru_cache(maxsize=200_000)
def _open_unchanged(path: Path, *stamp: int) -> Photo:
    return _checked(path, digest(VERSION, str(path), stamp), Cache.default(), MAX_PIXELS)


def _checked(source: Path | bytes, key: str, cache: Cache, max_pixels: float) -> Photo:
    """Checking a photo takes milliseconds, which a large catalogue would spend again on every search."""

    def check() -> Arrays:
        return {"facts": np.array(open_photo(source, max_pixels).to_json().encode())}

    return Photo.from_json(cache.fetch("photos", key, check)["facts"].item(), source)
