"""From one row of annotation columns, in a table or a request, to an `Annotation`."""

import json
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from resight.data.annotation import Annotation, Box
from resight.data.cells import PARSERS, as_text, is_missing
from resight.data.photos import Photo, open_photo
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError

VERSION = 1  # keys what is cached about a photo
FILES = ("path", "mask")
Fault = tuple[str, str, str]  # column, value as typed, problem


def parse_row(
    row: Mapping[Any, object], folder: Path, upload: Photo | None = None
) -> tuple[dict[str, Any], list[Fault]]:
    """The row's values, None where unknown, and its faults. `path` and `mask` become `Photo`s."""
    text = {column: as_text(row.get(column)) for column in (*FILES, *PARSERS)}
    values: dict[str, Any] = dict.fromkeys(text) | {"path": upload}
    problems = {}
    for column, cell in text.items():
        try:
            if not is_missing(cell):
                values[column] = _open(folder / cell.replace("\\", "/")) if column in FILES else PARSERS[column](cell)
        except (ValueError, InputError) as error:
            problems[column] = str(error)

    photo, mask = values["path"], values["mask"]
    if photo is None:
        problems.setdefault("path", "names no photo")
    elif values["bbox"] and not _touches(values["bbox"], values["theta"] or 0, photo):
        problems["bbox"] = f"lies outside the photo, which is {photo.width} x {photo.height} pixels"
    if photo and not all(0 <= x <= photo.width and 0 <= y <= photo.height for x, y in values["spine"] or ()):
        problems["spine"] = f"leaves the photo, which is {photo.width} x {photo.height} pixels"
    if photo and mask and abs(np.log(mask.width * photo.height / (mask.height * photo.width))) > 0.02:
        problems["mask"] = f"is {mask.width} x {mask.height} pixels, but the photo is {photo.width} x {photo.height}"
    for column, other in (("latitude", "longitude"), ("longitude", "latitude")):
        if is_missing(text[column]) and values[other] is not None:
            problems[column] = f"is missing, though {other} is given"

    if (values["latitude"], values["longitude"]) in ((None, None), (0, 0), (-1, -1)):  # placeholders for "no fix"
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
    values, faults = parse_row(row, Path(), upload)
    if faults:
        raise InputError("\n".join(f"{column} {value!r}: {problem}" for column, value, problem in faults))
    return to_annotation(values)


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
    """Checking a photo takes milliseconds, which a large catalogue would spend again on every search."""

    def check() -> Arrays:
        photo = open_photo(path)
        facts = photo.sha256, photo.width, photo.height, photo.time and photo.time.isoformat(), photo.place
        return {"facts": np.array(json.dumps(facts).encode())}

    stored = Cache.default().fetch("photos", digest(VERSION, str(path), stamp), check)
    sha256, width, height, time, place = json.loads(stored["facts"].item())
    return Photo(path, sha256, width, height, time and datetime.fromisoformat(time), place and tuple(place))
