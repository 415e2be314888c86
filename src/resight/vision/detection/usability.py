"""Saying why a detected animal cannot be identified.

Setting a good photo aside may lose a sighting, whereas keeping a poor one only costs a question. So each limit lies
beyond the worst of the photos that models have been trained on.
"""

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.runtime.arrays import Pixels
from resight.runtime.cache import Cache, digest
from resight.vision.chip import cut_chip

EMPTY = "no animal found"
TOO_SMALL = "too small"
CUT_OFF = "cut off"
BLURRED = "blurred"

#: Pixels. A box with less area than a square of this side holds too few keypoints for a match.
MIN_SIDE = 64
#: A box touches the photo's edge if it comes within this fraction of it. A detector's boxes are no more exact.
EDGE_MARGIN = 0.01
#: A box at the edge shows only a head or a tail if it reaches less than this fraction into the photo...
SLIVER_DEPTH = 0.15
#: ...and less than this fraction of its own length along that edge. A whole animal that walks beside the top or the
#: bottom edge is flat too, so those edges have a stricter limit.
SLIVER_SHAPE_AT_SIDES = 0.8
SLIVER_SHAPE_AT_TOP_AND_BOTTOM = 0.3

#: The side of the chip in which sharpness is measured. Blur that this hides leaves the markings readable.
SHARPNESS_CHIP_SIZE = 96
#: Sharpness is how much pixels differ from their neighbours, over how much they differ from those this far away. It is
#: 0.5 or more for crisp edges, and falls to 1 / 4 as they become smooth slopes.
FAR_PIXELS = 4
#: An animal is out of focus if it is less sharp than this in every direction.
MIN_SHARPNESS = 0.28
#: It is smeared by its motion if it is less sharp than this in one direction, and crisp in another.
SMEARED_SHARPNESS = 0.3
CRISP_SHARPNESS = 0.4
#: A part of the cache key. Raise it when `sharpness` would give other values.
VERSION = 1


def reason_to_set_aside(annotation: Annotation, cache: Cache) -> str:
    """Return why the animal in the annotation's box cannot be identified, or an empty text if perhaps it can."""
    _, _, width, height = annotation.box
    if width * height < MIN_SIDE**2:
        return TOO_SMALL
    if _is_sliver(annotation):
        return CUT_OFF
    if _is_blurred(annotation, cache):
        return BLURRED
    return ""


def sharpness(pixels: Pixels) -> list[float]:
    """Return the sharpness of a chip's middle, down its columns and along its rows. It does not depend on contrast."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    top, left = np.array(grey.shape) // 6  # the margins are mostly scenery, which stands still
    middle = grey[top:-top, left:-left]
    ratios = []
    for lines in (middle, middle.T):
        near = np.std(lines[1:] - lines[:-1])
        far = np.std(lines[FAR_PIXELS:] - lines[:-FAR_PIXELS])
        ratios.append(float(near / far) if far else 0.0)
    return ratios


def _is_sliver(annotation: Annotation) -> bool:
    """Whether only a strip of the animal reaches into the photo."""
    x, y, width, height = annotation.box
    photo = annotation.photo
    at_side = _is_shallow_at_edge(x, width, photo.width) and width < SLIVER_SHAPE_AT_SIDES * height
    at_top_or_bottom = _is_shallow_at_edge(y, height, photo.height) and height < SLIVER_SHAPE_AT_TOP_AND_BOTTOM * width
    return at_side or at_top_or_bottom


def _is_shallow_at_edge(start: float, length: float, photo_length: float) -> bool:
    """Whether, along one axis, a box touches an edge of the photo and ends near it."""
    gap = min(start, photo_length - start - length)
    return gap <= EDGE_MARGIN * photo_length and length < SLIVER_DEPTH * photo_length


def _is_blurred(annotation: Annotation, cache: Cache) -> bool:
    measured = cache.fetch(
        "sharpness",
        digest(VERSION, annotation.key),
        lambda: {"ratios": np.array(sharpness(cut_chip(annotation, SHARPNESS_CHIP_SIZE).pixels))},
    )
    worst, best = sorted(measured["ratios"])
    return bool(best < MIN_SHARPNESS or (worst < SMEARED_SHARPNESS and best > CRISP_SHARPNESS))
