"""A catalogue as one file, for a backup or for a neighbour.

The file is a ZIP of `catalogue.json`, which marks it and gives its format, and of the catalogue's own database, photos
and model. The index and the database's copies are left out, since they are made again.
"""

import atexit
import json
import re
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from resight.catalogue import database
from resight.catalogue.hiding_places import hide_places
from resight.catalogue.lost_photos import Stamp, file_stamp, lost_entries, lost_note, path_of
from resight.catalogue.store import DATABASE, CatalogueStore, DamagedDatabase
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import replacing
from resight.runtime.outputs import CATALOGUE_MARKER

FORMAT_VERSION = 1
#: Nothing else is unpacked, so a file cannot write outside its folder.
MEMBER = re.compile(r"catalogue\.db|photos/[0-9a-f]{2}/[0-9a-f]{64}|models/[0-9a-f]+\.resight")
#: Only the database is compressed, and by far less than this. A file that claims more would only fill the disk.
MAX_EXPANSION = 200


class Exported(NamedTuple):
    """What went into a catalogue file."""

    annotations: int
    individuals: int
    notes: list[str]


def export_catalogue(catalogue: CatalogueStore, output: Path, places: bool = True) -> Exported:
    """Write the catalogue as one file. Without `places`, no coordinates are in it, not even in its photos."""
    with TemporaryDirectory() as temporary:
        copy = CatalogueStore(Path(temporary), catalogue.cache)
        with catalogue.connection() as db:  # so that the state and the copy are of one revision
            state = catalogue.state_in(db)
            copy.database.write_bytes(db.serialize())
        lost = lost_entries(state.added, catalogue.cache)
        notes = [lost_note(lost, "Their sightings are in the file, and they are not.")] if lost else []
        if not catalogue.has_model(state.model):
            notes.append("The catalogue's model is lost, so the file has none. Run `resight check` on the catalogue.")
        entries = state.added
        if not places:
            with closing(sqlite3.connect(copy.database)) as db:
                entries, hiding_notes = hide_places(db, state, copy)
            notes += hiding_notes

        files = {f"photos/{file.sha256[:2]}/{file.sha256}": path_of(file) for entry in entries for file in entry.files}
        files[f"models/{state.model.key}.resight"] = catalogue.model_file(state.model.key)
        with replacing(output) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            archive.writestr(CATALOGUE_MARKER, json.dumps({"format": FORMAT_VERSION, "places": places}))
            archive.write(copy.database, DATABASE, zipfile.ZIP_DEFLATED)
            for name, path in sorted(files.items()):
                if path.is_file():
                    archive.write(path, name)
    return Exported(len(state.entries), sum(bool(animal.names) for animal in state.animals), notes)


def restore_catalogue(source: Path, catalogue: CatalogueStore) -> None:
    """Make a catalogue that does not exist yet the same as the catalogue, or the catalogue file, at `source`."""
    try:
        catalogue.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".restoring-", dir=catalogue.folder) as temporary:
            if source.is_dir():
                export_catalogue(CatalogueStore(source, catalogue.cache), Path(temporary, "file"))
                source = Path(temporary, "file")
            _unpack(source, Path(temporary))
            for part in ("models", DATABASE, "photos"):
                if Path(temporary, part).exists():
                    Path(temporary, part).rename(catalogue.folder / part)
    except OSError as error:
        raise ResightError(f"Cannot write in {catalogue.folder}: {error.strerror}.") from error


def readable_folder(path: Path) -> Path:
    """The folder of a catalogue or, for a catalogue file, a temporary one that lasts as long as this process."""
    return path if path.is_dir() else _unpacked(path.resolve(), file_stamp(path))


@cache
def _unpacked(path: Path, _: Stamp) -> Path:
    temporary = mkdtemp(prefix="resight-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    folder = Path(temporary, path.stem)
    try:
        _unpack(path, folder)
    except OSError as error:
        raise ResightError(f"Cannot unpack {path} in {temporary}: {error.strerror}.") from error
    return folder


def _unpack(path: Path, folder: Path) -> None:
    """Unpack a catalogue file, and verify its database. Raises `InputError` if it is damaged or too new."""
    damaged = InputError(f"{path} is a damaged catalogue file. Copy or export it again.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if MEMBER.fullmatch(member.filename)]
            if sum(member.file_size for member in archive.infolist()) > MAX_EXPANSION * path.stat().st_size:
                raise damaged
            if json.loads(archive.read(CATALOGUE_MARKER))["format"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer resight. Upgrade to open it.")
            archive.getinfo(DATABASE)
            archive.extractall(folder, members)
        CatalogueStore(folder).state()
    except (DamagedDatabase, database.Damage, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise damaged from error
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise damaged from error
