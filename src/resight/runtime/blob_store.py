"""A store for files that are too large for `Cache`, such as the parts of a search index.

Each file, or blob, is named by its checksum and never changes, so it is safe to map into memory while another
process updates the store. A small JSON manifest lists the blobs that belong together. To store something, `put` each
blob and then `commit` the list under a name. `files` gives the list back.
"""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from resight.runtime.cache import warn_unwritable
from resight.runtime.errors import ResightError
from resight.runtime.eviction import trim
from resight.runtime.files import write_whole

#: Hexadecimal digits of the SHA-256 in a blob's name. Fewer would risk collisions, and more would lengthen paths.
CHECKSUM_DIGITS = 40


@dataclass(frozen=True)
class BlobStore:
    """Named lists of immutable files in one folder. With no folder, nothing is kept."""

    folder: Path | None
    max_bytes: float  # the list that was committed last is kept even if it is larger
    read_only: bool = False  # nothing is then added, listed or deleted

    def files(self, name: str) -> list[Path]:
        """Return the blobs that were committed under `name`, or an empty list if any is missing or damaged."""
        if self.folder is None:
            return []
        manifest = self.folder / name
        with suppress(OSError, ValueError, AttributeError):  # the manifest is missing, or is not a JSON object
            listed = json.loads(manifest.read_bytes())
            stamps = {self.folder / blob_name: stamp for blob_name, stamp in listed.items()}
            if all(_is_intact(blob, stamp) for blob, stamp in stamps.items()):
                _mark_as_used([*stamps, manifest])
                return list(stamps)
        return []

    def put(self, write: Callable[[BinaryIO], object]) -> Path | None:
        """Store what `write` writes to the file that it is given. Return the blob, or None if it cannot be kept."""
        if self.folder is None or self.read_only:
            return None
        partial = self.folder / f".{uuid.uuid4().hex}.partial"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                write(file)
            return partial.replace(self.folder / _checksum(partial))
        except OSError:
            warn_unwritable(self.folder.parent)
            return None
        finally:
            with suppress(OSError):
                partial.unlink()

    def commit(self, name: str, paths: Sequence[Path | None], replaced: Sequence[Path] = ()) -> None:
        """List the results of `put` under `name`. Nothing happens if one is None, or the store is read-only.

        The `replaced` blobs that are no longer listed are then deleted, and so are the least recently used other
        files, until the store fits `max_bytes`.
        """
        blobs = [path for path in paths if path]
        if self.folder is None or self.read_only or len(blobs) < len(paths):
            return
        manifest = self.folder / name
        with suppress(ResightError, OSError):  # Windows refuses to delete a file while it is mapped
            stamps = {blob.name: _stamp(blob) for blob in blobs}
            write_whole(manifest, json.dumps(stamps).encode())
            for blob in set(replaced) - set(blobs):
                blob.unlink()
        trim(self.folder, self.max_bytes, spared={manifest, *blobs})


def _is_intact(blob: Path, committed_stamp: list[int]) -> bool:
    """Whether a blob still holds what was committed. An unchanged stamp saves reading gigabytes for the checksum."""
    return _stamp(blob) == committed_stamp or _checksum(blob) == blob.name


def _mark_as_used(paths: Iterable[Path]) -> None:
    """Set the access times, which eviction goes by. The modification times stay, since the stamps hold them."""
    with suppress(OSError):
        for path in paths:
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def _stamp(path: Path) -> list[int]:
    """A file's size in bytes and its modification time in nanoseconds."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:CHECKSUM_DIGITS]
