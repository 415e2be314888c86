"""Everything that is computed from one chip."""

from dataclasses import dataclass
from threading import Lock
from typing import ClassVar

import cv2
import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache, digest
from resight.vision.chip import Chip
from resight.vision.foreground import scenery_colours
from resight.vision.keypoints import detect, dominant_angles, root_sift
from resight.vision.preparation import prepare

#: Stored in every model and part of every cache key. A change to what `vision` or `matching` computes
#: needs a new number, with the old computation kept for the models that name the old one.
EXTRACTOR_VERSION = 1

#: For each way of orienting keypoints, the angles of their descriptors. `any` takes two from the gradients.
ORIENTATIONS = {"upright": (0,), "tilted": (0, -15, 15), "any": (0, 0), "either_end": (0, 180)}

cv2.setNumThreads(1)  # work is spread over processes


@dataclass(frozen=True)
class Description:
    """A chip's keypoints, best first."""

    size: Floats  # the chip's width and height
    scenery: Floats  # unit vector: the colours of the background
    xy: Floats  # (n, 2)
    scales: Floats  # (n,) sigma, in pixels
    weights: Floats  # (n,) foregroundness
    angles: Floats  # (n, copies) radians, clockwise
    descriptors: NDArray[np.uint8]  # (n, copies, length)


@dataclass(frozen=True)
class Extractor:
    orientation: str = "upright"
    chip_size: int = 450
    keypoints: int = 1500
    version: int = EXTRACTOR_VERSION
    pose: str = "box"
    batch: ClassVar[int] = 8  # so many photos are worth sending to a worker

    @property
    def budget(self) -> int:
        """Keypoints to keep. Matching costs their square times their copies, so every orientation costs the same."""
        return round(self.keypoints / np.sqrt(len(ORIENTATIONS[self.orientation])))

    def chip(self, annotation: Annotation, cache: Cache) -> Chip:
        return prepare(annotation, self.chip_size, self.pose, cache)

    def describe(self, chip: Chip) -> Description:
        grey = np.asarray(cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY))
        xy, scales, weights = detect(grey, chip.foreground, self.budget)
        upright = np.tile(np.radians(ORIENTATIONS[self.orientation], dtype=np.float32), (len(xy), 1))
        angles = dominant_angles(grey, xy, scales) if self.orientation == "any" else upright
        size, scenery = np.array(grey.shape[::-1], np.float32), scenery_colours(chip.pixels, chip.foreground)
        return Description(size, scenery, xy, scales, weights, angles, root_sift(grey, xy, scales, angles))

    def key(self, *annotations: Annotation) -> str:
        return digest(self, *(annotation.key for annotation in annotations))


def posed_extractor(pose: str) -> Extractor:
    """The extractor with the orientation that a pose calls for."""
    return Extractor({"box": "upright", "body": "any", "straight": "either_end"}[pose], pose=pose)


@cached(LRUCache(256), key=lambda annotation, *settings: (annotation.key, *settings), lock=Lock())
def describe(annotation: Annotation, extractor: Extractor, cache: Cache) -> Description:
    """An annotation's description: from the cache, or else computed and kept there."""
    return Description(
        **cache.fetch(
            "descriptions",
            extractor.key(annotation),
            lambda: vars(extractor.describe(extractor.chip(annotation, cache))),
        )
    )
