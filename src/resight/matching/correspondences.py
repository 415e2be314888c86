"""Reciprocal nearest neighbours between two descriptions."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats
from resight.vision.description import Description
from resight.vision.keypoints import DESCRIPTOR_NORM

BLOCK = 256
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


def closeness(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Minus half the squared distance between each row of `a` and each of `b`, by one matrix product.

    Every term is a multiple of one half below 2²³, so float32 holds it exactly in any order of summation.
    """
    return _padded(a, -1) @ _padded(b, -2).T


def _padded(descriptors: NDArray[np.uint8], column: int) -> NDArray[np.float32]:
    """Two more columns: minus half the squared length in that one, and 1 in the other."""
    padded = np.ones((len(descriptors), descriptors.shape[1] + 2), np.float32)
    padded[:, :-2] = descriptors
    padded[:, column] = -0.5 * np.einsum("ij,ij->i", padded[:, :-2], padded[:, :-2])
    return padded


def to_distance(close: Floats) -> Floats:
    """`closeness` as the distance between unit descriptors, divided by √2: from 0 to 1."""
    return np.minimum(np.sqrt(np.abs(close)) / DESCRIPTOR_NORM, 1)


def match(a: Description, b: Description) -> Matches:
    """The keypoints that are each other's nearest, with the nearer of their two runners-up as normaliser.

    Only `b` uses its turned copies, which covers the relative angles. A keypoint is as near as its
    nearest copy, so the normaliser is always another keypoint. Ties go to the lowest index.
    """
    if min(len(a.xy), len(b.xy)) < 2:
        return np.zeros(0, MATCH)
    first = a.descriptors[:, 0]
    left, copies = _padded(first, -1), [_padded(copy, -2).T for copy in b.descriptors.swapaxes(0, 1)]
    blocks, rival = [], np.full(len(b.xy), -np.inf, np.float32)
    for start in range(0, len(left), BLOCK):
        close = reduce(np.maximum, (left[start : start + BLOCK] @ copy for copy in copies))
        winners = np.arange(len(close)), close.argmax(axis=1)
        top, close[winners] = close[winners], -np.inf
        blocks.append((winners[1], top, close.max(axis=1)))
        np.maximum(rival, close.max(axis=0), out=rival)
    nearest, best, runner_up = map(np.concatenate, zip(*blocks, strict=True))

    # Of the rows that chose a column, the closest is its match unless a rival is closer; the others are rivals.
    order = np.argsort(-best, kind="stable")
    j, earliest = np.unique(nearest[order], return_index=True)
    losers = np.delete(order, earliest)
    np.maximum.at(rival, nearest[losers], best[losers])
    mutual = best[order[earliest]] >= rival[j]
    i, j = order[earliest][mutual], j[mutual]

    matches = np.zeros(len(i), MATCH)
    matches["i"], matches["j"] = i, j
    matches["copy"] = np.square(b.descriptors[j] - first[i, None].astype(np.float32)).sum(axis=2).argmin(axis=1)
    matches["distance"] = to_distance(best[i])
    matches["normaliser"] = to_distance(np.maximum(runner_up[i], rival[j]))
    return matches


def ratios(matches: Matches) -> Floats:
    """Lowe's ratio. It is 1 where the normaliser is as near as the match."""
    distance, normaliser = matches["distance"].astype(float), matches["normaliser"]
    return np.divide(distance, normaliser, out=np.ones(len(matches)), where=normaliser > 0)
