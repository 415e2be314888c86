"""Verifying every file of a catalogue, and repairing what can be."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from resight.catalogue import database
from resight.catalogue.backups import damage_in, write_copy
from resight.catalogue.identifying import alone
from resight.catalogue.losses import file_sha256, path_of
from resight.catalogue.searching import Searcher
from resight.catalogue.state import State
from resight.catalogue.store import WITHOUT_A_COPY, Catalogue, DamagedDatabase, LostModel
from resight.data.faults import some
from resight.data.paths import files_below
from resight.data.photos import Photo
from resight.runtime.blob_store import BlobStore
from resight.runtime.errors import InputError, ResightError

CHECKSUM_DIGITS = 40  # in the name of a file of the index. Its other files are lists of those


@dataclass(frozen=True)
class Fault:
    part: str  # database, copy, photo, mask, model, index or lock
    path: Path
    problem: str  # goes on from the path, as in "is missing"
    advice: str  # what is lost, and how to go on


@dataclass(frozen=True)
class Findings:
    faults: list[Fault]
    state: State | None  # None if the database is damaged
    notes: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)


def check_catalogue(catalogue: Catalogue) -> Findings:
    """Read every file from end to end, and write nothing. Under a damaged database, only its copies can be checked."""
    try:
        state = Catalogue(catalogue.folder, catalogue.cache).state()  # a new object, which has nothing in memory
    except DamagedDatabase as error:
        fault = Fault("database", catalogue.database, error.problem, _database_advice(catalogue))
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


def repair_catalogue(catalogue: Catalogue, images: Path | None = None) -> Findings:
    """Repair what can be, and return what is still wrong. Damaged files are kept in `backups/`, but for the index.

    Lost photos and masks are sought where they were added from, and anywhere below the folder `images`.
    """
    if images and not images.is_dir():
        raise InputError(f"--images {images} is not a folder.")
    try:
        return _repair(catalogue, images)
    except OSError as error:
        raise ResightError(f"Cannot repair {error.filename}: {error.strerror}.") from error


def _repair(catalogue: Catalogue, images: Path | None) -> Findings:
    repaired = []
    for fault in _blocked_lock(catalogue):
        repaired.append(f"Moved what stood in the lock's place to {catalogue.backups.set_aside(fault.path)}.")
    with alone(catalogue):
        repaired += _restore_database(catalogue)
        found = check_catalogue(catalogue)
        if found.state is None:
            return replace(found, repaired=repaired)
        repaired += _renew_copies(catalogue)
        repaired += _restore_files(catalogue, found, images)
        repaired += _rebuild_index(catalogue, found)
        return replace(check_catalogue(catalogue) if repaired else found, repaired=repaired)


def _best_copy(catalogue: Catalogue) -> Path | None:
    """The sound copy with the latest revision, and of equals the mirror."""
    sound = [copy for copy in catalogue.backups.copies() if not damage_in(copy)]
    return max(sound, key=lambda copy: _latest_change(copy)[0], default=None)


def _latest_change(copy: Path) -> tuple[int, str]:
    """Its revision and time."""
    with database.transaction(copy) as db:
        revision, time = db.execute("SELECT id, at FROM acts ORDER BY id DESC").fetchone()
    return revision, time


def _what_is_kept(catalogue: Catalogue, copy: Path) -> str:
    if copy == catalogue.backups.mirror:
        return "No answer is lost."
    return (
        f"Its mirror is lost too, and so is any change after {_latest_change(copy)[1]}: add later tables again, and "
        "review will ask its later questions again."
    )


def _database_advice(catalogue: Catalogue) -> str:
    copy = _best_copy(catalogue)
    if copy is None:
        return f"It has no sound copy. {WITHOUT_A_COPY}"
    return f"--repair restores it from {copy.name}. {_what_is_kept(catalogue, copy)}"


def _missing_mirror(catalogue: Catalogue) -> Iterator[Fault]:
    """A catalogue that an earlier release changed last is not expected to have one."""
    mirror = catalogue.backups.mirror
    with catalogue.transaction() as db:
        is_mirrored = catalogue.backups.mirrors(db) or not database.has_current_checksums(db)
    if not is_mirrored and (not mirror.is_file() or not damage_in(mirror)):
        problem = "is out of date" if mirror.is_file() else "is missing"
        yield Fault("copy", mirror, problem, "Nothing is lost. --repair makes a new copy.")


def _damaged_copies(catalogue: Catalogue) -> Iterator[Fault]:
    for copy in catalogue.backups.copies():
        if (problem := damage_in(copy)) and copy.exists():  # another process may have rotated it out
            yield Fault("copy", copy, problem, "--repair makes a new copy, once the database is sound.")


def _lost_files(state: State) -> Iterator[Fault]:
    users = defaultdict[tuple[str, Photo], list[str]](list)
    for entry in state.added:
        for part, file in zip(("photo", "mask"), entry.files, strict=False):
            users[part, file].append(entry.cells["image_id"])
    advice = (
        "Their sightings and answers stay, but no photo is compared with them. --repair restores them from the "
        "originals, with --images DIR if those have moved. So does adding their table again."
    )
    for (part, file), names in tqdm(users.items(), "Checking photos", leave=False, delay=1, disable=None):
        path = path_of(file)
        if file_sha256(path) != file.sha256:
            problem = "is damaged" if path.exists() else "is missing"
            yield Fault(part, path, f"{problem}: it is the {part} of {some(names)}", advice)


def _lost_model(catalogue: Catalogue, state: State) -> Iterator[Fault]:
    """Earlier models' files are never read again."""
    if not catalogue.has_model(state.model):
        path = catalogue.model_file(state.model.key)
        problem = "is damaged" if path.exists() else "is missing"
        yield Fault("model", path, f"{problem}: it is the model {state.model.version}", catalogue.model_advice())


def _damaged_index(catalogue: Catalogue) -> Iterator[Fault]:
    """An index that was deleted whole is no fault, since the next search makes it."""
    advice = "Nothing is lost. --repair builds the index again."
    folder = catalogue.folder / "index"
    for path in sorted(folder.glob("[!.]*")):
        if len(path.name) == CHECKSUM_DIGITS:
            if not (file_sha256(path) or "").startswith(path.name):
                yield Fault("index", path, "is damaged", advice)
        elif not BlobStore(folder, 0, read_only=True).files(path.name):
            yield Fault("index", path, "is damaged, or lists a file that is missing or damaged", advice)


def _blocked_lock(catalogue: Catalogue) -> Iterator[Fault]:
    """What the file holds does not matter, nor whether it is there."""
    if catalogue.lock.exists() and not catalogue.lock.is_file():
        yield Fault("lock", catalogue.lock, "is not a file", "Nothing is lost. --repair moves it away.")


def _restore_database(catalogue: Catalogue) -> Iterator[str]:
    with suppress(DamagedDatabase):
        catalogue.state()
        return
    if (copy := _best_copy(catalogue)) is None:
        return
    if catalogue.database.exists():
        yield f"Kept the damaged database as {catalogue.backups.set_aside(catalogue.database)}."
    with database.transaction(copy) as db:
        write_copy(db, catalogue.database)
    yield f"Restored the database from {copy.name}. {_what_is_kept(catalogue, copy)}"


def _renew_copies(catalogue: Catalogue) -> Iterator[str]:
    with catalogue.transaction(writing=True) as db:  # so that no answer goes into a mirror that is being moved
        damaged = [fault.path for fault in _damaged_copies(catalogue)]
        kept = [catalogue.backups.set_aside(path) for path in damaged]
        was_mirrored = catalogue.backups.mirrors(db)
    with catalogue.act():
        pass  # opening it brings the mirror up to date
    catalogue.take_snapshot()
    for path in kept:
        yield f"Kept a damaged copy of the database as {path}."
    if damaged or not was_mirrored:
        yield "Made new copies of the database."


def _restore_files(catalogue: Catalogue, found: Findings, images: Path | None) -> Iterator[str]:
    lost = {fault.path for fault in found.faults if fault.part in ("photo", "mask")}
    if not lost or found.state is None:
        return
    wanted = {}
    originals = []
    for entry in found.state.added:
        for column, file in zip(("path", "mask"), entry.files, strict=False):
            if file.source in lost:
                wanted[file.sha256] = file
                originals.append(Path(entry.cells.get(column, "")))
    if images:
        originals += [images / name for name in files_below(images)]

    for path in sorted(lost):
        if path.exists():
            yield f"Kept a damaged photo as {catalogue.backups.set_aside(path)}."
    for original in tqdm(originals, "Looking for originals", leave=False, delay=1, disable=None):
        if wanted and (photo := wanted.pop(file_sha256(original) or "", None)):
            catalogue.keep(replace(photo, source=original))
            yield f"Restored {original}."


def _rebuild_index(catalogue: Catalogue, found: Findings) -> Iterator[str]:
    if any(fault.part == "index" for fault in found.faults):
        shutil.rmtree(catalogue.folder / "index")
        try:
            Searcher(catalogue, catalogue.state())
        except LostModel:
            yield "Deleted the damaged index. The next search builds it again."
        else:
            yield "Built the index again."
