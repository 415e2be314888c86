"""Finding a chip's keypoints, their orientations and their descriptors. `description` calls these three in turn.

Keypoints are peaks of the determinant of the Hessian in a Gaussian scale space. Descriptors are RootSIFT, stored as
bytes so that the distances between them are exact.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Pixels

#: The finest scale and the levels per octave are those of OpenCV's SIFT, whose pyramid the descriptors come from.
BASE_SIGMA = 1.6
LEVELS = 3
#: A blob that is coarser than these octaves reach is a part of the body or its shading, not a marking.
OCTAVES = 3
#: The blur that a photo is assumed to have already, in pixels.
CAMERA_SIGMA = 0.5

#: The weakest response that makes a keypoint, in grey levels squared. Below it lie only noise and compression.
MIN_RESPONSE = 0.3
#: Peaks within so many pixels of an octave's border are left out, since the filters are unreliable there.
BORDER = 2
#: A response is compared with the mean response within this many sigmas: its neighbours under the same light.
CONTRAST_RADIUS = 8
#: Added to that mean, so that noise on a plain area does not rank high.
CONTRAST_FLOOR = 4.0
#: No more keypoints are kept than have this foreground probability, so that spare places do not go to a masked area.
MIN_FOREGROUND = 0.01

#: A keypoint's orientation comes from a histogram of gradients with SIFT's bins of ten degrees.
ANGLE_BINS = 36
#: The gradients are sampled within this many sigmas, at so many places each way.
ANGLE_RADIUS = 5
ANGLE_SAMPLES = 15

SIFT_LENGTH = 128
#: A descriptor's Euclidean length, at which its entries use the range of a byte.
DESCRIPTOR_NORM = 512


def detect(grey: Pixels, foreground: Floats, limit: int) -> tuple[Floats, Floats, Floats]:
    """Return up to `limit` blobs and saddles, best first: positions (n, 2), sigmas (n,) and foreground weights (n,).

    They are ranked by their contrast, which is the response relative to its local mean, times their foreground
    weight. The strongest responses alone would be twigs in sunlight, not a faint marking in shade.
    """
    sigmas = BASE_SIGMA * 2 ** (np.arange(-1, LEVELS + 1) / LEVELS)  # with one more level below and above
    image: Floats = grey.astype(np.float32)
    image_sigma = CAMERA_SIGMA
    found = []
    for octave in range(OCTAVES):
        blurred = [cv2.GaussianBlur(image, (0, 0), np.sqrt(sigma**2 - image_sigma**2)) for sigma in sigmas]
        responses = [_hessian_response(level, sigma) for level, sigma in zip(blurred, sigmas, strict=True)]
        found += _octave_keypoints(responses, sigmas, foreground, zoom=2**octave)
        image = blurred[LEVELS][::2, ::2]
        image_sigma = sigmas[LEVELS] / 2 - 0.01  # just under the first sigma, since OpenCV cannot blur by 0
        foreground = np.ascontiguousarray(foreground[::2, ::2])

    x, y, scales, weights, contrasts = np.hstack(found).astype(np.float32)
    count = min(limit, np.count_nonzero(weights > MIN_FOREGROUND))
    best = np.argsort(-contrasts * weights, kind="stable")[:count]
    return np.column_stack([x, y])[best], scales[best], np.clip(weights[best], 0, 1)


def dominant_angles(grey: Pixels, xy: Floats, scales: Floats) -> Floats:
    """Return the two strongest gradient directions around each keypoint, (n, 2), in radians clockwise.

    A keypoint with only one such direction has it twice.
    """
    votes = _direction_histograms(grey, xy, scales)
    for _ in range(3):  # smooths them around the circle
        votes = np.roll(votes, 1, axis=1) + 2 * votes + np.roll(votes, -1, axis=1)
    before = np.roll(votes, 1, axis=1)
    after = np.roll(votes, -1, axis=1)
    is_peak = (votes >= before) & (votes > after)
    peaks = np.argsort(np.where(is_peak, -votes, 0), axis=1, kind="stable")[:, :2]
    has_two = is_peak.sum(axis=1) > 1
    peaks[:, 1] = np.where(has_two, peaks[:, 1], peaks[:, 0])

    keypoint = np.arange(len(xy))[:, None]
    offsets = _peak_offset(before[keypoint, peaks], votes[keypoint, peaks], after[keypoint, peaks])
    return ((peaks + offsets) * 2 * np.pi / ANGLE_BINS).astype(np.float32)


def root_sift(grey: Pixels, xy: Floats, scales: Floats, angles: Floats) -> NDArray[np.uint8]:
    """Return a descriptor for each keypoint at each of its `angles` (n, copies), as (n, copies, 128).

    RootSIFT is the square root of a SIFT descriptor that sums to 1. Here it is scaled to `DESCRIPTOR_NORM`.
    """
    shape = (*angles.shape, SIFT_LENGTH)
    if not len(xy):
        return np.zeros(shape, np.uint8)

    # OpenCV reads the pyramid level to sample from a keypoint's `octave`, whose second byte is the layer.
    levels = np.rint(LEVELS * np.log2(scales / BASE_SIGMA)).clip(0).astype(int)
    octaves, layers = np.divmod(levels, LEVELS)
    packed_levels = octaves + (layers << 8)
    degrees = np.degrees(angles) % 360
    keypoints = []
    rows = zip(xy.tolist(), scales.tolist(), packed_levels.tolist(), degrees.tolist(), strict=True)
    for (x, y), scale, packed_level, copy_angles in rows:
        keypoints += [cv2.KeyPoint(x, y, 2 * scale, angle, 0, packed_level) for angle in copy_angles]

    sift = np.asarray(cv2.SIFT.create().compute(grey, keypoints)[1])
    root = np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1))
    return np.rint(root * DESCRIPTOR_NORM).clip(0, 255).astype(np.uint8).reshape(shape)


def _hessian_response(image: Floats, sigma: float) -> Floats:
    """Return the magnitude of the Hessian's determinant, normalised so that all scales respond alike."""
    response: Floats = cv2.Sobel(image, cv2.CV_32F, 2, 0, ksize=3)
    response *= cv2.Sobel(image, cv2.CV_32F, 0, 2, ksize=3)
    mixed = cv2.Sobel(image, cv2.CV_32F, 1, 1, ksize=3)
    response -= np.square(mixed, out=mixed)
    np.abs(response, out=response)
    response *= np.float32(sigma**4 / 16)  # each Sobel filter has a gain of 4
    return response


def _octave_keypoints(responses: list[Floats], sigmas: Floats, foreground: Floats, zoom: int) -> list[list[Floats]]:
    """Return the peaks of one octave's `responses`, an image per level, for each level but the outer two.

    A level gives five arrays: x, y and sigma in the chip's pixels (`zoom` times the octave's), weight and contrast.
    """
    found = []
    for level in range(1, LEVELS + 1):
        finer, response, coarser = responses[level - 1 : level + 2]
        y, x = _peaks(finer, response, coarser)
        peak = response[y, x]

        dx = _peak_offset(response[y, x - 1], peak, response[y, x + 1])
        dy = _peak_offset(response[y - 1, x], peak, response[y + 1, x])
        dlevel = _peak_offset(finer[y, x], peak, coarser[y, x])
        sigma = sigmas[level] * 2 ** (dlevel / LEVELS)

        window = 2 * round(CONTRAST_RADIUS * sigmas[level]) + 1
        contrast = peak / (cv2.blur(response, (window, window))[y, x] + CONTRAST_FLOOR)
        weight = cv2.GaussianBlur(foreground, (0, 0), 2 * sigmas[level])[y, x]
        found.append([(x + dx) * zoom, (y + dy) * zoom, sigma * zoom, weight, contrast])
    return found


def _peaks(finer: Floats, response: Floats, coarser: Floats) -> tuple[Indices, Indices]:
    """Return the rows and columns where `response` is strong, and no neighbour on the three levels is stronger."""
    strongest = np.maximum(finer, coarser)
    np.maximum(strongest, response, out=strongest)
    is_peak = (response >= cv2.dilate(strongest, np.ones((3, 3), np.uint8))) & (response > MIN_RESPONSE)
    inner = is_peak[BORDER:-BORDER, BORDER:-BORDER]
    y, x = np.divmod(np.flatnonzero(inner), inner.shape[1])  # np.nonzero takes ten times as long
    return y + BORDER, x + BORDER


def _direction_histograms(grey: Pixels, xy: Floats, scales: Floats) -> Floats:
    """Return the gradients' magnitudes by direction in a disc around each keypoint, (n, `ANGLE_BINS`)."""
    axis = np.linspace(-1, 1, ANGLE_SAMPLES)
    dx = np.tile(axis, ANGLE_SAMPLES)
    dy = np.repeat(axis, ANGLE_SAMPLES)
    squared_radius = dx**2 + dy**2
    falloff = np.where(squared_radius <= 1, np.exp(-2 * squared_radius), 0)

    votes = np.zeros((len(xy), ANGLE_BINS))
    half_octaves = np.rint(2 * np.log2(scales))  # keypoints of a similar scale share one blurred image
    for half_octave in np.unique(half_octaves):
        rows = np.flatnonzero(half_octaves == half_octave)
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 2 ** (half_octave / 2))
        reach = ANGLE_RADIUS * scales[rows, None]
        x = (xy[rows, 0, None] + reach * dx).astype(np.float32)
        y = (xy[rows, 1, None] + reach * dy).astype(np.float32)
        gx = cv2.remap(cv2.Sobel(smooth, cv2.CV_32F, 1, 0), x, y, cv2.INTER_LINEAR)
        gy = cv2.remap(cv2.Sobel(smooth, cv2.CV_32F, 0, 1), x, y, cv2.INTER_LINEAR)
        bins = np.rint(np.arctan2(gy, gx) * ANGLE_BINS / (2 * np.pi)).astype(int) % ANGLE_BINS
        np.add.at(votes, (rows[:, None], bins), np.hypot(gx, gy) * falloff)
    return votes


def _peak_offset(before: Floats, peak: Floats, after: Floats) -> Floats:
    """Return how far from the middle one of three samples the parabola through them peaks, in samples."""
    return 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-6)
