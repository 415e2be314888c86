"""Matching the keypoints of two descriptions as reciprocal nearest neighbours: the first step in comparing a pair.

The search is exhaustive and in whole numbers, so it is exact, and the same on every machine. A squared distance is
computed as |a|² + |b|² - 2 a·b, which leaves nearly all of the work to one matrix product.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats
from resight.runtime.compiled import compiled
from resight.runtime.products import Bytes, Whole, products
from resight.vision.description import Description
from resight.vision.keypoints import DESCRIPTOR_NORM

#: So many keypoints are matched at a time, so that their products are still in the processor's cache when read.
BLOCK_ROWS = 252
#: A squared distance beyond that of any two descriptors, which stands for "no neighbour yet".
FAR = 2**30

MATCH = np.dtype(
    [
        ("i", "u2"),  # a keypoint of the first chip
        ("j", "u2"),  # a keypoint of the second chip
        ("copy", "u1"),  # the turned copy of j that is nearest to i
        ("distance", "f4"),  # between their descriptors, from 0 to 1
        ("normaliser", "f4"),  # the distance to the second nearest neighbour of i or of j, whichever is less
    ]
)
#: An array (n,) of `MATCH` records.
Matches = NDArray[np.void]


@dataclass(frozen=True)
class Frames:
    """The geometry of the two keypoints of each of n matches. The first axis of length 2 is the chip."""

    xy: Floats  # (2, n, 2) in pixels
    scales: Floats  # (2, n) in pixels
    turn: Floats  # (n,) radians, from the first keypoint to the second
    diagonal: float  # of the second chip, in pixels

    @classmethod
    def of(cls, a: Description, b: Description, matches: Matches) -> "Frames":
        """Return the frames of the matches from `a` to `b`."""
        i = matches["i"]
        j = matches["j"]
        return cls(
            xy=np.array([a.xy[i], b.xy[j]], float),
            scales=np.array([a.scales[i], b.scales[j]], float),
            turn=b.angles[j, matches["copy"]] - a.angles[i, 0],
            diagonal=float(np.hypot(*b.size)),
        )


def match(a: Description, b: Description, limit: int | None = None) -> Matches:
    """Return the pairs of keypoints that are each other's nearest, among the best `limit` of each description.

    Only `b` uses its turned copies, which covers the relative angles. A keypoint is as near as its nearest copy, so
    the normaliser is always another keypoint. Ties go to the lowest index. The matches are sorted by `j`.
    """
    left = signed(a.descriptors[:limit, 0])
    right = signed(b.descriptors[:limit])
    if min(len(left), len(right)) < 2:  # there would be no second neighbour
        return np.zeros(0, MATCH)

    of_left, of_right = _nearest_two(left, right)
    left_least, left_second, nearest_right = of_left
    right_least, right_second = of_right
    reciprocal = np.flatnonzero(left_least == right_least[nearest_right])
    j, first_of_ties = np.unique(nearest_right[reciprocal], return_index=True)
    i = reciprocal[first_of_ties]

    matches = np.zeros(len(i), MATCH)
    matches["i"] = i
    matches["j"] = j
    if right.shape[1] > 1:
        differences = right[j] - left[i, None].astype(np.float32)
        matches["copy"] = np.square(differences).sum(axis=2).argmin(axis=1)
    matches["distance"] = to_distance(left_least[i])
    matches["normaliser"] = to_distance(np.minimum(left_second[i], right_second[j]))
    return matches


def ratios(matches: Matches) -> Floats:
    """Return Lowe's ratio (n,) of distance to normaliser: near 0 for a distinctive match, 1 for an ambiguous one."""
    distance = matches["distance"].astype(float)
    normaliser = matches["normaliser"]
    return np.divide(distance, normaliser, out=np.ones(len(matches)), where=normaliser > 0)


def signed(descriptors: NDArray[np.uint8]) -> Bytes:
    """Return the descriptors less 128, as the signed bytes that `products` takes. That changes no distance."""
    return (descriptors ^ 128).view(np.int8)


def to_distance(squared: Whole) -> Floats:
    """Return squared distances between byte descriptors as distances from 0 (equal) to 1 (orthogonal)."""
    return np.minimum(np.sqrt(squared.astype(np.float32) / 2) / DESCRIPTOR_NORM, 1)


@compiled
def squared_lengths(vectors: Bytes) -> Whole:
    """Return the squared Euclidean length (n,) of each row of `vectors`."""
    lengths = np.empty(len(vectors), np.int32)
    for i in range(len(vectors)):
        total = np.int32(0)
        for k in range(vectors.shape[1]):
            total = np.int32(total + vectors[i, k] * vectors[i, k])
        lengths[i] = total
    return lengths


def _nearest_two(left: Bytes, right: Bytes) -> tuple[Whole, Whole]:
    """Return the two least squared distances of each descriptor in `left` (n, length) and `right` (m, copies, length).

    The first array is (3, n): the least, the second least, and the index of the nearest in `right`. The second is
    (2, m): the least and the second least.
    """
    copy_by_copy = right.swapaxes(0, 1).reshape(-1, right.shape[2])
    left_lengths = squared_lengths(left)
    right_lengths = squared_lengths(np.ascontiguousarray(copy_by_copy))
    of_left = np.empty((3, len(left)), np.int32)
    of_right = np.full((2, len(right)), FAR, np.int32)
    for start in range(0, len(left), BLOCK_ROWS):
        dot_products = products(left[start : start + BLOCK_ROWS], copy_by_copy)
        _scan_block(dot_products, start, left_lengths, right_lengths, of_left, of_right)
    return of_left, of_right


@compiled
def _scan_block(
    dot_products: Whole, start: int, left_lengths: Whole, right_lengths: Whole, of_left: Whole, of_right: Whole
) -> None:
    """Update the results of `_nearest_two` from the products of the left descriptors that begin at `start`.

    Several passes without branches vectorise, and so beat one pass that tracks everything.
    """
    count = of_right.shape[1]
    right_least = of_right[0]
    right_second = of_right[1]
    squared = np.empty(count, np.int32)
    for row in range(len(dot_products)):
        i = start + row

        # The squared distance from keypoint i to the nearest copy of each right keypoint.
        squared[:] = FAR
        own_length = left_lengths[i]
        for copy_start in range(0, len(right_lengths), count):
            lengths = right_lengths[copy_start : copy_start + count]
            dots = dot_products[row, copy_start : copy_start + count]
            for j in range(count):
                squared[j] = min(squared[j], np.int32(own_length + lengths[j] - 2 * dots[j]))

        least = np.int32(FAR)
        for j in range(count):
            right_second[j] = min(right_second[j], max(right_least[j], squared[j]))
            right_least[j] = min(right_least[j], squared[j])
            least = min(least, squared[j])

        nearest = np.int32(count)
        for j in range(count):
            nearest = min(nearest, np.int32(j if squared[j] == least else count))

        squared[nearest] = FAR
        second = np.int32(FAR)
        for j in range(count):
            second = min(second, squared[j])

        of_left[0, i] = least
        of_left[1, i] = second
        of_left[2, i] = nearest
