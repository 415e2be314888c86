"""Recognising a camera's RAW files, so that `photos.open_photo` can refuse them with advice.

Most RAW files are TIFFs whose first page is a small preview. Pillow would read that without complaint, and the animal
would be matched on a thumbnail.
"""

import re
from contextlib import suppress

from PIL import ExifTags, Image

from resight.runtime.errors import InputError

RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".gpr", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
RAW_ADVICE = "export it as JPEG or TIFF from a RAW converter, such as darktable or Lightroom"
#: The bit of a TIFF page's NewSubfileType that marks a preview.
PREVIEW_BIT = 1

#: How the RAW files of Canon, Olympus, Panasonic and Fujifilm start. An upload has no suffix to go by.
_SIGNATURE = re.compile(rb"II\*\0....CR\x02|....ftypcrx |IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW", re.DOTALL)


class RawFile(InputError):
    """A file holds a sensor's values, and no full picture that can be read."""

    def __init__(self, problem: str = f"is a camera's RAW file, or holds only a preview; {RAW_ADVICE}") -> None:
        super().__init__(problem)


def has_raw_signature(content: bytes) -> bool:
    """Whether a file starts as only RAW files do. Many others start as any TIFF does."""
    return bool(_SIGNATURE.match(content))


def seek_full_image(image: Image.Image) -> None:
    """Move a TIFF on to its first page that is not a preview. Raises `RawFile` if it has none that can be read."""
    if image.format != "TIFF":
        return
    if ExifTags.Base.DNGVersion in image.getexif():
        raise RawFile
    with suppress(EOFError, SyntaxError, TypeError):  # there is no next page, or it holds a sensor's values
        while _is_preview(image):
            image.seek(image.tell() + 1)
        return
    raise RawFile


def _is_preview(page: Image.Image) -> bool:
    return bool(page.getexif().get(ExifTags.Base.NewSubfileType, 0) & PREVIEW_BIT)
