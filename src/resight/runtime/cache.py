"""A cache of arrays on disk, keyed on content, capped in size and safe to delete at any time."""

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

#: The cache is measured about so many times while a cap's worth of entries is written. Each time visits every file.
TRIMS_PER_CAP = 40
#: The share of the cap that a trim leaves, so that what is written before the next one still fits.
TRIMMED_SHARE = 0.9


def digest(*parts: object) -> str:
    """A key for values whose `repr` states them in full: text, numbers, tuples and dataclasses of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    """Entries are files, whose checksums expose damage. With no folder, nothing is kept."""

    folder: Path | None = None
    max_bytes: float = 10e9

    @classmethod
    def default(cls) -> "Cache":
        folder = Path(os.environ.get("RESIGHT_CACHE") or user_cache_path("resight"))
        size = os.environ.get("RESIGHT_CACHE_GB") or "10"
        try:
            return cls(folder.absolute(), float(size) * 1e9)
        except ValueError:
            raise InputError(f"RESIGHT_CACHE_GB is {size!r}, and must be a number.") from None

    def fetch(self, kind: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """The stored arrays, or else `compute()`, which is then stored."""
        arrays = self.get(kind, key)
        if arrays is None:
            arrays = compute()
            computed[kind] += 1
            self._put(kind, key, arrays)
        return arrays

    def get(self, kind: str, key: str) -> Arrays | None:
        if self.folder is None:
            return None
        path = _entry(self.folder, kind, key)
        arrays = None
        with suppress(OSError):
            arrays = _unpack(path.read_bytes())
            os.utime(path)
        return arrays

    def _put(self, kind: str, key: str, arrays: Arrays) -> None:
        if self.folder is None:
            return
        path, content = _entry(self.folder, kind, key), _pack(arrays)
        size = max(len(content), BLOCK_BYTES)
        if size > self.max_bytes:  # it would push out everything else, and still not fit
            return
        try:
            write_whole(path, content)
        except ResightError:
            warn_unwritable(self.folder)
            return
        # Keys are uniform, so an entry starts a trim with a chance in proportion to its size. That spaces the trims
        # by bytes written, with no count for processes to share.
        draw = int(key[-8:], 16) / 16**8
        if draw < TRIMS_PER_CAP * size / self.max_bytes:
            trim(self.folder / "arrays", TRIMMED_SHARE * self.max_bytes, spared={path})


def _entry(folder: Path, kind: str, key: str) -> Path:
    return folder / f"arrays/{key[:2]}/{key}.{kind}"


def _pack(arrays: Arrays) -> bytes:
    """A checksum, a line of JSON with the layout, and the bytes. `.npz` takes ten times as long to read."""
    named = {name: np.asarray(array) for name, array in arrays.items()}
    layout = json.dumps([(name, dtype_to_descr(array.dtype), array.shape) for name, array in named.items()])
    body = b"".join([layout.encode(), b"\n", *(array.tobytes() for array in named.values())])
    return zlib.crc32(body).to_bytes(4) + body


def _unpack(content: bytes) -> Arrays | None:
    if len(content) <= 4 or zlib.crc32(memoryview(content)[4:]).to_bytes(4) != content[:4]:
        return None
    arrays, start = {}, content.index(b"\n", 4) + 1
    for name, kind, shape in json.loads(content[4:start]):
        arrays[name] = np.ndarray(shape, descr_to_dtype(kind), content, start).copy()
        start += arrays[name].nbytes
    return arrays


@cache
def warn_unwritable(folder: Path) -> None:
    logging.getLogger("resight").warning(
        "Cannot write to the cache in %s, so work will be repeated. Set RESIGHT_CACHE to another folder.", folder
    )
