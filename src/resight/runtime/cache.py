"""A cache of arrays on disk, so that no journey describes a photo or compares a pair twice.

Callers use `Cache.fetch`, with a key that `digest` computes from everything that the result depends on. So an entry
never goes stale. The cache is capped in size, any number of processes may use it at once, and it is safe to delete
at any time. A damaged entry is a miss.
"""

import hashlib
import json
import logging
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from platformdirs import user_cache_path

from resight.runtime.arrays import Arrays
from resight.runtime.errors import InputError, ResightError
from resight.runtime.eviction import BLOCK_BYTES, trim
from resight.runtime.files import write_whole
from resight.runtime.workers import computed

#: How often, on average, the cache is trimmed while `max_bytes` of entries are written. More trims hold the cap more
#: closely, but each one visits every file.
TRIMS_PER_CAP = 40
#: The fraction of the cap that a trim leaves, so that what is written before the next trim still fits.
TRIMMED_FRACTION = 0.9
_CHECKSUM_BYTES = 4  # an entry starts with a CRC-32


def digest(*parts: object) -> str:
    """Return a key of 32 hexadecimal digits for the parts.

    It hashes their `repr`, which must therefore state them in full. That of text, numbers, `Learned` records, and
    tuples and dataclasses of those does. That of a large array does not.
    """
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    """A folder with one file per entry. With no folder, nothing that is fetched through it is kept.

    The records of photo files go to `Cache.default()`, whichever cache a verifier has. See `data.photo_cache`.
    """

    folder: Path | None = None
    max_bytes: float = 10e9

    @classmethod
    def default(cls) -> "Cache":
        """Return the user's cache, whose folder and size `RESIGHT_CACHE` and `RESIGHT_CACHE_GB` may set."""
        folder = Path(os.environ.get("RESIGHT_CACHE") or user_cache_path("resight"))
        gigabytes = os.environ.get("RESIGHT_CACHE_GB") or "10"
        try:
            return cls(folder.absolute(), float(gigabytes) * 1e9)
        except ValueError:
            raise InputError(f"RESIGHT_CACHE_GB is {gigabytes!r}, and must be a number.") from None

    def fetch(self, kind: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the stored arrays, or else call `compute` and store its result.

        `key` comes from `digest`. `kind` says in words what is stored. Misses are counted under it in
        `workers.computed`.
        """
        arrays = self.get(kind, key)
        if arrays is None:
            arrays = compute()
            computed[kind] += 1
            self._put(kind, key, arrays)
        return arrays

    def get(self, kind: str, key: str) -> Arrays | None:
        """Return the stored arrays, or None if the entry is missing or damaged."""
        if self.folder is None:
            return None
        path = _entry_path(self.folder, kind, key)
        arrays = None
        with suppress(OSError):
            arrays = _unpack(path.read_bytes())
            os.utime(path)  # eviction deletes the least recently used entries first
        return arrays

    def _put(self, kind: str, key: str, arrays: Arrays) -> None:
        if self.folder is None:
            return
        path = _entry_path(self.folder, kind, key)
        content = _pack(arrays)
        size = max(len(content), BLOCK_BYTES)
        if size > self.max_bytes:  # it would push out everything else, and still not fit
            return
        try:
            write_whole(path, content)
        except ResightError:
            warn_unwritable(self.folder)
            return
        if self._is_trim_due(key, size):
            trim(self.folder / "arrays", TRIMMED_FRACTION * self.max_bytes, spared={path})

    def _is_trim_due(self, key: str, size: int) -> bool:
        """Whether to trim after writing an entry of `size` bytes.

        A key is a hash, so its last digits serve as a uniform random number. Each entry starts a trim with a chance
        in proportion to its size. That spaces the trims by bytes written, with no counter for processes to share.
        """
        uniform = int(key[-8:], 16) / 16**8
        return uniform < TRIMS_PER_CAP * size / self.max_bytes


@cache
def warn_unwritable(folder: Path) -> None:
    """Log that the cache in `folder` cannot be written. Each process does so only once per folder."""
    logging.getLogger("resight").warning(
        "Cannot write to the cache in %s, so work will be repeated. Set RESIGHT_CACHE to another folder.", folder
    )


def _entry_path(folder: Path, kind: str, key: str) -> Path:
    """Entries are spread over 256 subfolders, so that none grows very large."""
    return folder / f"arrays/{key[:2]}/{key}.{kind}"


def _pack(arrays: Arrays) -> bytes:
    """An entry's content: a checksum, a line of JSON with each array's name, dtype and shape, and their bytes.

    `.npz` would do the same job, but takes ten times as long to read.
    """
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    layout = json.dumps([(name, dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()])
    body = b"".join([layout.encode(), b"\n", *(array.tobytes() for array in arrays.values())])
    return _checksum(body) + body


def _unpack(content: bytes) -> Arrays | None:
    """The arrays that `_pack` was given, or None if the content is damaged."""
    body = memoryview(content)[_CHECKSUM_BYTES:]
    if not body or _checksum(body) != content[:_CHECKSUM_BYTES]:
        return None
    offset = content.index(b"\n", _CHECKSUM_BYTES) + 1
    layout = json.loads(content[_CHECKSUM_BYTES:offset])
    arrays = {}
    for name, dtype, shape in layout:
        arrays[name] = np.ndarray(shape, descr_to_dtype(dtype), content, offset).copy()
        offset += arrays[name].nbytes
    return arrays


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)
