"""The review app on a feedback folder: one pair after another, without the model's verdict, which would sway people.

The routes serve its own page alone, and are no public interface.
"""

import threading
from collections import defaultdict
from collections.abc import MutableMapping
from typing import Annotated, Any, Literal

from cachetools import TTLCache
from fastapi import FastAPI, Query, Response

from resight.catalogue.turns import HOLD_SECONDS
from resight.data.cells import parse_name
from resight.data.rows import read_row
from resight.runtime.cache import digest
from resight.runtime.errors import InputError
from resight.web.errors import Refused
from resight.web.feedback.store import FeedbackStore, KeptPair
from resight.web.pictures import FULL_SIZE, jpeg_of, lost_picture
from resight.web.review.app import create_private_site
from resight.web.review.session import REMEMBERED_BROWSERS, Reviewer

#: The label and the photobomb mark that each of the page's words stands for.
ANSWERS = {
    "same": ("positive", None),
    "different": ("negative", None),
    "unsure": ("incomparable", None),
    "photobomb": (None, True),
}


class OnPair(Reviewer):
    """An action on the pair with this id."""

    pair: str


class Answer(OnPair):
    """What a person says of it."""

    word: Literal["same", "different", "unsure", "photobomb"]


class Dealer:
    """Gives each reviewer a pair of their own, which stays theirs until they answer or skip it."""

    def __init__(self, store: FeedbackStore) -> None:
        self._store = store
        self._held: MutableMapping[str, str] = TTLCache(REMEMBERED_BROWSERS, HOLD_SECONDS)
        self._skipped = defaultdict[str, set[str]](set)
        self._lock = threading.Lock()

    def pair_for(self, reviewer: str) -> KeptPair | None:
        """The reviewer's pair, or None if they have skipped all that are left."""
        with self._lock:
            held = self._store.pair(self._held.get(reviewer, ""))
            if held and not (held.label or held.photobomb):
                return held
            skipped = self._skipped[reviewer]
            first_few = self._store.unlabelled(1 + len(skipped) + len(self._held))
            left = [pair for pair in first_few if pair.id not in skipped]
            pair = min(left, key=lambda pair: pair.id in self._held.values(), default=None)
            self._held[reviewer] = pair.id if pair else ""
            return pair

    def give(self, reviewer: str, pair_id: str) -> None:
        """Make this the reviewer's next pair."""
        with self._lock:
            self._held[reviewer] = pair_id

    def skip(self, reviewer: str, pair_id: str) -> None:
        """Never give the reviewer this pair again."""
        self._skipped[reviewer].add(pair_id)
        self.give(reviewer, "")


def create_feedback_review(store: FeedbackStore, by: str, host: str = "localhost", key: str = "") -> FastAPI:
    """The app. `by` signs for a reviewer who gives no name. Raises `InputError` if the folder holds no feedback."""
    store.counts()
    app = create_private_site("feedback.html", host, key)
    dealer = Dealer(store)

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
            "undo": bool(store.last_labelled_by(name_of(reviewer))),
            "pair": pair and {"id": pair.id, "captions": list(map(_caption, pair.rows))},
        }

    @app.post("/answer")
    def answer(given: Answer) -> dict[str, Any]:
        store.label(kept(given.pair).id, *ANSWERS[given.word], by=name_of(given))
        return progress(given)

    @app.post("/skip")
    def skip(given: OnPair) -> dict[str, Any]:
        dealer.skip(given.key, given.pair)
        return progress(given)

    @app.post("/undo")
    def undo(given: Reviewer) -> dict[str, Any]:
        last = store.last_labelled_by(name_of(given))
        if last is None:
            raise InputError("There is nothing to undo.")
        store.label(last.id, None, None, by="")
        dealer.give(given.key, last.id)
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
