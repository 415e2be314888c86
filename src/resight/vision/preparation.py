"""Posing an animal so that its photos can be compared: as boxed, cut out of its backdrop, or straightened."""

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
from resight.vision.body import HALF_WIDTH, find_body, straighten, trace_spine
from resight.vision.chip import Chip, chip_points, cut_chip

VERSION = 1  # keys the cached chips
POSES = ("box", "body", "straight")
SEARCHED = 1200  # the size at which a box is searched for its animal, which may be a small part of it
POSED = 2 / 3  # an animal fills a posed chip, which can therefore be smaller
LONG = 6  # radii: a body that is longer is worth straightening
RADIUS_SHARE = 1 / 9  # of the length of a user's spine, where no body is found around it
SAMPLE = 24


@lru_cache(maxsize=1)  # keypoints and the pattern are described in turn
def prepare(annotation: Annotation, size: int, pose: str, cache: Cache) -> Chip:
    """The chip in that pose. A photo in which no body is found stays as it is boxed."""
    if pose == "box" or annotation.prepared:
        return cut_chip(annotation, size)
    key = digest(VERSION, size, pose, annotation.key)
    posed = cache.fetch("posed chips", key, lambda: _pose(annotation, (POSED * size) ** 2, pose))
    return Chip(posed["pixels"], posed["mask"].astype(np.float32) / 255) if posed else cut_chip(annotation, size)


def suited_pose(annotations: Sequence[Annotation], cache: Cache) -> str:
    """The pose for a set of photos, from a sample: `box`, unless most have a plain backdrop or a given spine."""
    sample = sorted(annotations, key=lambda annotation: annotation.key)[:SAMPLE]
    key = digest(VERSION, [annotation.key for annotation in sample])
    found = cache.fetch("poses", key, lambda: {"pose": np.array(run_all(_suited_pose, sample, "Finding backdrops"))})
    poses = Counter(found["pose"].tolist())
    return "box" if poses["box"] > len(sample) / 4 else max(POSES[1:], key=poses.__getitem__)


def _suited_pose(annotation: Annotation) -> str:
    if annotation.spine:
        return "straight"
    body = _body(cut_chip(annotation, SEARCHED))
    if body is None:
        return "box"
    spine, radius = trace_spine(body)
    return "straight" if _length(spine) > LONG * radius else "body"


def _pose(annotation: Annotation, area: float, pose: str) -> Arrays:
    chip = cut_chip(annotation, SEARCHED)
    body = _body(chip)
    if annotation.spine and pose == "straight":
        spine = chip_points(annotation, chip, np.array(annotation.spine))
        radius = RADIUS_SHARE * _length(spine) if body is None else trace_spine(body)[1]
    elif body is not None:
        spine, radius = trace_spine(body) if pose == "straight" else _level_axis(body)
    else:
        return {}
    mask = np.full(chip.pixels.shape[:2], 255, np.uint8) if body is None else body * np.uint8(255)
    pixels = np.where(mask[..., None] > 0, chip.pixels, np.uint8(NEUTRAL_GREY))
    return {
        "pixels": straighten(pixels, spine, radius, area, NEUTRAL_GREY),
        "mask": straighten(mask, spine, radius, area, 0),
    }


def _body(chip: Chip) -> Mask | None:
    body = find_body(chip.pixels) if chip.mask is None else chip.mask > 0.5
    return body if body is not None and body.any() else None


def _level_axis(body: Mask) -> tuple[Floats, float]:
    """A level line through the body's bounding box, and the radius at which its strip is that box."""
    x, y, width, height = cv2.boundingRect(body.astype(np.uint8))
    return np.array([[x, y + height / 2], [x + width, y + height / 2]]), height / (2 * HALF_WIDTH)


def _length(points: Floats) -> float:
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
