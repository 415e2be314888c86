"""Recognising a camera's RAW files. Most are TIFFs, of which Pillow would read only a small preview."""

import re
from contextlib import suppress

from PIL import ExifTags, Image

from resight.runtime.errors import InputError

RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".gpr", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
RAW_ADVICE = "export it as JPEG or TIFF from a RAW converter, such as darktable or Lightroom"
REDUCED_IMAGE = 1  # the bit of a TIFF page's NewSubfileType that marks a preview

#: How the RAW files of Canon, Olympus, Panasonic and Fujifilm start. An upload has no suffix to go by.
_SIGNATURE = re.compile(rb"II\*\0....CR\x02|....ftypcrx |IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW", re.DOTALL)


class RawFile(InputError):
    def __init__(self, problem: str = f"is a camera's RAW file, or holds only a preview; {RAW_ADVICE}") -> None:
        super().__init__(problem)


def has_raw_signature(content: bytes) -> bool:
    return bool(_SIGNATURE.match(content))


def seek_full_image(image: Image.Image) -> None:
    """Move a TIFF on to its first page that is not a preview. Raises `RawFile` if it has none that can be read."""
    if image.format != "TIFF":
        return
    if ExifTags.Base.DNGVersion not in image.getexif():
        with suppress(EOFError, SyntaxError, TypeError):  # there is no next page, or it holds a sensor's values
            while image.getexif().get(ExifTags.Base.NewSubfileType, 0) & REDUCED_IMAGE:
                image.seek(image.tell() + 1)
            return
    raise RawFile
