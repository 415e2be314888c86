"""The chip: an annotation's pixels, cut out of the photo, turned upright and scaled. Every description starts here."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.data.photos import NEUTRAL_GREY, LazyPixels
from resight.runtime.arrays import Floats, Pixels
from resight.vision.foreground import estimate_foreground

#: A chip's least width and height, in pixels, so that even a sliver of a box can be described.
MIN_SIDE = 16
#: A box that is more elongated than this gets a smaller area, which bounds its longer side.
MAX_ASPECT = 16
#: A small box is enlarged by at most this. More would only spend keypoints on compression noise.
MAX_ZOOM = 1.2


@dataclass(frozen=True, eq=False)
class Chip:
    """The pixels of one annotation, and which of them are animal if that is known."""

    pixels: Pixels  # (height, width, 3) RGB
    mask: Floats | None  # (height, width) from 0 to 1: the user's mask, or the body found when posing
    background: Floats | None = None  # (height, width) from 0 to 1: the scenery that a station's other frames show

    @cached_property
    def foreground(self) -> Floats:
        """The probability that each pixel is animal, (height, width): the mask, or else an estimate."""
        if self.mask is not None:
            return self.mask
        estimate = estimate_foreground(self.pixels)
        return estimate if self.background is None else estimate * (1 - self.background)


def cut_chip(annotation: Annotation, size: int) -> Chip:
    """Return the annotation's box, upright and scaled to an area of `size`² pixels, within `MAX_ZOOM`.

    Whatever overhangs the photo is grey, and lies outside the mask.
    """
    photo = annotation.photo
    scale = _chip_scale(annotation, size)
    pixels = _cut_box(LazyPixels(photo, scale), annotation, scale, fill=NEUTRAL_GREY)
    if annotation.mask is None:
        return Chip(pixels, None)

    mask = LazyPixels(annotation.mask, backdrop=0).brightest_channel()
    mask = cv2.resize(mask, (photo.width, photo.height))
    white = max(int(mask.max()), 1)  # masks come both as 0/1 and as 0/255
    full_range = np.asarray(cv2.convertScaleAbs(mask, dst=mask, alpha=255 / white))
    return Chip(pixels, _cut_box(full_range, annotation, scale, fill=0).astype(np.float32) / 255)


def chip_points(annotation: Annotation, chip: Chip, points: Floats) -> Floats:
    """Return points (n, 2) that are given in the photo's pixels, in the pixels of the annotation's unposed chip."""
    x, y, width, height = annotation.box
    from_centre = points - [x + width / 2, y + height / 2]
    upright = from_centre @ _rotation(annotation.theta)
    return (upright / [width, height] + 0.5) * chip.pixels.shape[1::-1]


def photo_points(annotation: Annotation, chip_size: Floats, points: Floats) -> Floats:
    """Return points (n, 2) of the annotation's unposed chip, of that width and height, in the photo's pixels."""
    x, y, width, height = annotation.box
    upright = (points / chip_size - 0.5) * [width, height]
    return upright @ _rotation(annotation.theta).T + [x + width / 2, y + height / 2]


def _chip_scale(annotation: Annotation, size: int) -> float:
    """Return the chip's pixels per pixel of the photo."""
    width, height = annotation.box[2:]
    by_area = size / np.sqrt(width * height)
    by_longer_side = size * np.sqrt(MAX_ASPECT) / max(width, height)
    return min(by_area, by_longer_side, MAX_ZOOM)


def _rotation(theta: float) -> Floats:
    """Return the matrix (2, 2) that turns a column vector clockwise by `theta` radians."""
    cos = np.cos(theta)
    sin = np.sin(theta)
    return np.array([[cos, -sin], [sin, cos]])


def _cut_box(image: Pixels | LazyPixels, annotation: Annotation, scale: float, fill: int) -> Pixels:
    """Return the annotation's box from `image`, which shows the whole photo but may have been decoded smaller."""
    photo = annotation.photo
    x, y, width, height = annotation.box
    rotation = _rotation(annotation.theta)
    image_size = np.array(image.shape[1::-1])
    image_scale = image_size / [photo.width, photo.height]
    chip_size = np.maximum(np.rint([width * scale, height * scale]), MIN_SIDE)

    # Crop to the bounds of the turned box.
    centre = np.array([x + width / 2, y + height / 2]) * image_scale
    reach = np.abs(rotation) @ [width / 2, height / 2] * image_scale
    low = np.clip(np.floor(centre - reach), 0, image_size - 1).astype(int)
    high = np.clip(np.ceil(centre + reach), low + 1, image_size).astype(int)
    crop = image[low[1] : high[1], low[0] : high[0]]

    # Scale the crop by itself, because a warp alone would alias when it shrinks.
    scaled_size = np.maximum(np.rint((high - low) * scale / image_scale), 1)
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    scaled = cv2.resize(crop, scaled_size.astype(int).tolist(), interpolation=interpolation)

    # Turn it upright, by the affine map from the chip's pixels to those of the scaled crop.
    zoom = scaled_size / (high - low)
    linear = (zoom * image_scale)[:, None] * rotation * ([width, height] / chip_size)
    offset = zoom * (centre - low) - 0.5 - linear @ (chip_size - 1) / 2
    upright = cv2.warpAffine(
        scaled,
        np.column_stack([linear, offset]),
        chip_size.astype(int).tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=(fill, fill, fill),
    )
    return np.asarray(upright)
