"""Keeping a folder within a size, by deleting the files that were used least recently.

Both `Cache` and `BlobStore` use this. There is no ledger: the files' own access times are the record. So any number
of processes may share the folder, and any of it may be deleted at any time.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

#: What the smallest file takes on a usual disk. Counting less would let many tiny files exceed the cap.
BLOCK_BYTES = 4096


def trim(folder: Path, max_bytes: float, spared: Collection[Path] = ()) -> None:
    """Delete the least recently used files under `folder` until the rest fit.

    The `spared` files count towards the size, but are never deleted.

    A first pass over the files finds a cut-off time, and a second deletes those that were not used since. So millions
    of names need not be held in memory, and two processes that trim at once delete the same files.
    """
    cutoff = _cutoff_time(folder, max_bytes)
    if cutoff is None:
        return
    for path, stat in _files(folder):
        if stat.st_atime_ns <= cutoff and Path(path) not in spared:
            with suppress(OSError):  # it is gone already, or Windows has it mapped
                Path(path).unlink()


def _cutoff_time(folder: Path, max_bytes: float) -> int | None:
    """The access time, in nanoseconds, of the most recently used file that does not fit. None if all fit."""
    usage = ((stat.st_atime_ns, max(stat.st_size, BLOCK_BYTES)) for _, stat in _files(folder))
    files = np.fromiter(usage, dtype=[("used", np.int64), ("size", np.int64)])
    newest_first = files[np.argsort(-files["used"])]
    excess = newest_first[np.cumsum(newest_first["size"]) > max_bytes]
    return int(excess["used"][0]) if len(excess) else None


def _files(folder: Path | str) -> Iterator[tuple[str, os.stat_result]]:
    """The path and status of each file under `folder`, less those that vanish meanwhile."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    yield from _files(entry.path)
                else:
                    yield entry.path, entry.stat(follow_symlinks=False)
