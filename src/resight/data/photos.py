"""Decoding photos upright, and reading their time and place from EXIF."""

import hashlib
import io
import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from resight.runtime.arrays import Pixels
from resight.runtime.errors import InputError

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP")
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif", ".hif", ".bmp"}
MAX_PIXELS, MAX_BYTES = 120_000_000, 1_000_000_000
NEUTRAL_GREY = 128

register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # the limit is MAX_PIXELS


class PhotoTooLarge(InputError):
    """It declares more pixels than the limit."""


@dataclass(frozen=True)
class Photo:
    """A photo that is known to decode. `width` and `height` are those of the upright picture."""

    source: Path | bytes = field(compare=False, repr=False)
    sha256: str
    width: int
    height: int
    time: datetime | None = None
    place: tuple[float, float] | None = None
    orientation: int = 1  # as EXIF numbers it
    picture: str = ""  # a hash of the pixels, which copies share even if their metadata differs

    def to_json(self) -> str:
        """All but its source."""
        return json.dumps(vars(self) | {"source": None}, default=str)

    @classmethod
    def from_json(cls, text: str | bytes, source: Path | bytes) -> "Photo":
        facts = json.loads(text)
        time, place = facts["time"] and datetime.fromisoformat(facts["time"]), facts["place"] and tuple(facts["place"])
        return cls(**facts | {"source": source, "time": time, "place": place})


def open_photo(source: Path | bytes, max_pixels: float = MAX_PIXELS) -> Photo:
    """Check a file, or an upload's bytes, from end to end. The error says what is wrong but not with which file."""
    content = _content(source)
    with _decoding(content, max_pixels) as image:
        width, height = image.size
        image.draft(None, (1, 1))  # reads all of a JPEG, at an eighth of its size
        stored = image.size
        exif = image.getexif()
        time, place = _exif_time(exif), _exif_place(exif)
        orientation, upright = exif.get(ExifTags.Base.Orientation), ImageOps.exif_transpose(image)
        if upright.size != stored:
            width, height = height, width
        picture = hashlib.sha256(upright.tobytes() + bytes(upright.getpalette() or ())).hexdigest()
    orientation = int(orientation or 1) if orientation in range(9) else 1
    return Photo(source, hashlib.sha256(content).hexdigest(), width, height, time, place, orientation, picture)


def read_pixels(photo: Photo, scale: float = 1, backdrop: int = NEUTRAL_GREY) -> Pixels:
    """The upright picture as (height, width, 3) RGB. What is transparent becomes the `backdrop` grey.

    A JPEG is decoded at a half, quarter or eighth of its size, if that is at least `scale`.
    """
    with _decoding(read_file(photo)) as stored:
        stored.draft(None, (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
        image = ImageOps.exif_transpose(stored)
        if image.mode[0] in "IF":  # 16 bits may hold 8, 12 or 14, and floats run to 1 or further
            values = np.nan_to_num(np.asarray(image, np.float32)).clip(0, 2**31)
            white = next(top for top in (1, 255, 4095, 16383, 65535, 2**31) if values.max() <= top)
            image = Image.fromarray(np.ceil(values / np.float32(white / 255)).clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, (backdrop,) * 3), image.convert("RGBA"))
        return np.asarray(image.convert("RGB"))


def read_file(photo: Photo) -> bytes:
    try:
        content = _content(photo.source)
    except InputError as error:  # it was there when the table was read, but this may be another machine
        raise InputError(f"{photo.source!s} {error}.") from error
    if hashlib.sha256(content).hexdigest() != photo.sha256:
        raise InputError(f"{photo.source!s} changed while it was in use. Run the command again.")
    return content


def _content(source: Path | bytes) -> bytes:
    try:
        if isinstance(source, Path) and source.stat().st_size > MAX_BYTES:
            raise InputError(f"is over the limit of {MAX_BYTES // 10**6:,} MB")
        return source if isinstance(source, bytes) else source.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be opened ({error.strerror})") from error


@contextmanager
def _decoding(content: bytes, max_pixels: float = MAX_PIXELS) -> Iterator[Image.Image]:
    if not content:
        raise InputError("is empty")
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise PhotoTooLarge(f"is over the limit of {max_pixels / 1e6:g} megapixels") from error
    except UnidentifiedImageError as error:
        raise InputError(f"is not a photo in a format that can be read ({', '.join(FORMATS)})") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"is damaged ({str(error).strip()})") from error


def _exif_time(exif: Image.Exif) -> datetime | None:
    # Cameras whose clock was never set write blanks or zeros.
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        taken = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(taken.strip("\0 "), "%Y:%m:%d %H:%M:%S")
    return None


def _exif_place(exif: Image.Exif) -> tuple[float, float] | None:
    def degrees(parts: Any, side: str) -> float:
        return (-1 if side[0] in "SW" else 1) * sum(float(part) / 60**k for k, part in enumerate(parts))

    # Receivers with no fix write nothing, zeros or 0/0.
    with suppress(LookupError, TypeError, ValueError, ZeroDivisionError):
        gps, tag = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
        latitude = degrees(gps[tag.GPSLatitude], gps[tag.GPSLatitudeRef])
        longitude = degrees(gps[tag.GPSLongitude], gps[tag.GPSLongitudeRef])
        if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
            return latitude, longitude
    return None
