"""The review page's pictures. An address names its content, so a browser never shows a wrong one from its cache."""

import io
from dataclasses import replace
from typing import Literal

from fastapi import Response
from PIL import Image

from resight.catalogue.other_frames import FramedAnnotations
from resight.catalogue.records import Entry
from resight.catalogue.reviewing import picture_key
from resight.catalogue.store import CatalogueStore
from resight.data.annotation import Annotation
from resight.data.photos import Photo, read_file
from resight.evaluation.evidence import plot_verdict
from resight.runtime.errors import InputError
from resight.vision.chip import cut_chip
from resight.web.errors import Refused
from resight.web.site import PAGES

Kind = Literal["thumb", "chip", "photo"]
SIZES = {"thumb": 180, "chip": 1400, "photo": 1400}  # in pixels. The large ones leave room to zoom in
CACHED = {"Cache-Control": "private, max-age=3600"}


def picture(entry: Entry, kind: Kind, key: str) -> Response:
    """A JPEG of the annotation, or the placeholder if its photo is lost. It may be cached only under its `key`."""
    _check_key(key, picture_key(entry))
    shown = Annotation(entry.photo) if kind == "photo" else replace(entry.annotation, mask=None)
    try:
        pixels = cut_chip(shown, SIZES[kind]).pixels
    except InputError:
        return _placeholder()
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=92)
    return Response(jpeg.getvalue(), media_type="image/jpeg", headers=CACHED if key else None)


def evidence(catalogue: CatalogueStore, first: Entry, second: Entry, key: str) -> Response:
    """A PNG of what corresponds in the two, or the placeholder if either photo is lost."""
    _check_key(key, f"{picture_key(first)}-{picture_key(second)}")
    if any(photo and is_lost(photo) for photo in (first.photo, first.mask, second.photo, second.mask)):
        return _placeholder()
    state = catalogue.state()
    verifier = catalogue.verifier(state.model)
    framed = FramedAnnotations(state, verifier.model.features.extractor, verifier.cache)
    pair = framed.of(first), framed.of(second)
    png = plot_verdict(pair, verifier.verify(*pair), verifier.model.features, verifier.cache)
    return Response(png, media_type="image/png")


def is_lost(photo: Photo) -> bool:
    """Whether the catalogue's copy is missing or damaged."""
    try:
        read_file(photo)
    except InputError:
        return True
    return False


def _check_key(given: str, actual: str) -> None:
    """A tab that is left open may ask for another catalogue's picture, or for an earlier box."""
    if given and given != actual:
        raise Refused("request", "That picture is not in this catalogue. Reload the page.", 404)


def _placeholder() -> Response:
    return Response((PAGES / "lost.svg").read_bytes(), media_type="image/svg+xml")
