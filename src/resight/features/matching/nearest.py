"""Reciprocal nearest neighbours between two descriptions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats
from resight.runtime.compiled import compiled
from resight.runtime.products import Bytes, Whole, products
from resight.vision.description import Description
from resight.vision.keypoints import DESCRIPTOR_NORM

BLOCK = 252
FAR = 2**30  # a squared distance that no two descriptors have
MATCH = np.dtype([("i", "u2"), ("j", "u2"), ("copy", "u1"), ("distance", "f4"), ("normaliser", "f4")])
Matches = NDArray[np.void]  # rows of MATCH: keypoint i of the first chip, and that copy of keypoint j of the second


@dataclass(frozen=True)
class Frames:
    """The two keypoints of each of n correspondences."""

    xy: Floats  # (2, n, 2)
    scales: Floats  # (2, n)
    turn: Floats  # (n,) radians, from the first keypoint to the second
    diagonal: float  # of the second chip

    @classmethod
    def of(cls, a: Description, b: Description, matches: Matches) -> "Frames":
        i, j = matches["i"], matches["j"]
        turn = b.angles[j, matches["copy"]] - a.angles[i, 0]
        return cls(
            np.array([a.xy[i], b.xy[j]], float),
            np.array([a.scales[i], b.scales[j]], float),
            turn,
            float(np.hypot(*b.size)),
        )


def signed(descriptors: NDArray[np.uint8]) -> Bytes:
    """Less 128, which changes no distance."""
    return (descriptors ^ 128).view(np.int8)


@compiled
def squared_lengths(vectors: Bytes) -> Whole:
    lengths = np.zeros(len(vectors), np.int32)
    for i in range(len(vectors)):
        total = np.int32(0)
        for k in range(vectors.shape[1]):
            total = np.int32(total + vectors[i, k] * vectors[i, k])
        lengths[i] = total
    return lengths


def to_distance(squared: Whole) -> Floats:
    """A squared distance between bytes, as the distance between unit descriptors divided by √2: from 0 to 1."""
    return np.minimum(np.sqrt(squared.astype(np.float32) / 2) / DESCRIPTOR_NORM, 1)


def match(a: Description, b: Description, limit: int | None = None) -> Matches:
    """Of the best `limit` keypoints, those that are each other's nearest. The nearer runner-up is the normaliser.

    Only `b` uses its turned copies, which covers the relative angles. A keypoint is as near as its
    nearest copy, so the normaliser is always another keypoint. Ties go to the lowest index.
    """
    left, right = signed(a.descriptors[:limit, 0]), signed(b.descriptors[:limit])
    if min(len(left), len(right)) < 2:
        return np.zeros(0, MATCH)
    copies = right.swapaxes(0, 1).reshape(-1, right.shape[2])
    lengths = squared_lengths(left), squared_lengths(np.ascontiguousarray(copies))
    rows, columns = np.empty((3, len(left)), np.int32), np.full((2, len(right)), FAR, np.int32)
    for start in range(0, len(left), BLOCK):
        _nearest_two(products(left[start : start + BLOCK], copies), start, *lengths, rows, columns)
    best, runner_up, nearest = rows
    mutual = np.flatnonzero(best == columns[0, nearest])
    j, earliest = np.unique(nearest[mutual], return_index=True)
    i = mutual[earliest]

    matches = np.zeros(len(i), MATCH)
    matches["i"], matches["j"] = i, j
    if right.shape[1] > 1:
        matches["copy"] = np.square(right[j] - left[i, None].astype(np.float32)).sum(axis=2).argmin(axis=1)
    matches["distance"] = to_distance(best[i])
    matches["normaliser"] = to_distance(np.minimum(runner_up[i], columns[1, j]))
    return matches


@compiled
def _nearest_two(dots: Whole, start: int, left: Whole, right: Whole, rows: Whole, columns: Whole) -> None:
    """Keeps the two least squared distances of each row and column, and each row's nearest column."""
    count = columns.shape[1]
    squared, least, second = np.empty(count, np.int32), columns[0], columns[1]
    for i in range(len(dots)):
        squared[:], own = FAR, left[start + i]
        for first in range(0, len(right), count):
            lengths, row = right[first : first + count], dots[i, first : first + count]
            for j in range(count):
                squared[j] = min(squared[j], np.int32(own + lengths[j] - 2 * row[j]))
        best = runner_up = np.int32(FAR)
        for j in range(count):
            second[j] = min(second[j], max(least[j], squared[j]))
            least[j] = min(least[j], squared[j])
            best = min(best, squared[j])
        nearest = np.int32(count)
        for j in range(count):
            nearest = min(nearest, np.int32(j if squared[j] == best else count))
        squared[nearest] = FAR
        for j in range(count):
            runner_up = min(runner_up, squared[j])
        rows[0, start + i], rows[1, start + i], rows[2, start + i] = best, runner_up, nearest


def ratios(matches: Matches) -> Floats:
    """Lowe's ratio. It is 1 where the normaliser is as near as the match."""
    distance, normaliser = matches["distance"].astype(float), matches["normaliser"]
    return np.divide(distance, normaliser, out=np.ones(len(matches)), where=normaliser > 0)
