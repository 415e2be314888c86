"""Spatial verification: which correspondences agree on one map between two chips."""

import numpy as np
from numpy.typing import NDArray

from resight.matching.correspondences import Frames
from resight.runtime.arrays import Floats, Mask

#: An inlier's largest errors: position as a share of the diagonal, scale as a factor, orientation in radians.
TOLERANCE = (0.1, 2**0.5, np.pi / 2)
MIN_INLIERS = 4
MAX_PROPOSALS = 256

Points = NDArray[np.complex64]


def verify_geometry(frames: Frames) -> Floats:
    """Each correspondence's errors, (n, 3) in the units of `TOLERANCE`, and NaN for an outlier.

    Each correspondence proposes the map between its two keypoints. The proposal with most inliers is
    refitted as a homography and tested again; where that fit is degenerate, the proposal stands.
    """
    count = len(frames.turn)
    result = np.full((count, 3), np.nan)
    if count < MIN_INLIERS:
        return result
    # As complex numbers, a keypoint pair's zoom and turn are one factor.
    source, target = (frames.xy[..., 0] + 1j * frames.xy[..., 1]).astype(np.complex64)
    log_zoom, turn = np.log(frames.scales[1] / frames.scales[0]).astype(np.float32), frames.turn
    k = np.arange(0, count, -(-count // MAX_PROPOSALS))[:, None]
    mapped = target[k] + np.exp(log_zoom[k] + 1j * turn[k]) * (source - source[k])
    proposals = _errors(abs(mapped - target) / frames.diagonal, log_zoom - log_zoom[k], turn - turn[k])
    errors = proposals[:, np.count_nonzero(_within(proposals), axis=1).argmax()]
    inliers = _within(errors)
    if inliers.sum() < MIN_INLIERS:
        return result
    refitted = _homography_errors(source, target, inliers, frames.diagonal, log_zoom, turn)
    if _within(refitted).sum() >= MIN_INLIERS:
        errors, inliers = refitted, _within(refitted)
    result[inliers] = errors.T[inliers]
    return result


def _homography_errors(
    source: Points, target: Points, inliers: Mask, diagonal: float, log_zoom: Floats, turn: Floats
) -> Floats:
    """Every correspondence's errors under the least-squares homography of the inliers."""
    start, end = ((points.astype(complex) - points[inliers].mean()) / diagonal for points in (source, target))
    plane = np.array([start.real, start.imag, np.ones(len(start))])
    zero = np.zeros_like(plane)
    design = np.hstack(
        [
            np.vstack([plane, zero, -end.real * plane[:2]])[:, inliers],
            np.vstack([zero, plane, -end.imag * plane[:2]])[:, inliers],
        ]
    )
    solution = np.linalg.lstsq(design.T, np.concatenate([end.real[inliers], end.imag[inliers]]))[0]
    h = np.append(solution, 1).reshape(3, 3)
    with np.errstate(all="ignore"):  # a point that is mirrored or sent to infinity gets NaN, and is an outlier
        u, v, w = h @ plane
        u, v = u / w, v / w
        (ux, uy), (vx, vy) = (h[0, :2, None] - u * h[2, :2, None]) / w, (h[1, :2, None] - v * h[2, :2, None]) / w
        return _errors(
            abs(u + 1j * v - end), log_zoom - np.log(ux * vy - uy * vx) / 2, turn - np.arctan2(vx - uy, ux + vy)
        )


def _errors(shift: Floats, log_zoom: Floats, turn: Floats) -> Floats:
    return np.array([shift, np.exp(abs(log_zoom)), abs(turn - 2 * np.pi * np.rint(turn / (2 * np.pi)))])


def _within(errors: Floats) -> Mask:
    return (errors[0] < TOLERANCE[0]) & (errors[1] < TOLERANCE[1]) & (errors[2] < TOLERANCE[2])
