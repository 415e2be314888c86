"""A part of a photo has exactly the pixels that Pillow gives when it decodes and turns the whole."""

import hashlib
import io
import math
import mmap
from unittest.mock import patch

import numpy as np
import pytest
from helpers import texture
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from resight.data.annotation import Annotation
from resight.data.depth import to_eight_bits
from resight.data.jpeg_rows import MARGIN_ROWS, decode_rows
from resight.data.photos import NEUTRAL_GREY, open_photo
from resight.vision.chip import cut_chip

COLOURS = np.dstack([texture(seed, (420, 330)) for seed in range(4)])
#: A format, a mode, and the options to save it with.
ENCODINGS = [
    *(("JPEG", "RGB", {"subsampling": subsampling}) for subsampling in ("4:4:4", "4:2:2", "4:2:0")),
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "RGB", {"restart_marker_blocks": 3}),
    ("JPEG", "RGB", {"restart_marker_rows": 1, "progressive": True}),
    ("JPEG", "L", {}),
    ("JPEG", "CMYK", {}),
    ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (20, 20))]}),
    *(("PNG", mode, {"compress_level": 0}) for mode in ("RGB", "RGBA", "LA", "1", "I;16")),
    ("PNG", "P", {"transparency": 100}),
    *(("TIFF", mode, {}) for mode in ("RGB", "F")),
    ("WEBP", "RGBA", {"method": 0}),
    ("BMP", "RGB", {}),
]


def encoded(encoding, orientation, width, height):
    kind, mode, options = encoding
    image = Image.fromarray(COLOURS[:height, :width])
    if mode == "I;16":
        image = Image.fromarray(COLOURS[:height, :width, 0].astype(np.uint16) * 16)
    elif mode not in ("RGBA", "LA"):
        image = image.convert("RGB")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = io.BytesIO()
    image.convert(mode).save(file, kind, exif=exif, **options)
    return file.getvalue()


def upright(content, scale):
    image = Image.open(io.BytesIO(content))
    image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    return ImageOps.exif_transpose(image)


class WholePixels(np.ndarray):
    """What `LazyPixels` stands for: the whole photo, decoded at once."""

    def __new__(cls, photo, scale=1, backdrop=NEUTRAL_GREY):
        image = upright(photo.source, scale)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(to_eight_bits(np.asarray(image)))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, (backdrop,) * 3), image.convert("RGBA"))
        return np.asarray(image.convert("RGB")).view(cls)

    def brightest_channel(self):
        return np.asarray(self).max(axis=2)


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32))
def test_chips_and_hashes_are_those_of_the_whole_decoding(seed):
    rng = np.random.default_rng(seed)

    def any_file():
        encoding = ENCODINGS[rng.integers(len(ENCODINGS))]
        return encoded(encoding, int(rng.integers(1, 9)), rng.integers(1, 330), rng.integers(1, 420))

    content = any_file()
    size = int(rng.choice([8, 20, 50, 400]))  # which decodes a JPEG at anything from an eighth to its full size
    with patch("resight.data.turning.STRIP_PIXELS", 5000), patch("resight.data.depth.STRIP_PIXELS", 5000):
        photo = open_photo(content)
        corner = rng.uniform(-0.2, 0.9, 2) * [photo.width, photo.height]
        annotation = Annotation(
            photo,
            bbox=(*corner, *rng.uniform(2, 150, 2)),
            theta=rng.choice([0, rng.uniform(-np.pi, np.pi)]),
            mask=open_photo(any_file()) if rng.random() < 0.2 else None,
        )
        chip = cut_chip(annotation, size)

    with patch("resight.vision.chip.LazyPixels", WholePixels):
        expected = cut_chip(annotation, size)
    np.testing.assert_array_equal(chip.pixels, expected.pixels)
    np.testing.assert_array_equal(chip.mask, expected.mask)
    smallest = upright(content, scale=1e-9)
    assert photo.picture == hashlib.sha256(smallest.tobytes() + bytes(smallest.getpalette() or ())).hexdigest()


@pytest.mark.skipif(not hasattr(mmap, "MADV_HUGEPAGE"), reason="only Linux empties a discarded page at once")
def test_the_other_rows_of_a_jpeg_are_not_kept():
    file = io.BytesIO()
    Image.fromarray(texture(0, (2000, 800))).save(file, "JPEG", quality=95)

    rows = np.asarray(decode_rows(file.getvalue(), reduction=1, top=1000, bottom=1100))

    assert len(rows) == 1100 + MARGIN_ROWS
    assert not rows[:500].any()
    np.testing.assert_array_equal(rows[1000:1100], np.asarray(Image.open(file))[1000:1100])
