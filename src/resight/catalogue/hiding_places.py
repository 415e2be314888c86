"""Taking the places out of a copy of a catalogue, since they can lead a poacher to the animals.

Coordinates go from the annotations, the deployments and the photos' own metadata. So do the columns whose headers speak
of a place, and the folders that the photos were in. The stations' names stay, since bursts and effort depend on them.
"""

import hashlib
import io
import json
import re
import sqlite3
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import PureWindowsPath

from PIL import ExifTags, Image

from resight.catalogue import database
from resight.catalogue.events import EventKind
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore
from resight.data.faults import some
from resight.data.jpeg import START_OF_IMAGE, without_metadata
from resight.data.photos import Photo, read_file, read_pixels
from resight.data.sheets import squash
from resight.data.table import COLUMNS
from resight.runtime.errors import InputError

#: What the squashed header of a column on places has in it.
PLACE_HEADER = re.compile(
    r"^(lat|lon|lng|alt)|(lat|lon|long|lng)$|latitude|longitude|^[xy]$|coord|gps|utm|easting|northing|geom|wkt|grid"
    r"|locat|locality|place|site|elevation|address|^folder\d*$|^relativepath$|^directory$"
)


def hide_places(db: sqlite3.Connection, state: State, copy: CatalogueStore) -> tuple[list[Entry], list[str]]:
    """Rewrite `db`, which is a copy of the state's database. Returns its new entries, and notes for the user.

    Their photos are written into `copy`.
    """

    @cache
    def cleaned(photo: Photo) -> Photo:
        try:
            content = _without_metadata(photo)
        except InputError:  # it is lost, and a note says so
            return replace(photo, source=copy.folder / "lost", place=None)
        sha256 = hashlib.sha256(content).hexdigest()
        orientation = photo.orientation if content.startswith(START_OF_IMAGE) else 1
        facts = replace(photo, source=content, sha256=sha256, place=None, orientation=orientation, redecoded=False)
        return copy.keep_photo(facts)

    columns = {column for entry in state.added for column in entry.cells}
    dropped = {column for column in columns if PLACE_HEADER.search(squash(column))}
    codes = defaultdict[str, int](count(1).__next__)  # for texts that only have to stay apart
    entries = []
    for entry in state.added:
        cells = {column: cell for column, cell in entry.cells.items() if column not in {*dropped, "mask"}}
        cells |= {column: f"code {codes[entry.cells[column]]}" for column in dropped & {*entry.same} & {*entry.cells}}
        cells["image_id"] = cells["path"] = PureWindowsPath(entry.image_id).name  # which knows both kinds of slash
        if "added_from" in cells:
            cells["added_from"] = f"folder {codes[cells['added_from']]}"
        mask = cleaned(entry.mask) if entry.mask and entry.mask.place else entry.mask
        entries.append(replace(entry, photo=cleaned(entry.photo), mask=mask, cells=cells))

    deployments = {
        event.id: json.dumps(json.loads(event.value) | {"latitude": None, "longitude": None})
        for event in state.history.ever_about(EventKind.DEPLOYMENT)
    }
    database.rewrite(db, entries, deployments)

    notes = (
        [f"Left out: the photos' metadata, and the columns {some(sorted(dropped), len(dropped))}."] if dropped else []
    )
    if any(dropped.intersection(entry.same) for entry in entries):
        notes.append(
            "The places that --same used are now codes, so whoever restores the file must run `resight identify`."
        )
    kept = sorted(columns - dropped - {*COLUMNS, "added_from"})
    own_columns = f", the columns {some(kept, len(kept))}" if kept else ""
    return entries, [
        *notes,
        f"Still in it: the names of files, of stations and of each table or folder that was added{own_columns}, your "
        "notes, and whatever the pictures show, such as a printed banner. Make sure that those give no place away.",
    ]


def _without_metadata(photo: Photo) -> bytes:
    """A file with the photo's pixels and nothing else. A JPEG is not compressed again, and any other becomes a PNG."""
    content = read_file(photo)
    if content.startswith(START_OF_IMAGE):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = photo.orientation
        return without_metadata(content, exif.tobytes())
    png = io.BytesIO()
    Image.fromarray(read_pixels(photo)).save(png, "PNG")
    return png.getvalue()
