"""A catalogue's SQLite database: its tables, how records become rows, and the checksums that show damage.

This is the only module that knows the stored names, which keep the spelling of the first release:

    acts         transactions          searches.look   Search.search_key
    decisions    events                searches.met    Search.gallery_size
    annotations  entries               searches.blank  Search.outcome
                                       scores.linkable Score.linkable in its lowest bit, and Score.caveat above that

Format 2 has the tables of format 1, and more values in them, such as bursts and caveats. A database moves to it in
the transaction that first stores one of those, so that earlier releases can use it until then, and refuse it after.

SQLite notices a broken page, but not a changed letter. So the table `checksums` has a running CRC of each other table,
which every transaction extends by the rows that it adds. Earlier releases neither write nor mind that table.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, fields
from enum import StrEnum
from pathlib import Path
from sys import intern
from typing import NamedTuple

import numpy as np
from immutables import Map

from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.log import Log
from resight.catalogue.records import AdoptedModel, Caveat, Entry, Score, Scores, Search, SearchOutcome, by_search_key
from resight.catalogue.state import State
from resight.data.photos import Photo
from resight.model.linking import Linking
from resight.runtime.garbage import collection_paused

FIRST_FORMAT = 1
FORMAT_VERSION = 2
#: What the first format does not have, and what it has.
LATEST_KINDS = (
    *(EventKind.BURST, EventKind.DEPLOYMENT, EventKind.COPY),
    *(EventKind.RENAME, EventKind.OVERRULE, EventKind.SIDE, EventKind.TRAITS),
)
FIRST_LINKING_FIELDS = {"false_link", "searches", "gallery", "start", "scale", "new", "recaptured"}
#: How long to wait for another process's transaction. Adding a large table holds the database for a while.
WAIT_SECONDS = 120
#: `verify` compares these with the stored definitions, letter by letter.
SCHEMA = (
    "CREATE TABLE acts (id INTEGER PRIMARY KEY, at TEXT)",
    "CREATE TABLE models (act INT, key TEXT, version TEXT, linking TEXT)",
    "CREATE TABLE annotations (id INTEGER PRIMARY KEY, act INT, photo TEXT, mask TEXT, cells TEXT, same TEXT)",
    "CREATE TABLE decisions (kind TEXT, a INT, b INT, value TEXT, source TEXT, id INTEGER PRIMARY KEY, act INT,"
    " by TEXT, at TEXT)",
    "CREATE TABLE searches (look TEXT, met INT, blank INT)",
    "CREATE TABLE scores (query TEXT, candidate TEXT, p REAL, linkable INT)",
    "CREATE TRIGGER no_update BEFORE update ON decisions BEGIN SELECT RAISE(ABORT, 'decisions stay'); END",
    "CREATE TRIGGER no_delete BEFORE delete ON decisions BEGIN SELECT RAISE(ABORT, 'decisions stay'); END",
)
CHECKSUMS_SCHEMA = "CREATE TABLE checksums (name TEXT, rows INT, crc INT)"

#: SQLite's names for the database itself, and for its mirror once that is attached.
MAIN = "main"
MIRROR = "mirror"

#: SQLite's errors that come from the disk or from another process, and say nothing about the file's content.
ENVIRONMENT_ERRORS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}
#: Where SQLite's header has its write version. With a higher one, the file reads as usual and refuses every write.
WRITE_VERSION_OFFSET = 18
MAX_WRITE_VERSION = 2
UNREADABLE_ROW = "is damaged (a row cannot be read)"


class Table(StrEnum):
    """The tables that have checksums."""

    TRANSACTIONS = "acts"
    MODELS = "models"
    EVENTS = "decisions"
    ENTRIES = "annotations"
    SEARCHES = "searches"
    SCORES = "scores"


APPEND_ONLY = (Table.TRANSACTIONS, Table.MODELS, Table.EVENTS)
Row = Sequence[object]  # an `Event` and a `Search` are rows as they are


class Damage(Exception):
    """A database is not as it was written. The message goes on from the file's name, as in "is empty"."""


class Checksum(NamedTuple):
    """The CRC of a table's first so many rows."""

    rows: int
    crc: int


NO_ROWS = Checksum(0, 0)
Checksums = dict[str, Checksum]  # by table


# Connecting


@contextmanager
def connect(path: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection within an SQLite transaction, which commits if the block ends well.

    Raises `Damage` in place of the errors of SQLite that the file's content causes.
    """
    if not path.is_file():
        raise Damage("is missing")
    try:
        with closing(sqlite3.connect(path, WAIT_SECONDS, isolation_level=None)) as db:
            db.execute("PRAGMA cache_spill = OFF")  # so that a large transaction keeps readers out only as it commits
            db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield db
            db.execute("COMMIT")
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if primary_code in ENVIRONMENT_ERRORS:
            raise
        raise Damage(f"is damaged ({str(error)[:80]})") from error


def attach_mirror(db: sqlite3.Connection, path: Path) -> None:
    """Make the database in `path` part of the present SQLite transaction, under the name `MIRROR`."""
    db.execute(f"ATTACH CAST(? AS TEXT) AS {MIRROR}", (os.fsencode(path),))
    db.execute(f"PRAGMA {MIRROR}.cache_spill = OFF")


# Reading


def format_version(db: sqlite3.Connection) -> int:
    """The version of the database's format, which is 0 until its tables have been created."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def revision(db: sqlite3.Connection) -> int:
    """The number of the latest transaction."""
    return int(db.execute("SELECT max(id) FROM acts").fetchone()[0] or 0)


def revision_time(db: sqlite3.Connection) -> str:
    """The time of the latest transaction, in UTC as ISO 8601."""
    return str(db.execute("SELECT at FROM acts ORDER BY id DESC").fetchone()[0])


@collection_paused()
def read_state(db: sqlite3.Connection, photo_file: Callable[[str], Path]) -> State:
    """Everything in the database. `photo_file` gives the path of a photo from its SHA-256."""
    try:
        return State(
            revision=revision(db),
            model=_read_model(db),
            added=_read_entries(db, photo_file),
            history=_read_events(db),
            searches=_read_searches(db),
            scores=_read_scores(db),
        )
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise Damage(UNREADABLE_ROW) from error


def _read_model(db: sqlite3.Connection) -> AdoptedModel:
    key, version, linking = db.execute("SELECT key, version, linking FROM models ORDER BY rowid DESC").fetchone()
    return AdoptedModel(key, version, Linking.from_json(json.loads(linking)) if linking else None)


def _read_entries(db: sqlite3.Connection, photo_file: Callable[[str], Path]) -> list[Entry]:
    def read_photo(stored: str) -> Photo:
        return Photo.from_json(stored, photo_file(json.loads(stored)["sha256"]))

    return [
        Entry(
            id=entry_id,
            transaction=transaction,
            photo=read_photo(photo),
            mask=read_photo(mask) if mask else None,
            cells=json.loads(cells),
            same=tuple(json.loads(same)),
        )
        for entry_id, transaction, photo, mask, cells, same in db.execute("SELECT * FROM annotations ORDER BY id")
    ]


def _read_events(db: sqlite3.Connection) -> Log:
    kinds = {kind.value: kind for kind in EventKind}  # quicker than the enums' own look-ups
    sources = {source.value: source for source in Source}
    rows = db.execute("SELECT * FROM decisions ORDER BY id")
    return Log(Event(kinds[kind], a, b, value, sources[source], *rest) for kind, a, b, value, source, *rest in rows)


def _read_searches(db: sqlite3.Connection) -> Map[str, Search]:
    rows = db.execute("SELECT * FROM searches ORDER BY rowid")
    return by_search_key(Search(key, gallery_size, SearchOutcome(outcome)) for key, gallery_size, outcome in rows)


def _read_scores(db: sqlite3.Connection) -> Scores:
    flags = [(bool(bits & 1), Caveat(bits >> 1)) for bits in range(2 << len(Caveat))]
    rows = db.execute("SELECT * FROM scores").fetchall()
    new = tuple.__new__  # twice as quick as `Score`'s own constructor, and there may be a million
    return Scores([new(Score, (intern(query), intern(other), p, *flags[bits])) for query, other, p, bits in rows])


# Writing


def create_tables(db: sqlite3.Connection) -> None:
    """Give an empty database its tables and its format version."""
    for statement in SCHEMA:
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {FIRST_FORMAT}")


def needs_latest_format(record: Event | Search | Score | AdoptedModel) -> bool:
    """Whether a release that knows only the first format would misread the record."""
    if isinstance(record, Event):
        return record.kind in LATEST_KINDS
    if isinstance(record, AdoptedModel):
        return record.linking is not None and _linking_json(record.linking).keys() != FIRST_LINKING_FIELDS
    if isinstance(record, Search):
        return record.outcome == SearchOutcome.IN_BURST
    return record.caveat != Caveat.NONE


def migrate(db: sqlite3.Connection, schema: str) -> None:
    """Bring a database to the latest format, as part of the present SQLite transaction. No row has to change."""
    db.execute(f"PRAGMA {schema}.user_version = {FORMAT_VERSION}")


def model_row(model: AdoptedModel, transaction: int) -> Row:
    """The row of `Table.MODELS` that says that a transaction adopted this model."""
    linking = json.dumps(_linking_json(model.linking)) if model.linking else None
    return transaction, model.key, model.version, linking


def _linking_json(linking: Linking) -> dict[str, object]:
    """Its fields, without the later ones that have their defaults, so that an old model stays in the first format."""
    defaults = {field.name: field.default for field in fields(Linking)}
    return {name: value for name, value in asdict(linking).items() if value != defaults[name]}


def entry_row(entry: Entry) -> Row:
    """The entry's row of `Table.ENTRIES`."""
    mask = entry.mask.to_json() if entry.mask else None
    return entry.id, entry.transaction, entry.photo.to_json(), mask, json.dumps(entry.cells), json.dumps(entry.same)


def score_row(score: Score) -> Row:
    """The score's row of `Table.SCORES`."""
    return score.query, score.candidate, score.p, int(score.linkable) | int(score.caveat) << 1


def write_rows(db: sqlite3.Connection, schema: str, table: Table, rows: Sequence[Row]) -> None:
    """Add at least one row to a table. An entry replaces the one that has its id."""
    verb = "REPLACE" if table == Table.ENTRIES else "INSERT"
    placeholders = ", ".join("?" for _ in rows[0])
    db.executemany(f"{verb} INTO {schema}.{table} VALUES ({placeholders})", rows)


def rewrite(db: sqlite3.Connection, entries: Sequence[Entry], values: Mapping[int, str]) -> None:
    """In a copy of a database, replace entries, and events' values by their ids. No trace of the old ones is left."""
    no_update = next(statement for statement in SCHEMA if "no_update" in statement)
    db.execute("DROP TRIGGER no_update")
    db.executemany("UPDATE decisions SET value = ? WHERE id = ?", [(value, key) for key, value in values.items()])
    db.execute(no_update)
    if entries:
        write_rows(db, MAIN, Table.ENTRIES, [entry_row(entry) for entry in entries])
    update_checksums(db, MAIN, list(Table))
    db.commit()
    db.execute("VACUUM")


def delete_rows(db: sqlite3.Connection, schema: str, table: Table) -> None:
    """Empty a table."""
    db.execute(f"DELETE FROM {schema}.{table}")


# Checksums


def stored_checksums(db: sqlite3.Connection, schema: str = MAIN) -> Checksums:
    """The checksums that the database states. Empty if only earlier releases have written it."""
    if not db.execute(f"SELECT 1 FROM {schema}.sqlite_master WHERE name = 'checksums'").fetchone():
        return {}
    stored = {name: Checksum(rows, crc) for name, rows, crc in db.execute(f"SELECT * FROM {schema}.checksums")}
    are_numbers = all(isinstance(rows, int) and isinstance(crc, int) for rows, crc in stored.values())
    if stored.keys() != set(Table) or not are_numbers:
        raise Damage("is damaged (its checksums cannot be read)")
    return stored


def has_current_checksums(db: sqlite3.Connection) -> bool:
    """Whether the checksums cover the latest transaction. They do not if an earlier release made it."""
    return stored_checksums(db).get(Table.TRANSACTIONS, NO_ROWS).rows == revision(db)


def update_checksums(db: sqlite3.Connection, schema: str, rewritten: Collection[Table]) -> Checksums:
    """Take in the rows that were added, and all rows of the `rewritten` tables. Returns what it stores."""
    stored = stored_checksums(db, schema)
    if not stored:
        db.execute(CHECKSUMS_SCHEMA.replace("checksums", f"{schema}.checksums"))
    updated: Checksums = {}
    for table in Table:
        start = NO_ROWS if table in rewritten else stored[table]
        updated[table] = _checksum(db, f"{schema}.{table}", start)
    db.execute(f"DELETE FROM {schema}.checksums")
    rows = [(table, *checksum) for table, checksum in updated.items()]
    db.executemany(f"INSERT INTO {schema}.checksums VALUES (?, ?, ?)", rows)
    return updated


def differing_tables(db: sqlite3.Connection, checksums: Checksums) -> list[Table]:
    """The tables that do not fit the checksums. If those are of an earlier revision, only older rows are compared."""
    if not checksums:
        return []
    if checksums[Table.TRANSACTIONS].rows < revision(db):
        return [table for table in APPEND_ONLY if _checksum(db, table, limit=checksums[table].rows) != checksums[table]]
    return [table for table in Table if _checksum(db, table) != checksums[table]]


@collection_paused()
def verify(db: sqlite3.Connection) -> None:
    """Raise `Damage` unless the pages, the tables' definitions and all rows are sound."""
    if format_version(db) == 0:
        raise Damage("is empty")
    is_known_format = FIRST_FORMAT <= format_version(db) <= FORMAT_VERSION
    if not is_known_format or db.serialize()[WRITE_VERSION_OFFSET] > MAX_WRITE_VERSION:
        raise Damage("is damaged (its header has changed)")
    if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise Damage("is damaged (its pages do not fit together)")

    checksums = stored_checksums(db)
    expected = {*SCHEMA, CHECKSUMS_SCHEMA} if checksums else set(SCHEMA)
    if not expected <= {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")}:
        raise Damage("is damaged (a table's definition has changed)")
    for table in (Table.TRANSACTIONS, Table.ENTRIES, Table.EVENTS):
        count, first, last = db.execute(f"SELECT count(*), min(id), max(id) FROM {table}").fetchone()
        if count and (first, last) != (1, count):
            raise Damage(f"is damaged (rows of its {table} are missing)")
    if changed := differing_tables(db, checksums):
        raise Damage(f"is damaged (its {' and '.join(changed)} are not as they were written)")
    if not has_current_checksums(db) and not _makes_sense(read_state(db, Path)):
        raise Damage(UNREADABLE_ROW)


def _makes_sense(state: State) -> bool:
    """Whether everything can be derived from the state. Without checksums, that is the most that can be asked."""
    try:
        _ = state.graph, state.model.linking and state.model.linking.link_threshold(np.ones(1), np.ones(1, int))
        scores_are_numbers = all(0 <= score.p <= 1 for score in state.scores)
        return scores_are_numbers and all(entry.key and entry.image_id for entry in state.added)
    except (ValueError, TypeError, LookupError, AttributeError):
        return False


def _checksum(db: sqlite3.Connection, table: str, start: Checksum = NO_ROWS, limit: int = -1) -> Checksum:
    """`start`, extended by the rows that follow it: all of them, or at most `limit`.

    Rows are only ever added, or deleted all at once. So SQLite numbers them from 1 without a gap.
    """
    query = f"SELECT * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    rows = db.execute(query, (start.rows, limit)).fetchall()
    text = "".join(map(ascii, rows))  # `repr` depends on the Unicode version of the Python that runs
    return Checksum(start.rows + len(rows), zlib.crc32(text.encode(), start.crc))
