"""The nearest neighbours of a query's descriptors in an index, which is the first step of LNBNN.

A small index is scanned exactly. In a large one, the inverted index gives approximate neighbours, and only the few
annotations that those favour are scanned.
"""

from typing import NamedTuple

import numpy as np

from resight.features.matching.nearest import FAR, squared_lengths
from resight.retrieval.index import MAX_EXACT_KEYPOINTS, Index
from resight.retrieval.inverted import ID_STRIDE, InvertedIndex, descriptor_ids
from resight.runtime.arrays import Indices, Mask
from resight.runtime.compiled import compiled
from resight.runtime.products import Bytes, Whole, products

#: Annotations that are scanned exactly after an approximate look-up. More would miss less, and take longer.
RESCANNED_ANNOTATIONS = 20
#: A scan gathers the descriptors of this many annotations at once, and computes this many dot products at once.
#: Larger batches make fewer calls, and smaller ones stay in the processor's cache.
ANNOTATIONS_PER_BATCH = 16
PRODUCTS_PER_BLOCK = 150_000


class Neighbours(NamedTuple):
    """The k nearest stored descriptors of each query descriptor, nearest first. Both arrays are (queries, k)."""

    ids: Indices  # as `descriptor_ids` gives them, or -1 for no neighbour
    squared_distances: Whole  # `FAR` for no neighbour


def nearest(queries: Bytes, index: Index, allowed: Mask, k: int) -> Neighbours:
    """Return the `k` nearest neighbours of each of the descriptors `queries`, shape (queries, dimensions).

    `allowed` marks the positions in the index of the annotations to look in.
    """
    to_scan = np.flatnonzero(allowed)
    if index.inverted and len(queries) and _too_many_to_scan(index.inverted, allowed):
        ids, squared = index.inverted.nearest(queries, allowed, k)
        approximate = Neighbours(ids, np.where(ids < 0, FAR, squared).astype(np.int32))
        to_scan = _most_favoured(approximate, allowed)
        neighbours = _without(approximate, to_scan)
    else:
        shape = len(queries), k
        neighbours = Neighbours(np.full(shape, -1), np.full(shape, FAR, np.int32))
    _scan(queries, index, to_scan, neighbours)
    return neighbours


def _too_many_to_scan(inverted: InvertedIndex, allowed: Mask) -> bool:
    """Whether the allowed annotations have too many keypoints, if each has the average number."""
    return bool(np.count_nonzero(allowed) * inverted.size > MAX_EXACT_KEYPOINTS * len(allowed))


def _most_favoured(neighbours: Neighbours, allowed: Mask) -> Indices:
    """Return the sorted positions of the allowed annotations that these neighbours give the most LNBNN votes."""
    ids, squared = neighbours
    margins = np.where(ids[:, -1:] >= 0, np.sqrt(squared[:, -1:]) - np.sqrt(squared), 0)
    found = ids >= 0
    votes = np.bincount(ids[found] // ID_STRIDE, margins[found], len(allowed))
    positions = np.flatnonzero(allowed)
    return np.sort(positions[np.argsort(-votes[positions], kind="stable")[:RESCANNED_ANNOTATIONS]])


def _without(neighbours: Neighbours, positions: Indices) -> Neighbours:
    """Return the neighbours less those in the annotations at `positions`, which a scan would find a second time."""
    dropped = np.isin(neighbours.ids // ID_STRIDE, positions)
    ids = np.where(dropped, -1, neighbours.ids)
    squared = np.where(dropped, FAR, neighbours.squared_distances)
    order = np.argsort(squared, axis=1, kind="stable")
    return Neighbours(np.take_along_axis(ids, order, axis=1), np.take_along_axis(squared, order, axis=1))


def _scan(queries: Bytes, index: Index, positions: Indices, neighbours: Neighbours) -> None:
    """Update `neighbours` in place with every descriptor of the annotations at `positions`."""
    query_lengths = squared_lengths(queries)
    block_size = PRODUCTS_PER_BLOCK // (len(queries) + 1) + 1
    for first in range(0, len(positions), ANNOTATIONS_PER_BATCH):
        batch = positions[first : first + ANNOTATIONS_PER_BATCH].tolist()
        descriptors = np.concatenate([index.keypoints[position]["descriptor"] for position in batch])
        ids = np.concatenate([descriptor_ids(position, len(index.keypoints[position])) for position in batch])
        for start in range(0, len(descriptors), block_size):
            block = descriptors[start : start + block_size]
            _insert_nearer(products(block, queries), squared_lengths(block), query_lengths, ids[start:], *neighbours)


@compiled
def _insert_nearer(
    dots: Whole, block_lengths: Whole, query_lengths: Whole, block_ids: Indices, ids: Indices, squared: Whole
) -> None:
    """Insert each descriptor of a block among the sorted neighbours of every query that it is near enough to.

    `dots` (block, queries) has the dot products, and the lengths are squared, so a squared distance is
    block_length - 2 * dot + query_length. Insertions are rare. So one loop with no branches, which the compiler
    vectorises, sets a byte for each query that needs one, and those bytes are then tested eight at a time.
    """
    query_count = len(query_lengths)
    last = squared.shape[1] - 1
    to_beat = np.empty(query_count, np.int32)  # the last neighbour's distance, less the query's own term
    for query in range(query_count):
        to_beat[query] = squared[query, last] - query_lengths[query]
    is_nearer = np.zeros((query_count + 7) // 8 * 8, np.uint8)
    words = is_nearer.view(np.uint64)

    for stored in range(len(dots)):
        row = dots[stored]
        length = block_lengths[stored]
        for query in range(query_count):
            is_nearer[query] = np.int32(length - 2 * row[query]) < to_beat[query]
        for word in range(len(words)):
            if not words[word]:
                continue
            for query in range(8 * word, 8 * word + 8):
                if not is_nearer[query]:
                    continue
                distance = length - 2 * row[query] + query_lengths[query]
                slot = last
                while slot and squared[query, slot - 1] > distance:
                    ids[query, slot] = ids[query, slot - 1]
                    squared[query, slot] = squared[query, slot - 1]
                    slot -= 1
                ids[query, slot] = block_ids[stored]
                squared[query, slot] = distance
                to_beat[query] = squared[query, last] - query_lengths[query]
