"""Everything that is computed from one chip."""

from dataclasses import dataclass
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache, digest
from resight.vision.chip import Chip, cut_chip
from resight.vision.foreground import scenery_colours
from resight.vision.keypoints import detect, dominant_angles, root_sift

#: Stored in every model and part of every cache key. A change to what `vision` or `matching` computes
#: needs a new number, with the old computation kept for the models that name the old one.
EXTRACTOR_VERSION = 1

#: Descriptors per keypoint, for each way of orienting them.
ORIENTATIONS = {"upright": 1, "tilted": 3, "any": 2}
TILTS = np.radians([0, -15, 15], dtype=np.float32)

cv2.setNumThreads(1)  # work is spread over processes


@dataclass(frozen=True)
class Extractor:
    orientation: str = "upright"
    chip_size: int = 450
    keypoints: int = 1500
    version: int = EXTRACTOR_VERSION

    def key(self, *annotations: Annotation) -> str:
        return digest(self, *(annotation.key for annotation in annotations))


@dataclass(frozen=True)
class Description:
    """A chip's keypoints, best first."""

    size: Floats  # the chip's width and height
    scenery: Floats  # unit vector: the colours of the background
    xy: Floats  # (n, 2)
    scales: Floats  # (n,) sigma, in pixels
    weights: Floats  # (n,) foregroundness
    angles: Floats  # (n, copies) radians, clockwise
    descriptors: NDArray[np.uint8]  # (n, copies, 128)


def describe_chip(chip: Chip, extractor: Extractor) -> Description:
    grey = np.asarray(cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY))
    foreground = chip.foreground()
    copies = ORIENTATIONS[extractor.orientation]
    # Matching costs keypoints² × copies, so this makes every orientation cost the same.
    xy, scales, weights = detect(grey, foreground, round(extractor.keypoints / np.sqrt(copies)))
    upright = np.tile(TILTS[:copies], (len(xy), 1))
    angles = dominant_angles(grey, xy, scales) if extractor.orientation == "any" else upright
    size = np.array(grey.shape[::-1], np.float32)
    return Description(
        size, scenery_colours(chip.pixels, foreground), xy, scales, weights, angles, root_sift(grey, xy, scales, angles)
    )


@cached(LRUCache(256), key=lambda annotation, *settings: (annotation.key, *settings), lock=Lock())
def describe(annotation: Annotation, extractor: Extractor, cache: Cache) -> Description:
    """An annotation's description: from the cache, or else computed and kept there."""
    return Description(
        **cache.fetch(
            "descriptions",
            extractor.key(annotation),
            lambda: vars(describe_chip(cut_chip(annotation, extractor.chip_size), extractor)),
        )
    )
