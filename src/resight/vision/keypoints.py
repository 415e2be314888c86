"""Determinant-of-Hessian keypoints, their orientations and their RootSIFT descriptors."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Pixels

BASE_SIGMA = 1.6
LEVELS = 3  # per octave
OCTAVES = 3
MIN_RESPONSE = 0.3  # in grey levels squared: below it lie only noise and compression
LOCAL_RADIUS = 8  # in sigmas, of the local mean response
LOCAL_FLOOR = 4.0  # added to that mean, so that noise on a plain area does not rank high
DESCRIPTOR_NORM = 512


def detect(grey: Pixels, foreground: Floats, limit: int) -> tuple[Floats, Floats, Floats]:
    """The best blobs and saddles, best first: positions (n, 2), scales (n,) and foregroundness (n,).

    They are ranked by response relative to its local mean, times foregroundness. The strongest responses
    alone would be twigs in sunlight, not a faint marking in shade.
    """
    sigmas = BASE_SIGMA * 2 ** (np.arange(-1, LEVELS + 1) / LEVELS)
    image: Floats = grey.astype(np.float32)
    blur, found = 0.5, []
    for octave in range(OCTAVES):
        levels = [cv2.GaussianBlur(image, (0, 0), np.sqrt(sigma**2 - blur**2)) for sigma in sigmas]
        response = np.stack([_hessian_response(level, sigma) for level, sigma in zip(levels, sigmas, strict=True)])
        crest = np.stack([cv2.dilate(layer, np.ones((3, 3), np.uint8)) for layer in response])
        for k in range(1, LEVELS + 1):
            peak = (response[k] >= crest[k - 1 : k + 2].max(axis=0)) & (response[k] > MIN_RESPONSE)
            y, x = np.array(np.nonzero(peak[2:-2, 2:-2])) + 2
            top = response[k, y, x]
            dx = _vertex(response[k, y, x - 1], top, response[k, y, x + 1])
            dy = _vertex(response[k, y - 1, x], top, response[k, y + 1, x])
            dk = _vertex(response[k - 1, y, x], top, response[k + 1, y, x])
            window = 2 * round(LOCAL_RADIUS * sigmas[k]) + 1
            contrast = top / (cv2.blur(response[k], (window, window))[y, x] + LOCAL_FLOOR)
            weight = cv2.GaussianBlur(foreground, (0, 0), 2 * sigmas[k])[y, x]
            sigma = sigmas[k] * 2 ** (dk / LEVELS)
            found.append([(x + dx) * 2**octave, (y + dy) * 2**octave, sigma * 2**octave, weight, contrast])
        image, blur = levels[LEVELS][::2, ::2], sigmas[LEVELS] / 2 - 0.01
        foreground = np.ascontiguousarray(foreground[::2, ::2])
    xs, ys, scales, weights, contrasts = np.hstack(found).astype(np.float32)
    best = np.argsort(-contrasts * weights, kind="stable")[: min(limit, np.count_nonzero(weights > 0.01))]
    return np.column_stack([xs, ys])[best], scales[best], np.clip(weights[best], 0, 1)


def _hessian_response(image: Any, sigma: float) -> Floats:
    xx, yy, xy = (cv2.Sobel(image, cv2.CV_32F, *order, ksize=3) for order in ((2, 0), (0, 2), (1, 1)))
    return np.abs(xx * yy - xy * xy) * np.float32(sigma**4 / 16)


def _vertex(before: Floats, peak: Floats, after: Floats) -> Floats:
    """How far a parabola through three samples peaks from the middle one."""
    return 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-6)


def dominant_angles(grey: Pixels, xy: Floats, scales: Floats) -> Floats:
    """The two strongest gradient directions around each keypoint, (n, 2), in radians clockwise."""
    bins, grid = 36, np.linspace(-1, 1, 15)
    dx, dy = (axis.ravel() for axis in np.meshgrid(grid, grid))
    falloff = np.exp(-2 * (dx**2 + dy**2)) * (dx**2 + dy**2 <= 1)
    votes, level = np.zeros((len(xy), bins)), np.rint(2 * np.log2(scales))
    for step in np.unique(level):
        rows = np.flatnonzero(level == step)
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 2 ** (step / 2))
        reach = 5 * scales[rows, None]
        at = [(xy[rows, axis, None] + reach * offset).astype(np.float32) for axis, offset in enumerate((dx, dy))]
        gx, gy = (
            cv2.remap(cv2.Sobel(smooth, cv2.CV_32F, *order), at[0], at[1], cv2.INTER_LINEAR)
            for order in ((1, 0), (0, 1))
        )
        direction = np.rint(np.arctan2(gy, gx) * bins / (2 * np.pi)).astype(int) % bins
        np.add.at(votes, (rows[:, None], direction), np.hypot(gx, gy) * falloff)
    for _ in range(3):
        votes = np.roll(votes, 1, axis=1) + 2 * votes + np.roll(votes, -1, axis=1)
    before, after = np.roll(votes, 1, axis=1), np.roll(votes, -1, axis=1)
    is_peak = (votes >= before) & (votes > after)
    peaks = np.argsort(-votes * is_peak, axis=1, kind="stable")[:, :2]
    peaks[:, 1] = np.where(is_peak.sum(axis=1) > 1, peaks[:, 1], peaks[:, 0])
    offset = _vertex(*(np.take_along_axis(side, peaks, axis=1) for side in (before, votes, after)))
    return ((peaks + offset) * 2 * np.pi / bins).astype(np.float32)


def root_sift(grey: Pixels, xy: Floats, scales: Floats, angles: Floats) -> NDArray[np.uint8]:
    """A descriptor for each keypoint at each of its angles, (n, copies, 128), of length `DESCRIPTOR_NORM`."""
    if not len(xy):
        return np.zeros((*angles.shape, 128), np.uint8)
    # OpenCV samples the pyramid level that is packed into `octave`.
    octaves, layers = np.divmod(np.rint(LEVELS * np.log2(scales / BASE_SIGMA)).clip(0).astype(int), LEVELS)
    degrees = np.degrees(angles) % 360
    points = [
        cv2.KeyPoint(x, y, 2 * scale, angle, 0, octave)
        for (x, y), scale, octave, turns in zip(
            xy.tolist(), scales.tolist(), (octaves + (layers << 8)).tolist(), degrees.tolist(), strict=True
        )
        for angle in turns
    ]
    sift = np.asarray(cv2.SIFT.create().compute(grey, points)[1])
    root = np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1))
    return np.rint(root * DESCRIPTOR_NORM).clip(0, 255).astype(np.uint8).reshape(*angles.shape, 128)
