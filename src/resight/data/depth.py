"""Scaling photos of more than 8 bits a channel down to 8, for `photos.read_pixels`.

A 16-bit file often holds a sensor's 12 or 14 bits without stretching them. Pillow keeps only the high byte of each
colour, which leaves such a photo nearly black. These files are called underfilled here, and are decoded by OpenCV.
"""

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image

from resight.runtime.arrays import Pixels

#: The values that may stand for white: 1 in floats, and the top of 8, 12, 14, 16 and 32 (signed) bits.
WHITE_LEVELS = (1, 255, 4095, 16383, 65535, 2**31)
#: The largest high byte in a 16-bit file that uses 14 bits or fewer.
MAX_UNDERFILLED_HIGH_BYTE = 16383 >> 8
#: Where a PNG's header states its bits per channel, in bytes from the start of the file.
PNG_BIT_DEPTH_OFFSET = 24


def to_eight_bits(samples: ArrayLike) -> Pixels:
    """Scale samples of any shape to bytes. White is the first of `WHITE_LEVELS` that no sample exceeds."""
    values = np.nan_to_num(np.asarray(samples, np.float32)).clip(0, WHITE_LEVELS[-1])
    brightest = values.max()
    white = next(level for level in WHITE_LEVELS if brightest <= level)
    scaled = np.ceil(values / np.float32(white / 255))
    return np.asarray(scaled.clip(0, 255), np.uint8)


def is_underfilled(image: Image.Image, content: bytes) -> bool:
    """Whether an image, opened from `content`, has 16-bit colours of which it uses 14 bits or fewer."""
    if image.mode not in ("RGB", "RGBA") or not _has_sixteen_bits(image, content):
        return False
    high_bytes = np.asarray(image)[..., :3]
    return bool(high_bytes.max() <= MAX_UNDERFILLED_HIGH_BYTE)


def rescale_underfilled(image: Image.Image, content: bytes) -> Image.Image:
    """Return an underfilled image with its colours scaled from all 16 bits. It keeps its transparency and EXIF."""
    import cv2  # here, so that commands which only read tables do not load it

    page = image.tell()
    decoded, pages = cv2.imdecodemulti(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    if not decoded:
        raise ValueError("its 16-bit colours cannot be decoded")
    rgb = pages[0][..., 2::-1]  # OpenCV gives blue, green, red
    pixels = np.array(image)
    pixels[..., :3] = to_eight_bits(rgb)
    rescaled = Image.fromarray(pixels)
    rescaled.info = image.info
    return rescaled


def _has_sixteen_bits(image: Image.Image, content: bytes) -> bool:
    """Whether the file says so. Pillow's mode is RGB for 8 bits and for 16."""
    if image.format == "PNG":
        return content[PNG_BIT_DEPTH_OFFSET] == 16
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1)) == 16)
    return False
