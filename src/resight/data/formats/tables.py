"""The reader of tables with a row per annotation: people's own, and those of wildlife-datasets, MiewID and EcoAssist.

Most of resight's columns are found by a synonym of their header. Boxes and dates may be spread over several headers.
`our_columns` applies the same rules to a single row, such as an annotation in a request to the service.
"""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from resight.data.cells import as_text, is_missing
from resight.data.formats.boxes import put_box_from_columns, put_box_from_outline
from resight.data.formats.date_parts import PARTIAL_DATES_NOTE, put_date_from_parts
from resight.data.formats.json_files import cells_of_objects
from resight.data.formats.listing import Format, Listing
from resight.data.formats.species import separate_parts, separate_species
from resight.data.rows import OUR_COLUMNS
from resight.data.sheets import Sheet, squash
from resight.data.table import COLUMNS
from resight.data.viewpoints import are_viewpoints
from resight.runtime.errors import InputError

#: The headers that may fill each of resight's columns. If a table has several, the first in this order is taken.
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
    "station": ("station",),
    "mask": ("mask", "mask path"),
}
#: Headers that may hold other things than the viewpoint. One is taken only if its cells are viewpoints.
VIEWPOINT_HEADERS = ("view", "side", "flank", "orientation", "position", "aspect")
#: Headers under which camera-trap programs give a photo's folder, apart from its name.
FOLDER_HEADERS = ("relative path", "directory", "folder")
#: The headers by which EcoAssist's table of detections is recognised.
ECOASSIST_HEADERS = ("relative path", "data type", "label", "bbox left")
#: The values of `orientation` in wildlife-datasets' NDD20. They say where the camera was, and not which side it saw.
WATER_SURFACE = {"above", "below"}

#: Every header that means something by itself, and those among them that name the photo. Both are squashed.
KNOWN_HEADERS = {squash(header) for headers in (*SYNONYMS.values(), VIEWPOINT_HEADERS) for header in headers}
KNOWN_HEADERS.remove("station")  # which also counts as the user's own column, as in `OUR_COLUMNS`
PATH_HEADERS = set(map(squash, SYNONYMS["path"]))


def recognise_table(squashed_headers: set[str]) -> Format:
    """Return whether a table with these headers is MiewID's, one of wildlife-datasets, or a plain table."""
    has_miewid_headers = {"name", "theta", "x", "y", "w", "h"} <= squashed_headers
    has_miewid_photos = "path" not in squashed_headers and bool({"filename", "filepath"} & squashed_headers)
    if has_miewid_headers and has_miewid_photos:
        return Format.MIEWID
    # wildlife-datasets has three headers in common with resight's own tables, which the others tell apart.
    has_resight_headers = bool({"time", "viewpoint", "encounter"} & squashed_headers)
    if {"imageid", "identity", "path"} <= squashed_headers and not has_resight_headers:
        return Format.WILDLIFE_DATASETS
    return Format.TABLE


def read_table(sheet: Sheet, path: Path, format: Format) -> Listing:
    """Return a listing with a row per row of the sheet, which was read from `path`."""
    is_miewid = format is Format.MIEWID
    listing = Listing(format, sheet.cells, path.parent, anywhere=is_miewid, notes=sheet.notes, stored_pixels=is_miewid)
    if listing.has_headers(*OUR_COLUMNS.intersection(COLUMNS)):
        # A table that `check` wrote has all of these. Nothing is inferred from the other headers that it carries.
        _take_synonyms(listing)
    else:
        _infer_columns(listing)
    if format is not Format.TABLE:
        separate_parts(listing)
        separate_species(listing)
    add_hemispheres(listing)
    if is_miewid:
        _put_miewid_paths(listing)
    elif "path" in listing.ours and not listing.header("path"):
        listing.ours["path"] = list(map(_join_folder, listing.get(*FOLDER_HEADERS), listing.ours["path"]))
    return listing


def our_columns(row: Mapping[str, object]) -> dict[str, str]:
    """Return a JSON object as the cells of one row of a table, by column. Keys that are not resight's keep their names.

    Raises `InputError` if two keys differ only in their spelling.
    """
    if len(set(map(squash, row))) < len(row):
        raise InputError("names one column twice")
    if not row:
        return {}
    listing = read_table(Sheet(cells_of_objects([row]), []), Path(), Format.TABLE)
    others = {key: as_text(value) for key, value in row.items() if squash(key) not in KNOWN_HEADERS}
    return others | {column: cells[0] for column, cells in listing.ours.items()}


def _infer_columns(listing: Listing) -> None:
    """Fill resight's columns from all that the table offers. A later step overwrites an earlier one's column."""
    if listing.has_headers(*ECOASSIST_HEADERS):
        _read_ecoassist(listing)
    _infer_viewpoint(listing)
    put_box_from_columns(listing)
    partial_dates = put_date_from_parts(listing, "year", "month", "day", "hour", "minute")
    if not listing.header(*SYNONYMS["date"], *SYNONYMS["time"]):
        listing.note(partial_dates, PARTIAL_DATES_NOTE)
    _take_synonyms(listing)
    put_box_from_outline(listing)  # only for the rows that still have no box


def _take_synonyms(listing: Listing) -> None:
    for column, headers in SYNONYMS.items():
        listing.take(column, *headers)


def _infer_viewpoint(listing: Listing) -> None:
    """Fill `viewpoint` from the first of the `VIEWPOINT_HEADERS` whose cells are viewpoints."""
    for header in reversed(VIEWPOINT_HEADERS):  # so that the first is taken last, and stays
        cells = listing.get(header)
        values = [cell.casefold() for cell in cells if not is_missing(cell)]
        if header == "orientation" and set(values) <= WATER_SURFACE:
            listing.note(
                len(values),
                "{} row(s) have the orientation above or below, which was taken to mean the water's surface. "
                "If it is the viewpoint, give --column viewpoint=orientation.",
            )
        elif are_viewpoints(cells):
            listing.take("viewpoint", header)


def _read_ecoassist(listing: Listing) -> None:
    """Drop EcoAssist's detections of people and vehicles, and those in videos. An animal's label may be its species."""
    labels = listing.theirs[listing.header("label")].str.casefold()
    data_types = listing.theirs[listing.header("data type")].str.casefold()
    is_unwanted = labels.isin(["person", "vehicle"]) | data_types.str.startswith("vid")
    listing.theirs = listing.theirs[~is_unwanted]
    listing.note(is_unwanted.sum(), "{} detection(s) are of people or vehicles, or in videos, and were left out.")
    species = ["" if label.casefold() == "animal" else label for label in listing.get("label")]
    listing.put("species", species, "label")
    listing.join("photo_size", "file width", "file height", gap=" x ")


def add_hemispheres(listing: Listing) -> None:
    """Append N, S, E or W to the coordinates, where the table has it under a header of its own, as EXIF does."""
    for column in ("latitude", "longitude"):
        if column not in listing.ours:
            continue
        header = listing.header(f"gps {column} ref", f"{column} ref")
        if header:
            coordinates = map(_with_hemisphere, listing.ours[column], listing.get(header))
            listing.put(column, coordinates, *listing.origin[column], header)


def _with_hemisphere(coordinate: str, hemisphere: str) -> str:
    """`1.5 S` from `1.5` and `South`. A coordinate that is empty, or has its letter already, stays as it is."""
    if not coordinate[-1:].isdigit():
        return coordinate
    return f"{coordinate} {hemisphere[:1]}".strip()


def _join_folder(folder: str, file: str) -> str:
    """A photo's path from its folder and its name. Either cell may hold the whole path already."""
    if not folder or not file or re.search(r"[\\/]", file):
        return file
    if re.split(r"[\\/]", folder)[-1] == file:
        return folder
    return f"{folder}/{file}"


def _put_miewid_paths(listing: Listing) -> None:
    """Fill `path` with MiewID's `file_path` or, where that is on another computer, a `file_name` that is unique."""
    photos = list(zip(listing.get("file_path"), listing.get("file_name"), strict=True))
    paths_per_name = Counter(name for _, name in set(photos))
    paths = []
    for full_path, name in photos:
        is_name_unique = bool(name) and paths_per_name[name] == 1
        if is_name_unique and not os.path.isfile(full_path):  # noqa: PTH113 - never raises
            paths.append(name)
        else:
            paths.append(full_path)
    listing.put("path", paths, "file_name", "file_path")
