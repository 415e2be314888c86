"""The review page's routes. They serve that page alone, and are no public interface."""

import io
import ipaddress
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Response
from PIL import Image
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from resight.catalogue import questions, reviewing
from resight.catalogue.identifying import search_soon
from resight.catalogue.records import Decision, Entry
from resight.catalogue.state import State
from resight.catalogue.store import Catalogue
from resight.data.annotation import Annotation
from resight.data.rows import read_row
from resight.evaluation.evidence import plot_verdict
from resight.vision.chip import cut_chip
from resight.web.errors import Refused
from resight.web.guards import KeyGuard
from resight.web.site import create_site

SIZES = {"thumb": 180, "chip": 1400, "photo": 1400}
MAX_BYTES = 1_000_000
Share = Annotated[float, Field(ge=0, le=1)]


class Action(BaseModel):
    revision: int  # of the catalogue, as the page last saw it


class Answer(Action):
    subject: int
    word: Literal["same", "different", "unsure", "photobomb", "none"]
    candidate: int = 0


class Revoking(Action):
    decision: int


class Chosen(Action):
    photos: list[int] = Field(min_length=1)


class Redrawing(Action):
    photo: int
    box: tuple[Share, Share, Share, Share]


@dataclass
class OwnPageGuard:
    """Refuses what another site asks for, also under a name that it has pointed at this machine."""

    app: ASGIApp
    host: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self._own(Request(scope)):
            refusal = Refused("request", "does not come from the review page", 403)
            return await refusal.response()(scope, receive, send)
        await self.app(scope, receive, send)

    def _own(self, request: Request) -> bool:
        headers, name = request.headers, request.headers.get("host", "").rsplit(":", 1)[0]
        known = name.casefold() in ("localhost", self.host.casefold())
        with suppress(ValueError):
            known = known or bool(ipaddress.ip_address(name.strip("[]")))
        if not known or headers.get("origin", "//" + headers["host"]).partition("//")[2] != headers["host"]:
            return False
        if request.method == "POST":  # a form cannot send JSON
            small = int(headers.get("content-length", MAX_BYTES)) < MAX_BYTES
            return small and headers.get("content-type", "").startswith("application/json")
        return request.scope["path"] == "/" or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def create_review(catalogue: Catalogue, by: str, host: str = "localhost", key: str = "") -> FastAPI:
    app = create_site("review.html", openapi_url=None)
    app.add_middleware(KeyGuard, key=key)
    app.add_middleware(OwnPageGuard, host=host)

    def save(action: Action, decisions: Callable[[State], Sequence[Decision]]) -> dict[str, Any]:
        """The answer is on the disk before this returns."""
        with catalogue.act(by) as act:
            if action.revision != act.state.revision:
                raise Refused("request", "The catalogue changed meanwhile, so that was not saved. Look again.", 409)
            waiting = act.state.unsearched
            act.record(decisions(act.state))
        if changed := act.state.unsearched - waiting:
            search_soon(catalogue, changed)
        return progress()

    @app.get("/progress")
    def progress() -> dict[str, Any]:
        return reviewing.progress(catalogue.state())

    @app.get("/animals")
    def animals() -> dict[str, Any]:
        return reviewing.gallery(catalogue.state())

    @app.get("/animals/{k}")
    def animal(k: int) -> dict[str, Any]:
        return reviewing.dossier(state := catalogue.state(), _entry(state, k).id)

    @app.get("/pictures/{kind}/{k}")
    def picture(kind: Literal["thumb", "chip", "photo"], k: int) -> Response:
        entry, jpeg = _entry(catalogue.state(), k), io.BytesIO()
        shown = Annotation(entry.photo) if kind == "photo" else replace(entry.annotation, mask=None)
        Image.fromarray(cut_chip(shown, SIZES[kind]).pixels).save(jpeg, "JPEG", quality=92)
        return Response(jpeg.getvalue(), media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @app.get("/evidence/{a}/{b}")
    def evidence(a: int, b: int) -> Response:
        verifier = catalogue.verifier((state := catalogue.state()).model)
        pair = _entry(state, a).annotation, _entry(state, b).annotation
        png = plot_verdict(pair, verifier.verify(*pair), verifier.model.features, verifier.cache)
        return Response(png, media_type="image/png")

    @app.post("/answer")
    def answer(given: Answer) -> dict[str, Any]:
        return save(
            given,
            lambda state: questions.answer(
                state, reviewing.question_on(state, given.subject), given.word, given.candidate
            ),
        )

    @app.post("/undo")
    def undo(given: Action) -> dict[str, Any]:
        return save(given, reviewing.undo)

    @app.post("/revoke")
    def revoke(given: Revoking) -> dict[str, Any]:
        return save(given, lambda state: reviewing.revoke(state, given.decision))

    @app.post("/split")
    def split(given: Chosen) -> dict[str, Any]:
        return save(given, lambda state: questions.split(state, {_entry(state, k).id for k in given.photos}))

    @app.post("/exclude")
    def exclude(given: Chosen) -> dict[str, Any]:
        return save(given, lambda state: [Decision("exclude", _entry(state, k).id) for k in given.photos])

    @app.post("/box")
    def box(given: Redrawing) -> dict[str, Any]:
        def redrawn(state: State) -> list[Decision]:
            pixels = read_row({"bbox_fraction": list(given.box)}, _entry(state, given.photo).photo).box
            return [Decision("box", given.photo, value=json.dumps(pixels))]

        return save(given, redrawn)

    return app


def _entry(state: State, k: int) -> Entry:
    if k not in state.entries:
        raise Refused("request", f"There is no annotation {k}.", 404)
    return state.entries[k]
