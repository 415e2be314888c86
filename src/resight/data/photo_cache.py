"""Opening photos through the cache, so that each is checked only once.

`photos.open_photo` decodes the whole file, and a large catalogue would spend that time again on every search. The
cache keeps the resulting `Photo`: for a file by its path, size and times, and for an upload by its content.

Files are opened while a table is read, which needs no verifier. So their records, with the EXIF time and place, always
go to the user's cache, `Cache.default()`, even for a verifier that has another cache or none. Only `RESIGHT_CACHE` and
`RESIGHT_CACHE_GB` change that. An upload's record goes to the cache that the service gives.
"""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from resight.data.photos import MAX_PIXELS, Photo, open_photo
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError

#: A part of every key. Raise it when `open_photo` would say something else about the same file.
VERSION = 3
#: Photos that are also remembered in memory, where they are small records. More would only serve larger tables.
MAX_REMEMBERED = 200_000


def open_file(path: Path) -> Photo:
    """Return the checked photo at a path, with an absolute `source`. Raises `InputError` as `open_photo` does."""
    try:
        stat = path.stat()
    except OSError as error:
        raise InputError(f"cannot be opened ({error.strerror})") from error
    return _open_stamped(path.absolute(), (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))


def open_upload(content: bytes, cache: Cache, max_pixels: float = MAX_PIXELS) -> Photo:
    """Return the checked photo that a request holds. Raises `InputError` as `open_photo` does."""
    key = digest(VERSION, hashlib.sha256(content).hexdigest(), max_pixels)
    return _fetch(content, key, cache, max_pixels)


@lru_cache(maxsize=MAX_REMEMBERED)
def _open_stamped(path: Path, stamp: tuple[int, int, int]) -> Photo:
    """Open a file whose `stamp` changes whenever it is written."""
    return _fetch(path, digest(VERSION, str(path), stamp), Cache.default(), MAX_PIXELS)


def _fetch(source: Path | bytes, key: str, cache: Cache, max_pixels: float) -> Photo:
    def check() -> Arrays:
        return {"facts": np.array(open_photo(source, max_pixels).to_json().encode())}

    facts = cache.fetch("photos", key, check)["facts"].item()
    return Photo.from_json(facts, source)
