"""A cache of arrays on disk, keyed on content, capped in size and safe to delete at any time."""

import hashlib
import io
import logging
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from resight.runtime.arrays import Arrays
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import write_whole

SHARDS = 256
BLOCK_BYTES = 4096  # what the smallest file takes on disk

#: How many entries of each kind were computed rather than found, by this process and its workers.
computed: Counter[str] = Counter()


def digest(*parts: object) -> str:
    """A key for values whose `repr` states them in full: text, numbers, tuples and dataclasses of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    """Entries are `.npz` files, whose checksums expose damage. With no folder, nothing is kept."""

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
        try:
            with np.load(io.BytesIO(path.read_bytes())) as stored:
                arrays = {name: stored[name] for name in stored["names"].tolist()}
        except Exception:  # zipfile and numpy raise a dozen types on damage, and each means a miss
            return None
        with suppress(OSError):
            os.utime(path)
        return arrays

    def _put(self, kind: str, key: str, arrays: Arrays) -> None:
        if self.folder is None:
            return
        path, content = _entry(self.folder, kind, key), io.BytesIO()
        np.savez(content, allow_pickle=False, names=list(arrays), **arrays)
        try:
            write_whole(path, content.getvalue())
        except ResightError:
            _warn_unwritable(self.folder)
            return
        # Keys are uniform, so this trims a shard about once per twentieth of its allowance written,
        # with no ledger for processes to share.
        allowance = self.max_bytes / SHARDS
        if int(key[-8:], 16) / 16**8 * allowance < 20 * max(content.tell(), BLOCK_BYTES):
            _trim(path.parent, allowance)


def _entry(folder: Path, kind: str, key: str) -> Path:
    return folder / "arrays" / key[:2] / f"{key}.{kind}.npz"


def _trim(shard: Path, allowance: float) -> None:
    """Delete the least recently used entries beyond the allowance."""
    with suppress(OSError):  # another process is trimming too
        entries = [(path.stat(), path) for path in shard.iterdir()]
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            allowance -= max(stat.st_size, BLOCK_BYTES)
            if allowance < 0:
                path.unlink()


@cache
def _warn_unwritable(folder: Path) -> None:
    logging.getLogger("resight").warning(
        "Cannot write to the cache in %s, so work will be repeated. Set RESIGHT_CACHE to another folder.", folder
    )
