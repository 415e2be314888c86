"""Which pixels of a chip are scenery, going by other frames of the same fixed camera.

A place is scenery if any of the annotation's `other_frames` shows the same detail there. That needs no model of the
light, and a frame of another camera, or with an animal in the way, merely agrees nowhere. Plain places are never
found to be scenery, but they have nothing to describe either.
"""

from functools import lru_cache

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.data.photos import Photo
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.vision.chip import Chip, cut_chip
from resight.vision.correlation import blurred_grey, local_correlation

#: Part of the cache keys of backgrounds. Models depend on what is computed here, so a change needs a new setting.
CACHE_VERSION = 1
#: Frames are compared in chips of this many pixels squared, blurred by so many pixels, which forgives a swaying twig.
COMPARED_SIZE = 225
BLUR_SIGMA = 0.8
#: Shading that is broader than this, in pixels, is taken out. It changes with the light, and often agrees by chance.
SHADING_SIGMA = 3
#: The side of the window in which they are correlated, in pixels. A wider one would blur the animal's outline.
WINDOW = 11
#: The variance of a camera's noise after that blur, in grey levels squared.
NOISE = 1.0
#: A frame's correlations are averaged with this sigma in pixels, since a single window may agree by chance.
SMOOTHING = 4
#: Between these correlations, a place is more and more likely to be scenery. Lower ones would erase more of a coat.
SURELY_NOT_SCENERY = 0.4
SURELY_SCENERY = 0.65
#: A patch of scenery is at least this many pixels across. A smaller one is a marking that agrees by chance.
MIN_PATCH = 13
#: A camera that was nudged is followed this far, as a fraction of the frame's side.
MAX_SHIFT = 0.15
#: A shift of less than this, in pixels of the frame at `COMPARED_SIZE`, is within the error of measuring it.
MIN_SHIFT_PIXELS = 0.5
#: Each process keeps so many whole frames at that size, since a station's annotations share them.
KEPT_IN_MEMORY = 64


def with_background(chip: Chip, annotation: Annotation, cache: Cache) -> Chip:
    """Return an annotation's unposed chip with its `background`, which is painted over in the chip's mean colour."""

    def compute() -> Arrays:
        return {"background": np.rint(255 * find_background(annotation)).astype(np.uint8)}

    stored = cache.fetch("backgrounds", digest(CACHE_VERSION, annotation.key_with_frames), compute)["background"]
    background = cv2.resize(stored, chip.pixels.shape[1::-1]).astype(np.float32) / 255
    plain = np.empty_like(chip.pixels)
    plain[:] = np.rint(cv2.mean(chip.pixels)[:3])
    pixels = cv2.blendLinear(plain, chip.pixels, background, 1 - background)
    return Chip(np.asarray(pixels), None, background)


def find_background(annotation: Annotation) -> Floats:
    """Return the probability that each pixel of the annotation's chip at `COMPARED_SIZE` is scenery."""
    own = _detail(annotation)
    agreements = [_agreement(own, _detail(_same_place_in(frame, annotation))) for frame in annotation.other_frames]
    best = np.max(agreements, axis=0)
    without_specks = cv2.morphologyEx(best, cv2.MORPH_OPEN, np.ones((MIN_PATCH, MIN_PATCH), np.uint8))
    return np.interp(without_specks, (SURELY_NOT_SCENERY, SURELY_SCENERY), (0, 1))


def _same_place_in(frame: Photo, annotation: Annotation) -> Annotation:
    """Return the annotation's box in another frame of its camera, moved along if the camera was nudged in between."""
    x, y, width, height = annotation.box
    shift_x, shift_y = _nudge(annotation.photo, frame)
    return Annotation(frame, (x + shift_x, y + shift_y, width, height), annotation.theta)


def _nudge(first: Photo, second: Photo) -> tuple[float, float]:
    """Return how far the scenery lies further right and down in the second photo, in its pixels.

    The best shift may be one that lays an animal over itself on another visit. So it counts only if more of the whole
    frame agrees with it than without it.
    """
    own = _detail_of_whole(first)
    other = _detail_of_whole(second)
    height, width = own.shape
    fade_at_rim = cv2.createHanningWindow((width, height), cv2.CV_32F)  # a banner stays put when the camera moves
    (x, y), _ = cv2.phaseCorrelate(own * fade_at_rim, other * fade_at_rim)
    if not MIN_SHIFT_PIXELS < np.hypot(x, y) < MAX_SHIFT * np.sqrt(own.size):
        return 0, 0
    shifted_back = np.asarray(cv2.warpAffine(other, np.array([[1, 0, -x], [0, 1, -y]]), (width, height)))
    if _agreement(own, shifted_back).mean() <= _agreement(own, other).mean():
        return 0, 0
    return x * second.width / width, y * second.height / height


def _agreement(a: Floats, b: Floats) -> Floats:
    """Return how well two pictures' details agree around each pixel, from about 0 by chance up to 1."""
    correlation = local_correlation(a, b, WINDOW, NOISE, where_plain=0)
    return np.asarray(cv2.GaussianBlur(correlation, (0, 0), SMOOTHING))


def _detail(annotation: Annotation) -> Floats:
    """Return the annotation's chip at `COMPARED_SIZE`, in grey, less its noise and its broad shading."""
    grey = blurred_grey(cut_chip(annotation, COMPARED_SIZE).pixels, BLUR_SIGMA)
    return np.asarray(grey - cv2.GaussianBlur(grey, (0, 0), SHADING_SIGMA))


@lru_cache(KEPT_IN_MEMORY)
def _detail_of_whole(photo: Photo) -> Floats:
    return _detail(Annotation(photo))
