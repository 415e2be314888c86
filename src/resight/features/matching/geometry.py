"""Spatial verification: which keypoint matches agree on one map between two chips.

The thesis's features and the LNBNN search both count only the matches that pass. The method is like RANSAC, but draws
nothing at random, since one match with its scale and angle already proposes a whole similarity transform.

Positions are complex numbers x + iy, so that a zoom and a turn together are one multiplication. Their unit is the
diagonal of the second chip. The compiled functions all take the same arrays, with a row per match:

- `source` and `target`: the complex positions of its two keypoints.
- `log_zoom` and `turn`: the log ratio of their scales, and the difference of their angles in radians.
- `errors` (n, 3): the result, which they write in place. NaN marks an outlier.
"""

from itertools import pairwise

import numpy as np

from resight.features.matching.nearest import Frames
from resight.runtime.arrays import Floats, Indices
from resight.runtime.compiled import compiled

#: An inlier's largest errors. They are loose, because an animal is neither flat nor rigid.
MAX_POSITION_ERROR = 0.1  # as a fraction of the diagonal
MAX_SCALE_ERROR = 2**0.5  # as a factor
MAX_ANGLE_ERROR = np.pi / 2  # in radians
#: A homography needs four points.
MIN_INLIERS = 4
#: Among more matches than this, only evenly spaced ones make proposals, so that the cost does not grow as a square.
MAX_PROPOSALS = 256


def verify_geometry(frames: Frames, bounds: Indices | None = None) -> Floats:
    """Return each match's errors in position, scale and angle, (n, 3), with NaN for an outlier.

    The units are those of the three limits above. Each match proposes the map between its two keypoints. The
    proposal with most inliers is refitted as a homography and tested again. Where that fit is degenerate, the
    proposal stands. With `bounds`, each run of rows from one bound to the next is verified by itself.
    """
    source, target = (frames.xy[..., 0] + 1j * frames.xy[..., 1]) / frames.diagonal
    log_zoom = np.log(frames.scales[1] / frames.scales[0])
    turn = frames.turn.astype(float)
    errors = np.full((len(turn), 3), np.nan)
    edges = [0, len(turn)] if bounds is None else bounds.tolist()
    for start, stop in pairwise(edges):
        if stop - start < MIN_INLIERS:
            continue
        rows = slice(start, stop)
        run = (source[rows], target[rows], log_zoom[rows], turn[rows], errors[rows])
        if _fit_similarity(*run):
            _refit_homography(*run)
    return errors


@compiled
def _fit_similarity(source: Floats, target: Floats, log_zoom: Floats, turn: Floats, errors: Floats) -> bool:
    """Write the errors under the proposal with most inliers, if it has enough. Return whether it has."""
    count = len(turn)
    stride = (count + MAX_PROPOSALS - 1) // MAX_PROPOSALS
    best = 0
    most_inliers = 0
    for k in range(0, count, stride):
        factor = np.exp(complex(log_zoom[k], turn[k]))
        inliers = 0
        for i in range(count):
            miss = target[k] + factor * (source[i] - source[k]) - target[i]
            inliers += _is_inlier(miss, log_zoom[i] - log_zoom[k], turn[i] - turn[k])
        if inliers > most_inliers:
            best = k
            most_inliers = inliers
    if most_inliers < MIN_INLIERS:
        return False

    factor = np.exp(complex(log_zoom[best], turn[best]))
    for i in range(count):
        miss = target[best] + factor * (source[i] - source[best]) - target[i]
        _write_if_inlier(errors[i], miss, log_zoom[i] - log_zoom[best], turn[i] - turn[best])
    return True


@compiled
def _refit_homography(source: Floats, target: Floats, log_zoom: Floats, turn: Floats, errors: Floats) -> None:
    """Replace the errors with those under the inliers' least-squares homography, if enough matches agree with it."""
    source_centre, target_centre, h = _inlier_homography(source, target, errors)
    refitted = np.full(errors.shape, np.nan)
    inliers = 0
    for i in range(len(turn)):
        point = source[i] - source_centre
        w = h[6] * point.real + h[7] * point.imag + 1
        u = (h[0] * point.real + h[1] * point.imag + h[2]) / w
        v = (h[3] * point.real + h[4] * point.imag + h[5]) / w
        miss = complex(u, v) + target_centre - target[i]

        # The Jacobian gives the local zoom and turn. Where it mirrors, the log is NaN, which makes an outlier.
        du_dx = (h[0] - u * h[6]) / w
        du_dy = (h[1] - u * h[7]) / w
        dv_dx = (h[3] - v * h[6]) / w
        dv_dy = (h[4] - v * h[7]) / w
        local_log_zoom = np.log(du_dx * dv_dy - du_dy * dv_dx) / 2
        local_turn = np.arctan2(dv_dx - du_dy, du_dx + dv_dy)
        inliers += _write_if_inlier(refitted[i], miss, log_zoom[i] - local_log_zoom, turn[i] - local_turn)

    if inliers >= MIN_INLIERS:
        for i in range(len(turn)):  # a slice assignment would take numba much longer to compile
            for k in range(3):
                errors[i, k] = refitted[i, k]


@compiled
def _inlier_homography(source: Floats, target: Floats, errors: Floats) -> tuple[complex, complex, Floats]:
    """Return the inliers' centre in each chip, and the homography between their positions around those centres.

    The homography comes as its first eight entries, row by row. The ninth is 1.
    """
    source_sum = 0j
    target_sum = 0j
    count = 0
    for i in range(len(source)):
        if not np.isnan(errors[i, 0]):
            source_sum += source[i]
            target_sum += target[i]
            count += 1
    source_centre = source_sum / count
    target_centre = target_sum / count

    # Each inlier gives two linear equations: eight coefficients and a right-hand side.
    normal_equations = np.zeros((8, 9))
    for i in range(len(source)):
        if np.isnan(errors[i, 0]):
            continue
        x = source[i].real - source_centre.real
        y = source[i].imag - source_centre.imag
        u = target[i].real - target_centre.real
        v = target[i].imag - target_centre.imag
        for_u = (x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, u)
        for_v = (0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y, v)
        for equation in (for_u, for_v):
            for j in range(8):
                for k in range(9):
                    normal_equations[j, k] += equation[j] * equation[k]
    return source_centre, target_centre, _solve(normal_equations)


@compiled
def _solve(equations: Floats) -> Floats:
    """Return the solution (n,) of normal equations (n, n + 1), which are overwritten.

    This is Gauss-Jordan elimination. Numba's own solver needs SciPy, which scoring does not load.
    """
    size = len(equations)
    for j in range(size):
        pivot = equations[j, j] + 1e-15
        for column in range(size + 1):
            equations[j, column] /= pivot
        for row in range(size):
            if row == j:
                continue
            multiple = equations[row, j]
            for column in range(size + 1):
                equations[row, column] -= multiple * equations[j, column]
    return equations[:, -1]


@compiled
def _write_if_inlier(errors: Floats, miss: complex, log_zoom_error: float, turn_error: float) -> bool:
    """Write one match's three `errors` if they are all within the limits. Return whether they are."""
    if not _is_inlier(miss, log_zoom_error, turn_error):
        return False
    errors[0] = abs(miss)
    errors[1] = np.exp(abs(log_zoom_error))
    errors[2] = _absolute_angle(turn_error)
    return True


@compiled
def _is_inlier(miss: complex, log_zoom_error: float, turn_error: float) -> bool:
    position_fits = miss.real**2 + miss.imag**2 < MAX_POSITION_ERROR**2
    scale_fits = abs(log_zoom_error) < np.log(MAX_SCALE_ERROR)
    angle_fits = _absolute_angle(turn_error) < MAX_ANGLE_ERROR
    return position_fits & scale_fits & angle_fits  # `and` would branch, and stop the caller's loop from vectorising


@compiled
def _absolute_angle(turn: float) -> float:
    """Return the size of a turn the short way round, from 0 to π."""
    return abs(turn - 2 * np.pi * np.rint(turn * (0.5 / np.pi)))
