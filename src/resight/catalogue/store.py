"""A catalogue's folder, and safe access to it. It stores, and leaves every decision to the modules above it.

    catalogue.db   annotations, events, searches and scores (`database`)
    backups/       a mirror and snapshots of the database (`backups`)
    photos/        a copy of each photo and mask, under its SHA-256
    models/        a copy of each model that was adopted
    index/         the search index, which can be built again
    .lock          held while photos are added or searched for

Files are written before the rows that name them, and rows are written in transactions. So a kill loses only what was
never acknowledged.
"""

import getpass
import json
import logging
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from resight.catalogue import database
from resight.catalogue.backups import Backups, damage_in, write_copy
from resight.catalogue.database import Damage
from resight.catalogue.lost_photos import Stamp, file_sha256, file_stamp, repair_command
from resight.catalogue.records import AdoptedModel
from resight.catalogue.search_index import SearchIndex
from resight.catalogue.state import State
from resight.catalogue.transaction import Transaction
from resight.data.photos import Photo, read_file
from resight.features.columns import ColumnFeatures
from resight.model.file_format import describe_model
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import write_whole
from resight.verifier import Verifier

log = logging.getLogger("resight")

DATABASE = "catalogue.db"
BACKUPS = "backups"
PHOTO_FILES = "photos/??/" + "[0-9a-f]" * 64
ADVICE_WITHOUT_A_COPY = (
    "Put catalogue.db back from a backup of your own. Without one, its answers are lost, and you need to add your "
    "tables to a new catalogue."
)


class DamagedDatabase(InputError):
    """The catalogue cannot be used until it is repaired. `problem` goes on from the file's name, as in "is empty"."""

    def __init__(self, message: str, problem: str = "") -> None:
        super().__init__(message)
        self.problem = problem


class LostModel(InputError):
    """The catalogue's copy of its model is missing or damaged."""


class _FileVersion(NamedTuple):
    """Tells whether a database file has changed, through a transaction or otherwise."""

    revision: int
    stamp: Stamp


def is_catalogue(path: str | Path) -> bool:
    """Whether `path` is a catalogue's folder, even one that has lost its database."""
    return Path(path, DATABASE).is_file() or _was_in_use(Path(path))


def model_key(verifier: Verifier) -> str:
    """Hash of a verifier's settings and card. It names the catalogue's copy, and changes with the file format."""
    return digest(json.dumps(describe_model(verifier.model)))


def user_name() -> str:
    """The login name, with which events are signed unless the user gives another."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in some containers
        return "unknown"


class CatalogueStore:
    """The catalogue in `folder`, which need not exist yet. Read it with `state`, and change it in a `transaction`.

    Several processes may use one catalogue at once. Each object verifies the database when it first reads it, and
    again whenever anything else has changed the file.
    """

    def __init__(self, folder: Path, cache: Cache | None = None) -> None:
        self.folder = folder.absolute()
        self.cache = cache or Cache.default()
        self.database = self.folder / DATABASE
        self.index_folder = self.folder / "index"
        self.lock_file = self.folder / ".lock"
        self.search_index = SearchIndex(self.index_folder)
        self.backups = Backups(self.folder / BACKUPS)
        self._last_read: tuple[_FileVersion, State] | None = None
        self._sound_mirror: _FileVersion | None = None  # the mirror as this object last wrote it
        self._verifiers: dict[str, Verifier] = {}  # the latest that was asked for, by its key

    # The database

    def exists(self) -> bool:
        """Whether the catalogue has been created. Raises `InputError` if other files are in its place."""
        if is_catalogue(self.folder):
            with self.connection() as db:
                return self._is_created(db)
        names = {path.name for path in self.folder.glob("[!.]*")}
        if self.folder.is_file() or (names and DATABASE not in names):
            raise InputError(f"{self.folder} holds other things than a catalogue. Give --catalogue a new folder.")
        return False

    def create(self, verifier: Verifier) -> None:
        """Create an empty catalogue with this model, unless another process was first."""
        with self._reporting_errors("make"):
            self.folder.mkdir(parents=True, exist_ok=True)
            self.database.touch()
        with self.connection(writing=True) as db:
            if not self._is_created(db):
                database.create_tables(db)
                model = self.keep_model(verifier)
                Transaction(db, State(revision=0, model=model), [database.MAIN]).set_model(model)

    def state(self) -> State:
        """The present state. It writes nothing, and raises `DamagedDatabase` rather than give what was not saved."""
        with self.connection() as db:
            return self.state_in(db)

    @contextmanager
    def transaction(self, by: str = "") -> Iterator[Transaction]:
        """Save all the block's changes together, here and in the mirror, or none of them. Other writers wait.

        `by` signs the events.
        """
        with self.connection(writing=True) as db:
            state = self.state_in(db)
            self._attach_mirror(db)
            transaction = Transaction(db, state, [database.MAIN, database.MIRROR], by)
            yield transaction
            transaction.update_checksums()
        revision = transaction.state.revision
        self._last_read = _file_version(self.database, revision), transaction.state
        self._sound_mirror = _file_version(self.backups.mirror, revision)
        if self.backups.snapshot_is_due(transaction.state):
            self.take_snapshot()

    @contextmanager
    def connection(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection to the database without its mirror, for checks and copies. Changes belong in `transaction`."""
        if not is_catalogue(self.folder):
            raise self._missing()
        with self._reporting_errors("write" if writing else "read"), database.connect(self.database, writing) as db:
            yield db

    @contextmanager
    def locked(self, wait: bool = True) -> Iterator[bool]:
        """Hold the lock on adding and searching, so that two processes see each other's photos. Reviews go on.

        It yields whether it has the lock, which it always has if it may `wait`.
        """
        lock = FileLock(self.lock_file)
        try:
            with suppress(Timeout):
                lock.acquire(timeout=0)
            if wait and not lock.is_locked:
                log.info("Waiting for another `resight identify` on this catalogue")
                lock.acquire()
        except OSError as error:
            raise ResightError(f"Cannot write in {self.folder}: {error.strerror} ({self.lock_file.name}).") from error
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def take_snapshot(self) -> None:
        """Copy the database into `backups/`. A failure is only a warning, since the changes are saved twice already."""
        try:
            with self.connection() as db:
                self.backups.take_snapshot(db)
        except ResightError as error:
            log.warning("Warning: No snapshot of the catalogue was taken. %s", error)

    # Copies of photos and models

    def keep_photo(self, photo: Photo) -> Photo:
        """Copy a photo or mask into the catalogue, unless it has a sound copy already. Returns the copy."""
        path = self._photo_file(photo.sha256)
        if file_sha256(path) != photo.sha256:
            write_whole(path, read_file(photo), durable=True)
        return replace(photo, source=path)

    def keep_model(self, verifier: Verifier) -> AdoptedModel:
        """Copy a verifier into the catalogue. Returns the record for `Transaction.set_model`."""
        model = AdoptedModel(model_key(verifier), verifier.version, verifier.model.card.linking)
        verifier.save(self.model_file(model.key))
        return model

    def verifier(self, model: AdoptedModel) -> Verifier:
        """The model's verifier, which is loaded once and then kept in memory. Raises `LostModel`."""
        verifier = self._verifiers.get(model.key)
        if verifier is None:
            verifier = self.load_model(model)
            self._verifiers = {model.key: verifier}
        return verifier

    def load_model(self, model: AdoptedModel) -> Verifier:
        """The model's verifier, read afresh from its file. Raises `LostModel`."""
        try:
            verifier = Verifier.load(self.model_file(model.key), self.cache)
        except (InputError, RuntimeError) as error:  # zipfile takes some damage for a password or an unknown method
            raise self._lost_model(model) from error
        if verifier.version != model.version:
            raise self._lost_model(model)
        return verifier

    def has_model(self, model: AdoptedModel) -> bool:
        """Whether the model's file is there and sound."""
        try:
            self.load_model(model)
        except LostModel:
            return False
        return True

    def require_trust(self, model: AdoptedModel) -> None:
        """Raise `Untrusted` if the model needs a feature file that may not run. A model that is lost needs none."""
        with suppress(LostModel):
            self.verifier(model).model.features.require_trust(shlex.join(["--catalogue", str(self.folder)]))

    def own_columns(self, model: AdoptedModel) -> ColumnFeatures:
        """The user's own columns that the model compares. A model that is lost has none."""
        try:
            return self.verifier(model).model.features.columns
        except LostModel:
            return ColumnFeatures(())

    def model_file(self, key: str) -> Path:
        """The path of the copy of the model with this key."""
        return self.folder / "models" / f"{key}.resight"

    def lost_model_advice(self) -> str:
        """What to tell a user whose catalogue has lost the file of its model."""
        return (
            "No decision is lost, but nothing can be searched for until you give that model again, or another: "
            f"`resight identify --catalogue {shlex.quote(str(self.folder))} --model MODEL`."
        )

    def _photo_file(self, sha256: str) -> Path:
        """The path of a photo's copy. It has no suffix, so a catalogue inside a folder of photos adds none to it."""
        return self.folder / f"photos/{sha256[:2]}/{sha256}"

    def state_in(self, db: sqlite3.Connection) -> State:
        """The verified state that one of its connections sees, from memory if the file has not changed."""
        if not self._is_created(db):
            raise self._missing()
        last_read = self._last_read  # another thread may replace it
        version = _file_version(self.database, database.revision(db))
        if last_read and last_read[0] == version:
            return last_read[1]
        database.verify(db)
        self.backups.require_nothing_newer(db)
        state = database.read_state(db, self._photo_file)
        self._last_read = version, state
        return state

    def _attach_mirror(self, db: sqlite3.Connection) -> None:
        """Make the mirror part of the transaction, after writing it anew if it is missing, damaged or behind."""
        mirror = self.backups.mirror
        if not self.backups.is_mirrored(db) or (self._mirror_needs_verifying(db) and damage_in(mirror)):
            write_copy(db, mirror)
        database.attach_mirror(db, mirror)

    def _mirror_needs_verifying(self, db: sqlite3.Connection) -> bool:
        """True at the first transaction, and if the file changed without one. It is too slow for every answer."""
        if self._sound_mirror is None:
            return True
        now = _file_version(self.backups.mirror, database.revision(db))
        return now.revision == self._sound_mirror.revision and now.stamp != self._sound_mirror.stamp

    def _is_created(self, db: sqlite3.Connection) -> bool:
        """Whether the database has its tables. It lacks them if creating it was begun and not finished."""
        version = database.format_version(db)
        if version == 0 and _was_in_use(self.folder):
            raise Damage("is empty")
        if version > database.FORMAT_VERSION:
            if self.backups.is_mirrored(db) and not damage_in(self.backups.mirror):
                raise Damage("claims to be from a newer resight, but its mirror does not, so it is damaged")
            raise InputError(f"The catalogue {self.folder} was written by a newer resight. Upgrade to open it.")
        return version != 0

    def _missing(self) -> InputError:
        return InputError(
            f"There is no catalogue in {self.folder}. `resight review` or `resight identify PHOTOS` makes one."
        )

    def _lost_model(self, model: AdoptedModel) -> LostModel:
        return LostModel(
            f"The catalogue's copy of its model {model.version}, {self.model_file(model.key)}, is missing or damaged. "
            + self.lost_model_advice()
        )

    def _damaged(self, damage: Damage) -> DamagedDatabase:
        if self.backups.copies():
            advice = f"Run `{repair_command(self.folder)}` to restore it, with its answers, from its copies."
        else:
            advice = f"It has no copies in {self.backups.folder}. {ADVICE_WITHOUT_A_COPY}"
        return DamagedDatabase(f"Cannot read {self.database}: it {damage}. {advice}", str(damage))

    @contextmanager
    def _reporting_errors(self, verb: str) -> Iterator[None]:
        """Turn the database's errors into ones for the user. `verb` says what was tried, as in "read"."""
        try:
            yield
        except Damage as damage:
            self._last_read = None
            self._sound_mirror = None
            raise self._damaged(damage) from damage
        except (sqlite3.DatabaseError, OSError) as error:
            raise ResightError(f"Cannot {verb} {self.database}: {error}. It is as it was.") from error


def _was_in_use(folder: Path) -> bool:
    """Whether the folder has files that are only written once a database is complete."""
    return bool(Backups(folder / BACKUPS).copies()) or any(folder.glob(PHOTO_FILES))


def _file_version(path: Path, revision: int) -> _FileVersion:
    return _FileVersion(revision, file_stamp(path) if path.is_file() else ())
