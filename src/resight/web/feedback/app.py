"""The review app on a feedback folder: one pair after another, without the model's verdict, which would sway people.

The routes serve its own page alone, and are no public interface.
"""

from collections import defaultdict
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Response

from resight.data.cells import parse_name
from resight.data.rows import read_row
from resight.runtime.cache import digest
from resight.runtime.errors import InputError
from resight.web.errors import Refused
from resight.web.feedback.dealer import Dealer
from resight.web.feedback.store import FeedbackStore, KeptPair
from resight.web.pictures import FULL_SIZE, jpeg_of, lost_picture
from resight.web.review.app import create_private_site
from resight.web.review.session import Reviewer


class OnPair(Reviewer):
    """An action on the pair with this id."""

    pair: str


class Answer(OnPair):
    """What a person says of it."""

    label: Literal["positive", "negative", "incomparable"]
    photobomb: bool = False


def create_feedback_review(store: FeedbackStore, by: str, host: str = "localhost", key: str = "") -> FastAPI:
    """The app. `by` signs for a reviewer who gives no name. Raises `InputError` if the folder holds no feedback."""
    store.counts()
    app = create_private_site("feedback.html", host, key)
    dealer = Dealer(store)
    answered = defaultdict[str, list[tuple[str, str]]](list)  # by browser: each pair, and the name that signed it

    def name_of(reviewer: Reviewer) -> str:
        return parse_name(reviewer.by) or by

    def kept(pair_id: str) -> KeptPair:
        if pair := store.pair(pair_id):
            return pair
        raise Refused("request", "The service has deleted that pair, to make room for newer ones.", 404)

    @app.get("/progress")
    def progress(reviewer: Annotated[Reviewer, Query()]) -> dict[str, Any]:
        labelled, unlabelled = store.counts()
        pair = dealer.pair_for(reviewer.key)
        return {
            "catalogue": digest(str(store.folder.resolve())),  # by which the page notices another folder on its port
            "by": name_of(reviewer),
            "labelled": labelled,
            "unlabelled": unlabelled,
            "undo": bool(answered[reviewer.key]),
            "pair": pair and {"id": pair.id, "captions": list(map(_caption, pair.rows))},
        }

    @app.post("/answer")
    def answer(given: Answer) -> dict[str, Any]:
        if not store.label(kept(given.pair).id, given.label, given.photobomb or None, name_of(given), replace=False):
            raise Refused("request", "Someone else has just answered on that pair, and their answer stays.", 409)
        answered[given.key].append((given.pair, name_of(given)))
        return progress(given)

    @app.post("/skip")
    def skip(given: OnPair) -> dict[str, Any]:
        dealer.skip(given.key, given.pair)
        return progress(given)

    @app.post("/undo")
    def undo(given: Reviewer) -> dict[str, Any]:
        if not answered[given.key]:
            raise InputError("There is nothing to undo.")
        pair_id, signed_by = answered[given.key].pop()
        if not store.unlabel(pair_id, signed_by):
            raise Refused("request", "That pair has been given another label since, which stays.", 409)
        dealer.give(given.key, pair_id)
        return progress(given)

    @app.get("/pictures/{pair_id}/{side}")
    def picture(pair_id: str, side: Literal["a", "b"]) -> Response:
        row = kept(pair_id).rows["ab".index(side)]
        try:
            return jpeg_of(read_row(row), FULL_SIZE)
        except InputError:
            return lost_picture()

    return app


def _caption(row: dict[str, str]) -> str:
    return " · ".join(filter(None, [row.get("time", "")[:16].replace("T", " "), row.get("viewpoint")]))
