"""The chip: an annotation's pixels, turned upright and scaled."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.data.photos import NEUTRAL_GREY, read_pixels
from resight.runtime.arrays import Floats, Pixels
from resight.vision.foreground import estimate_foreground

MIN_SIDE = 16
MAX_ASPECT = 16
MAX_ZOOM = 1.2  # enlarging further only spends keypoints on compression noise


@dataclass(frozen=True)
class Chip:
    pixels: Pixels  # (height, width, 3) RGB
    mask: Floats | None  # (height, width), 0 to 1: the user's foreground

    @cached_property
    def foreground(self) -> Floats:
        return estimate_foreground(self.pixels) if self.mask is None else self.mask


def cut_chip(annotation: Annotation, size: int) -> Chip:
    """The box scaled to an area of `size`² pixels, if it is large enough. What overhangs the photo is grey."""
    pixels = _cut(read_pixels(annotation.photo, _scale(annotation, size)), annotation, size, NEUTRAL_GREY)
    if annotation.mask is None:
        return Chip(pixels, None)
    mask = read_pixels(annotation.mask, backdrop=0).max(axis=2)
    mask = cv2.resize(mask, (annotation.photo.width, annotation.photo.height))
    full_range = cv2.convertScaleAbs(mask, alpha=255 / max(int(mask.max()), 1))  # masks come as 0/1 and as 0/255
    return Chip(pixels, _cut(np.asarray(full_range), annotation, size, 0).astype(np.float32) / 255)


def chip_points(annotation: Annotation, chip: Chip, points: Floats) -> Floats:
    """Points (n, 2) of the upright photo, in the pixels of its chip."""
    x, y, w, h = annotation.box
    cos, sin = np.cos(annotation.theta), np.sin(annotation.theta)
    upright = (points - [x + w / 2, y + h / 2]) @ [[cos, -sin], [sin, cos]]
    return (upright / [w, h] + 0.5) * chip.pixels.shape[1::-1]


def _scale(annotation: Annotation, size: int) -> float:
    w, h = annotation.box[2:]
    return min(size / np.sqrt(w * h), size * np.sqrt(MAX_ASPECT) / max(w, h), MAX_ZOOM)


def _cut(image: Pixels, annotation: Annotation, size: int, fill: int) -> Pixels:
    """`image` is the whole photo, at any scale."""
    shrunk = np.array(image.shape[1::-1]) / [annotation.photo.width, annotation.photo.height]
    (x, y, w, h), scale = annotation.box, _scale(annotation, size)
    shape = np.maximum(np.rint([w * scale, h * scale]), MIN_SIDE)
    cos, sin = np.cos(annotation.theta), np.sin(annotation.theta)
    turn, centre = np.array([[cos, -sin], [sin, cos]]), np.array([x + w / 2, y + h / 2])

    # Scale the part under the box first: a warp alone would alias when it shrinks.
    centre, reach, extent = centre * shrunk, np.abs(turn) @ [w / 2, h / 2] * shrunk, np.array(image.shape[1::-1])
    low = np.clip(np.floor(centre - reach), 0, extent - 1).astype(int)
    high = np.clip(np.ceil(centre + reach), low + 1, extent).astype(int)
    scaled = np.maximum(np.rint((high - low) * scale / shrunk), 1)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    part = cv2.resize(image[low[1] : high[1], low[0] : high[0]], scaled.astype(int).tolist(), interpolation=method)

    zoom = scaled / (high - low)
    linear = (zoom * shrunk)[:, None] * turn * ([w, h] / shape)
    offset = zoom * (centre - low) - 0.5 - linear @ (shape - 1) / 2
    return np.asarray(
        cv2.warpAffine(
            part,
            np.column_stack([linear, offset]),
            shape.astype(int).tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(fill,) * 3,
        )
    )
