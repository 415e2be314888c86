"""An annotation's description (its keypoints and their descriptors), and the settings that decide it.

`describe` is the first step of verifying a pair: annotation → chip → description. The result is cached, so a pair
costs only its comparison, which `features` does.
"""

from dataclasses import dataclass, field
from threading import Lock
from typing import ClassVar

import cv2
import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.vision.background import with_background
from resight.vision.chip import Chip
from resight.vision.foreground import scenery_colours
from resight.vision.keypoints import detect, dominant_angles, root_sift
from resight.vision.preparation import prepare

#: Stored in every model and part of every cache key. A change to what `vision` or `features.matching` computes needs
#: a new number, with the old computation kept for the models that name the old one.
EXTRACTOR_VERSION = 1

#: A keypoint has one descriptor, or "copy", per angle at which the animal may appear. These are the angles for each
#: orientation, in degrees. Those of `any` only hold places: it takes its two angles from the image's gradients.
ORIENTATIONS = {"upright": (0,), "tilted": (0, -15, 15), "any": (0, 0), "either_end": (0, 180)}
#: The orientation that each pose calls for. A body may lie at any angle, and a straightened one may be back to front.
POSE_ORIENTATIONS = {"box": "upright", "body": "any", "straight": "either_end"}

#: Each process keeps so many descriptions in memory, since a batch of pairs uses the same photos again and again.
KEPT_IN_MEMORY = 256

cv2.setNumThreads(1)  # work is spread over processes instead


@dataclass(frozen=True)
class Description:
    """A chip's n keypoints, best first. The cache stores these fields under their names."""

    size: Floats  # (2,) the chip's width and height, in pixels
    scenery: Floats  # a unit vector that sums up the background's colours
    xy: Floats  # (n, 2) in the chip's pixels
    scales: Floats  # (n,) each keypoint's sigma, in pixels
    weights: Floats  # (n,) the probability that each keypoint is on the animal
    angles: Floats  # (n, copies) in radians, clockwise
    descriptors: NDArray[np.uint8]  # (n, copies, length), one at each of those angles


@dataclass(frozen=True)
class Extractor:
    """The settings that turn an annotation into a description. A model stores them, and their `repr` is in keys."""

    orientation: str = "upright"  # a key of `ORIENTATIONS`
    chip_size: int = 450  # a chip has about this many pixels squared
    keypoints: int = 1500  # how many to keep if each has one copy
    version: int = EXTRACTOR_VERSION
    pose: str = "box"  # one of `preparation.POSES`
    #: Whether scenery that an annotation's `other_frames` show is kept out of its description. Keys name those frames
    #: where they are used, and not this setting, so that without frames it changes no key.
    background: bool = field(default=False, repr=False)
    batch: ClassVar[int] = 8  # so many photos are worth the cost of sending work to another process

    @property
    def budget(self) -> int:
        """How many keypoints a description keeps.

        Matching costs their square times their copies, so this makes every orientation cost the same.
        """
        copies = len(ORIENTATIONS[self.orientation])
        return round(self.keypoints / np.sqrt(copies))

    def chip(self, annotation: Annotation, cache: Cache) -> Chip:
        """Return the annotation's chip, at this extractor's size and in its pose."""
        chip = prepare(annotation, self.chip_size, self.pose, cache)
        if self._uses_frames_of(annotation) and chip.mask is None:  # a mask has left the scenery out already
            return with_background(chip, annotation, cache)
        return chip

    def chip_key(self, annotation: Annotation) -> str:
        """Return a hash of all that these settings take from the annotation for its chip."""
        return annotation.key_with_frames if self._uses_frames_of(annotation) else annotation.key

    def describe(self, chip: Chip) -> Description:
        """Return the chip's description, computed afresh."""
        grey = np.asarray(cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY))
        xy, scales, weights = detect(grey, chip.foreground, self.budget)
        if self.orientation == "any":
            angles = dominant_angles(grey, xy, scales)
        else:
            angles = fixed_angles(self.orientation, len(xy))
        return Description(
            size=np.array(grey.shape[::-1], np.float32),
            scenery=scenery_colours(chip.pixels, chip.foreground),
            xy=xy,
            scales=scales,
            weights=weights,
            angles=angles,
            descriptors=root_sift(grey, xy, scales, angles),
        )

    def key(self, *annotations: Annotation) -> str:
        """Return a cache key for what these settings compute from those annotations, in that order."""
        return digest(self, *map(self.chip_key, annotations))

    def _uses_frames_of(self, annotation: Annotation) -> bool:
        return self.background and bool(annotation.other_frames)


def posed_extractor(pose: str) -> Extractor:
    """Return the default extractor for a pose, with the orientation that the pose calls for."""
    return Extractor(POSE_ORIENTATIONS[pose], pose=pose)


def fixed_angles(orientation: str, count: int) -> Floats:
    """Return the orientation's angles for `count` keypoints, (count, copies), in radians."""
    radians = np.radians(ORIENTATIONS[orientation], dtype=np.float32)
    return np.tile(radians, (count, 1))


def _memory_key(annotation: Annotation, extractor: Extractor, cache: Cache) -> tuple[str, Extractor, Cache]:
    return extractor.chip_key(annotation), extractor, cache


@cached(LRUCache(KEPT_IN_MEMORY), key=_memory_key, lock=Lock())
def describe(annotation: Annotation, extractor: Extractor, cache: Cache) -> Description:
    """Return an annotation's description from memory or from the cache, or else compute it and keep it in both."""

    def compute() -> Arrays:
        chip = extractor.chip(annotation, cache)
        return vars(extractor.describe(chip))

    return Description(**cache.fetch("descriptions", extractor.key(annotation), compute))
