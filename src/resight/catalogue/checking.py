"""Verifying every file of a catalogue, and repairing what can be. This is `resight check CATALOGUE [--repair]`."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from resight.catalogue import database
from resight.catalogue.backups import damage_in, write_copy
from resight.catalogue.lost_photos import file_sha256, path_of
from resight.catalogue.records import Entry
from resight.catalogue.searcher import Searcher
from resight.catalogue.state import State
from resight.catalogue.store import ADVICE_WITHOUT_A_COPY, CatalogueStore, DamagedDatabase, LostModel
from resight.data.faults import some
from resight.data.paths import files_below
from resight.data.photos import Photo
from resight.runtime.blob_store import BlobStore
from resight.runtime.errors import InputError, ResightError
from resight.runtime.progress import counted

#: A data file of the index is named by so many digits of its SHA-256. The index's other files list those.
CHECKSUM_DIGITS = 40


class Part(StrEnum):
    """The parts of a catalogue that can be at fault. A photo's and a mask's values appear in messages."""

    DATABASE = "database"
    COPY = "copy"  # of the database
    PHOTO = "photo"
    MASK = "mask"
    MODEL = "model"
    INDEX = "index"
    LOCK = "lock"


@dataclass(frozen=True)
class Fault:
    """One file that is missing or damaged."""

    part: Part
    path: Path
    problem: str  # goes on from the path, as in "is missing"
    advice: str  # what is lost, and how to go on


@dataclass(frozen=True)
class Findings:
    """The result of a check or a repair."""

    faults: list[Fault]
    state: State | None  # None if the database is damaged
    notes: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)  # a sentence for each thing that was done


def check_catalogue(catalogue: CatalogueStore) -> Findings:
    """Read every file from end to end, write nothing, and return what is wrong.

    If the database is damaged, only its copies can be checked too.
    """
    try:
        state = CatalogueStore(catalogue.folder, catalogue.cache).state()  # a new object, which has nothing in memory
    except DamagedDatabase as error:
        fault = Fault(Part.DATABASE, catalogue.database, error.problem, _database_advice(catalogue))
        return Findings([fault, *_damaged_copies(catalogue)], None)

    faults = [
        *_missing_mirror(catalogue),
        *_damaged_copies(catalogue),
        *_lost_files(state),
        *_lost_model(catalogue, state),
        *_damaged_index(catalogue),
        *_blocked_lock(catalogue),
    ]
    notes = []
    if not catalogue.backups.copies():
        notes.append("The database has no copies yet. --repair makes them, as does the next change.")
    if state.unsearched:
        notes.append(f"{len(state.unsearched):,} annotation(s) await their search, which `resight identify` makes.")
    return Findings(faults, state, notes)


def repair_catalogue(catalogue: CatalogueStore, images: Path | None = None) -> Findings:
    """Repair what can be, and return what is still wrong. Damaged files are kept in `backups/`, but for the index.

    Lost photos and masks are sought where they were added from, and anywhere below the folder `images`.
    """
    if images and not images.is_dir():
        raise InputError(f"--images {images} is not a folder.")
    try:
        return _repair(catalogue, images)
    except OSError as error:
        raise ResightError(f"Cannot repair {error.filename}: {error.strerror}.") from error


def _repair(catalogue: CatalogueStore, images: Path | None) -> Findings:
    repaired = []
    for fault in _blocked_lock(catalogue):
        repaired.append(f"Moved what stood in the lock's place to {catalogue.backups.set_aside(fault.path)}.")
    with catalogue.locked():
        repaired += _restore_database(catalogue)
        found = check_catalogue(catalogue)
        if found.state is None:
            return replace(found, repaired=repaired)
        repaired += _renew_copies(catalogue)
        repaired += _restore_files(catalogue, found, images)
        repaired += _rebuild_index(catalogue, found)
        return replace(check_catalogue(catalogue) if repaired else found, repaired=repaired)


def _best_copy(catalogue: CatalogueStore) -> Path | None:
    """The sound copy with the latest revision, and of equals the mirror."""
    sound = [copy for copy in catalogue.backups.copies() if not damage_in(copy)]
    return max(sound, key=_revision_of, default=None)


def _revision_of(copy: Path) -> int:
    with database.connect(copy) as db:
        return database.revision(db)


def _what_is_kept(catalogue: CatalogueStore, copy: Path) -> str:
    """A sentence on what restoring the database from this copy loses."""
    if copy == catalogue.backups.mirror:
        return "No answer is lost."
    with database.connect(copy) as db:
        time = database.revision_time(db)
    return (
        f"Its mirror is lost too, and so is any change after {time}: add later tables again, and "
        "review will ask its later questions again."
    )


def _database_advice(catalogue: CatalogueStore) -> str:
    copy = _best_copy(catalogue)
    if copy is None:
        return f"It has no sound copy. {ADVICE_WITHOUT_A_COPY}"
    return f"--repair restores it from {copy.name}. {_what_is_kept(catalogue, copy)}"


def _missing_mirror(catalogue: CatalogueStore) -> Iterator[Fault]:
    """A fault if the mirror is missing or behind, unless an earlier release, which kept none, made the last change."""
    mirror = catalogue.backups.mirror
    with catalogue.connection() as db:
        is_mirrored = catalogue.backups.is_mirrored(db) or not database.has_current_checksums(db)
    is_mirrored |= not catalogue.backups.folder.exists() and not catalogue.lock_file.exists()  # it was only unpacked
    if not is_mirrored and (not mirror.is_file() or not damage_in(mirror)):
        problem = "is out of date" if mirror.is_file() else "is missing"
        yield Fault(Part.COPY, mirror, problem, "Nothing is lost. --repair makes a new copy.")


def _damaged_copies(catalogue: CatalogueStore) -> Iterator[Fault]:
    for copy in catalogue.backups.copies():
        problem = damage_in(copy)
        if problem and copy.exists():  # another process may have rotated it out
            yield Fault(Part.COPY, copy, problem, "--repair makes a new copy, once the database is sound.")


def _files_of(entry: Entry) -> dict[Part, Photo]:
    return {Part.PHOTO: entry.photo, Part.MASK: entry.mask} if entry.mask else {Part.PHOTO: entry.photo}


def _lost_files(state: State) -> Iterator[Fault]:
    """A fault for each lost photo or mask, which names the annotations that use it."""
    users = defaultdict[tuple[Part, Photo], list[str]](list)
    for entry in state.added:
        for part, file in _files_of(entry).items():
            users[part, file].append(entry.image_id)
    advice = (
        "Their sightings and answers stay, but no photo is compared with them. --repair restores them from the "
        "originals, with --images DIR if those have moved. So does adding their table again."
    )
    for (part, file), names in counted(users.items(), "Checking photos", len(users)):
        path = path_of(file)
        if file_sha256(path) != file.sha256:
            problem = "is damaged" if path.exists() else "is missing"
            yield Fault(part, path, f"{problem}: it is the {part} of {some(names)}", advice)


def _lost_model(catalogue: CatalogueStore, state: State) -> Iterator[Fault]:
    """A fault if the present model's file is lost. Earlier models' files are never read again."""
    if not catalogue.has_model(state.model):
        path = catalogue.model_file(state.model.key)
        problem = "is damaged" if path.exists() else "is missing"
        yield Fault(
            Part.MODEL, path, f"{problem}: it is the model {state.model.version}", catalogue.lost_model_advice()
        )


def _damaged_index(catalogue: CatalogueStore) -> Iterator[Fault]:
    """A fault for each damaged file of the index. One that was deleted whole is none, since a search builds it."""
    advice = "Nothing is lost. --repair builds the index again."
    folder = catalogue.index_folder
    for path in sorted(folder.glob("[!.]*")):
        if len(path.name) == CHECKSUM_DIGITS:
            if not (file_sha256(path) or "").startswith(path.name):
                yield Fault(Part.INDEX, path, "is damaged", advice)
        elif not BlobStore(folder, 0, read_only=True).files(path.name):
            yield Fault(Part.INDEX, path, "is damaged, or lists a file that is missing or damaged", advice)


def _blocked_lock(catalogue: CatalogueStore) -> Iterator[Fault]:
    """A fault if something other than a file is in the lock's place. The file itself may be missing or changed."""
    if catalogue.lock_file.exists() and not catalogue.lock_file.is_file():
        yield Fault(Part.LOCK, catalogue.lock_file, "is not a file", "Nothing is lost. --repair moves it away.")


def _restore_database(catalogue: CatalogueStore) -> Iterator[str]:
    """Replace a damaged database by its best copy. Like the other repairs, it yields what it did."""
    with suppress(DamagedDatabase):
        catalogue.state()
        return
    copy = _best_copy(catalogue)
    if copy is None:
        return
    if catalogue.database.exists():
        yield f"Kept the damaged database as {catalogue.backups.set_aside(catalogue.database)}."
    with database.connect(copy) as db:
        write_copy(db, catalogue.database)
    yield f"Restored the database from {copy.name}. {_what_is_kept(catalogue, copy)}"


def _renew_copies(catalogue: CatalogueStore) -> Iterator[str]:
    """Set damaged copies of the database aside, and write a mirror and a snapshot."""
    with catalogue.connection(writing=True) as db:  # so that no answer goes into a mirror that is being moved
        damaged = [fault.path for fault in _damaged_copies(catalogue)]
        kept = [catalogue.backups.set_aside(path) for path in damaged]
        was_mirrored = catalogue.backups.is_mirrored(db)
    with catalogue.transaction():
        pass  # opening it brings the mirror up to date
    catalogue.take_snapshot()
    for path in kept:
        yield f"Kept a damaged copy of the database as {path}."
    if damaged or not was_mirrored:
        yield "Made new copies of the database."


def _restore_files(catalogue: CatalogueStore, found: Findings, images: Path | None) -> Iterator[str]:
    """Copy lost photos and masks in again, from any original that has the right SHA-256."""
    lost = {fault.path for fault in found.faults if fault.part in (Part.PHOTO, Part.MASK)}
    if not lost or found.state is None:
        return
    wanted = {}
    originals = []
    for entry in found.state.added:
        for part, file in _files_of(entry).items():
            if file.source in lost:
                column = "path" if part == Part.PHOTO else "mask"
                wanted[file.sha256] = file
                originals.append(Path(entry.cells.get(column, "")))
    if images:
        originals += [images / name for name in files_below(images)]

    for path in sorted(lost):
        if path.exists():
            yield f"Kept a damaged photo as {catalogue.backups.set_aside(path)}."
    for original in counted(originals, "Looking for originals", len(originals)):
        if not wanted:
            break
        if photo := wanted.pop(file_sha256(original) or "", None):
            catalogue.keep_photo(replace(photo, source=original))
            yield f"Restored {original}."


def _rebuild_index(catalogue: CatalogueStore, found: Findings) -> Iterator[str]:
    """Delete a damaged index, and build it again by opening a searcher."""
    if any(fault.part == Part.INDEX for fault in found.faults):
        shutil.rmtree(catalogue.index_folder)
        catalogue.search_index.forget()
        try:
            Searcher(catalogue, catalogue.state())
        except LostModel:
            yield "Deleted the damaged index. The next search builds it again."
        else:
            yield "Built the index again."
