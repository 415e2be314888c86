"""Checking and decoding photos.

`open_photo` checks a file from end to end while a table is read, and returns a small record of it, the `Photo`.
Much later, and only if a chip is not cached, `LazyPixels` decodes the part that it needs, upright. The modules `exif`,
`jpeg`, `raw` and `depth` handle what Pillow alone would miss or get wrong, and `turning` and `jpeg_rows` save memory.
"""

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
from PIL import ExifTags, Image, UnidentifiedImageError

from resight.data.depth import is_underfilled, rescale_underfilled, to_eight_bits
from resight.data.exif import exif_place, exif_time
from resight.data.jpeg import START_OF_IMAGE, jpeg_damage
from resight.data.jpeg_rows import decode_rows
from resight.data.raw import RAW_SUFFIXES, RawFile, has_raw_signature, seek_full_image
from resight.data.turning import Bounds, Turn
from resight.runtime.arrays import Pixels
from resight.runtime.errors import InputError

#: The only decoders of Pillow's that are tried.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP")
#: The suffixes of those formats.
READABLE = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif", ".hif", ".bmp"}
#: The suffixes of the files that are photos, and not tables, whether or not they can be read.
SUFFIXES = READABLE | RAW_SUFFIXES
#: Room for a 100-megapixel camera. The limit stops a small file from declaring a picture that would fill the memory.
MAX_PIXELS = 120_000_000
#: A file is read whole. This has room for `MAX_PIXELS` in four uncompressed channels of 16 bits.
MAX_BYTES = 1_000_000_000
#: Halfway between black and white.
NEUTRAL_GREY = 128

#: What Pillow and its plugins raise on a broken file.
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)

register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # the limit is MAX_PIXELS


class PhotoTooLarge(InputError):
    """A photo declares more pixels than the limit."""


@dataclass(frozen=True)
class Photo:
    """The facts of a photo that is known to decode. It holds no pixels.

    Catalogues and the cache store these fields by name, through `to_json`.
    """

    source: Path | bytes = field(compare=False, repr=False)  # its file, or the content of an upload
    sha256: str  # of the file
    width: int  # of the upright picture
    height: int
    time: datetime | None = None  # from EXIF
    place: tuple[float, float] | None = None  # latitude and longitude, from EXIF
    orientation: int = 1  # how the stored pixels are turned, as EXIF numbers it
    #: A hash of the upright pixels, so that copies share it even if their metadata differs. A JPEG is hashed as decoded
    #: at an eighth of its size, which is quick. So it does not share the hash with a PNG that was made from it.
    picture: str = ""
    redecoded: bool | None = field(default=None, compare=False)  # see `is_redecoded`. Older catalogues do not say

    @cached_property
    def is_redecoded(self) -> bool:
        """Whether Pillow alone would give the wrong pixels, so that `read_pixels` decodes the file in its own way.

        That is so for a 16-bit file that uses few of its bits, and would look black unless rescaled, and for a TIFF
        whose first page is only a preview. `picture` is still a hash of what Pillow alone gives, since it is stored.
        """
        if self.redecoded is not None:
            return self.redecoded
        with suppress(OSError, InputError):  # a lost or damaged photo is reported where its pixels are needed
            if _is_jpeg(self.source):
                return False
            content = _read_content(self.source)
            with _decoding(content) as image:
                seek_full_image(image)
                return _needs_redecoding(image, content)
        return False

    def to_json(self) -> str:
        """Return every field but `source` as JSON."""
        facts = {fact.name: getattr(self, fact.name) for fact in fields(self)}
        facts["source"] = None
        return json.dumps(facts, default=str)

    @classmethod
    def from_json(cls, text: str | bytes, source: Path | bytes) -> "Photo":
        """Return the photo that `to_json` described, as found at `source`. The file is not opened."""
        facts = json.loads(text)
        facts["source"] = source
        if facts["time"]:
            facts["time"] = datetime.fromisoformat(facts["time"])
        if facts["place"]:
            facts["place"] = tuple(facts["place"])
        return cls(**facts)


def open_photo(source: Path | bytes, max_pixels: float = MAX_PIXELS) -> Photo:
    """Check a file, or an upload's bytes, from end to end, and return its facts.

    Raises `InputError` with the rest of a sentence about the file, such as "is empty". The caller names the file.
    """
    content = _read_content(source)
    if _is_raw(source, content):
        raise RawFile
    with _decoding(content, max_pixels) as image:
        exif = image.getexif()
        time = exif_time(exif)
        place = exif_place(exif)
        seek_full_image(image)
        _check_size(image, max_pixels)

        width, height = image.size
        image.draft(None, (1, 1))  # a JPEG is then decoded at an eighth of its size, which still reads all of it
        # Both are taken before the pixels are loaded, since loading turns a TIFF and drops its orientation.
        stored_size = image.size
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        image.load()
        if Turn.of(image).size != stored_size:
            width, height = height, width

        damage = jpeg_damage(content, image) if _is_jpeg(content) else None
        if damage:
            raise InputError(f"is damaged ({damage})")
        redecoded = _needs_redecoding(image, content)
        picture = _hash_first_page(content) if _follows_preview(image) else _hash_pixels(image)
    return Photo(
        source=source,
        sha256=hashlib.sha256(content).hexdigest(),
        width=width,
        height=height,
        time=time,
        place=place,
        orientation=int(orientation) if orientation and orientation in range(1, 9) else 1,
        picture=picture,
        redecoded=redecoded,
    )


class LazyPixels:
    """The upright picture as RGB bytes, like an array of `shape` (height, width, 3) that can only be sliced.

    `pixels[top:bottom, left:right]` converts only that part, and of a JPEG it keeps only those rows. To save time, a
    JPEG comes at a half, a quarter or an eighth of its size, if that is at least `scale`. What is transparent gets the
    `backdrop` grey.
    """

    def __init__(self, photo: Photo, scale: float = 1, backdrop: int = NEUTRAL_GREY) -> None:
        self._content = read_file(photo)
        self._backdrop = backdrop
        self._decoded: Image.Image | None = None  # as it is stored. A JPEG waits until the part is known
        with _decoding(self._content) as stored:
            if photo.is_redecoded:
                seek_full_image(stored)
            full_width = stored.width
            drafted = stored.draft(None, (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
            if drafted and _is_jpeg(self._content):
                _, (_, _, exact_width, _) = drafted
                self._reduction = round(full_width / exact_width)
                self._turn = Turn.of(stored)
            else:
                image = rescale_underfilled(stored, self._content) if is_underfilled(stored, self._content) else stored
                image.load()
                self._turn = Turn.of(image)
                is_deep_grey = image.mode.startswith(("I", "F"))  # in integers of 16 or 32 bits, or in floats
                self._decoded = Image.fromarray(to_eight_bits(np.asarray(image))) if is_deep_grey else image
        width, height = self._turn.size
        self.shape = (height, width, 3)

    def __getitem__(self, part: tuple[slice, slice]) -> Pixels:
        rows, columns = part
        top, bottom, _ = rows.indices(self.shape[0])
        left, right, _ = columns.indices(self.shape[1])
        return _stacked(self._strips((left, top, right, bottom)), (bottom - top, right - left, 3))

    def brightest_channel(self) -> Pixels:
        """Return the largest of each pixel's three values, shape (height, width)."""
        height, width, _ = self.shape
        strips = (np.maximum.reduce(list(strip.transpose(2, 0, 1))) for strip in self._strips((0, 0, width, height)))
        return _stacked(strips, (height, width))

    def _strips(self, part: Bounds) -> Iterator[Pixels]:
        stored = self._decoded
        if stored is None:
            _, top, _, bottom = self._turn.stored_bounds(part)
            with _naming_damage():
                stored = decode_rows(self._content, self._reduction, top, bottom)
        for strip in self._turn.strips(stored, part):
            yield _as_rgb(strip, self._backdrop)


def read_pixels(photo: Photo, scale: float = 1, backdrop: int = NEUTRAL_GREY) -> Pixels:
    """Return the whole of a photo's `LazyPixels`, shape (height, width, 3)."""
    return LazyPixels(photo, scale, backdrop)[:, :]


def read_file(photo: Photo) -> bytes:
    """Return the bytes of a photo's file. Raises `InputError` if it has gone or changed since it was checked."""
    try:
        content = _read_content(photo.source)
    except InputError as error:  # it was there when the table was read, but this may be another machine
        raise InputError(f"{photo.source!s} {error}.") from error
    if hashlib.sha256(content).hexdigest() != photo.sha256:
        raise InputError(f"{photo.source!s} changed while it was in use. Run the command again.")
    return content


def xmp_packet(path: Path) -> bytes:
    """Return a photo's XMP metadata without decoding its pixels. It is empty if there is none, or this is no photo."""
    with suppress(*_DECODING_ERRORS, Image.DecompressionBombError), Image.open(path, formats=FORMATS) as image:
        packet = image.info.get("xmp") or b""
        return packet.encode() if isinstance(packet, str) else bytes(packet)
    return b""


def _is_jpeg(source: Path | bytes) -> bool:
    if isinstance(source, bytes):
        return source.startswith(START_OF_IMAGE)
    with source.open("rb") as file:
        return file.read(len(START_OF_IMAGE)) == START_OF_IMAGE


def _is_raw(source: Path | bytes, content: bytes) -> bool:
    """Whether the content or the suffix is a RAW file's. A JPEG with such a suffix is still a JPEG."""
    has_raw_suffix = isinstance(source, Path) and source.suffix.lower() in RAW_SUFFIXES
    return has_raw_signature(content) or (has_raw_suffix and not _is_jpeg(content))


def _as_rgb(image: Image.Image, backdrop: int) -> Pixels:
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, (backdrop, backdrop, backdrop))
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def _stacked(strips: Iterator[Pixels], shape: tuple[int, ...]) -> Pixels:
    """Join strips of rows. Unlike `np.concatenate`, this holds only one of them at a time."""
    pixels = np.empty(shape, np.uint8)
    top = 0
    for strip in strips:
        pixels[top : top + len(strip)] = strip
        top += len(strip)
    return pixels


def _hash_pixels(image: Image.Image) -> str:
    """A `Photo.picture`. Catalogues know their photos by it, so it must not change, even where `read_pixels` does."""
    image.load()
    hashed = hashlib.sha256()
    for strip in Turn.of(image).strips(image):
        hashed.update(strip.tobytes())
    hashed.update(bytes(image.getpalette() or ()))
    return hashed.hexdigest()


def _hash_first_page(content: bytes) -> str:
    with _decoding(content) as image:
        return _hash_pixels(image)


def _follows_preview(image: Image.Image) -> bool:
    """Whether `seek_full_image` has moved this image past its first page."""
    return image.format == "TIFF" and image.tell() > 0


def _needs_redecoding(image: Image.Image, content: bytes) -> bool:
    return _follows_preview(image) or is_underfilled(image, content)


def _check_size(image: Image.Image, max_pixels: float) -> None:
    """Raise the error of Pillow's own limit, which `_decoding` turns into `PhotoTooLarge`."""
    if image.width * image.height > max_pixels:
        raise Image.DecompressionBombError


def _read_content(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source
    try:
        if source.stat().st_size > MAX_BYTES:
            raise InputError(f"is over the limit of {MAX_BYTES // 10**6:,} MB")
        return source.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be opened ({error.strerror})") from error


@contextmanager
def _decoding(content: bytes, max_pixels: float = MAX_PIXELS) -> Iterator[Image.Image]:
    """Open an image. Pillow decodes lazily, so its errors anywhere within the block become `InputError`."""
    if not content:
        raise InputError("is empty")
    with _naming_damage(max_pixels), Image.open(io.BytesIO(content), formats=FORMATS) as image:
        _check_size(image, max_pixels)
        yield image


@contextmanager
def _naming_damage(max_pixels: float = MAX_PIXELS) -> Iterator[None]:
    """Turn Pillow's errors within the block into `InputError`."""
    try:
        yield
    except Image.DecompressionBombError as error:
        raise PhotoTooLarge(f"is over the limit of {max_pixels / 1e6:g} megapixels") from error
    except UnidentifiedImageError as error:
        raise InputError(f"is not a photo in a format that can be read ({', '.join(FORMATS)})") from error
    except _DECODING_ERRORS as error:
        raise InputError(f"is damaged ({str(error).strip()})") from error
