"""The tables of a catalogue's database, and the checksums that show whether it is as it was written.

SQLite notices a broken page, but not a changed letter. So the table `checksums` has a running CRC of each other table,
which every transaction extends by the rows that it adds. Earlier releases neither write nor mind that table.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from resight.catalogue.records import Adopted, Decision, Entry, Score, Scores, Search, latest_searches
from resight.catalogue.state import State
from resight.data.photos import Photo
from resight.model.linking import Linking

FORMAT_VERSION = 1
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
)
CHECKSUMS_SCHEMA = "CREATE TABLE checksums (name TEXT, rows INT, crc INT)"
APPEND_ONLY = ("acts", "models", "decisions")
TABLES = (*APPEND_ONLY, "annotations", "searches", "scores")

#: SQLite's errors that come from the disk or from another process, and say nothing about the file's content.
CIRCUMSTANCES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}
#: In SQLite's header. With a value above 2 the file reads as usual, and refuses every write.
WRITE_VERSION_OFFSET = 18


class Damage(Exception):
    """A database is not as it was written. The message goes on from the file's name, as in "is empty"."""


class Checksum(NamedTuple):
    """Of a table's first rows."""

    rows: int = 0
    crc: int = 0


Checksums = dict[str, Checksum]  # by table


@contextmanager
def transaction(path: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """Commits if the block ends well. Raises `Damage` for the errors of SQLite that the file's content causes."""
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
        if primary_code in CIRCUMSTANCES:
            raise
        raise Damage(f"is damaged ({str(error)[:80]})") from error


def create_tables(db: sqlite3.Connection) -> None:
    for statement in SCHEMA:
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def format_version(db: sqlite3.Connection) -> int:
    """0 until the tables have been created."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def revision(db: sqlite3.Connection) -> int:
    """The number of the latest transaction."""
    return int(db.execute("SELECT max(id) FROM acts").fetchone()[0] or 0)


def stored_checksums(db: sqlite3.Connection, schema: str = "main") -> Checksums:
    """Empty for a database that only earlier releases have written."""
    if not db.execute(f"SELECT 1 FROM {schema}.sqlite_master WHERE name = 'checksums'").fetchone():
        return {}
    stored = {name: Checksum(rows, crc) for name, rows, crc in db.execute(f"SELECT * FROM {schema}.checksums")}
    numbers = [number for checksum in stored.values() for number in checksum]
    if stored.keys() != set(TABLES) or not all(isinstance(number, int) for number in numbers):
        raise Damage("is damaged (its checksums cannot be read)")
    return stored


def has_current_checksums(db: sqlite3.Connection) -> bool:
    """False if an earlier release made the latest change."""
    return stored_checksums(db).get("acts", Checksum()).rows == revision(db)


def update_checksums(db: sqlite3.Connection, schema: str, rewritten: Collection[str]) -> Checksums:
    """Take in the rows that were added, and all rows of the `rewritten` tables. Returns what it stores."""
    stored = stored_checksums(db, schema)
    if not stored:
        db.execute(CHECKSUMS_SCHEMA.replace("checksums", f"{schema}.checksums"))
    updated = {}
    for table in TABLES:
        start = Checksum() if table in rewritten else stored[table]
        updated[table] = _checksum(db, f"{schema}.{table}", start)
    db.execute(f"DELETE FROM {schema}.checksums")
    rows = [(table, *checksum) for table, checksum in updated.items()]
    db.executemany(f"INSERT INTO {schema}.checksums VALUES (?, ?, ?)", rows)
    return updated


def differing_tables(db: sqlite3.Connection, checksums: Checksums) -> list[str]:
    """The tables that do not fit the checksums. If those are of an earlier revision, only older rows are compared."""
    if not checksums:
        return []
    if checksums["acts"].rows < revision(db):
        return [name for name in APPEND_ONLY if _checksum(db, name, limit=checksums[name].rows) != checksums[name]]
    return [name for name in TABLES if _checksum(db, name) != checksums[name]]


def verify(db: sqlite3.Connection) -> None:
    """Raise `Damage` unless the pages, the tables' definitions and all rows are sound."""
    if format_version(db) == 0:
        raise Damage("is empty")
    if format_version(db) != FORMAT_VERSION or db.serialize()[WRITE_VERSION_OFFSET] > 2:
        raise Damage("is damaged (its header has changed)")
    if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise Damage("is damaged (its pages do not fit together)")

    checksums = stored_checksums(db)
    expected = {*SCHEMA, CHECKSUMS_SCHEMA} if checksums else set(SCHEMA)
    if not expected <= {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")}:
        raise Damage("is damaged (a table's definition has changed)")
    for table in ("acts", "annotations", "decisions"):
        count, first, last = db.execute(f"SELECT count(*), min(id), max(id) FROM {table}").fetchone()
        if count and (first, last) != (1, count):
            raise Damage(f"is damaged (rows of its {table} are missing)")
    if changed := differing_tables(db, checksums):
        raise Damage(f"is damaged (its {' and '.join(changed)} are not as they were written)")
    if not has_current_checksums(db):
        _verify_by_reading(db)


def read_state(db: sqlite3.Connection, photo_file: Callable[[str], Path]) -> State:
    """`photo_file` gives the path of a photo from its SHA-256."""

    def photo(facts: str) -> Photo:
        return Photo.from_json(facts, photo_file(json.loads(facts)["sha256"]))

    key, version, linking = db.execute("SELECT key, version, linking FROM models ORDER BY rowid DESC").fetchone()
    return State(
        revision(db),
        Adopted(key, version, linking and Linking(**json.loads(linking))),
        [
            Entry(k, act, photo(facts), mask and photo(mask), json.loads(cells), tuple(json.loads(same)))
            for k, act, facts, mask, cells, same in db.execute("SELECT * FROM annotations ORDER BY id")
        ],
        [Decision(*row) for row in db.execute("SELECT * FROM decisions ORDER BY id")],
        latest_searches(Search(*row) for row in db.execute("SELECT * FROM searches ORDER BY rowid")),
        Scores(map(Score._make, db.execute("SELECT * FROM scores"))),
    )


def _verify_by_reading(db: sqlite3.Connection) -> None:
    """Without checksums, the most that can be asked is that every row makes sense."""
    try:
        state = read_state(db, Path)
        named = all(entry.key and entry.cells["image_id"] for entry in state.added)
        sensible = named and state.levels and state.leads is not None
    except (ValueError, TypeError, LookupError, AttributeError):
        sensible = False
    if not sensible:
        raise Damage("is damaged (a row cannot be read)")


def _checksum(db: sqlite3.Connection, table: str, start: Checksum = Checksum(), limit: int = -1) -> Checksum:  # noqa: B008
    """`start`, extended by the rows that follow it: all of them, or at most `limit`."""
    rows = db.execute(f"SELECT * FROM {table} ORDER BY rowid LIMIT ? OFFSET ?", (limit, start.rows)).fetchall()
    text = "".join(map(ascii, rows))  # `repr` depends on the Unicode version of the Python that runs
    return Checksum(start.rows + len(rows), zlib.crc32(text.encode(), start.crc))
