"""Scaling photos of more than 8 bits a channel down to 8, for `photos.read_pixels`.

A 16-bit file often holds a sensor's 12 or 14 bits without stretching them. Pillow keeps only the high byte of each
colour, which leaves such a photo nearly black. These files are called underfilled here, and are decoded by OpenCV.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image

from resight.data.turning import STRIP_PIXELS
from resight.runtime.arrays import Floats, Pixels

#: The values that may stand for white: 1 in floats, and the top of 8, 12, 14, 16 and 32 (signed) bits.
WHITE_LEVELS = (1, 255, 4095, 16383, 65535, 2**31)
#: The largest high byte in a 16-bit file that uses 14 bits or fewer.
MAX_UNDERFILLED_HIGH_BYTE = 16383 >> 8
#: Where a PNG's header states its bits per channel, in bytes from the start of the file.
PNG_BIT_DEPTH_OFFSET = 24


def to_eight_bits(samples: ArrayLike) -> Pixels:
    """Scale samples of any shape to bytes. White is the first of `WHITE_LEVELS` that no sample exceeds."""
    samples = np.asarray(samples)
    scaled = np.empty(samples.shape, np.uint8)
    strip_count = min(math.ceil(samples.size / STRIP_PIXELS), len(samples))  # floats of the whole would fill the memory
    strips = np.array_split(samples, strip_count)
    brightest = max(_as_floats(strip).max() for strip in strips)
    white = next(level for level in WHITE_LEVELS if brightest <= level)
    for strip, target in zip(strips, np.array_split(scaled, strip_count), strict=True):
        target[:] = np.ceil(_as_floats(strip) / np.float32(white / 255)).clip(0, 255)
    return scaled


def is_underfilled(image: Image.Image, content: bytes) -> bool:
    """Whether an image, opened from `content`, has 16-bit colours of which it uses 14 bits or fewer."""
    if image.mode not in ("RGB", "RGBA") or not _has_sixteen_bits(image, content):
        return False
    counts_of_high_bytes = np.reshape(image.histogram(), (-1, 256))[:3]
    return not counts_of_high_bytes[:, MAX_UNDERFILLED_HIGH_BYTE + 1 :].any()


def rescale_underfilled(image: Image.Image, content: bytes) -> Image.Image:
    """Return an underfilled image with its colours scaled from all 16 bits. It keeps its transparency and EXIF."""
    import cv2  # here, so that commands which only read tables do not load it

    page = image.tell()
    decoded, pages = cv2.imdecodemulti(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    if not decoded:
        raise ValueError("its 16-bit colours cannot be decoded")
    rgb = to_eight_bits(pages[0][..., 2::-1])  # OpenCV gives blue, green, red
    del pages  # 16 bits of a large photo are worth freeing before the next copy
    rescaled = Image.fromarray(rgb)
    if image.mode == "RGBA":
        rescaled.putalpha(image.getchannel("A"))
    rescaled.info = image.info
    return rescaled


def _as_floats(samples: ArrayLike) -> Floats:
    return np.nan_to_num(np.asarray(samples, np.float32)).clip(0, WHITE_LEVELS[-1])


def _has_sixteen_bits(image: Image.Image, content: bytes) -> bool:
    """Whether the file says so. Pillow's mode is RGB for 8 bits and for 16."""
    if image.format == "PNG":
        return content[PNG_BIT_DEPTH_OFFSET] == 16
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1)) == 16)
    return False
