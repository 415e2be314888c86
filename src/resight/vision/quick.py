"""A description for `search --matcher fast`: a few short descriptors, at a tenth of the usual cost."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats
from resight.runtime.compiled import compiled
from resight.vision.chip import Chip
from resight.vision.description import ORIENTATIONS, Description, Extractor
from resight.vision.foreground import estimate_foreground
from resight.vision.keypoints import DESCRIPTOR_NORM, MIN_RESPONSE

SIGMA, LEVELS = 1.2, 5  # the finest scale, and how many there are, two to an octave
LOCAL_RADIUS, LOCAL_FLOOR = 3.5, 2.0  # as in `keypoints`, but tighter, which spreads the few keypoints more evenly
FINE = 0.2  # keypoints are ranked by their contrast over their scale to this power
FOREGROUND_GRID, SKIP = 24, 4  # the foreground is estimated from every fourth pixel
CELLS, SAMPLES = 4, 3  # along a descriptor's side, and along a cell's
SPACING = 1.1  # of the samples, in sigmas
LOBE = 0.2  # a gradient votes for those of the four directions whose cosine with it is above this


@dataclass(frozen=True)
class QuickExtractor(Extractor):
    chip_size: int = 240
    keypoints: int = 250
    batch: ClassVar[int] = 500

    def describe(self, chip: Chip) -> Description:
        grey = cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
        foreground = (
            estimate_foreground(chip.pixels[::SKIP, ::SKIP], FOREGROUND_GRID)
            if chip.mask is None
            else chip.mask[::SKIP, ::SKIP]
        )
        images, found = _pyramid(grey), []
        for level, image in enumerate(images):
            sigma, zoom = SIGMA * 2 ** (level % 2 / 2), 2 ** (level // 2)
            response = _hessian_response(image, sigma)
            usual = cv2.blur(response, (2 * round(LOCAL_RADIUS * sigma) + 1,) * 2)
            x, y, contrast = _peaks(response, usual + MIN_RESPONSE, LOCAL_FLOOR).T
            found.append([x * zoom, y * zoom, np.full(len(x), level), contrast / (sigma * zoom) ** FINE])
        x, y, level, contrast = np.hstack(found, dtype=np.float32)
        weights = foreground[y.astype(int) // SKIP, x.astype(int) // SKIP]
        best = np.argsort(-contrast * weights)[: min(self.budget, np.count_nonzero(weights > 0.01))]
        xy, level, turning = np.column_stack([x, y])[best], level[best], self.orientation == "any"

        angles = np.tile(
            np.radians((0,) if turning else ORIENTATIONS[self.orientation], dtype=np.float32), (len(xy), 1)
        )
        descriptors = np.empty((*angles.shape, 4 * CELLS**2), np.uint8)
        for k, image in enumerate(images):
            rows, sigma = level == k, SIGMA * 2 ** (k % 2 / 2)
            points = xy[rows] / 2 ** (k // 2)
            if turning:
                angles[rows, 0] = _towards_light(image, points, sigma)
            descriptors[rows] = _descriptors(image, points, sigma, angles[rows], DESCRIPTOR_NORM)
        size, scales = np.array(grey.shape[::-1], np.float32), SIGMA * 2 ** (level / 2)
        return Description(size, np.zeros(0), xy, scales, weights[best], angles, descriptors)


def _pyramid(grey: Floats) -> list[Floats]:
    """Blurred to `SIGMA`, then to √2 times that, and so on at half the size."""
    images: list[Floats] = [cv2.GaussianBlur(grey, (0, 0), np.sqrt(SIGMA**2 - 0.25))]
    for level in range(1, LEVELS):
        blurred = cv2.GaussianBlur(images[-1], (0, 0), SIGMA * (1 if level % 2 else np.sqrt(2)))
        images.append(blurred if level % 2 else np.ascontiguousarray(blurred[::2, ::2]))
    return images


@compiled
def _hessian_response(image: Floats, sigma: float) -> Floats:
    response, two, scale = np.zeros(image.shape, np.float32), np.float32(2), np.float32(sigma**4)
    for y in range(1, len(image) - 1):
        above, line, below, out = image[y - 1], image[y], image[y + 1], response[y, 1:]
        for x in range(len(line) - 2):
            xx, yy = line[x] + line[x + 2] - two * line[x + 1], above[x + 1] + below[x + 1] - two * line[x + 1]
            xy = (above[x] + below[x + 2] - above[x + 2] - below[x]) * np.float32(0.25)
            out[x] = abs(xx * yy - xy * xy) * scale
    return response


@compiled
def _peaks(response: Floats, usual: Floats, floor: float) -> Floats:
    """x, y and contrast of each local maximum that is above the usual response there."""
    peaks, count = np.empty((response.size // 4, 3), np.float32), 0
    marks = np.empty(response.shape[1] - 2, np.bool_)
    for y in range(2, len(response) - 2):
        above, line, below, least = response[y - 1], response[y], response[y + 1], usual[y]
        for x in range(len(marks)):  # without branches, so that the processor takes many pixels at once
            before = max(above[x], above[x + 1], above[x + 2], line[x], least[x + 1])
            marks[x] = (line[x + 1] > before) & (line[x + 1] >= max(line[x + 2], below[x], below[x + 1], below[x + 2]))
        for x in range(2, len(marks)):
            if marks[x - 1]:
                peaks[count, 0] = x + (line[x + 1] - line[x - 1]) / (4 * line[x] - 2 * (line[x - 1] + line[x + 1]))
                peaks[count, 1] = y + (below[x] - above[x]) / (4 * line[x] - 2 * (above[x] + below[x]))
                peaks[count, 2], count = line[x] / (least[x] + floor), count + 1
    return peaks[:count]


@compiled
def _sample(image: Floats, x: float, y: float, step: complex, patch: Floats) -> None:
    """Fills a square patch around a point. `step` leads from one sample to the next along a row."""
    for i in range(len(patch)):
        for j in range(len(patch)):
            at = complex(x, y) + step * complex(j - (len(patch) - 1) / 2, i - (len(patch) - 1) / 2)
            u, v = min(max(at.real, 0), image.shape[1] - 1.001), min(max(at.imag, 0), len(image) - 1.001)
            left, top = int(u), int(v)
            upper = image[top, left] + (u - left) * (image[top, left + 1] - image[top, left])
            lower = image[top + 1, left] + (u - left) * (image[top + 1, left + 1] - image[top + 1, left])
            patch[i, j] = upper + (v - top) * (lower - upper)


@compiled
def _towards_light(image: Floats, points: Floats, sigma: float) -> Floats:
    """The direction in which each point's surroundings are lightest, in radians clockwise."""
    angles, patch = np.empty(len(points), np.float32), np.empty((11, 11), np.float32)
    for n in range(len(points)):
        _sample(image, points[n, 0], points[n, 1], complex(SPACING * sigma), patch)
        pull = 0j
        for i in range(-5, 6):
            for j in range(-5, 6):
                pull += complex(j, i) * patch[i + 5, j + 5] * max(30 - i * i - j * j, 0)
        angles[n] = np.arctan2(pull.imag, pull.real)
    return angles


@compiled
def _descriptors(image: Floats, points: Floats, sigma: float, angles: Floats, norm: int) -> NDArray[np.uint8]:
    """The root of each cell's share of the votes for four directions of gradient."""
    side, descriptors = CELLS * SAMPLES, np.empty((*angles.shape, 4 * CELLS**2), np.uint8)
    patch, votes = np.empty((side + 1, side + 1), np.float32), np.empty(4 * CELLS**2)
    for n in range(len(points)):
        for copy in range(angles.shape[1]):
            _sample(image, points[n, 0], points[n, 1], SPACING * sigma * np.exp(1j * angles[n, copy]), patch)
            votes[:] = 0
            for i in range(side):
                for j in range(side):
                    falling, rising = patch[i + 1, j + 1] - patch[i, j], patch[i, j + 1] - patch[i + 1, j]
                    gx, gy, cell = falling + rising, falling - rising, 4 * (i // SAMPLES * CELLS + j // SAMPLES)
                    floor = LOBE * np.sqrt(gx * gx + gy * gy)
                    votes[cell + (gx < 0)] += max(abs(gx) - floor, 0)
                    votes[cell + 2 + (gy < 0)] += max(abs(gy) - floor, 0)
            scale = norm**2 / (votes.sum() + 1e-6)
            for k in range(len(votes)):
                descriptors[n, copy, k] = min(np.sqrt(votes[k] * scale) + 0.5, 255)
    return descriptors
