"""The app's pictures, and the evidence that is drawn on them.

An address names its content, so a browser never shows a wrong picture from its cache.
"""

from typing import Any, Literal

import cv2
import numpy as np
from fastapi import APIRouter, Request, Response

from resight.catalogue.other_frames import FramedAnnotations
from resight.data.annotation import Annotation
from resight.data.photos import Photo, read_file
from resight.evaluation.evidence import verified_matches
from resight.runtime.arrays import Floats
from resight.runtime.errors import InputError
from resight.web.errors import Refused
from resight.web.pictures import FULL_SIZE, SCREEN_SIZE, jpeg, jpeg_of, lost_picture
from resight.web.review.session import ReviewSession, entry_of
from resight.web.review.views import picture_key

#: A `posed` picture is the chip as the model sees it, such as a newt made straight. The `photo` ignores the box.
Kind = Literal["thumb", "tile", "chip", "photo", "posed"]
SIZES = {"thumb": 180, "tile": 440, "chip": FULL_SIZE, "photo": SCREEN_SIZE}
CACHED = {"Cache-Control": "private, max-age=3600"}
#: More marks would hide the markings, and so would two within this share of the picture of each other.
MAX_MARKS = 24
MIN_MARK_DISTANCE = 0.06
#: An affine map has six numbers, so fewer matches than this fit any map at all.
MIN_MATCHES_TO_ALIGN = 5
#: A match counts towards the alignment if that puts it within this share of the picture of its partner.
ALIGNMENT_TOLERANCE = 0.05


def routes(session: ReviewSession) -> APIRouter:
    """The routes of the pictures and of the evidence."""
    router = APIRouter()
    store = session.catalogue.store

    @router.get("/pictures/{kind}/{k}")
    def picture(kind: Kind, k: int, request: Request) -> Response:
        """A JPEG, or the placeholder if the photo is lost. It may be cached only under its key."""
        state = session.state()
        entry = entry_of(state, k)
        _check_key(request.url.query, picture_key(entry))
        try:
            if kind == "posed":
                extractor = store.verifier(state.model).model.features.extractor
                return jpeg(extractor.chip(entry.annotation, store.cache).pixels)
            shown = Annotation(entry.photo) if kind == "photo" else entry.annotation
            return jpeg_of(shown, SIZES[kind], CACHED if request.url.query else None)
        except InputError:
            return lost_picture()

    @router.get("/evidence/{a}/{b}")
    def evidence(a: int, b: int, content: str = "") -> dict[str, Any]:
        """The markings that correspond, strongest first, in fractions of each picture, and the map that aligns them."""
        state = session.state()
        entries = entry_of(state, a), entry_of(state, b)
        _check_key(content, "-".join(map(picture_key, entries)))
        if any(is_lost(file) for entry in entries for file in entry.files):
            raise Refused("request", "This photo is lost, so it cannot be compared.")
        features = store.verifier(state.model).model.features
        first, second = map(FramedAnnotations(state, features.extractor, store.cache).of, entries)
        positions, strength = verified_matches((first, second), features, store.cache)
        return {
            "kind": "chip" if features.extractor.pose == "box" else "posed",
            "matches": _spread_out(positions[np.argsort(-strength)]),
            "second_to_first": _alignment(positions),
        }

    return router


def is_lost(photo: Photo) -> bool:
    """Whether the catalogue's copy is missing or damaged."""
    try:
        read_file(photo)
    except InputError:
        return True
    return False


def _spread_out(positions: Floats) -> list[list[list[float]]]:
    """The first few matches that each lie clear of those before them."""
    kept: list[Floats] = []
    for match in positions:
        if all(np.linalg.norm(match[0] - other[0]) >= MIN_MARK_DISTANCE for other in kept):
            kept.append(match)
    return [match.tolist() for match in kept[:MAX_MARKS]]


def _alignment(positions: Floats) -> list[list[float]] | None:
    """The affine map (2, 3) that lays the second picture on the first, or None if too few markings correspond."""
    if len(positions) < MIN_MATCHES_TO_ALIGN:
        return None
    first, second = np.ascontiguousarray(positions.transpose(1, 0, 2), np.float32)
    found, _ = cv2.estimateAffine2D(second, first, ransacReprojThreshold=ALIGNMENT_TOLERANCE)
    return None if found is None or not np.isfinite(found).all() else found.tolist()


def _check_key(given: str, actual: str) -> None:
    """A tab that is left open may ask for another catalogue's picture, or for an earlier box."""
    if given and given != actual:
        raise Refused("request", "That picture is not in this catalogue. Reload the page.", 404)
