"""The nearest neighbours of one photo's descriptors in an index."""

import numpy as np

from resight.features.matching.nearest import FAR, squared_lengths
from resight.retrieval.index import EXACT_UP_TO, Index
from resight.retrieval.inverted import STRIDE
from resight.runtime.arrays import Indices, Mask
from resight.runtime.compiled import compiled
from resight.runtime.products import Bytes, Whole, products

RESCANNED = 20  # photos
PHOTOS, PRODUCTS = 16, 150_000  # gathered, and computed, at once


def nearest(queries: Bytes, index: Index, allowed: Mask, k: int) -> tuple[Indices, Whole]:
    """The ids and squared distances, each (queries, k), among the allowed photos, nearest first. Id -1 means none.

    A large index gives approximate neighbours, and the photos that these favour are then scanned exactly.
    """
    ids, squared = np.full((len(queries), k), -1), np.full((len(queries), k), FAR, np.int32)
    scanned = np.flatnonzero(allowed)
    if index.table and len(queries) and len(scanned) * index.table.size > EXACT_UP_TO * len(allowed):
        ids, rough = index.table.nearest(queries, allowed, k)
        squared = np.where(ids < 0, FAR, rough).astype(np.int32)
        margins = (np.sqrt(squared[:, -1:]) - np.sqrt(squared)) * (ids[:, -1:] >= 0)
        votes = np.bincount(ids[ids >= 0] // STRIDE, margins[ids >= 0], len(allowed))
        scanned = np.sort(scanned[np.argsort(-votes[scanned], kind="stable")[:RESCANNED]])
        again = np.isin(ids // STRIDE, scanned)
        ids[again], squared[again] = -1, FAR
        order = np.argsort(squared, axis=1, kind="stable")
        ids, squared = np.take_along_axis(ids, order, axis=1), np.take_along_axis(squared, order, axis=1)

    own, step = squared_lengths(queries), PRODUCTS // (len(queries) + 1) + 1
    for places in (scanned[start : start + PHOTOS].tolist() for start in range(0, len(scanned), PHOTOS)):
        rows = np.concatenate([index.photos[place]["descriptor"] for place in places])
        names = np.concatenate([place * STRIDE + np.arange(len(index.photos[place])) for place in places])
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            _keep(products(block, queries), squared_lengths(block), own, names[start:], ids, squared)
    return ids, squared


@compiled
def _keep(dots: Whole, lengths: Whole, own: Whole, names: Indices, ids: Indices, squared: Whole) -> None:
    """Inserts each row where it is nearer than a query's last neighbour. That is rare, so marks are read in eights."""
    last, bars = squared.shape[1] - 1, np.empty(len(own), np.int32)
    for j in range(len(own)):
        bars[j] = squared[j, last] - own[j]
    marks = np.zeros(-(-len(own) // 8) * 8, np.uint8)
    eights = marks.view(np.uint64)
    for i in range(len(dots)):
        row, length = dots[i], lengths[i]
        for j in range(len(own)):
            marks[j] = np.int32(length - 2 * row[j]) < bars[j]
        for eight in range(len(eights)):
            if eights[eight]:
                for j in range(8 * eight, 8 * eight + 8):
                    if marks[j]:
                        k, distance = last, length - 2 * row[j] + own[j]
                        while k and squared[j, k - 1] > distance:
                            ids[j, k], squared[j, k] = ids[j, k - 1], squared[j, k - 1]
                            k -= 1
                        ids[j, k], squared[j, k] = names[i], distance
                        bars[j] = squared[j, last] - own[j]
