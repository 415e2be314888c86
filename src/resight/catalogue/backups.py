"""The copies of a catalogue's database.

The mirror is changed in the same transaction as the database, so it has every answer that was acknowledged. Snapshots
are earlier states, for when both are damaged. Nothing is copied before it has been verified.
"""

import shutil
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

from resight.catalogue import database
from resight.catalogue.database import Damage
from resight.runtime.files import write_whole

SNAPSHOTS_KEPT = 3
SNAPSHOT_EVERY = 50  # transactions: some minutes of review


@dataclass(frozen=True)
class Backups:
    folder: Path

    @property
    def mirror(self) -> Path:
        return self.folder / "catalogue-latest.db"

    def snapshots(self) -> dict[int, Path]:
        """By revision, newest first."""
        found = {}
        for path in self.folder.glob("catalogue-*.db"):
            if (number := path.stem.removeprefix("catalogue-")).isdecimal():
                found[int(number)] = path
        return dict(sorted(found.items(), reverse=True))

    def copies(self) -> list[Path]:
        """Those that exist, newest first."""
        return [path for path in (self.mirror, *self.snapshots().values()) if path.is_file()]

    def mirrors(self, db: sqlite3.Connection) -> bool:
        """Whether the mirror states the same checksums as `db`. That is quick, and does not verify its rows."""
        return database.has_current_checksums(db) and _checksums_in(self.mirror) == database.stored_checksums(db)

    def require_nothing_newer(self, db: sqlite3.Connection) -> None:
        """Raise `Damage` if a sound copy has changes that `db` lacks, as when an old file has taken its place."""
        if self.mirrors(db):
            return
        for copy in self.copies():
            if database.differing_tables(db, _checksums_in(copy)) and not damage_in(copy):
                raise Damage(
                    f"lacks changes that its copy {copy.name} has (if you put it there on purpose, move "
                    f"{self.folder} away)"
                )

    def snapshot_is_due(self, revision: int) -> bool:
        newest = max(self.snapshots(), default=None)
        return newest is None or revision - newest >= SNAPSHOT_EVERY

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
        for each in (path, _journal(path)):
            if each.exists():
                each.rename(folder / each.name)
        return folder / path.name


def write_copy(db: sqlite3.Connection, path: Path) -> None:
    """Replace `path` by a copy of `db`. Raises `Damage`, and leaves `path` alone, if `db` is not sound."""
    database.verify(db)
    _journal(path).unlink(missing_ok=True)  # SQLite would roll the old file's journal back into the new one
    write_whole(path, db.serialize(), durable=True)


def damage_in(path: Path) -> str | None:
    """What is wrong with a database file, as in "is empty", or None if it is sound."""
    try:
        with database.transaction(path) as db:
            database.verify(db)
    except Damage as damage:
        return str(damage)
    except sqlite3.DatabaseError as error:
        return f"cannot be read ({error})"
    return None


def _checksums_in(path: Path) -> database.Checksums:
    """Empty if they cannot be read."""
    with suppress(Damage, sqlite3.DatabaseError), database.transaction(path) as db:
        return database.stored_checksums(db)
    return {}


def _journal(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")
