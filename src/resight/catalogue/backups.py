"""The copies of a catalogue's database, from which `resight check --repair` restores it.

The mirror is changed in the same transaction as the database, so it has every answer that was acknowledged. Snapshots
are earlier states, for when both are damaged. Nothing is copied before it has been verified.
"""

import shutil
import sqlite3
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from tempfile import mkdtemp

from resight.catalogue import database
from resight.catalogue.database import Damage
from resight.catalogue.state import State
from resight.runtime.files import write_whole

#: Each snapshot is as large as the database, and only the newest sound one is ever restored.
SNAPSHOTS_KEPT = 3
#: The transactions between snapshots. It is some minutes of review, which is what losing the mirror too would cost.
SNAPSHOT_EVERY = 50
#: A snapshot takes time in proportion to the catalogue, so it also waits until that has grown by this share.
SNAPSHOT_GROWTH = 0.01


@dataclass(frozen=True)
class Backups:
    """A catalogue's `backups/` folder: the mirror, the snapshots, and damaged files that were set aside."""

    folder: Path

    @property
    def mirror(self) -> Path:
        """The path of the mirror, which may not exist yet."""
        return self.folder / "catalogue-latest.db"

    def snapshots(self) -> dict[int, Path]:
        """The path of each snapshot by its revision, newest first."""
        found = {}
        for path in self.folder.glob("catalogue-*.db"):
            number = path.stem.removeprefix("catalogue-")
            if number.isdecimal():
                found[int(number)] = path
        return dict(sorted(found.items(), reverse=True))

    def copies(self) -> list[Path]:
        """The paths of the mirror and the snapshots that exist, newest first."""
        return [path for path in (self.mirror, *self.snapshots().values()) if path.is_file()]

    def is_mirrored(self, db: sqlite3.Connection) -> bool:
        """Whether the mirror states the same checksums as `db`. That is quick, and does not verify its rows."""
        return database.has_current_checksums(db) and _checksums_in(self.mirror) == database.stored_checksums(db)

    def require_nothing_newer(self, db: sqlite3.Connection) -> None:
        """Raise `Damage` if a sound copy has changes that `db` lacks, as when an old file has taken its place."""
        if self.is_mirrored(db):
            return
        for copy in self.copies():
            if database.differing_tables(db, _checksums_in(copy)) and not damage_in(copy):
                raise Damage(
                    f"lacks changes that its copy {copy.name} has (if you put it there on purpose, move "
                    f"{self.folder} away)"
                )

    def snapshot_is_due(self, state: State, transactions: int | None = None) -> bool:
        """Whether there is no snapshot yet, or the newest is so many transactions and enough growth behind."""
        newest = max(self.snapshots(), default=None)
        if newest is None:
            return True
        events_then = bisect_right(state.history, newest, key=attrgetter("transaction"))
        entries_then = bisect_right(state.added, newest, key=attrgetter("transaction"))
        has_grown = 1 + len(state.history) + len(state.added) >= (1 + SNAPSHOT_GROWTH) * (events_then + entries_then)
        return has_grown and state.revision - newest >= (transactions or SNAPSHOT_EVERY)

    def take_snapshot(self, db: sqlite3.Connection) -> None:
        """Copy `db`, unless this revision has its snapshot, and delete the oldest ones."""
        revision = database.revision(db)
        if revision not in self.snapshots():
            write_copy(db, self.folder / f"catalogue-{revision:06}.db")
        for path in list(self.snapshots().values())[SNAPSHOTS_KEPT:]:
            path.unlink(missing_ok=True)

    def set_aside(self, path: Path) -> Path:
        """Move a damaged file, with any journal of SQLite's, to a new folder. Returns where it is now."""
        self.folder.mkdir(exist_ok=True)
        folder = Path(mkdtemp(prefix=f"damaged-{datetime.now(UTC):%Y-%m-%d}-", dir=self.folder))
        shutil.copymode(self.folder, folder)
        for file in (path, _journal(path)):
            if file.exists():
                file.rename(folder / file.name)
        return folder / path.name


def write_copy(db: sqlite3.Connection, path: Path) -> None:
    """Replace `path` by a copy of `db`. Raises `Damage`, and leaves `path` alone, if `db` is not sound."""
    database.verify(db)
    _journal(path).unlink(missing_ok=True)  # SQLite would roll the old file's journal back into the new one
    write_whole(path, db.serialize(), durable=True)


def damage_in(path: Path) -> str | None:
    """What is wrong with a database file, as in "is empty", or None if it is sound."""
    try:
        with database.connect(path) as db:
            database.verify(db)
    except Damage as damage:
        return str(damage)
    except sqlite3.DatabaseError as error:
        return f"cannot be read ({error})"
    return None


def _checksums_in(path: Path) -> database.Checksums:
    """The checksums that a database file states. Empty if they cannot be read."""
    with suppress(Damage, sqlite3.DatabaseError), database.connect(path) as db:
        return database.stored_checksums(db)
    return {}


def _journal(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")
