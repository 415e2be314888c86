"""Cutting parts of the upright picture out of the stored one, for `photos`, so that no whole picture is ever turned.

A camera stores its pixels as the sensor gave them, and says in the EXIF orientation how to turn and mirror them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from PIL import ExifTags, Image

#: Left, top, right and bottom, in whole pixels. The last two lie just outside, as in Pillow.
Bounds = tuple[int, int, int, int]

#: A strip is copied several times on its way to bytes. At this size the copies are small, and the strips are few.
STRIP_PIXELS = 1_000_000


class _Orientation(NamedTuple):
    method: Image.Transpose | None  # which makes the stored pixels upright
    swaps_axes: bool = False
    reverses_x: bool = False  # of the stored pixels
    reverses_y: bool = False


_AS_STORED = _Orientation(None)
_ORIENTATIONS = {
    2: _Orientation(Image.Transpose.FLIP_LEFT_RIGHT, reverses_x=True),
    3: _Orientation(Image.Transpose.ROTATE_180, reverses_x=True, reverses_y=True),
    4: _Orientation(Image.Transpose.FLIP_TOP_BOTTOM, reverses_y=True),
    5: _Orientation(Image.Transpose.TRANSPOSE, swaps_axes=True),
    6: _Orientation(Image.Transpose.ROTATE_270, swaps_axes=True, reverses_y=True),
    7: _Orientation(Image.Transpose.TRANSVERSE, swaps_axes=True, reverses_x=True, reverses_y=True),
    8: _Orientation(Image.Transpose.ROTATE_90, swaps_axes=True, reverses_x=True),
}


@dataclass(frozen=True)
class Turn:
    """How the upright picture lies in the stored one."""

    orientation: _Orientation
    stored_size: tuple[int, int]  # width and height

    @classmethod
    def of(cls, image: Image.Image) -> "Turn":
        """Return an image's turn. Load any but a JPEG first, since loading may find the orientation or apply it."""
        number = image.getexif().get(ExifTags.Base.Orientation, 1)
        return cls(_ORIENTATIONS.get(number, _AS_STORED), image.size)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the upright picture."""
        width, height = self.stored_size
        return (height, width) if self.orientation.swaps_axes else (width, height)

    def stored_bounds(self, upright: Bounds) -> Bounds:
        """Return where a part of the upright picture lies in the stored one."""
        left, top, right, bottom = upright
        width, height = self.stored_size
        if self.orientation.swaps_axes:
            left, top, right, bottom = top, left, bottom, right
        if self.orientation.reverses_x:
            left, right = width - right, width - left
        if self.orientation.reverses_y:
            top, bottom = height - bottom, height - top
        return left, top, right, bottom

    def strips(self, stored: Image.Image, part: Bounds | None = None) -> Iterator[Image.Image]:
        """Yield the upright picture, or a `part` of it, as strips of rows from the top down."""
        left, top, right, bottom = part or (0, 0, *self.size)
        rows = max(STRIP_PIXELS // (right - left), 1)
        for start in range(top, bottom, rows):
            strip = stored.crop(self.stored_bounds((left, start, right, min(start + rows, bottom))))
            yield strip if self.orientation.method is None else strip.transpose(self.orientation.method)
