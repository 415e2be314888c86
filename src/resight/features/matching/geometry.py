"""Spatial verification: which correspondences agree on one map between two chips."""

from itertools import pairwise

import numpy as np

from resight.features.matching.nearest import Frames
from resight.runtime.arrays import Floats, Indices
from resight.runtime.compiled import compiled

#: An inlier's largest errors: position as a share of the diagonal, scale as a factor, orientation in radians.
TOLERANCE = (0.1, 2**0.5, np.pi / 2)
MIN_INLIERS = 4
MAX_PROPOSALS = 256


def verify_geometry(frames: Frames, bounds: Indices | None = None) -> Floats:
    """Each correspondence's errors, (n, 3) in the units of `TOLERANCE`, and NaN for an outlier.

    Each correspondence proposes the map between its two keypoints. The proposal with most inliers is
    refitted as a homography and tested again; where that fit is degenerate, the proposal stands.
    With `bounds`, each run of rows from one bound to the next is verified by itself.
    """
    # As complex numbers, a keypoint pair's zoom and turn are one factor.
    source, target = (frames.xy[..., 0] + 1j * frames.xy[..., 1]) / frames.diagonal
    log_zoom, turn = np.log(frames.scales[1] / frames.scales[0]), frames.turn.astype(float)
    errors = np.full((len(turn), 3), np.nan)
    for low, high in pairwise([0, len(turn)] if bounds is None else bounds.tolist()):
        if high - low >= MIN_INLIERS:
            columns = source[low:high], target[low:high], log_zoom[low:high], turn[low:high], errors[low:high]
            if _propose(*columns) >= MIN_INLIERS:
                _refit(*columns)
    return errors


@compiled
def _propose(source: Floats, target: Floats, log_zoom: Floats, turn: Floats, errors: Floats) -> int:
    """Writes the errors under the best proposal, and returns how many inliers that has."""
    best, most = 0, 0
    for k in range(0, len(turn), -(-len(turn) // MAX_PROPOSALS)):
        factor, count = np.exp(complex(log_zoom[k], turn[k])), 0
        for i in range(len(turn)):
            miss = target[k] + factor * (source[i] - source[k]) - target[i]
            count += _within(miss, log_zoom[i] - log_zoom[k], turn[i] - turn[k])
        if count > most:
            best, most = k, count
    factor = np.exp(complex(log_zoom[best], turn[best]))
    for i in range(len(turn) if most >= MIN_INLIERS else 0):
        miss = target[best] + factor * (source[i] - source[best]) - target[i]
        _record(errors[i], miss, log_zoom[i] - log_zoom[best], turn[i] - turn[best])
    return most


@compiled
def _refit(source: Floats, target: Floats, log_zoom: Floats, turn: Floats, errors: Floats) -> None:
    """Writes the errors under the inliers' least-squares homography instead, if enough agree with that."""
    start, end, count = 0j, 0j, 0
    for i in range(len(turn)):
        if errors[i, 0] >= 0:
            start, end, count = start + source[i], end + target[i], count + 1
    start, end, normal = start / count, end / count, np.zeros((8, 9))
    for i in range(len(turn)):
        if errors[i, 0] >= 0:
            p, q = source[i] - start, target[i] - end
            x, y, u, v = p.real, p.imag, q.real, q.imag
            for row in ((x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, u), (0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y, v)):
                for j in range(8):
                    for k in range(9):
                        normal[j, k] += row[j] * row[k]
    h, refitted, count = _solve(normal), np.full(errors.shape, np.nan), 0
    for i in range(len(turn)):  # a point that is mirrored or sent to infinity gets NaN, and is an outlier
        x, y = (source[i] - start).real, (source[i] - start).imag
        w = h[6] * x + h[7] * y + 1
        u, v = (h[0] * x + h[1] * y + h[2]) / w, (h[3] * x + h[4] * y + h[5]) / w
        ux, uy, vx, vy = (h[0] - u * h[6]) / w, (h[1] - u * h[7]) / w, (h[3] - v * h[6]) / w, (h[4] - v * h[7]) / w
        zoomed, turned = np.log(ux * vy - uy * vx) / 2, np.arctan2(vx - uy, ux + vy)
        count += _record(refitted[i], complex(u, v) + end - target[i], log_zoom[i] - zoomed, turn[i] - turned)
    for i in range(len(turn) if count >= MIN_INLIERS else 0):
        errors[i, 0], errors[i, 1], errors[i, 2] = refitted[i, 0], refitted[i, 1], refitted[i, 2]


@compiled
def _solve(normal: Floats) -> Floats:
    """Normal equations (n, n + 1) by elimination, since numba's own solver needs SciPy."""
    for j in range(len(normal)):
        pivot = normal[j, j] + 1e-15
        for column in range(len(normal) + 1):
            normal[j, column] /= pivot
        for k in range(len(normal)):
            share = normal[k, j] * (k != j)
            for column in range(len(normal) + 1):
                normal[k, column] -= share * normal[j, column]
    return normal[:, -1]


@compiled
def _record(errors: Floats, miss: complex, log_zoom: float, turn: float) -> bool:
    if not _within(miss, log_zoom, turn):
        return False
    errors[0], errors[1], errors[2] = abs(miss), np.exp(abs(log_zoom)), _wrapped(turn)
    return True


@compiled
def _within(miss: complex, log_zoom: float, turn: float) -> bool:
    near = miss.real**2 + miss.imag**2 < TOLERANCE[0] ** 2
    return near & (abs(log_zoom) < np.log(TOLERANCE[1])) & (_wrapped(turn) < TOLERANCE[2])


@compiled
def _wrapped(turn: float) -> float:
    return abs(turn - 2 * np.pi * np.rint(turn * (0.5 / np.pi)))
