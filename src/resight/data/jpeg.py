"""Finding damage inside a JPEG, for `photos.open_photo`. Pillow decodes such a file without complaint.

Where a JPEG's compressed data ends too soon, libjpeg paints the missing blocks grey and gives a warning that Pillow
discards. So a photo that shows signs of damage is decoded once more, by a library that passes the warning on.

A JPEG is a row of segments, each of which starts with a two-byte marker and has a header. Only the segments called
scans are followed by compressed data.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import simplejpeg
from PIL import Image

START_OF_IMAGE = b"\xff\xd8"
END_OF_IMAGE = b"\xff\xd9"
START_OF_SCAN = 0xDA
SEQUENTIAL_FRAMES = (0xC0, 0xC1)  # the markers of a JPEG that is not progressive
FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}  # the markers of every segment that gives the picture's size
FRAME_HEIGHT_OFFSET = 5  # of the two bytes of the height, from the start of such a marker
METADATA = (*range(0xE0, 0xF0), 0xFE)  # the markers of application segments and comments
EXIF_MARKER = b"\xff\xe1"
#: How those of them start that say what the colours mean.
COLOUR_SEGMENTS = (b"JFIF", b"ICC_PROFILE", b"Adobe")
#: How the header of a sequential scan should end: it holds every coefficient, from 0 to 63.
EVERY_COEFFICIENT = bytes([0, 63, 0])

#: The value of every channel in a block that libjpeg had no data for.
FILL_VALUE = b"\x80"
#: So many grey blocks in a row are suspect. Fewer hide nothing, and many sound photos have a few of just that grey.
MIN_FILLED_BLOCKS = 4
#: What a failing card or disk gives in place of the data.
LOST_SECTOR = bytes(512)

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # not a stuffed byte, a restart or padding
_DATA_LOST = re.compile(r"premature end|instead of RST|bad (Huffman|arithmetic) code", re.IGNORECASE)
_DATA_LEFT_OVER = "extraneous bytes"


class _Segment(NamedTuple):
    kind: int  # the marker's second byte
    header: bytes  # from the marker on
    data: bytes  # empty, except in a scan
    start: int  # where its marker is in the file


def jpeg_damage(content: bytes, reduced: Image.Image) -> str | None:
    """Say what is wrong with a JPEG's compressed data, or return None if it is sound.

    `reduced` is Pillow's decoding of `content` at an eighth of its size, with a pixel per block. Bytes that are left
    over are no damage in themselves, since many cameras pad their files.
    """
    looks_damaged = _may_have_filled_blocks(reduced) or LOST_SECTOR in _first_scan(content)
    if not looks_damaged:
        return None
    stream = _without_harmless_flaws(content)
    warning = _first_warning(stream)
    if _DATA_LEFT_OVER in warning and LOST_SECTOR in stream:
        # Padding can be cut off. Zeros that were decoded as a part of the picture cannot.
        before_zeros, _, _ = stream.partition(LOST_SECTOR)
        warning = _first_warning(before_zeros + bytes(1) + END_OF_IMAGE)
    if _DATA_LOST.search(warning):
        return "a part of its picture is missing or corrupt"
    return None


def with_height(content: bytes, at_most: int) -> bytes:
    """Return a JPEG whose header declares no more than so many rows. A decoder then skips the data of the rest."""
    frame = next((segment for segment in _segments(content) if segment.kind in FRAMES), None)
    if frame is None:
        return content
    start = frame.start + FRAME_HEIGHT_OFFSET
    end = start + 2
    if int.from_bytes(content[start:end]) <= at_most:
        return content
    whole = memoryview(content)
    return b"".join([whole[:start], at_most.to_bytes(2), whole[end:]])


def without_metadata(content: bytes, exif: bytes) -> bytes:
    """Return a JPEG's first picture as it is, with this EXIF in the place of all that it said about itself."""
    parts = [START_OF_IMAGE, EXIF_MARKER, (len(exif) + 2).to_bytes(2), exif]
    for kind, header, data, _ in _segments(content):
        if kind not in METADATA or header[4:].startswith(COLOUR_SEGMENTS):
            parts += [header, data]
    return b"".join([*parts, END_OF_IMAGE])


def _may_have_filled_blocks(reduced: Image.Image) -> bool:
    """Whether blocks may have been left without data. In a progressive or CMYK photo, the colours cannot tell."""
    if reduced.info.get("progressive") or reduced.mode == "CMYK":
        return True
    filled_run = FILL_VALUE * MIN_FILLED_BLOCKS * len(reduced.getbands())
    return filled_run in reduced.tobytes()


def _first_scan(content: bytes) -> bytes:
    """The first scan's compressed data. This leaves out the metadata, which is often padded with zeros."""
    return next((segment.data for segment in _segments(content) if segment.kind == START_OF_SCAN), b"")


def _first_warning(stream: bytes) -> str:
    """libjpeg's first complaint about a JPEG, or an empty string."""
    try:
        simplejpeg.decode_jpeg(stream, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as warning:
        return str(warning)
    return ""


def _without_harmless_flaws(content: bytes) -> bytes:
    """The same picture with clean headers. Only the first warning is reported, so a harmless one would hide damage."""
    parts = [START_OF_IMAGE]
    is_sequential = False
    for kind, header, data, _ in _segments(content):
        if kind in SEQUENTIAL_FRAMES:
            is_sequential = True
        if kind == START_OF_SCAN and is_sequential:  # some phones end this header with zeros
            parts += [header[: -len(EVERY_COEFFICIENT)], EVERY_COEFFICIENT, data]
        elif kind not in METADATA:
            parts += [header, data]
    return b"".join([*parts, END_OF_IMAGE])


def _segments(content: bytes) -> Iterator[_Segment]:
    """The segments of the file's first picture."""
    marker = _MARKER.search(content, len(START_OF_IMAGE))
    while marker and marker[0] != END_OF_IMAGE:
        kind = marker[0][1]
        header_length = int.from_bytes(content[marker.end() : marker.end() + 2])
        header_end = marker.end() + header_length
        next_marker = _MARKER.search(content, header_end)
        data_end = next_marker.start() if next_marker else len(content)
        data = content[header_end:data_end] if kind == START_OF_SCAN else b""
        yield _Segment(kind, content[marker.start() : header_end], data, marker.start())
        marker = next_marker
