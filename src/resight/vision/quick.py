"""A cheap description for `search --matcher fast`: a few short descriptors, at a tenth of the usual cost.

It follows the plan of `keypoints`, but on a smaller chip, with peaks sought in each level alone and not across
scales, and with four gradient directions instead of eight. The verifier never uses it.

Sampling steps are complex numbers x + iy, so that one multiplication both spaces and turns a patch.
"""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats
from resight.runtime.compiled import compiled
from resight.vision.chip import Chip
from resight.vision.description import Description, Extractor, fixed_angles
from resight.vision.foreground import estimate_foreground
from resight.vision.keypoints import CAMERA_SIGMA, DESCRIPTOR_NORM, MIN_FOREGROUND, MIN_RESPONSE

#: The finest scale, in pixels. It is below that of `keypoints`, because the chip is smaller.
BASE_SIGMA = 1.2
#: The scales, two to an octave.
LEVELS = 5
#: As in `keypoints`, but tighter, which spreads the few keypoints more evenly.
CONTRAST_RADIUS = 3.5
CONTRAST_FLOOR = 2.0
#: Keypoints are ranked by their contrast over their scale to this power, which slightly favours fine markings.
SCALE_PENALTY = 0.2

#: The foreground is estimated from one pixel in so many each way, on a grid of that side: rough, but quick.
FOREGROUND_STRIDE = 4
FOREGROUND_GRID = 24

#: A descriptor has SIFT's 4 × 4 cells, but half its directions and few samples.
CELLS_PER_SIDE = 4
DIRECTIONS = 4
SAMPLES_PER_CELL = 3
DESCRIPTOR_LENGTH = DIRECTIONS * CELLS_PER_SIDE**2
#: The distance between samples, in sigmas. Closer ones would repeat each other in an image so blurred.
SAMPLE_SPACING = 1.1
#: A gradient votes for the directions whose cosine with it exceeds this. It is low, since they lie 90° apart.
MIN_VOTE_COSINE = 0.2
#: A keypoint's orientation is read within this many samples each way, about as far as its descriptor reaches.
ORIENTATION_RADIUS = 5


@dataclass(frozen=True)
class QuickExtractor(Extractor):
    """The settings of the fast matcher. Its descriptions compare only with each other, and have no scenery."""

    chip_size: int = 240
    keypoints: int = 250
    batch: ClassVar[int] = 500

    def describe(self, chip: Chip) -> Description:
        """Return the chip's description, computed afresh. Under the orientation `any`, a keypoint has one copy."""
        grey = cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
        pyramid = _pyramid(grey)
        xy, levels, weights = _detect(pyramid, _coarse_foreground(chip), self.budget)

        follows_image = self.orientation == "any"
        angles = np.zeros((len(xy), 1), np.float32) if follows_image else fixed_angles(self.orientation, len(xy))
        descriptors = np.empty((*angles.shape, DESCRIPTOR_LENGTH), np.uint8)
        for k, level in enumerate(pyramid):
            rows = levels == k
            points = xy[rows] / level.zoom
            if follows_image:
                angles[rows, 0] = _angles_towards_light(level.image, points, level.sigma)
            descriptors[rows] = _descriptors(level.image, points, level.sigma, angles[rows], DESCRIPTOR_NORM)

        return Description(
            size=np.array(grey.shape[::-1], np.float32),
            scenery=np.zeros(0),
            xy=xy,
            scales=BASE_SIGMA * 2 ** (levels / 2),
            weights=weights,
            angles=angles,
            descriptors=descriptors,
        )


@dataclass(frozen=True)
class _Level:
    """One image of the scale space."""

    image: Floats
    sigma: float  # its blur, in its own pixels
    zoom: int  # the chip's pixels per pixel of this image


def _pyramid(grey: Floats) -> list[_Level]:
    """Return `LEVELS` images, each blurred √2 times as much as the last. Every second one is also halved."""
    image: Floats = cv2.GaussianBlur(grey, (0, 0), np.sqrt(BASE_SIGMA**2 - CAMERA_SIGMA**2))
    pyramid = [_Level(image, BASE_SIGMA, zoom=1)]
    for k in range(1, LEVELS):
        last = pyramid[-1]
        image = cv2.GaussianBlur(last.image, (0, 0), last.sigma)  # the same blur again makes √2 times as much
        if k % 2:
            pyramid.append(_Level(image, BASE_SIGMA * 2**0.5, last.zoom))
        else:
            pyramid.append(_Level(np.ascontiguousarray(image[::2, ::2]), BASE_SIGMA, 2 * last.zoom))
    return pyramid


def _coarse_foreground(chip: Chip) -> Floats:
    """Return the foreground probability of one pixel in `FOREGROUND_STRIDE` each way."""
    sampled = np.s_[::FOREGROUND_STRIDE, ::FOREGROUND_STRIDE]
    if chip.mask is None:
        return estimate_foreground(chip.pixels[sampled], FOREGROUND_GRID)
    return chip.mask[sampled]


def _detect(pyramid: list[_Level], foreground: Floats, limit: int) -> tuple[Floats, Floats, Floats]:
    """Return up to `limit` keypoints, best first: positions (n, 2) in the chip, levels (n,) and weights (n,)."""
    found = []
    for k, level in enumerate(pyramid):
        response = _hessian_response(level.image, level.sigma)
        window = 2 * round(CONTRAST_RADIUS * level.sigma) + 1
        threshold = cv2.blur(response, (window, window)) + MIN_RESPONSE
        x, y, contrast = _peaks(response, threshold, CONTRAST_FLOOR).T
        score = contrast / (level.sigma * level.zoom) ** SCALE_PENALTY
        found.append([x * level.zoom, y * level.zoom, np.full(len(x), k), score])

    x, y, levels, scores = np.hstack(found, dtype=np.float32)
    weights = foreground[y.astype(int) // FOREGROUND_STRIDE, x.astype(int) // FOREGROUND_STRIDE]
    count = min(limit, np.count_nonzero(weights > MIN_FOREGROUND))
    best = np.argsort(-scores * weights)[:count]
    return np.column_stack([x, y])[best], levels[best], weights[best]


@compiled
def _hessian_response(image: Floats, sigma: float) -> Floats:
    """Return the magnitude of the Hessian's determinant, normalised for scale, and 0 on the border."""
    response = np.zeros(image.shape, np.float32)
    two = np.float32(2)
    normalisation = np.float32(sigma**4)
    for y in range(1, len(image) - 1):
        above = image[y - 1]
        line = image[y]
        below = image[y + 1]
        out = response[y, 1:]
        for x in range(len(line) - 2):  # the pixel is at x + 1: offsets that are never negative vectorise
            xx = line[x] + line[x + 2] - two * line[x + 1]
            yy = above[x + 1] + below[x + 1] - two * line[x + 1]
            xy = (above[x] + below[x + 2] - above[x + 2] - below[x]) * np.float32(0.25)
            out[x] = abs(xx * yy - xy * xy) * normalisation
    return response


@compiled
def _peaks(response: Floats, threshold: Floats, floor: float) -> Floats:
    """Return (n, 3): the x, y and contrast of each local maximum of `response` that exceeds the image `threshold`."""
    peaks = np.empty((response.size // 4, 3), np.float32)
    count = 0
    is_peak = np.empty(response.shape[1] - 2, np.bool_)  # entry x is about the pixel at x + 1
    for y in range(2, len(response) - 2):
        above = response[y - 1]
        line = response[y]
        below = response[y + 1]
        least = threshold[y]
        for x in range(len(is_peak)):  # without branches, so that the compiler can vectorise it
            earlier = max(above[x], above[x + 1], above[x + 2], line[x], least[x + 1])
            later = max(line[x + 2], below[x], below[x + 1], below[x + 2])
            is_peak[x] = (line[x + 1] > earlier) & (line[x + 1] >= later)
        for x in range(2, len(is_peak)):
            if is_peak[x - 1]:
                # A parabola through the neighbours places the peak between pixels.
                peaks[count, 0] = x + (line[x + 1] - line[x - 1]) / (4 * line[x] - 2 * (line[x - 1] + line[x + 1]))
                peaks[count, 1] = y + (below[x] - above[x]) / (4 * line[x] - 2 * (above[x] + below[x]))
                peaks[count, 2] = line[x] / (least[x] + floor)
                count += 1
    return peaks[:count]


@compiled
def _fill_patch(image: Floats, x: float, y: float, step: complex, patch: Floats) -> None:
    """Fill a square `patch` with bilinear samples around (x, y). `step` leads from one to the next along a row."""
    middle = (len(patch) - 1) / 2
    for i in range(len(patch)):
        for j in range(len(patch)):
            point = complex(x, y) + step * complex(j - middle, i - middle)
            u = min(max(point.real, 0), image.shape[1] - 1.001)
            v = min(max(point.imag, 0), len(image) - 1.001)
            left = int(u)
            top = int(v)
            upper = image[top, left] + (u - left) * (image[top, left + 1] - image[top, left])
            lower = image[top + 1, left] + (u - left) * (image[top + 1, left + 1] - image[top + 1, left])
            patch[i, j] = upper + (v - top) * (lower - upper)


@compiled
def _angles_towards_light(image: Floats, points: Floats, sigma: float) -> Floats:
    """Return the direction from each point (n, 2) to the intensity centroid around it, in radians clockwise."""
    radius = ORIENTATION_RADIUS
    angles = np.empty(len(points), np.float32)
    patch = np.empty((2 * radius + 1, 2 * radius + 1), np.float32)
    for n in range(len(points)):
        _fill_patch(image, points[n, 0], points[n, 1], complex(SAMPLE_SPACING * sigma), patch)
        moment = 0j
        for i in range(-radius, radius + 1):
            for j in range(-radius, radius + 1):
                falloff = max(radius * (radius + 1) - i * i - j * j, 0)
                moment += complex(j, i) * patch[i + radius, j + radius] * falloff
        angles[n] = np.arctan2(moment.imag, moment.real)
    return angles


@compiled
def _descriptors(image: Floats, points: Floats, sigma: float, angles: Floats, norm: int) -> NDArray[np.uint8]:
    """Return descriptors (n, copies, `DESCRIPTOR_LENGTH`) of the length `norm`, for points (n, 2) at their `angles`.

    As in RootSIFT, an entry is the square root of a fraction of all the votes: those of one cell for one direction.
    """
    side = CELLS_PER_SIDE * SAMPLES_PER_CELL
    descriptors = np.empty((*angles.shape, DESCRIPTOR_LENGTH), np.uint8)
    patch = np.empty((side + 1, side + 1), np.float32)
    votes = np.empty(DESCRIPTOR_LENGTH)
    for n in range(len(points)):
        for copy in range(angles.shape[1]):
            step = SAMPLE_SPACING * sigma * np.exp(1j * angles[n, copy])
            _fill_patch(image, points[n, 0], points[n, 1], step, patch)
            votes[:] = 0
            for i in range(side):
                for j in range(side):
                    # The gradient amid four samples, from the differences along their two diagonals.
                    falling = patch[i + 1, j + 1] - patch[i, j]
                    rising = patch[i, j + 1] - patch[i + 1, j]
                    gx = falling + rising
                    gy = falling - rising
                    floor = MIN_VOTE_COSINE * np.sqrt(gx * gx + gy * gy)
                    # A cell's four entries are right, left, down and up.
                    first = DIRECTIONS * (i // SAMPLES_PER_CELL * CELLS_PER_SIDE + j // SAMPLES_PER_CELL)
                    votes[first + (gx < 0)] += max(abs(gx) - floor, 0)
                    votes[first + 2 + (gy < 0)] += max(abs(gy) - floor, 0)
            scale = norm**2 / (votes.sum() + 1e-6)
            for k in range(len(votes)):
                descriptors[n, copy, k] = min(np.sqrt(votes[k] * scale) + 0.5, 255)
    return descriptors
