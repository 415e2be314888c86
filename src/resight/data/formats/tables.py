"""Tables with a row per annotation: people's own, and those of wildlife-datasets and MiewID."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from os.path import isfile
from pathlib import Path

from resight.data.cells import as_text, is_missing
from resight.data.formats.boxes import put_box_from_columns, put_box_from_outline
from resight.data.formats.listing import Listing, texts
from resight.data.formats.species import separate_parts, separate_species
from resight.data.sheets import Sheet, squash
from resight.data.table import COLUMNS
from resight.data.viewpoints import are_viewpoints
from resight.runtime.errors import InputError

#: Of several in one table, the first is taken.
SYNONYMS = {
    "image_id": ("image id", "annotation id"),
    "path": (
        *("path", "file path", "image path", "photo path", "file name", "image file", "photo file"),
        *("image file name", "photo file name", "image name", "photo name", "file", "image", "photo", "picture", "img"),
        "relative path",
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
    "time": (
        *("time", "date time original", "exif date time original", "capture time", "date time digitized"),
        *("date time", "timestamp", "time of day"),  # in EXIF, DateTime is the time of the last edit
    ),
    "date": ("date", "date taken", "capture date", "date captured", "event date", "sighting date", "survey date"),
    "latitude": ("latitude", "lat", "decimal latitude", "gps latitude", "gps lat"),
    "longitude": ("longitude", "lon", "long", "lng", "decimal longitude", "gps longitude", "gps lon", "gps long"),
    "encounter": ("encounter", "encounter id"),
    "group": ("group", "group id", "event id", "sighting id", "sequence id"),
    "species": ("species", "scientific name", "taxon"),
    "mask": ("mask", "mask path"),
}
SIDES = ("view", "side", "flank", "orientation", "position", "aspect")  # which may hold other things
FOLDERS = ("relative path", "directory", "folder")
WATER_SURFACE = {"above", "below"}  # the `orientation` of wildlife-datasets' NDD20, which is where the camera was
ECOASSIST = ("relative path", "data type", "label", "bbox left")  # the headers by which its table is known
PARTIAL_DATES = "{} row(s) give only a part of their date, such as the year, which counts as no date."
KNOWN = {squash(name) for names in (*SYNONYMS.values(), SIDES) for name in names}
PATHS = set(map(squash, SYNONYMS["path"]))


def dialect(headers: set[str]) -> str:
    if (
        {"name", "theta", "x", "y", "w", "h"} <= headers
        and {"filename", "filepath"} & headers
        and "path" not in headers
    ):
        return "miewid"
    own = {"time", "viewpoint", "encounter"} & headers
    return "wildlife-datasets" if {"imageid", "identity", "path"} <= headers and not own else "table"


def read_table(sheet: Sheet, path: Path, format: str) -> Listing:
    miewid = format == "miewid"
    listing = Listing(format, sheet.cells, path.parent, anywhere=miewid, notes=sheet.notes, stored_pixels=miewid)
    is_clean = all(map(listing.header, COLUMNS))  # as is a table that `check` wrote, whose other columns are carried
    if not is_clean:
        if all(map(listing.header, ECOASSIST)):
            _ecoassist(listing)
        _from_parts(listing)
    for column, spellings in SYNONYMS.items():
        listing.take(column, *spellings)
    if not is_clean:
        put_box_from_outline(listing)
    if format != "table":
        separate_parts(listing)
        separate_species(listing)
    for column in ("latitude", "longitude"):
        if column in listing.ours and (side := listing.header(f"gps {column} ref", f"{column} ref")):
            both = zip(listing.ours[column], listing.get(side), strict=True)
            signed = (f"{cell} {word[:1]}".strip() if cell[-1:].isdigit() else cell for cell, word in both)
            listing.put(column, signed, *listing.origin[column], side)
    if miewid:
        _miewid(listing)
    elif "path" in listing.ours and not listing.header("path"):
        both = zip(listing.get(*FOLDERS), listing.ours["path"], strict=True)
        listing.ours["path"] = [_within(*each) for each in both]
    return listing


def our_columns(row: Mapping[str, object]) -> dict[str, str]:
    """A JSON object as the cells of one row of a table. Columns that are not ours keep their names."""
    if len(set(map(squash, row))) < len(row):
        raise InputError("names one column twice")
    ours = read_table(Sheet(texts([row]), []), Path(), "table").ours if row else {}
    others = {name: as_text(value) for name, value in row.items() if squash(name) not in KNOWN}
    return others | {column: cells[0] for column, cells in ours.items()}


def _from_parts(listing: Listing) -> None:
    for side in reversed(SIDES):
        cells = listing.get(side)
        filled = [cell.casefold() for cell in cells if not is_missing(cell)]
        if side == "orientation" and set(filled) <= WATER_SURFACE:
            listing.note(
                len(filled),
                "{} row(s) have the orientation above or below, which was taken to mean the water's surface. "
                "If it is the viewpoint, give --column viewpoint=orientation.",
            )
        elif are_viewpoints(cells):
            listing.take("viewpoint", side)
    put_box_from_columns(listing)
    partial_dates = put_date(listing, "year", "month", "day", "hour", "minute")
    if not listing.header(*SYNONYMS["date"], *SYNONYMS["time"]):
        listing.note(partial_dates, PARTIAL_DATES)


def _ecoassist(listing: Listing) -> None:
    """Its table lists every detection, of people and in videos too. An animal's label may be its species."""
    labels = listing.theirs[listing.header("label")].str.casefold()
    is_video = listing.theirs[listing.header("data type")].str.casefold().str.startswith("vid")
    unwanted = labels.isin(["person", "vehicle"]) | is_video
    listing.theirs = listing.theirs[~unwanted]
    listing.note(unwanted.sum(), "{} detection(s) are of people or vehicles, or in videos, and were left out.")
    listing.put("species", ("" if label.casefold() == "animal" else label for label in listing.get("label")), "label")
    listing.join("photo_size", "file width", "file height", gap=" x ")


def _within(folder: str, file: str) -> str:
    """Camera-trap programs give a photo's folder in a column of its own."""
    if not folder or not file or re.search(r"[\\/]", file):
        return file
    return folder if re.split(r"[\\/]", folder)[-1] == file else f"{folder}/{file}"


def _miewid(listing: Listing) -> None:
    """`file_path` is on the author's disk, so `file_name` serves better wherever it is unique."""
    both = list(zip(listing.get("file_path"), listing.get("file_name"), strict=True))
    uses = Counter(name for _, name in set(both))
    paths = (name if name and uses[name] == 1 and not isfile(full) else full for full, name in both)  # noqa: PTH113
    listing.put("path", paths, "file_name", "file_path")


def put_date(listing: Listing, *parts: str) -> int:
    """From the columns for year, month, day, hour and minute.

    A year or month alone is no date. Returns the number of rows that have a year, and yet no date.
    """

    def date(*cells: str) -> str:
        whole = (re.sub(r"[.,]0+$", "", cell) for cell in cells)
        year, month, day, hour, minute = ("" if is_missing(cell) or cell == "-1" else cell for cell in whole)
        clock = f" {hour:0>2}:{minute:0>2}" * bool(hour)
        year = str(datetime.strptime(year, "%y").year) if re.fullmatch("[0-9][0-9]", year) else year
        return f"{year}-{month:0>2}-{day:0>2}{clock}" if all(cell.strip("0") for cell in (year, month, day)) else ""

    if not all(map(listing.header, parts[:3])):
        return 0
    listing.put("date", map(date, *map(listing.get, parts)), *parts)
    return sum(is_year(year) and not day for year, day in zip(listing.get(parts[0]), listing.ours["date"], strict=True))


def is_year(cell: str) -> bool:
    """Whether a year is given. Wildbook writes 0 or -1 for none."""
    return not is_missing(cell) and not re.fullmatch(r"(0+|-1)([.,]0+)?", cell)
