"""A catalogue's folder: its database, and its copies of photos and models.

Files are written before the rows that name them, and each act is one transaction, so a kill loses only what was
never acknowledged.
"""

import getpass
import json
import logging
import os
import shlex
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from resight.catalogue import database
from resight.catalogue.backups import Backups, damage_in, write_copy
from resight.catalogue.database import Damage
from resight.catalogue.deciding import decide
from resight.catalogue.losses import file_sha256, repair_command
from resight.catalogue.records import MODEL, Adopted, Decision, Entry, Score, Scores, Search
from resight.catalogue.state import State
from resight.data.photos import Photo, read_file
from resight.model.file_format import describe_model
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import write_whole
from resight.verifier import Verifier

DATABASE = "catalogue.db"
PHOTO_FILES = "photos/??/" + "[0-9a-f]" * 64
WITHOUT_A_COPY = (
    "Put catalogue.db back from a backup of your own. Without one, its answers are lost, and you need to add your "
    "tables to a new catalogue."
)
Stamp = tuple[int, ...]  # of a file. It changes when the file does


class DamagedDatabase(InputError):
    """The catalogue cannot be used until it is repaired."""

    def __init__(self, message: str, problem: str = "") -> None:
        super().__init__(message)
        self.problem = problem  # as in "is empty"


class LostModel(InputError):
    """The catalogue's copy of its model is missing or damaged."""


def is_catalogue(path: str | Path) -> bool:
    """Also true of one that has lost its database."""
    return Path(path, DATABASE).is_file() or _was_in_use(Path(path))


def _was_in_use(folder: Path) -> bool:
    """Whether it has files that are only written once the database is complete."""
    return bool(Backups(folder / "backups").copies()) or any(folder.glob(PHOTO_FILES))


def _stamp(path: Path) -> Stamp:
    if not path.is_file():
        return ()
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in some containers
        return "unknown"


class Catalogue:
    def __init__(self, folder: Path, cache: Cache | None = None) -> None:
        self.folder = folder.absolute()
        self.cache = cache or Cache.default()
        self.database = self.folder / DATABASE
        self.lock = self.folder / ".lock"
        self.backups = Backups(self.folder / "backups")
        self._known: tuple[State, Stamp] | None = None  # with the database's stamp at the time
        self._mirror_seen: tuple[int, Stamp] | None = None  # the revision and stamp at which it was known to be sound
        self._verifiers: dict[str, Verifier] = {}

    def exists(self) -> bool:
        """False if one can be made here."""
        if not is_catalogue(self.folder):
            names = {path.name for path in self.folder.glob("[!.]*")}
            if self.folder.is_file() or (names and DATABASE not in names):
                raise InputError(f"{self.folder} holds other things than a catalogue. Give --catalogue a new folder.")
            return False
        with self.transaction() as db:
            return self._is_created(db)

    def create(self, verifier: Verifier) -> None:
        """Unless another process was first."""
        with self._failing("make"):
            self.folder.mkdir(parents=True, exist_ok=True)
            self.database.touch()
        with self.transaction(writing=True) as db:
            if not self._is_created(db):
                database.create_tables(db)
                Act(self, db, State(0, Adopted("", "", None), [], [], [], Scores()), schemas=["main"]).adopt(verifier)

    def state(self) -> State:
        """Writes nothing. Raises `DamagedDatabase` rather than give anything but what was saved."""
        with self.transaction() as db:
            return self._read(db)

    @contextmanager
    def act(self, by: str = "") -> Iterator["Act"]:
        """Everything done in the block is saved together, here and in the mirror, or not at all. Other writers wait."""
        with self.transaction(writing=True) as db:
            act = Act(self, db, self._read(db), by)
            self._attach_mirror(db)
            if not database.has_current_checksums(db):
                act.rewritten.update(database.TABLES)
            yield act
            act.update_checksums()
        self._known = act.state, _stamp(self.database)
        self._mirror_seen = act.state.revision, _stamp(self.backups.mirror)
        if self.backups.snapshot_is_due(act.state.revision):
            self.take_snapshot()

    def take_snapshot(self) -> None:
        """A failure is only a warning, since the changes are saved twice already."""
        try:
            with self.transaction() as db:
                self.backups.take_snapshot(db)
        except ResightError as error:
            logging.getLogger("resight").warning("Warning: No snapshot of the catalogue was taken. %s", error)

    def verifier(self, model: Adopted) -> Verifier:
        if (found := self._verifiers.get(model.key)) is None:
            self._verifiers = {model.key: (found := self.load_model(model))}
        return found

    def load_model(self, model: Adopted) -> Verifier:
        """From its file. Raises `LostModel`."""
        path = self.model_file(model.key)
        try:
            verifier = Verifier.load(path, self.cache)
        except (InputError, RuntimeError) as error:  # zipfile takes some damage for a password or an unknown method
            raise self._lost_model(model) from error
        if verifier.version != model.version:
            raise self._lost_model(model)
        return verifier

    def has_model(self, model: Adopted) -> bool:
        """Whether its file is sound."""
        try:
            self.load_model(model)
        except LostModel:
            return False
        return True

    def model_file(self, key: str) -> Path:
        return self.folder / "models" / f"{key}.resight"

    def model_advice(self) -> str:
        """For when its file is lost."""
        return (
            "No decision is lost, but nothing can be searched for until you give that model again, or another: "
            f"`resight identify --catalogue {shlex.quote(str(self.folder))} --model MODEL`."
        )

    def keep(self, photo: Photo) -> Photo:
        """The catalogue's own copy, which is written again if it is missing or damaged."""
        path = self._photo_file(photo.sha256)
        if file_sha256(path) != photo.sha256:
            write_whole(path, read_file(photo), durable=True)
        return replace(photo, source=path)

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """On the database alone. Changes belong in `act`."""
        if not is_catalogue(self.folder):
            raise self._missing()
        with self._failing("write" if writing else "read"), database.transaction(self.database, writing) as db:
            yield db

    def _photo_file(self, sha256: str) -> Path:
        """With no suffix, so that a catalogue inside a folder of photos adds nothing to it."""
        return self.folder / "photos" / sha256[:2] / sha256

    def _read(self, db: sqlite3.Connection) -> State:
        if not self._is_created(db):
            raise self._missing()
        known = self._known
        stamp = _stamp(self.database)
        if known and (known[0].revision, known[1]) == (database.revision(db), stamp):
            return known[0]
        database.verify(db)
        self.backups.require_nothing_newer(db)
        state = database.read_state(db, self._photo_file)
        self._known = state, stamp
        return state

    def _attach_mirror(self, db: sqlite3.Connection) -> None:
        """Make it part of the transaction, after writing it anew if it is missing, damaged or behind."""
        mirror = self.backups.mirror
        if not self.backups.mirrors(db) or (self._mirror_is_in_doubt(db) and damage_in(mirror)):
            write_copy(db, mirror)
        db.execute("ATTACH CAST(? AS TEXT) AS mirror", (os.fsencode(mirror),))
        db.execute("PRAGMA mirror.cache_spill = OFF")

    def _mirror_is_in_doubt(self, db: sqlite3.Connection) -> bool:
        """Verifying it takes too long for every answer. So that is done once, and when no transaction changed it."""
        if self._mirror_seen is None:
            return True
        revision, stamp = self._mirror_seen
        return revision == database.revision(db) and stamp != _stamp(self.backups.mirror)

    def _is_created(self, db: sqlite3.Connection) -> bool:
        """False if making it was begun and not finished."""
        version = database.format_version(db)
        if version == 0 and _was_in_use(self.folder):
            raise Damage("is empty")
        if version > database.FORMAT_VERSION:
            if self.backups.mirrors(db) and not damage_in(self.backups.mirror):
                raise Damage("claims to be from a newer resight, but its mirror does not, so it is damaged")
            raise InputError(f"The catalogue {self.folder} was written by a newer resight. Upgrade to open it.")
        return version != 0

    def _missing(self) -> InputError:
        return InputError(f"There is no catalogue in {self.folder}. `resight identify PHOTOS` makes one.")

    def _lost_model(self, model: Adopted) -> LostModel:
        return LostModel(
            f"The catalogue's copy of its model {model.version}, {self.model_file(model.key)}, is missing or damaged. "
            + self.model_advice()
        )

    def _damaged(self, damage: Damage) -> DamagedDatabase:
        if self.backups.copies():
            advice = f"Run `{repair_command(self.folder)}` to restore it, with its answers, from its copies."
        else:
            advice = f"It has no copies in {self.backups.folder}. {WITHOUT_A_COPY}"
        return DamagedDatabase(f"Cannot read {self.database}: it {damage}. {advice}", str(damage))

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Damage as damage:
            self._known = None
            self._mirror_seen = None
            raise self._damaged(damage) from damage
        except (sqlite3.DatabaseError, OSError) as error:
            raise ResightError(f"Cannot {verb} {self.database}: {error}. It is as it was.") from error


@dataclass
class Act:
    """Changes within one transaction. `state` follows them."""

    catalogue: Catalogue
    db: sqlite3.Connection
    state: State
    by: str = ""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    schemas: Sequence[str] = ("main", "mirror")  # SQLite's names for the databases that get every change
    rewritten: set[str] = field(default_factory=set)  # the tables in which rows were replaced or deleted

    def __post_init__(self) -> None:
        self.id = self.state.revision + 1

    def adopt(self, verifier: Verifier) -> None:
        """Make it the catalogue's model. Its searches start from nothing, and all decisions stay.

        If it is the catalogue's model already, this only restores a lost file.
        """
        key, linking = digest(json.dumps(describe_model(verifier.model))), verifier.model.card.linking
        if key != self.state.model.key:
            verifier.save(self.catalogue.model_file(key))
            model = Adopted(key, verifier.version, linking)
            self._insert("models", [(self.id, key, model.version, linking and json.dumps(vars(linking)))])
            self._replace_results([], [])
            self.state = replace(self.state, model=model)
        elif not self.catalogue.has_model(self.state.model):
            verifier.save(self.catalogue.model_file(key))

    def put(self, entries: Sequence[Entry]) -> None:
        """Add annotations, or replace those with the same ids."""
        rows = [
            (e.id, e.act, e.photo.to_json(), e.mask and e.mask.to_json(), json.dumps(e.cells), json.dumps(e.same))
            for e in entries
        ]
        if self._insert("annotations", rows, "REPLACE"):
            self.rewritten.add("annotations")
            latest = {each.id: each for each in [*self.state.added, *entries]}
            self.state = replace(self.state, added=list(latest.values()))

    def learn(self, searches: Sequence[Search], scores: Sequence[Score]) -> None:
        self._insert("searches", searches)
        self._insert("scores", scores)
        self.state = self.state.knowing(searches, scores)

    def forget_scores(self, ids: Collection[int]) -> None:
        """Drop every search that scored one of these annotations, so that it is made again.

        Searches under looks that no annotation has now go too, since an undo could bring their scores back.
        """
        if not ids:
            return
        current = {entry.look for k, entry in self.state.entries.items() if k not in ids}
        changed = {self.state.entries[k].look for k in ids}
        valid = current - {score.query for score in self.state.scores if score.candidate in changed}
        self._replace_results(
            [search for search in self.state.searches if search.look in valid],
            [score for score in self.state.scores if score.query in valid and score.candidate in current],
        )

    def update_checksums(self) -> None:
        """The last step. Each database sums its own rows, so damage to one cannot pass into the other."""
        if self.rewritten or self.state.revision == self.id:
            first, *others = (database.update_checksums(self.db, schema, self.rewritten) for schema in self.schemas)
            if any(other != first for other in others):
                raise Damage("differs from its mirror")

    def record(self, decisions: Iterable[Decision] = ()) -> None:
        """Add the decisions, and then whatever the model can now decide."""
        self._add(decisions)
        self._add(decide(self.state))

    def _add(self, decisions: Iterable[Decision]) -> None:
        version, before = self.state.model.version, len(self.state.history)
        signed = [
            each._replace(by=version if each.source == MODEL else each.by or self.by, at=self.at) for each in decisions
        ]
        if signed:
            self.state = replace(self.state, revision=self.id).after(signed)
            self._insert("decisions", self.state.history[before:])

    def _replace_results(self, searches: Sequence[Search], scores: Sequence[Score]) -> None:
        for table in ("searches", "scores"):
            self.rewritten.add(table)
            for schema in self.schemas:
                self.db.execute(f"DELETE FROM {schema}.{table}")
        self.state = replace(self.state, searches=[], scores=Scores())
        self.learn(searches, scores)

    def _insert(self, table: str, rows: Sequence[Sequence[object]], verb: str = "INSERT") -> bool:
        """An act that writes nothing leaves no trace."""
        if rows:
            for schema in self.schemas:
                self.db.execute(f"INSERT OR IGNORE INTO {schema}.acts VALUES (?, ?)", (self.id, self.at))
                self.db.executemany(f"{verb} INTO {schema}.{table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
            if self.state.revision != self.id:
                self.state = replace(self.state, revision=self.id)
        return bool(rows)
