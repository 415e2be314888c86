"""One reader per format, each of which gives a `Listing`; and recognising the format from content."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic_core import from_json

from resight.data.faults import Faults, some
from resight.data.formats import camtrap, tables, wildbook
from resight.data.formats.coco import read_coco
from resight.data.formats.folders import read_folder
from resight.data.formats.listing import Listing
from resight.data.formats.megadetector import read_megadetector
from resight.data.photos import SUFFIXES
from resight.data.sheets import decode, read_bytes, read_sheet, squash
from resight.runtime.errors import InputError

FOLDERS = ("folder", "individuals")
SHEETS = ("table", "wildlife-datasets", "miewid", "wildbook")
FORMATS = (*FOLDERS, *SHEETS, "coco", "camtrap-dp", "megadetector")
_JSON = re.compile(rb"[^\w,;]*[{[][^\w,;]*[\"{[\]}]")  # after any byte-order mark, in UTF-8 or UTF-16


def read_listing(
    path: Path, format: str | None, columns: Mapping[str, str], confidence: float | None, faults: Faults
) -> Listing:
    if format not in (None, *FORMATS):
        raise InputError(f"{format!r} is not a format. The formats are {', '.join(FORMATS)}.")
    if path.is_dir() and format not in FOLDERS:
        path = _export_in(path) or path
    if path.is_dir() or (path.suffix.lower() in SUFFIXES and not format):
        if format not in (None, *FOLDERS):
            raise InputError(f"{path} is a folder. For --format {format}, give the file in it.")
        return read_folder(path, format or "folder")
    start = read_bytes(path, 100)
    if format in FOLDERS:
        raise InputError(f"--format {format} needs a folder, and {path} is a file.")

    if format in ("coco", "megadetector") or (format not in SHEETS and _JSON.match(start)):
        document = read_json(path)
        keys = document.keys() if isinstance(document, dict) else ()
        marks = {"annotations": "coco", "resources": "camtrap-dp", "images": "megadetector"}
        match format or next((name for key, name in marks.items() if key in keys), None):
            case "coco":
                return read_coco(document, path)
            case "camtrap-dp":
                return camtrap.read_camtrap(document or {}, path, faults)
            case "megadetector":
                return read_megadetector(document, path, confidence)
        raise InputError(f"{path} is JSON, but not COCO, Camtrap DP or MegaDetector's output.")

    observations = set(map(squash, camtrap.NEEDED["observations"]))
    paths = {squash(columns["path"])} if columns.get("path") else {*tables.PATHS, wildbook.PHOTO, "observationlevel"}
    known = {*tables.KNOWN, *paths, *map(squash, filter(None, columns.values()))}

    def rate(headers: Collection[str]) -> int:
        return len(known.intersection(headers)) * (not paths.isdisjoint(headers))

    needs = repr(columns["path"]) if columns.get("path") else "'path', or else --column path=HEADER"
    sheet = read_sheet(path, rate, needs, faults)
    headers = set(map(squash, sheet.cells.columns))
    if format == "camtrap-dp" or (not format and "path" not in headers and observations <= headers):
        return camtrap.read_camtrap(None, path, faults)
    if format == "wildbook" or (not format and "path" not in headers and wildbook.PHOTO in headers):
        return wildbook.read_wildbook(sheet, path)
    return tables.read_table(sheet, path, format or tables.dialect(headers))


def read_json(path: Path) -> object:
    try:
        text, _ = decode(path, read_bytes(path))
        return from_json(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def _export_in(folder: Path) -> Path | None:
    """The file that describes an unpacked Camtrap DP or COCO export."""
    if (folder / camtrap.DESCRIPTOR).is_file():
        return folder / camtrap.DESCRIPTOR
    files = sorted([*folder.glob("annotations/instances*.json"), *folder.glob("coco/annotations/instances*.json")])
    if len(files) > 1:
        raise InputError(f"{folder} holds several COCO files. Give one of {some(map(str, files))}.")
    return files[0] if files else None
