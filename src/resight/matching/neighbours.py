"""Nearest neighbours among many descriptors: exact within the few k-means cells nearest to each query."""

import numpy as np
from numpy.typing import NDArray

from resight.matching.correspondences import closeness, to_distance
from resight.runtime.arrays import Floats, Indices, Mask

Descriptors = NDArray[np.uint8]

PROBES = 4
EXACT_UP_TO = 4000
BLOCK = 2048


def nearest(
    queries: Descriptors, asker: Indices, database: Descriptors, owner: Indices, allowed: Mask, k: int
) -> tuple[Indices, Floats]:
    """The indices and distances, each (queries, k), of the nearest rows with `allowed[asker, owner]`, nearest first.

    Where fewer than k are found, the rest have distance 1.
    """
    centres = _centres(database, 1 if len(database) <= EXACT_UP_TO else int(np.sqrt(len(database))))
    home, probes = _cells(database, centres, 1)[:, 0], _cells(queries, centres, min(PROBES, len(centres)))
    found = np.zeros((probes.size, k), np.int32)
    close = np.full((probes.size, k), -np.inf, np.float32)
    for cell in np.unique(home):
        members, visits = np.flatnonzero(home == cell), np.flatnonzero(probes == cell)
        for start in range(0, len(visits), BLOCK):
            slots = visits[start : start + BLOCK]
            rows = slots // probes.shape[1]
            block = closeness(queries[rows], database[members])
            block[~allowed[:, owner[members]][asker[rows]]] = -np.inf
            columns, close[slots] = _top(block, k)
            found[slots] = members[columns]
    columns, best = _top(close.reshape(len(queries), -1), k)
    return np.take_along_axis(found.reshape(len(queries), -1), columns, axis=1).astype(np.intp), to_distance(best)


def _top(block: NDArray[np.float32], k: int) -> tuple[Indices, Floats]:
    """Each row's k largest entries, as columns and values. Ties go to the lowest column. Overwrites `block`."""
    rows, columns, values = np.arange(len(block)), [], []
    for _ in range(k):
        columns.append(block.argmax(axis=1))
        values.append(block[rows, columns[-1]])
        block[rows, columns[-1]] = -np.inf
    return np.transpose(columns), np.transpose(values)


def _cells(descriptors: Descriptors, centres: Descriptors, k: int) -> Indices:
    starts = range(0, len(descriptors), BLOCK)
    return np.concatenate([_top(closeness(descriptors[start : start + BLOCK], centres), k)[0] for start in starts])


def _centres(database: Descriptors, count: int) -> Descriptors:
    sample = database[np.random.default_rng(0).permutation(len(database))[: 40 * count]]
    centres = sample[:count].copy()
    for _ in range(4):
        home = _cells(sample, centres, 1)[:, 0]
        for cell in np.unique(home):
            centres[cell] = np.rint(sample[home == cell].mean(axis=0))
    return centres
