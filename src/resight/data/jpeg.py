"""Finding damage inside a JPEG, which Pillow decodes without a word.

Where a JPEG's compressed data ends too soon, libjpeg paints the missing blocks grey and gives a warning that Pillow
discards. So a photo that shows signs of damage is decoded once more, by a library that passes the warning on.
"""

import re
from collections.abc import Iterator

import simplejpeg
from PIL import Image

START_OF_IMAGE = b"\xff\xd8"
END_OF_IMAGE = b"\xff\xd9"
START_OF_SCAN = 0xDA
SEQUENTIAL_FRAMES = (0xC0, 0xC1)
METADATA = (*range(0xE0, 0xF0), 0xFE)  # application segments and comments
EVERY_COEFFICIENT = bytes([0, 63, 0])  # how the header of a sequential scan ends

FILL_VALUE = b"\x80"  # of every channel, in a block that libjpeg had no data for
FILLED_BLOCKS = 4  # in a row. Fewer hide nothing, and many sound photos have a few blocks of just that grey
LOST_SECTOR = bytes(512)  # what a failing card or disk gives in place of the data

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # not a stuffed byte, a restart or padding
_DATA_LOST = re.compile(r"premature end|instead of RST|bad (Huffman|arithmetic) code", re.IGNORECASE)
_DATA_LEFT_OVER = "extraneous bytes"


def jpeg_damage(content: bytes, reduced: Image.Image) -> str | None:
    """What is wrong with a JPEG's compressed data, or None. `reduced` is Pillow's decoding, with a pixel per block.

    Bytes that are left over are no damage in themselves, since many cameras pad their files.
    """
    if not _has_filled_blocks(reduced) and LOST_SECTOR not in _first_scan(content):
        return None
    stream = _picture_stream(content)
    warning = _first_warning(stream)
    if _DATA_LEFT_OVER in warning and LOST_SECTOR in stream:
        # Padding can be cut off. Zeros that were decoded as a part of the picture cannot.
        warning = _first_warning(stream.partition(LOST_SECTOR)[0] + bytes(1) + END_OF_IMAGE)
    return "a part of its picture is missing or corrupt" if _DATA_LOST.search(warning) else None


def _has_filled_blocks(reduced: Image.Image) -> bool:
    """Whether blocks may have been left without data. Colours cannot tell in a progressive or CMYK photo."""
    if reduced.info.get("progressive") or reduced.mode == "CMYK":
        return True
    return FILL_VALUE * FILLED_BLOCKS * len(reduced.getbands()) in reduced.tobytes()


def _first_scan(content: bytes) -> bytes:
    """The compressed data without the metadata, which is often padded with zeros."""
    return next((data for kind, _, data in _segments(content) if kind == START_OF_SCAN), b"")


def _first_warning(stream: bytes) -> str:
    """libjpeg's first complaint about a JPEG, or an empty string."""
    try:
        simplejpeg.decode_jpeg(stream, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as warning:
        return str(warning)
    return ""


def _picture_stream(content: bytes) -> bytes:
    """The same picture without the harmless flaws of its headers, since only the first warning is reported."""
    parts = [START_OF_IMAGE]
    sequential = False
    for kind, header, data in _segments(content):
        sequential = sequential or kind in SEQUENTIAL_FRAMES
        if kind == START_OF_SCAN and sequential:  # some phones write zeros here
            parts += [header[: -len(EVERY_COEFFICIENT)], EVERY_COEFFICIENT, data]
        elif kind not in METADATA:
            parts += [header, data]
    return b"".join([*parts, END_OF_IMAGE])


def _segments(content: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The marker code, header and compressed data of each segment of the first picture. Only scans have data."""
    marker = _MARKER.search(content, len(START_OF_IMAGE))
    while marker and marker[0] != END_OF_IMAGE:
        kind = marker[0][1]
        header_end = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
        following = _MARKER.search(content, header_end)
        data_end = following.start() if following else len(content)
        yield kind, content[marker.start() : header_end], content[header_end:data_end] if kind == START_OF_SCAN else b""
        marker = following
