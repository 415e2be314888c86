"""Tracing the spine of a body that `body` found, and straightening the animal along it, for the pose `straight`.

A newt curls differently in every photo. Once straightened, its markings lie in the same places each time.

Inside this module, points and directions are complex numbers x + iy, so that turning a direction is a multiplication.
The public functions take and return (n, 2) arrays. A body's "radius" is half its greatest thickness.
"""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Mask, Pixels
from resight.vision.body import distance_from_outside

#: Tracing starts where the body is thickest over a window of this many radii, so in the trunk and not at a hip.
START_WINDOW_RADII = 1.7
#: A heading is rated by the body's thickness at these distances ahead, in radii. Looking far keeps it out of the legs.
LOOK_AHEAD_RADII = np.linspace(0.25, 2, 8)
STEPS_PER_RADIUS = 4
#: The turns that one step may take, in degrees. They are small, as a spine's are. Straight on is first, to win ties.
STEP_TURNS_DEGREES = (0, -3, 3, -6, 6, -9, 9)
#: The spine is followed this many radii each way. What lies beyond is thin tail, which would shrink the rest.
MAX_REACH_RADII = 6
#: Below this fraction of its radius, a body counts as tapering. A tail tapers for longer than a head.
TAPER_FRACTION = 0.6

#: Half the height of the straightened strip, in radii: the body, and a margin for errors in the spine.
STRIP_HALF_HEIGHT = 1.35
#: The degree of the curve through the spine. It can follow an S, but not the jitter of single steps.
MAX_CURVE_DEGREE = 4
#: The strip's least width and height, in pixels, so that it can still be described.
MIN_STRIP_SIDE = 16


def trace_spine(body: Mask) -> tuple[Floats, float]:
    """Return points (n, 2) along the middle of a body from head to tail, and the body's radius, in pixels.

    The trace follows the ridge of the distance transform, both ways from the thickest place. The head is taken to
    be the blunter end.
    """
    depth = distance_from_outside(body)
    radius = float(depth.max())
    window = round(START_WINDOW_RADII * radius) | 1  # odd, so that it has a centre
    start_y, start_x = np.unravel_index(cv2.blur(depth, (window, window)).argmax(), depth.shape)
    start = complex(start_x, start_y)

    ahead = radius * LOOK_AHEAD_RADII
    headings = np.exp(1j * np.linspace(0, np.pi, 36, endpoint=False))
    axis = _deepest_heading(depth, start, headings, np.concatenate([ahead, -ahead]))
    halves = [_follow_ridge(depth, start, heading, radius) for heading in (axis, -axis)]

    def tapering_steps(half: Floats) -> int:
        return int(np.count_nonzero(_depth_at(depth, half[None]) < TAPER_FRACTION * radius))

    head, tail = sorted(halves, key=tapering_steps)
    spine = np.concatenate([head[:0:-1], tail])  # both halves begin with `start`
    return np.column_stack([spine.real, spine.imag]), radius


def straighten(image: Pixels, spine: Floats, radius: float, area: float, fill: int) -> Pixels:
    """Return the strip of `image` along a smooth curve through `spine` (n, 2), with its first point on the left.

    The strip is scaled to about `area` pixels. Where it leaves the image, it has the grey level `fill`.
    """
    points = spine[:, 0] + 1j * spine[:, 1]
    arc_lengths = np.concatenate([[0], np.cumsum(abs(np.diff(points)))])
    length = arc_lengths[-1]
    curve = np.polynomial.Polynomial.fit(arc_lengths, points, min(MAX_CURVE_DEGREE, len(points) - 1))

    zoom = np.sqrt(area / (length * 2 * STRIP_HALF_HEIGHT * radius))
    width = max(round(length * zoom), MIN_STRIP_SIDE)
    height = max(round(2 * STRIP_HALF_HEIGHT * radius * zoom), MIN_STRIP_SIDE)
    along = np.linspace(0, length, width)
    across = np.linspace(-1, 1, height) * STRIP_HALF_HEIGHT * radius
    tangents = np.exp(1j * np.angle(curve.deriv()(along)))
    source = curve(along) + across[:, None] * 1j * tangents

    if zoom < 0.8:  # sampling so sparsely would alias
        image = cv2.GaussianBlur(image, (0, 0), 0.45 / zoom)
    source_x = source.real.astype(np.float32)
    source_y = source.imag.astype(np.float32)
    return np.asarray(cv2.remap(image, source_x, source_y, cv2.INTER_CUBIC, borderValue=(fill, fill, fill)))


def _follow_ridge(depth: Floats, start: complex, heading: complex, radius: float) -> Floats:
    """Return the points of a walk from `start` that keeps to the middle of the body, until it leaves the body."""
    turns = np.exp(1j * np.radians(STEP_TURNS_DEGREES))
    path = [start]
    while len(path) < STEPS_PER_RADIUS * MAX_REACH_RADII:
        here = path[-1]
        if _depth_at(depth, np.array([[here]])).item() <= 0:
            break
        heading = _deepest_heading(depth, here, heading * turns, radius * LOOK_AHEAD_RADII)
        path.append(here + heading * radius / STEPS_PER_RADIUS)
    return np.array(path)


def _deepest_heading(depth: Floats, origin: complex, headings: Floats, distances: Floats) -> complex:
    """Return the one of the unit `headings` along which the body is thickest, at those distances from `origin`."""
    rays = origin + headings[:, None] * distances
    return headings[_depth_at(depth, rays).sum(axis=1).argmax()]


def _depth_at(depth: Floats, points: Floats) -> Floats:
    """Return `depth` interpolated at a two-dimensional array of points, and 0 beyond the image."""
    return cv2.remap(depth, points.real.astype(np.float32), points.imag.astype(np.float32), cv2.INTER_LINEAR)
