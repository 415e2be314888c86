"""Bringing photos of more than 8 bits a channel down to 8."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image

from resight.runtime.arrays import Pixels

#: What may stand for white: 16 bits may hold 8, 12 or 14, and floats run to 1 or further.
WHITES = (1, 255, 4095, 16383, 65535, 2**31)
BRIGHTEST_HIGH_BYTE = 16383 >> 8  # of a 16-bit file that holds 14 bits or fewer
PNG_BIT_DEPTH = 24  # the place of that byte in the file


def to_eight_bits(samples: ArrayLike) -> Pixels:
    """The samples scaled to 0-255, taking for white the first of `WHITES` that none of them exceeds."""
    values = np.nan_to_num(np.asarray(samples, np.float32)).clip(0, WHITES[-1])
    white = next(top for top in WHITES if values.max() <= top)
    return np.asarray(np.ceil(values / np.float32(white / 255)).clip(0, 255), np.uint8)


def is_underfilled(image: Image.Image, content: bytes) -> bool:
    """Whether it is a 16-bit colour file that uses 14 bits or fewer. Pillow keeps only its dark high bytes."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        sixteen_bits = content[PNG_BIT_DEPTH] == 16
    else:
        sixteen_bits = image.format == "TIFF" and np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1)) == 16
    return bool(sixteen_bits and np.asarray(image)[..., :3].max() <= BRIGHTEST_HIGH_BYTE)


def rescaled(image: Image.Image, content: bytes) -> Image.Image:
    """An underfilled image with its colours scaled from all 16 bits. It keeps its transparency and its EXIF."""
    import cv2  # which commands that only read tables need not load

    file = np.frombuffer(content, np.uint8)
    decoded, pages = cv2.imdecodemulti(file, cv2.IMREAD_UNCHANGED, range=(image.tell(), image.tell() + 1))
    if not decoded:
        raise ValueError("its 16-bit colours cannot be decoded")
    pixels = np.array(image)
    pixels[..., :3] = to_eight_bits(pages[0][..., 2::-1])  # from OpenCV's blue, green, red
    scaled = Image.fromarray(pixels)
    scaled.info = image.info
    return scaled
