"""Which of a catalogue's photos and masks are lost: missing, unreadable, or no longer the file that was added."""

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

REMEMBERED_FILES = 200_000


def file_sha256(path: Path) -> str | None:
    """From the file's bytes. None if it cannot be read."""
    try:
        return _sha256(path)
    except (OSError, ValueError):
        return None


def path_of(photo: Photo) -> Path:
    """The file of a photo that is no upload."""
    assert isinstance(photo.source, Path)
    return photo.source


def holds(path: Path, photo: Photo, cache: Cache) -> bool:
    """Whether the file is that photo. It is read again only when its size or times have changed."""
    try:
        stat = path.stat()
        return _remembered_sha256(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns), cache) == photo.sha256
    except (OSError, ValueError):
        return False


def lost_entries(entries: Iterable[Entry], cache: Cache) -> list[Entry]:
    """The annotations whose photo or mask is lost."""
    return [entry for entry in entries if not all(holds(path_of(file), file, cache) for file in entry.files)]


def lost_note(lost: Sequence[Entry], consequence: str) -> str:
    """Names the annotations, says what follows for them, and how to get them back."""
    folder = path_of(lost[0].photo).parents[2]
    return (
        f"The catalogue's photo or mask is missing or damaged for {len(lost):,} annotation(s): "
        f"{some(entry.cells['image_id'] for entry in lost)}. {consequence} To restore them, add their table again, "
        f"or run `{repair_command(folder)}`, with `--images DIR` if the originals have moved."
    )


def repair_command(folder: Path) -> str:
    return f"resight check {shlex.quote(os.fspath(folder))} --repair"


@lru_cache(maxsize=REMEMBERED_FILES)
def _remembered_sha256(path: Path, stamp: tuple[int, ...], cache: Cache) -> str:
    stored = cache.fetch("checksums", digest(str(path), stamp), lambda: {"sha256": np.array(_sha256(path))})
    return str(stored["sha256"])


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
