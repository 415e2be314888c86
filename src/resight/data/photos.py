"""Decoding photos upright, and refusing those that are damaged."""

import hashlib
import io
import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from resight.data.depth import is_underfilled, rescaled, to_eight_bits
from resight.data.exif import exif_place, exif_time
from resight.data.jpeg import START_OF_IMAGE, jpeg_damage
from resight.data.raw import RAW_SUFFIXES, RawFile, has_raw_signature, seek_full_image
from resight.runtime.arrays import Pixels
from resight.runtime.errors import InputError

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP")
READABLE = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif", ".hif", ".bmp"}
SUFFIXES = READABLE | RAW_SUFFIXES  # of the files that are photos, and not tables
MAX_PIXELS, MAX_BYTES = 120_000_000, 1_000_000_000
NEUTRAL_GREY = 128
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)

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
    redecoded: bool | None = field(default=None, compare=False)  # see `is_redecoded`. Older catalogues do not say

    @cached_property
    def is_redecoded(self) -> bool:
        """Whether its pixels are not those that `picture` is a hash of.

        That is so if they are rescaled from 16 bits, or come from the page of a TIFF that follows a preview.
        """
        if self.redecoded is not None:
            return self.redecoded
        with suppress(OSError, InputError):  # a lost or damaged photo is reported where its pixels are needed
            with io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb") as file:
                if file.read(len(START_OF_IMAGE)) == START_OF_IMAGE:
                    return False
            with _decoding(content := _content(self.source)) as image:
                seek_full_image(image)
                return _is_redecoded(image, content)
        return False

    def to_json(self) -> str:
        """All but its source."""
        return json.dumps(
            {each.name: getattr(self, each.name) for each in fields(self)} | {"source": None}, default=str
        )

    @classmethod
    def from_json(cls, text: str | bytes, source: Path | bytes) -> "Photo":
        facts = json.loads(text)
        time, place = facts["time"] and datetime.fromisoformat(facts["time"]), facts["place"] and tuple(facts["place"])
        return cls(**facts | {"source": source, "time": time, "place": place})


def open_photo(source: Path | bytes, max_pixels: float = MAX_PIXELS) -> Photo:
    """Check a file, or an upload's bytes, from end to end. The error says what is wrong but not with which file."""
    content = _content(source)
    named_raw = isinstance(source, Path) and source.suffix.lower() in RAW_SUFFIXES
    if has_raw_signature(content) or (named_raw and not content.startswith(START_OF_IMAGE)):
        raise RawFile
    with _decoding(content, max_pixels) as image:
        exif = image.getexif()
        time, place = exif_time(exif), exif_place(exif)
        seek_full_image(image)
        _check_size(image, max_pixels)
        width, height = image.size
        image.draft(None, (1, 1))  # reads all of a JPEG, at an eighth of its size
        stored = image.size
        orientation, upright = image.getexif().get(ExifTags.Base.Orientation), ImageOps.exif_transpose(image)
        if upright.size != stored:
            width, height = height, width
        if content.startswith(START_OF_IMAGE) and (damage := jpeg_damage(content, image)):
            raise InputError(f"is damaged ({damage})")
        redecoded = _is_redecoded(image, content)
        picture = _picture_of_first_page(content) if _follows_preview(image) else _picture(upright)
    orientation = int(orientation or 1) if orientation in range(9) else 1
    sha256 = hashlib.sha256(content).hexdigest()
    return Photo(source, sha256, width, height, time, place, orientation, picture, redecoded)


def xmp_packet(path: Path) -> bytes:
    """A photo's XMP, read without decoding it. Empty if it has none, or is no photo."""
    with suppress(*_DECODING_ERRORS, Image.DecompressionBombError), Image.open(path, formats=FORMATS) as image:
        packet = image.info.get("xmp") or b""
        return packet.encode() if isinstance(packet, str) else bytes(packet)
    return b""


def read_pixels(photo: Photo, scale: float = 1, backdrop: int = NEUTRAL_GREY) -> Pixels:
    """The upright picture as (height, width, 3) RGB. What is transparent becomes the `backdrop` grey.

    A JPEG is decoded at a half, quarter or eighth of its size, if that is at least `scale`.
    """
    with _decoding(content := read_file(photo)) as stored:
        if photo.is_redecoded:
            seek_full_image(stored)
        stored.draft(None, (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
        image = ImageOps.exif_transpose(rescaled(stored, content) if is_underfilled(stored, content) else stored)
        if image.mode[0] in "IF":
            image = Image.fromarray(to_eight_bits(np.asarray(image)))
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


def _picture(upright: Image.Image) -> str:
    """Catalogues know their photos by this hash, so it never changes for a file, even where `read_pixels` does."""
    return hashlib.sha256(upright.tobytes() + bytes(upright.getpalette() or ())).hexdigest()


def _picture_of_first_page(content: bytes) -> str:
    with _decoding(content) as image:
        return _picture(ImageOps.exif_transpose(image))


def _follows_preview(image: Image.Image) -> bool:
    return image.format == "TIFF" and image.tell() > 0


def _is_redecoded(image: Image.Image, content: bytes) -> bool:
    return _follows_preview(image) or is_underfilled(image, content)


def _check_size(image: Image.Image, max_pixels: float) -> None:
    if image.width * image.height > max_pixels:
        raise Image.DecompressionBombError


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
            _check_size(image, max_pixels)
            yield image
    except Image.DecompressionBombError as error:
        raise PhotoTooLarge(f"is over the limit of {max_pixels / 1e6:g} megapixels") from error
    except UnidentifiedImageError as error:
        raise InputError(f"is not a photo in a format that can be read ({', '.join(FORMATS)})") from error
    except _DECODING_ERRORS as error:
        raise InputError(f"is damaged ({str(error).strip()})") from error
