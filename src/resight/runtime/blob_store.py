"""Large files in the cache. Each is named by its checksum and never changes, so it is safe to map."""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from resight.runtime.cache import warn_unwritable
from resight.runtime.errors import ResightError
from resight.runtime.eviction import trim
from resight.runtime.files import write_whole


@dataclass(frozen=True)
class BlobStore:
    """Lists of files, each list under a name. With no folder, nothing is kept."""

    folder: Path | None
    max_bytes: float
    read_only: bool = False

    def files(self, name: str) -> list[Path]:
        """What was committed under that name, or nothing if any of it is missing or damaged."""
        if self.folder is None:
            return []
        with suppress(OSError, ValueError, AttributeError):
            stamps = {
                self.folder / each: stamp for each, stamp in json.loads((self.folder / name).read_bytes()).items()
            }
            if all(_stamp(path) == stamp or _checksum(path) == path.name for path, stamp in stamps.items()):
                with suppress(OSError):
                    for path in [*stamps, self.folder / name]:
                        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
                return list(stamps)
        return []

    def put(self, write: Callable[[BinaryIO], object]) -> Path | None:
        """A new file, if it can be kept."""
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
        """List the files, if all were kept. Then delete those that they replace, and others' beyond the cap."""
        kept = [path for path in paths if path]
        if self.folder and len(kept) == len(paths):
            with suppress(ResightError, OSError):  # Windows keeps a file while it is mapped
                write_whole(self.folder / name, json.dumps({path.name: _stamp(path) for path in kept}).encode())
                for path in set(replaced) - set(kept):
                    path.unlink()
            trim(self.folder, self.max_bytes, spared={self.folder / name, *kept})


def _stamp(path: Path) -> list[int]:
    """While this stays the same, gigabytes need not be read again for their checksum."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:40]
