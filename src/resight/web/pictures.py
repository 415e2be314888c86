"""Pictures as responses, in a format that every browser shows."""

import io
from dataclasses import replace

from fastapi import Response
from PIL import Image

from resight.data.annotation import Annotation
from resight.runtime.arrays import Pixels
from resight.vision.chip import cut_chip
from resight.web.site import PAGES

#: A picture's size is the side of a square of its area, in pixels. This is all that a camera of 25 megapixels records.
FULL_SIZE = 5000
#: Enough to fill a screen, and to draw a box on.
SCREEN_SIZE = 1400


def jpeg_of(annotation: Annotation, size: int, headers: dict[str, str] | None = None) -> Response:
    """Return what is in the annotation's box, upright and no larger than `size`."""
    return jpeg(cut_chip(replace(annotation, mask=None), size).pixels, headers)


def jpeg(pixels: Pixels, headers: dict[str, str] | None = None) -> Response:
    """Return these pixels as a JPEG."""
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=92)
    return Response(content.getvalue(), media_type="image/jpeg", headers=headers)


def lost_picture() -> Response:
    """Return the placeholder for a photo whose file is missing or damaged."""
    return Response((PAGES / "lost.svg").read_bytes(), media_type="image/svg+xml")
