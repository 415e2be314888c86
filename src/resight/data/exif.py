"""A photo's time and place, from its EXIF."""

import struct
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from PIL import ExifTags, Image


class ReconyxClock(NamedTuple):
    """Where a family of Reconyx camera traps writes the time in its maker note."""

    signature: bytes  # how the note starts
    offset: int  # in bytes
    layout: str  # for `struct`
    fields: tuple[str, ...]


MONTH_FIRST = ("second", "minute", "hour", "month", "day", "year")
DAY_FIRST = ("second", "minute", "hour", "day", "month", "year")
HYPERFIRE = b"\x01\xf1"  # the HC500, HC600, PC800 and PC900
RECONYX_CLOCKS = (
    ReconyxClock(HYPERFIRE, 22, "<6H", MONTH_FIRST),
    ReconyxClock(HYPERFIRE, 22, ">6H", MONTH_FIRST),  # some write just these words big-endian
    ReconyxClock(b"RECONYXH2", 62, "<6H", DAY_FIRST),  # HyperFire 2
    ReconyxClock(b"RECONYXUF", 59, "<5BH", DAY_FIRST),  # UltraFire
)
RECONYX_YEARS = range(2000, 2100)  # any other shows that the bytes are not a time


def exif_time(exif: Image.Exif) -> datetime | None:
    """When the photo was taken: its DateTimeOriginal, or else the time in a Reconyx maker note."""
    # Cameras whose clock was never set write blanks or zeros.
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        taken = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(taken.strip("\0 "), "%Y:%m:%d %H:%M:%S")
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        note = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote]
        return _reconyx_time(bytes(note), make=str(exif.get(ExifTags.Base.Make)))
    return None


def exif_place(exif: Image.Exif) -> tuple[float, float] | None:
    """Latitude and longitude, in decimal degrees."""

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


def _reconyx_time(note: bytes, make: str) -> datetime | None:
    # A HyperFire's signature is only a version number, so its make counts too.
    is_hyperfire = "RECONYX" in make.upper() and not note.startswith(b"RECONYX")
    for clock in RECONYX_CLOCKS:
        if (HYPERFIRE if is_hyperfire else note).startswith(clock.signature):
            with suppress(struct.error, ValueError):
                numbers = struct.unpack_from(clock.layout, note, clock.offset)
                time = datetime(**dict(zip(clock.fields, numbers, strict=True)))
                if time.year in RECONYX_YEARS:
                    return time
    return None
