"""Reading a photo's time and place from its EXIF. They fill the cells that a table leaves empty."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, SupportsFloat

from PIL import ExifTags, Image


class ReconyxClock(NamedTuple):
    """Where a family of Reconyx camera traps writes the time in its maker note."""

    signature: bytes  # how the note starts
    offset: int  # of the time, in bytes
    layout: str  # for `struct.unpack_from`
    fields: tuple[str, ...]  # what each unpacked number is, as `datetime` names it


MONTH_FIRST = ("second", "minute", "hour", "month", "day", "year")
DAY_FIRST = ("second", "minute", "hour", "day", "month", "year")
HYPERFIRE = b"\x01\xf1"  # the HC500, HC600, PC800 and PC900
RECONYX_CLOCKS = (
    ReconyxClock(HYPERFIRE, 22, "<6H", MONTH_FIRST),
    ReconyxClock(HYPERFIRE, 22, ">6H", MONTH_FIRST),  # some write just these words big-endian
    ReconyxClock(b"RECONYXH2", 62, "<6H", DAY_FIRST),  # HyperFire 2
    ReconyxClock(b"RECONYXUF", 59, "<5BH", DAY_FIRST),  # UltraFire
)
#: Any other year shows that the bytes are not a time, or were read in the wrong order.
RECONYX_YEARS = range(2000, 2100)

#: What a tag raises that is absent or malformed. Cameras whose clock was never set write blanks or zeros.
_BAD_TIME = (KeyError, TypeError, ValueError, AttributeError)
#: The same for a place. Receivers with no fix write nothing, zeros or 0/0.
_BAD_PLACE = (LookupError, TypeError, ValueError, ZeroDivisionError)


def exif_time(exif: Image.Exif) -> datetime | None:
    """Return when the photo was taken, by its DateTimeOriginal or else a Reconyx maker note. None if neither says."""
    with suppress(*_BAD_TIME):
        taken = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(taken.strip("\0 "), "%Y:%m:%d %H:%M:%S")
    with suppress(*_BAD_TIME):
        note = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote]
        return _reconyx_time(bytes(note), make=str(exif.get(ExifTags.Base.Make)))
    return None


def exif_place(exif: Image.Exif) -> tuple[float, float] | None:
    """Return the latitude and longitude in decimal degrees, or None if the camera had no fix."""
    with suppress(*_BAD_PLACE):
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        latitude = _decimal_degrees(gps[ExifTags.GPS.GPSLatitude], gps[ExifTags.GPS.GPSLatitudeRef])
        longitude = _decimal_degrees(gps[ExifTags.GPS.GPSLongitude], gps[ExifTags.GPS.GPSLongitudeRef])
        is_on_earth = abs(latitude) <= 90 and abs(longitude) <= 180
        if is_on_earth and (latitude, longitude) != (0, 0):
            return latitude, longitude
    return None


def _decimal_degrees(parts: Iterable[SupportsFloat], hemisphere: str) -> float:
    """Join degrees, minutes and seconds. South and west are negative."""
    sign = -1 if hemisphere[0] in "SW" else 1
    return sign * sum(float(part) / 60**position for position, part in enumerate(parts))


def _reconyx_time(note: bytes, make: str) -> datetime | None:
    """The time in a maker note, by the first of `RECONYX_CLOCKS` that fits it."""
    # A HyperFire's signature is only a version number, so its make counts too.
    is_hyperfire = "RECONYX" in make.upper() and not note.startswith(b"RECONYX")
    start = HYPERFIRE if is_hyperfire else note
    for clock in RECONYX_CLOCKS:
        if not start.startswith(clock.signature):
            continue
        with suppress(struct.error, ValueError):
            numbers = struct.unpack_from(clock.layout, note, clock.offset)
            time = datetime(**dict(zip(clock.fields, numbers, strict=True)))
            if time.year in RECONYX_YEARS:
                return time
    return None
