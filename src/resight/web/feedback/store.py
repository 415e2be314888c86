"""A folder of the pairs that a service kept, and of their labels.

`feedback.db` is a SQLite database, which the service's workers and the review app share. `photos/` has each photo once,
under the hash of its content.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from resight.data.annotation import Annotation
from resight.data.photos import read_file
from resight.features.pairs import Pair
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import write_whole
from resight.verifier import Verdict

DATABASE = "feedback.db"
FORMAT_VERSION = 1
BUSY_TIMEOUT_SECONDS = 20
#: What a pair counts for against the size cap, besides its photos and its cells.
ROW_BYTES = 500
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS photos (sha256 TEXT PRIMARY KEY, bytes INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS pairs (
        id TEXT PRIMARY KEY, model_version TEXT NOT NULL, decision TEXT NOT NULL, sampled INTEGER NOT NULL,
        a TEXT NOT NULL, b TEXT NOT NULL, cells TEXT NOT NULL, bytes INTEGER NOT NULL, kept_at TEXT NOT NULL,
        label TEXT, photobomb INTEGER, labelled_by TEXT, labelled_at TEXT
    );
    CREATE INDEX IF NOT EXISTS pairs_by_a ON pairs (a);
    CREATE INDEX IF NOT EXISTS pairs_by_b ON pairs (b);
    CREATE INDEX IF NOT EXISTS open_pairs ON pairs (sampled) WHERE labelled_at IS NULL;
    CREATE TABLE IF NOT EXISTS total (bytes INTEGER NOT NULL);
    INSERT INTO total SELECT 0 WHERE NOT EXISTS (SELECT * FROM total);
    PRAGMA user_version = {FORMAT_VERSION};
"""
_KEPT_COLUMNS = "id, a, b, cells, label, photobomb"


class KeptPair(NamedTuple):
    """A pair in the folder."""

    id: str  # of the verdict on it
    rows: tuple[dict[str, str], dict[str, str]]  # each photo's annotation columns, with its `path`
    label: str | None
    photobomb: bool | None


class Full(ResightError):
    """The pairs that may not be deleted leave no room for another."""


@dataclass(frozen=True)
class FeedbackStore:
    """A feedback folder. Any number of threads and processes may use it at once."""

    folder: Path

    @property
    def exists(self) -> bool:
        """Whether the folder is one."""
        return (self.folder / DATABASE).is_file()

    def create(self) -> None:
        """Make the folder, unless it is one already. Raises `InputError` if it holds other things."""
        try:
            if not self.exists:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if any(not entry.name.startswith((".", "lost+found", DATABASE)) for entry in self.folder.iterdir()):
                    raise InputError(f"{self.folder} holds other things. Give the feedback a folder of its own.")
                (self.folder / DATABASE).touch()
        except OSError as error:
            raise InputError(f"Cannot keep feedback in {self.folder}: {error.strerror}.") from error
        with self._connection() as db:
            db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")

    def keep(self, verdict_id: str, pair: Pair, verdict: Verdict, sampled: bool, max_bytes: float) -> None:
        """Add a pair, unless it is there. `sampled` says that it was drawn at random.

        To make room, the oldest pairs without a label go, and those of the sample last. Raises `Full` if that is not
        enough, and then deletes nothing.
        """
        contents = {annotation.photo.sha256: read_file(annotation.photo) for annotation in pair}
        cells = json.dumps([_cells_of(annotation) for annotation in pair])
        a, b = (annotation.photo.sha256 for annotation in pair)
        size = ROW_BYTES + len(cells)
        row = verdict_id, verdict.model_version, verdict.decision, sampled, a, b, cells, size, _now()
        with self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            if not db.execute(
                "INSERT OR IGNORE INTO pairs VALUES (?,?,?,?,?,?,?,?,?,NULL,NULL,NULL,NULL)", row
            ).rowcount:
                return
            for sha256, content in contents.items():
                if db.execute("INSERT OR IGNORE INTO photos VALUES (?, ?)", (sha256, len(content))).rowcount:
                    size += len(content)
            db.execute("UPDATE total SET bytes = bytes + ?", [size])
            unused = self._make_room(db, max_bytes, verdict_id, sampled)
            for sha256, content in contents.items():
                if not self._path_of(sha256).exists():
                    write_whole(self._path_of(sha256), content, durable=True)
            db.commit()
            if unused:
                self._delete_files(db, unused)

    def label(self, verdict_id: str, label: str, photobomb: bool | None, by: str = "", replace: bool = True) -> bool:
        """Give a pair its label. Returns False if it is not kept, or has a label that is not to be replaced."""
        update = """
            UPDATE pairs SET label = ?, photobomb = ?, labelled_by = ?, labelled_at = ?
            WHERE id = ? AND (? OR labelled_at IS NULL)
        """
        with self._connection() as db:
            return bool(db.execute(update, (label, photobomb, by, _now(), verdict_id, replace)).rowcount)

    def unlabel(self, verdict_id: str, by: str) -> bool:
        """Take back the label that this person gave a pair. Returns False if the pair has no label of theirs."""
        update = """
            UPDATE pairs SET label = NULL, photobomb = NULL, labelled_by = NULL, labelled_at = NULL
            WHERE id = ? AND labelled_by = ?
        """
        with self._connection() as db:
            return bool(db.execute(update, (verdict_id, by)).rowcount)

    def pair(self, verdict_id: str) -> KeptPair | None:
        """The pair with this id, if it is kept."""
        return next(iter(self._pairs("id = ?", verdict_id)), None)

    def labelled(self) -> list[KeptPair]:
        """The pairs that have a label, with the latest answer first."""
        return self._pairs("labelled_at IS NOT NULL ORDER BY labelled_at DESC")

    def unlabelled(self, limit: int) -> list[KeptPair]:
        """The first few pairs to ask about: the sample and then the others, each with the newest first."""
        return self._pairs("labelled_at IS NULL ORDER BY sampled DESC, rowid DESC LIMIT ?", limit)

    def counts(self) -> tuple[int, int]:
        """How many pairs have a label, and how many have none."""
        with self._connection() as db:
            return db.execute("SELECT count(labelled_at), count(*) - count(labelled_at) FROM pairs").fetchone()

    def sample_of(self, model_version: str) -> Counter[tuple[str, str | None]]:
        """How many pairs of a model's random sample have each decision and label. One with no label has None."""
        query = "SELECT decision, label, count(*) FROM pairs WHERE sampled AND model_version = ? GROUP BY 1, 2"
        with self._connection() as db:
            return Counter({(decision, label): count for decision, label, count in db.execute(query, [model_version])})

    def _make_room(self, db: sqlite3.Connection, max_bytes: float, new_id: str, is_sampled: bool) -> list[str]:
        """Delete pairs until the rest fit, and return the hashes of the photos that no pair has any more."""
        oldest = """
            SELECT id, a, b, bytes FROM pairs WHERE labelled_at IS NULL AND sampled <= ? AND id != ?
            ORDER BY sampled, rowid LIMIT 1
        """
        unused = """
            DELETE FROM photos WHERE sha256 IN (?, ?) AND NOT EXISTS (SELECT * FROM pairs WHERE a = sha256 OR b =
            sha256) RETURNING sha256, bytes
        """
        deleted: list[str] = []
        while db.execute("SELECT bytes FROM total").fetchone()[0] > max_bytes:
            found = db.execute(oldest, (is_sampled, new_id)).fetchone()
            if found is None:
                raise Full(f"{self.folder} is full, so some pairs are not kept. Raise RESIGHT_FEEDBACK_MB.")
            verdict_id, a, b, size = found
            db.execute("DELETE FROM pairs WHERE id = ?", [verdict_id])
            photos = dict(db.execute(unused, (a, b)))
            db.execute("UPDATE total SET bytes = bytes - ?", [size + sum(photos.values())])
            deleted += photos
        return deleted

    def _delete_files(self, db: sqlite3.Connection, hashes: Sequence[str]) -> None:
        """Delete these photos, but for any that another process has just kept again."""
        db.execute("BEGIN IMMEDIATE")
        for sha256 in hashes:
            if not db.execute("SELECT * FROM photos WHERE sha256 = ?", [sha256]).fetchone():
                self._path_of(sha256).unlink(missing_ok=True)

    def _pairs(self, condition: str, *values: object) -> list[KeptPair]:
        with self._connection() as db:
            rows = db.execute(f"SELECT {_KEPT_COLUMNS} FROM pairs WHERE {condition}", values).fetchall()
        return list(map(self._as_pair, rows))

    def _as_pair(self, row: Sequence[str]) -> KeptPair:
        verdict_id, a, b, cells, label, photobomb = row
        first, second = json.loads(cells)
        rows = first | {"path": str(self._path_of(a))}, second | {"path": str(self._path_of(b))}
        return KeptPair(verdict_id, rows, label, None if photobomb is None else bool(photobomb))

    def _path_of(self, sha256: str) -> Path:
        return self.folder.absolute() / "photos" / sha256

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A connection on which each statement is saved at once. A transaction that is left open is rolled back."""
        if not self.exists:
            raise InputError(f"{self.folder} holds no feedback. Give the folder of `resight serve --feedback`.")
        try:
            with closing(sqlite3.connect(self.folder / DATABASE, BUSY_TIMEOUT_SECONDS, isolation_level=None)) as db:
                if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise InputError(f"{self.folder} was written by a newer resight. Upgrade to use it.")
                yield db
        except (sqlite3.Error, OSError) as error:
            raise ResightError(f"Cannot use the feedback in {self.folder}: {error}.") from error


def _cells_of(annotation: Annotation) -> dict[str, str]:
    """The columns that a model may read, spelt in one way, so that the rows of all clients can share a table.

    A client's names for animals and encounters are not among them, since the training table's may mean others.
    """
    latitude, longitude = annotation.place or (None, None)
    values = {
        "bbox": annotation.bbox and json.dumps(annotation.bbox),
        "theta": annotation.theta or None,
        "spine": annotation.spine and json.dumps(annotation.spine),
        "viewpoint": annotation.viewpoint,
        "quality": annotation.quality,
        "time": annotation.time and annotation.time.isoformat(),
        "latitude": latitude,
        "longitude": longitude,
        "species": annotation.species,
    }
    return dict(annotation.other_cells) | {column: str(value) for column, value in values.items() if value is not None}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
