"""Decoding only some rows of a JPEG, for `photos.LazyPixels`. Pillow decodes them, so they are exactly its pixels.

A JPEG can only be read from the top. The rows below those that are wanted are never reached, because the header is
made to declare a shorter picture. The rows above are decoded, but their memory is given back as the decoder goes.
"""

import io
import mmap

from PIL import Image

from resight.data.jpeg import with_height

#: Rows of the file that are decoded below the last wanted one. A decoder blends each block with its neighbours, up to
#: two of them away, and a block has at most 32 rows.
MARGIN_ROWS = 96
#: For each mode of a JPEG, the mode in which Pillow can keep its pixels in a buffer of ours, and the bytes of each.
_LAYOUTS = {"L": ("L", 1), "RGB": ("RGBX", 4), "CMYK": ("CMYK", 4)}


class _ForgetfulFile(io.BytesIO):
    """A file in memory. Whenever the decoder comes back for more of it, the start of a `canvas` is discarded."""

    canvas: mmap.mmap | None = None
    unwanted_bytes = 0

    def read(self, size: int | None = -1) -> bytes:
        whole_pages = self.unwanted_bytes - self.unwanted_bytes % mmap.PAGESIZE
        if self.canvas is not None and whole_pages and hasattr(mmap, "MADV_DONTNEED"):  # Windows cannot do this
            self.canvas.madvise(mmap.MADV_DONTNEED, 0, whole_pages)
        return super().read(size)


def decode_rows(content: bytes, reduction: int, top: int, bottom: int) -> Image.Image:
    """Decode a JPEG at 1 / `reduction` of its size. Only the result's rows from `top` to before `bottom` may be used.

    They are where they would be in the whole picture, which is not turned upright. The mode may be RGBX for RGB.
    """
    file = _ForgetfulFile(with_height(content, at_most=bottom * reduction + MARGIN_ROWS))
    image = Image.open(file, formats=["JPEG"])
    image.draft(None, (image.width // reduction, 1))
    if top:
        mode, pixel_bytes = _LAYOUTS[image.mode]
        row_bytes = image.width * pixel_bytes
        file.canvas = mmap.mmap(-1, image.height * row_bytes, access=mmap.ACCESS_COPY)
        file.unwanted_bytes = top * row_bytes
        # An image that has its memory already is decoded into it.
        image.im = Image.frombuffer(mode, image.size, file.canvas, "raw", mode, 0, 1).im  # type: ignore[arg-type]
    image.load()
    return image
