"""Which of a catalogue's photos and masks are lost: missing, unreadable, or no longer the file that was added.

A lost photo stops nothing. Its sightings and answers stay, and searches go on without it until it is restored.
"""

import hashlib
import os
import shlex
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from resight.catalogue.records import Entry
from resight.data.faults import some
from resight.data.photos import Photo
from resight.runtime.cache import Cache, digest

#: How many files' checksums a process keeps in memory. Beyond that, they come from the cache on disk.
REMEMBERED_FILES = 200_000
Stamp = tuple[int, ...]  # a file's size and times, which change when the file does


def file_stamp(path: Path) -> Stamp:
    """The file's size and times. Raises `OSError` if there is no such file."""
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def file_sha256(path: Path) -> str | None:
    """The SHA-256 of the file's bytes, read afresh, or None if it cannot be read."""
    try:
        return _sha256(path)
    except (OSError, ValueError):
        return None


def path_of(photo: Photo) -> Path:
    """The file of a photo, which must not be an upload."""
    assert isinstance(photo.source, Path)
    return photo.source


def is_file_of(path: Path, photo: Photo, cache: Cache) -> bool:
    """Whether the file is that photo. It is read again only when its size or times have changed."""
    try:
        return _remembered_sha256(path, file_stamp(path), cache) == photo.sha256
    except (OSError, ValueError):
        return False


def is_lost(photo: Photo, cache: Cache) -> bool:
    """Whether the photo's own file is missing or damaged."""
    return not is_file_of(path_of(photo), photo, cache)


def lost_entries(entries: Iterable[Entry], cache: Cache) -> list[Entry]:
    """The annotations whose photo or mask is lost."""
    return [entry for entry in entries if any(is_lost(file, cache) for file in entry.files)]


def lost_note(lost: Sequence[Entry], consequence: str) -> str:
    """A note that names the lost annotations, says what follows for them, and tells how to get them back."""
    folder = path_of(lost[0].photo).parents[2]  # above photos/<two digits>/<file>
    return (
        f"The catalogue's photo or mask is missing or damaged for {len(lost):,} annotation(s): "
        f"{some(entry.image_id for entry in lost)}. {consequence} To restore them, add their table again, "
        f"or run `{repair_command(folder)}`, with `--images DIR` if the originals have moved."
    )


def repair_command(folder: Path) -> str:
    """The shell command that repairs the catalogue in `folder`."""
    return f"resight check {shlex.quote(os.fspath(folder))} --repair"


@lru_cache(maxsize=REMEMBERED_FILES)
def _remembered_sha256(path: Path, stamp: Stamp, cache: Cache) -> str:
    stored = cache.fetch("checksums", digest(str(path), stamp), lambda: {"sha256": np.array(_sha256(path))})
    return str(stored["sha256"])


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
