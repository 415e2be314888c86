"""The first step of reading a user's data: recognise its format, and list its annotations as text.

`read_listing` picks one of these readers, each of which returns a `Listing`:

- `folders`: a folder of photos, or of one folder per individual.
- `tables`: a table with a row per annotation, such as those of wildlife-datasets, MiewID and EcoAssist.
- `wildbook`: Wildbook's import sheets and encounter exports.
- `coco`: Wild Me's COCO files.
- `camtrap`: Camtrap DP packages.
- `megadetector`: MegaDetector's output.

`deployment_sheet` lists no annotations. It reads the stations of `--stations` and of a Camtrap DP package.

A reader only says which of the file's cells fill which of resight's columns. `data.reading` then finds the photos,
and parses and checks the cells, in the same way for every format. To add a format, give it a member of `Format`, a
reader, and a rule here by which it is recognised.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from resight.data.faults import Faults, some
from resight.data.formats import camtrap, tables, wildbook
from resight.data.formats.coco import read_coco
from resight.data.formats.folders import read_folder
from resight.data.formats.json_files import read_json
from resight.data.formats.listing import Format, Listing
from resight.data.formats.megadetector import read_megadetector
from resight.data.frames import STAND_IN, read_sheet_or_frame
from resight.data.photos import SUFFIXES
from resight.data.sheets import Sheet, read_bytes, squash
from resight.runtime.errors import InputError

__all__ = ["FORMATS", "read_json", "read_listing"]

#: The values of `--format`.
FORMATS = tuple(format.value for format in Format)
_FOLDER_FORMATS = (Format.FOLDER, Format.INDIVIDUALS)
_SHEET_FORMATS = (Format.TABLE, Format.WILDLIFE_DATASETS, Format.MIEWID, Format.WILDBOOK)

#: The start of a JSON object or array, after any byte-order mark, in UTF-8 or UTF-16.
_JSON_START = re.compile(rb"[^\w,;]*[{[][^\w,;]*[\"{[\]}]")
_JSON_START_BYTES = 100  # room for a byte-order mark and some white space
#: The top-level key by which each JSON format is recognised. COCO has `images` too, so it is tried first.
_FORMAT_BY_JSON_KEY = {"annotations": Format.COCO, "resources": Format.CAMTRAP_DP, "images": Format.MEGADETECTOR}


def read_listing(
    path: Path | pd.DataFrame, format: str | None, columns: Mapping[str, str], confidence: float | None, faults: Faults
) -> Listing:
    """Return the annotations that a file, a data frame, a folder or a single photo lists.

    With no `format`, it is recognised from the content. `columns` are the user's `--column` choices, which here only
    help to find a table's header row. `confidence` is the threshold for MegaDetector's detections. Malformed rows
    are added to `faults`, and a file that cannot be read at all raises `InputError`.
    """
    if format not in (None, *FORMATS):
        raise InputError(f"{format!r} is not a format. The formats are {', '.join(FORMATS)}.")
    given = Format(format) if format else None
    if isinstance(path, pd.DataFrame):
        return _listing_of_sheet(path, given, columns, faults)
    if path.is_dir() and given not in _FOLDER_FORMATS:
        path = _export_in(path) or path

    is_single_photo = given is None and path.suffix.lower() in SUFFIXES
    if path.is_dir() or is_single_photo:
        if given not in (None, *_FOLDER_FORMATS):
            raise InputError(f"{path} is a folder. For --format {given}, give the file in it.")
        return read_folder(path, given or Format.FOLDER)

    start = read_bytes(path, _JSON_START_BYTES)
    if given in _FOLDER_FORMATS:
        raise InputError(f"--format {given} needs a folder, and {path} is a file.")
    if given in (Format.COCO, Format.MEGADETECTOR) or (given not in _SHEET_FORMATS and _JSON_START.match(start)):
        return _listing_of_json(path, given, confidence, faults)
    return _listing_of_sheet(path, given, columns, faults)


def _export_in(folder: Path) -> Path | None:
    """The file that describes an unpacked Camtrap DP or COCO export, or None if the folder is no such export."""
    if (folder / camtrap.DESCRIPTOR).is_file():
        return folder / camtrap.DESCRIPTOR
    files = sorted([*folder.glob("annotations/instances*.json"), *folder.glob("coco/annotations/instances*.json")])
    if len(files) > 1:
        raise InputError(f"{folder} holds several COCO files. Give one of {some(map(str, files))}.")
    return files[0] if files else None


def _listing_of_json(path: Path, format: Format | None, confidence: float | None, faults: Faults) -> Listing:
    document = read_json(path)
    match format or _recognise_json(document):
        case Format.COCO:
            return read_coco(document, path)
        case Format.CAMTRAP_DP:
            return camtrap.read_package(document, path, faults)
        case Format.MEGADETECTOR:
            return read_megadetector(document, path, confidence)
    raise InputError(f"{path} is JSON, but not COCO, Camtrap DP or MegaDetector's output.")


def _recognise_json(document: object) -> Format | None:
    if not isinstance(document, dict):
        return None
    return next((format for key, format in _FORMAT_BY_JSON_KEY.items() if key in document), None)


def _listing_of_sheet(
    source: Path | pd.DataFrame, format: Format | None, columns: Mapping[str, str], faults: Faults
) -> Listing:
    sheet = _find_sheet(source, columns, faults)
    format = format or _recognise_sheet(sheet)
    is_frame = isinstance(source, pd.DataFrame)
    if is_frame and format not in _SHEET_FORMATS:
        raise InputError(f"The format {format} cannot be read from a data frame. Give the path of its file or folder.")
    path = STAND_IN if is_frame else source
    if format is Format.CAMTRAP_DP:
        return camtrap.read_observations(path, faults)
    if format is Format.WILDBOOK:
        return wildbook.read_wildbook(sheet, path)
    return tables.read_table(sheet, path, format)


def _find_sheet(source: Path | pd.DataFrame, columns: Mapping[str, str], faults: Faults) -> Sheet:
    """The table in a file or a data frame. Its header is the row with the most known headers, one of them required."""
    if columns.get("path"):
        required = {squash(columns["path"])}
        required_in_words = repr(columns["path"])
    else:
        required = {*tables.PATH_HEADERS, wildbook.FIRST_PHOTO_HEADER, squash("observationLevel")}
        required_in_words = "'path', or else --column path=HEADER"
    chosen = {squash(header) for header in columns.values() if header}
    known = tables.KNOWN_HEADERS | required | chosen

    def count_known_headers(cells: Collection[str]) -> int:
        if required.isdisjoint(cells):
            return 0
        return len(known.intersection(cells))

    return read_sheet_or_frame(source, count_known_headers, required_in_words, faults)


def _recognise_sheet(sheet: Sheet) -> Format:
    headers = set(map(squash, sheet.cells.columns))
    # A table that `check` wrote has `path`, and may still carry the columns of the export that it came from.
    if "path" not in headers:
        if camtrap.are_observation_headers(headers):
            return Format.CAMTRAP_DP
        if wildbook.FIRST_PHOTO_HEADER in headers:
            return Format.WILDBOOK
    return tables.recognise_table(headers)
