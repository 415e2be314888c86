"""A catalogue's folder: its database, and its copies of photos and models.

Files are written before the rows that name them, and each act is one transaction, so a kill loses only what was
never acknowledged.
"""

import getpass
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from resight.catalogue.deciding import decide
from resight.catalogue.records import MODEL, Adopted, Decision, Entry, Score, Scores, Search
from resight.catalogue.state import State
from resight.data.photos import Photo, read_file
from resight.learning.linking import Linking
from resight.learning.storage import describe_model
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import write_whole
from resight.verifier import Verifier

FORMAT_VERSION = 1
DATABASE = "catalogue.db"
WAIT_SECONDS = 120  # for another process's transaction
SCHEMA = (
    "CREATE TABLE acts (id INTEGER PRIMARY KEY, at TEXT)",
    "CREATE TABLE models (act INT, key TEXT, version TEXT, linking TEXT)",
    "CREATE TABLE annotations (id INTEGER PRIMARY KEY, act INT, photo TEXT, mask TEXT, cells TEXT, same TEXT)",
    "CREATE TABLE decisions (kind TEXT, a INT, b INT, value TEXT, source TEXT, id INTEGER PRIMARY KEY, act INT,"
    " by TEXT, at TEXT)",
    "CREATE TABLE searches (look TEXT, met INT, blank INT)",
    "CREATE TABLE scores (query TEXT, candidate TEXT, p REAL, linkable INT)",
    *(
        f"CREATE TRIGGER no_{change} BEFORE {change} ON decisions BEGIN SELECT RAISE(ABORT, 'decisions stay'); END"
        for change in ("update", "delete")
    ),
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def is_catalogue(path: str | Path) -> bool:
    return Path(path, DATABASE).is_file()


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in some containers
        return "unknown"


class Catalogue:
    def __init__(self, folder: Path, cache: Cache | None = None) -> None:
        self.folder, self.cache = folder.absolute(), cache or Cache.default()
        self._state: State | None = None
        self._verifiers: dict[str, Verifier] = {}

    def exists(self) -> bool:
        """False if one can be made here."""
        if not is_catalogue(self.folder):
            names = {path.name for path in self.folder.glob("[!.]*")}
            if self.folder.is_file() or (names and DATABASE not in names):
                raise InputError(f"{self.folder} holds other things than a catalogue. Give --catalogue a new folder.")
            return False
        with self._transaction() as db:
            return bool(self._version(db))

    def create(self, verifier: Verifier) -> None:
        """Unless another process was first."""
        with self._failing("make"):
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / DATABASE).touch()
        with self._transaction(writing=True) as db:
            if not self._version(db):
                for statement in SCHEMA:
                    db.execute(statement)
                Act(self, db, State(0, Adopted("", "", None), [], [], [], Scores())).adopt(verifier)

    def state(self) -> State:
        with self._transaction() as db:
            return self._read(db)

    @contextmanager
    def act(self, by: str = "") -> Iterator["Act"]:
        """Everything done in the block is saved together, or not at all, while other writers wait."""
        with self._transaction(writing=True) as db:
            yield (act := Act(self, db, self._read(db), by))
        self._state = act.state

    def verifier(self, model: Adopted) -> Verifier:
        if (found := self._verifiers.get(model.key)) is None:
            self._verifiers = {model.key: (found := Verifier.load(self.model_file(model.key), self.cache))}
        return found

    def model_file(self, key: str) -> Path:
        return self.folder / "models" / f"{key}.resight"

    def keep(self, photo: Photo) -> Photo:
        """The catalogue's own copy."""
        if not (path := self._photo_file(photo.sha256)).exists():
            write_whole(path, read_file(photo), durable=True)
        return replace(photo, source=path)

    def _photo_file(self, sha256: str) -> Path:
        """With no suffix, so that a catalogue inside a folder of photos adds nothing to it."""
        return self.folder / "photos" / sha256[:2] / sha256

    def _read(self, db: sqlite3.Connection) -> State:
        def photo(facts: str) -> Photo:
            return Photo.from_json(facts, self._photo_file(json.loads(facts)["sha256"]))

        if not self._version(db):
            raise self._missing()
        (revision,), known = db.execute("SELECT max(id) FROM acts").fetchone(), self._state
        if known and known.revision == revision:
            return known
        key, version, linking = db.execute("SELECT key, version, linking FROM models ORDER BY rowid DESC").fetchone()
        self._state = state = State(
            revision,
            Adopted(key, version, linking and Linking(**json.loads(linking))),
            [
                Entry(k, act, photo(facts), mask and photo(mask), json.loads(cells), tuple(json.loads(same)))
                for k, act, facts, mask, cells, same in db.execute("SELECT * FROM annotations ORDER BY id")
            ],
            [Decision(*row) for row in db.execute("SELECT * FROM decisions ORDER BY id")],
            [Search(*row) for row in db.execute("SELECT * FROM searches")],
            Scores(map(Score._make, db.execute("SELECT * FROM scores"))),
        )
        return state

    def _version(self, db: sqlite3.Connection) -> int:
        """0 until it has been created in full."""
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InputError(f"The catalogue {self.folder} was written by a newer resight. Upgrade to open it.")
        return int(version)

    def _missing(self) -> InputError:
        return InputError(f"There is no catalogue in {self.folder}. `resight identify PHOTOS` makes one.")

    @contextmanager
    def _transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        if not is_catalogue(self.folder):
            raise self._missing()
        with (
            self._failing("write" if writing else "read"),
            closing(sqlite3.connect(self.folder / DATABASE, WAIT_SECONDS, isolation_level=None)) as db,
        ):
            db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield db
            db.execute("COMMIT")

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise ResightError(f"Cannot {verb} {self.folder / DATABASE}: {error}. It is as it was.") from error


@dataclass
class Act:
    """Changes within one transaction. `state` follows them."""

    catalogue: Catalogue
    db: sqlite3.Connection
    state: State
    by: str = ""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def __post_init__(self) -> None:
        self.id = self.state.revision + 1

    def adopt(self, verifier: Verifier) -> None:
        """Make it the catalogue's model. Its searches start from nothing, and all decisions stay."""
        key, linking = digest(json.dumps(describe_model(verifier.model))), verifier.model.card.get("linking")
        if key != self.state.model.key:
            verifier.save(self.catalogue.model_file(key))
            model = Adopted(key, verifier.version, linking and Linking(**linking))
            self._insert("models", [(self.id, key, model.version, linking and json.dumps(linking))])
            self.db.execute("DELETE FROM searches")
            self.db.execute("DELETE FROM scores")
            self.state = replace(self.state, model=model, searches=[], scores=Scores())

    def put(self, entries: Sequence[Entry]) -> None:
        """Add annotations, or replace those with the same ids."""
        rows = [
            (e.id, e.act, e.photo.to_json(), e.mask and e.mask.to_json(), json.dumps(e.cells), json.dumps(e.same))
            for e in entries
        ]
        if self._insert("annotations", rows, "REPLACE"):
            latest = {each.id: each for each in [*self.state.added, *entries]}
            self.state = replace(self.state, added=list(latest.values()))

    def learn(self, searches: Sequence[Search], scores: Sequence[Score]) -> None:
        self._insert("searches", searches)
        self._insert("scores", scores)
        self.state = self.state.knowing(searches, scores)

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

    def _insert(self, table: str, rows: Sequence[Sequence[object]], verb: str = "INSERT") -> bool:
        """An act that writes nothing leaves no trace."""
        if rows:
            self.db.execute("INSERT OR IGNORE INTO acts VALUES (?, ?)", (self.id, self.at))
            self.db.executemany(f"{verb} INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
            if self.state.revision != self.id:
                self.state = replace(self.state, revision=self.id)
        return bool(rows)
