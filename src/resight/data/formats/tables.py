"""Tables with a row per annotation: people's own, and those of wildlife-datasets and MiewID."""

from collections.abc import Collection
from os.path import isfile
from pathlib import Path

from resight.data.cells import is_missing
from resight.data.formats.listing import Listing
from resight.data.sheets import Sheet, squash
from resight.data.viewpoints import are_viewpoints

#: Of several in one table, the first is taken.
SYNONYMS = {
    "image_id": ("image id", "annotation id"),
    "path": (
        *("path", "file path", "image path", "photo path", "relative path", "file name", "image file", "photo file"),
        *("image file name", "photo file name", "image name", "photo name", "file", "image", "photo", "picture", "img"),
    ),
    "identity": (
        *("identity", "individual id", "individual", "individual name", "animal id", "animal name", "indiv id"),
        *("ind id", "animal", "name"),
    ),
    "bbox": ("bbox", "bounding box", "box"),
    "bbox_fraction": ("bbox fraction",),
    "theta": ("theta",),
    "spine": ("spine",),
    "viewpoint": ("viewpoint",),
    "quality": ("quality", "photo quality", "image quality"),
    "time": ("time", "date time", "timestamp", "date time original", "capture time", "time of day"),
    "date": ("date", "date taken", "capture date", "date captured", "event date", "sighting date", "survey date"),
    "latitude": ("latitude", "lat", "decimal latitude", "gps latitude", "gps lat"),
    "longitude": ("longitude", "lon", "long", "lng", "decimal longitude", "gps longitude", "gps lon", "gps long"),
    "encounter": ("encounter", "encounter id"),
    "group": ("group", "group id", "event id", "sighting id", "sequence id"),
    "species": ("species", "scientific name", "taxon"),
    "mask": ("mask", "mask path"),
}
SIDES = ("view", "side", "flank", "orientation", "position", "aspect")  # which may hold other things
KNOWN = {squash(name) for names in (*SYNONYMS.values(), SIDES) for name in names}
PATHS = set(map(squash, SYNONYMS["path"]))


def dialect(headers: Collection[str]) -> str:
    if {"name", "filename", "theta", "x", "y", "w", "h"} <= set(headers) and "path" not in headers:
        return "miewid"
    own = {"time", "viewpoint", "encounter"} & set(headers)
    return "wildlife-datasets" if {"imageid", "identity", "path"} <= set(headers) and not own else "table"


def read_table(sheet: Sheet, path: Path, format: str) -> Listing:
    miewid = format == "miewid"
    listing = Listing(format, sheet.cells, path.parent, anywhere=miewid, notes=sheet.notes, stored_pixels=miewid)
    for side in reversed(SIDES):
        if are_viewpoints(listing.get(side)):
            listing.take("viewpoint", side)
    for parts in ("x y w h", "x y width height", "left top width height", "bbox_x bbox_y bbox_w bbox_h"):
        if not listing.header(*SYNONYMS["bbox"]):
            listing.join("bbox", *parts.split(), gap="; ")
    put_date(listing, "year", "month", "day", "hour", "minute")
    for column, spellings in SYNONYMS.items():
        listing.take(column, *spellings)
    if miewid:
        listing.qualify(listing.get("species"))
        both = zip(listing.get("file_path"), listing.get("file_name"), strict=True)  # the first is on the author's disk
        if listing.header("file_name"):
            listing.put("path", (full if isfile(full) else name for full, name in both), "file_name", "file_path")  # noqa: PTH113
    return listing


def put_date(listing: Listing, *parts: str) -> None:
    """From the columns for year, month, day, hour and minute. A year or month alone is no date."""

    def date(*cells: str) -> str:
        year, month, day, hour, minute = ("" if is_missing(cell) or cell == "-1" else cell for cell in cells)
        clock = f" {hour:0>2}:{minute:0>2}" * bool(hour)
        return f"{year}-{month:0>2}-{day:0>2}{clock}" if all(cell.strip("0") for cell in (year, month, day)) else ""

    if all(map(listing.header, parts[:3])):
        listing.put("date", map(date, *map(listing.get, parts)), *parts)
