"""Posing an animal before it is described, so that its photos can be compared.

There are three poses. `box` is the annotation's box as it is. `body` is the animal cut out of a plain backdrop.
`straight` is that body straightened along its spine. `suited_pose` picks one for a set of photos, an `Extractor`
stores the choice, and `prepare` applies it to each photo.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.data.photos import NEUTRAL_GREY
from resight.runtime.arrays import Arrays, Floats, Mask
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.body import find_body
from resight.vision.chip import Chip, chip_points, cut_chip
from resight.vision.spine import STRIP_HALF_HEIGHT, straighten, trace_spine

POSES = ("box", "body", "straight")
#: Part of the cache keys of posed chips and of chosen poses. Raise it when either would come out differently.
CACHE_VERSION = 1

#: The size of the chip in which a body is sought. It is large, because the animal may be a small part of its box.
SEARCH_SIZE = 1200
#: The size of a posed chip, relative to a boxed one. The animal fills it, so it needs fewer pixels for the same detail.
POSED_SIZE_FRACTION = 2 / 3
#: The radius that is assumed around a user's spine where no body is found, as a fraction of the spine's length.
ASSUMED_RADIUS_FRACTION = 1 / 9

#: So many photos choose the pose of a set. Each costs a search for its body.
SAMPLE_SIZE = 24
#: If a larger fraction of them has no body, the set stays boxed, since posed and boxed chips compare badly.
MAX_BOXED_FRACTION = 1 / 4
#: A body that is longer than so many radii can curl, and is worth straightening.
MIN_STRAIGHTENED_RADII = 6


@lru_cache(maxsize=1)  # a photo's keypoints and its pattern are described one after the other
def prepare(annotation: Annotation, size: int, pose: str, cache: Cache) -> Chip:
    """Return the annotation's chip in that pose. A photo in which no body is found stays as it is boxed."""
    return posed_chip(annotation, size, pose, cache) or cut_chip(annotation, size)


def posed_chip(annotation: Annotation, size: int, pose: str, cache: Cache) -> Chip | None:
    """Return the animal cut out of its backdrop and posed, or None if its chip stays as it is boxed."""
    if pose == "box" or annotation.prepared:
        return None
    key = digest(CACHE_VERSION, size, pose, annotation.key)
    area = (POSED_SIZE_FRACTION * size) ** 2
    posed = cache.fetch("posed chips", key, lambda: _posed_arrays(annotation, area, pose))
    if not posed:
        return None
    return Chip(posed["pixels"], posed["mask"].astype(np.float32) / 255)


def suited_pose(annotations: Sequence[Annotation], cache: Cache) -> str:
    """Return the pose for a set of photos: `box`, unless most of a sample have a plain backdrop, a mask or a spine."""
    sample = sorted(annotations, key=lambda annotation: annotation.key)[:SAMPLE_SIZE]

    def find_poses() -> Arrays:
        return {"pose": np.array(run_all(_pose_for_photo, sample, "Finding backdrops"))}

    key = digest(CACHE_VERSION, [annotation.key for annotation in sample])
    votes = Counter(cache.fetch("poses", key, find_poses)["pose"].tolist())
    if votes["box"] > MAX_BOXED_FRACTION * len(sample):
        return "box"
    return "straight" if votes["straight"] > votes["body"] else "body"


def _pose_for_photo(annotation: Annotation) -> str:
    if annotation.spine:
        return "straight"
    body = _body_in(cut_chip(annotation, SEARCH_SIZE))
    if body is None:
        return "box"
    spine, radius = trace_spine(body)
    return "straight" if _path_length(spine) > MIN_STRAIGHTENED_RADII * radius else "body"


def _posed_arrays(annotation: Annotation, area: float, pose: str) -> Arrays:
    """Return the `pixels` and `mask` of the posed chip as bytes, of about `area` pixels, or nothing if it has no body.

    Both poses cut a strip along a line. For `straight` that is the spine, and for `body` a horizontal line.
    """
    chip = cut_chip(annotation, SEARCH_SIZE)
    body = _body_in(chip)
    if annotation.spine and pose == "straight":
        line = chip_points(annotation, chip, np.array(annotation.spine))
        if body is None:
            radius = ASSUMED_RADIUS_FRACTION * _path_length(line)
        else:
            _, radius = trace_spine(body)
    elif body is None:
        return {}
    elif pose == "straight":
        line, radius = trace_spine(body)
    else:
        line, radius = _horizontal_axis(body)

    mask = np.full(chip.pixels.shape[:2], 255, np.uint8)
    if body is not None:
        mask[~body] = 0
    pixels = np.asarray(cv2.copyTo(chip.pixels, mask, np.full_like(chip.pixels, NEUTRAL_GREY)))
    return {
        "pixels": straighten(pixels, line, radius, area, fill=NEUTRAL_GREY),
        "mask": straighten(mask, line, radius, area, fill=0),
    }


def _body_in(chip: Chip) -> Mask | None:
    """Return the animal's pixels, from the user's mask or else from a plain backdrop, or None if there are none."""
    body = find_body(chip.pixels) if chip.mask is None else chip.mask > 0.5
    if body is None or not body.any():
        return None
    return body


def _horizontal_axis(body: Mask) -> tuple[Floats, float]:
    """Return the ends (2, 2) of a horizontal line and a radius, whose strip is exactly the body's bounding box."""
    x, y, width, height = cv2.boundingRect(body.astype(np.uint8))
    middle = y + height / 2
    return np.array([[x, middle], [x + width, middle]]), height / (2 * STRIP_HALF_HEIGHT)


def _path_length(points: Floats) -> float:
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
