"""The review page's routes. They serve that page alone, and are no public interface."""

import ipaddress
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import FastAPI, Response
from pydantic import Field
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from resight.catalogue import corrections, reviewing, staleness
from resight.catalogue.catalogue import Catalogue
from resight.catalogue.events import Event, EventKind
from resight.catalogue.questions import Reply
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.catalogue.turns import question_on
from resight.data.rows import read_row
from resight.web.errors import Refused
from resight.web.guards import KeyGuard
from resight.web.review import pictures
from resight.web.review.session import Action, ReviewSession
from resight.web.site import create_site

#: No action of the page comes near this size, and a body is read into memory whole.
MAX_BYTES = 1_000_000
Fraction = Annotated[float, Field(ge=0, le=1)]


class Answer(Action):
    """A reply to the question on `subject`, about its candidate in the position `candidate`."""

    subject: int
    question: str | None = None  # its key, since an annotation may be the subject of several
    word: Reply
    candidate: int = 0
    shown: tuple[int, int] | None = None  # the two annotations on the screen


class Revoking(Action):
    """Taking back the event whose id is `decision`."""

    decision: int


class Chosen(Action):
    """The ids of the annotations to split off, exclude or restore."""

    photos: list[int] = Field(min_length=1)


class Redrawing(Action):
    """A new box for the annotation whose id is `photo`."""

    photo: int
    box: tuple[Fraction, Fraction, Fraction, Fraction]  # x, y, width and height, of the photo's
    other_animal: bool = False  # although the new box lies on the old one


@dataclass
class OwnPageGuard:
    """Refuses what another site makes the reviewer's browser ask for, and bodies that are too large."""

    app: ASGIApp
    host: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on, or answer it with a refusal."""
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        if refusal:
            return await refusal.response()(scope, receive, send)
        await self.app(scope, receive, send)

    def _refusal(self, request: Request) -> Refused | None:
        is_post = request.method == "POST"
        suits_its_method = _sends_json(request) if is_post else _is_not_embedded_elsewhere(request)
        if not (self._names_this_server(request) and _has_own_origin(request) and suits_its_method):
            return Refused("request", "does not come from the review page", 403)
        if not is_post:
            return None
        if "content-length" not in request.headers:
            return Refused("request", "must state its length", 411)
        if int(request.headers["content-length"]) >= MAX_BYTES:
            return Refused("request", f"must be smaller than {MAX_BYTES:,} bytes", 413)
        return None

    def _names_this_server(self, request: Request) -> bool:
        """Whether the Host header is localhost, the name given as `--host`, or an IP address.

        This stops DNS rebinding: another site points its own name at this machine, and the browser then takes that
        site's scripts for this server's own. Such requests still carry that site's name.
        """
        name = request.headers.get("host", "").rsplit(":", 1)[0]
        with suppress(ValueError):
            ipaddress.ip_address(name.strip("[]"))
            return True
        return bool(name) and name.casefold() in ("localhost", self.host.casefold())


def _has_own_origin(request: Request) -> bool:
    """Whether the page that sent the request is on this host and port. Browsers say so with every POST."""
    origin = request.headers.get("origin")
    return origin is None or origin.partition("//")[2] == request.headers["host"]


def _sends_json(request: Request) -> bool:
    """Whether the body is JSON. Another site's form cannot send that, nor may its scripts without our consent."""
    return request.headers.get("content-type", "").startswith("application/json")


def _is_not_embedded_elsewhere(request: Request) -> bool:
    """Whether no other site asked for this, as an <img> of a photo would. Any site may link to the page itself."""
    return request.scope["path"] == "/" or request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def create_review(catalogue: Catalogue, by: str, host: str = "localhost", key: str = "") -> FastAPI:
    """The review app. Its `state.search` and `state.learning` are the work that goes on in the background."""
    app = create_site("review.html", openapi_url=None)
    app.add_middleware(KeyGuard, key=key)
    app.add_middleware(OwnPageGuard, host=host)
    session = ReviewSession(catalogue, by)
    app.state.learning = session.learning
    app.state.search = session.search

    @app.exception_handler(staleness.Changed)
    def changed(_: Request, error: staleness.Changed) -> Response:
        return Refused("request", str(error), 409).response()

    @app.middleware("http")
    async def uncached(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        """The same port may serve another catalogue tomorrow, so only what names its content may be cached."""
        response = await respond(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.get("/progress")
    def progress() -> dict[str, Any]:
        return session.progress()

    @app.get("/animals")
    def animals() -> dict[str, Any]:
        return session.show(reviewing.all_animals)

    @app.get("/set-aside")
    def set_aside() -> dict[str, Any]:
        return session.show(reviewing.set_aside_photos)

    @app.get("/animals/{k}")
    def animal(k: int) -> dict[str, Any]:
        return session.show(lambda state: reviewing.animal_details(state, _entry(state, k).id))

    @app.get("/pictures/{kind}/{k}")
    def picture(kind: pictures.Kind, k: int, request: Request) -> Response:
        return pictures.picture(_entry(catalogue.store.state(), k), kind, request.url.query)

    @app.get("/evidence/{a}/{b}")
    def evidence(a: int, b: int, content: str = "") -> Response:
        state = catalogue.store.state()
        return pictures.evidence(catalogue.store, _entry(state, a), _entry(state, b), content)

    @app.post("/answer")
    def answer(given: Answer) -> dict[str, Any]:
        if given.word == Reply.NONE:
            session.await_candidates(given.subject)
        seen = session.seen_by(given)
        question = question_on(seen, given.subject, given.question)
        return session.after(given, seen, catalogue.reply(seen, question, given.word, given.candidate, given.shown, by))

    @app.post("/undo")
    def undo(given: Action) -> dict[str, Any]:
        def events_for(seen: State, now: State) -> list[Event]:
            staleness.require(staleness.same_last_answer(seen, now, None))
            return corrections.undo(now)

        return session.save(given, events_for)

    @app.post("/revoke")
    def revoke(given: Revoking) -> dict[str, Any]:
        def events_for(seen: State, now: State) -> list[Event]:
            staleness.require(staleness.equally_in_force(seen, now, given.decision))
            return corrections.revoke(now, given.decision)

        return session.save(given, events_for)

    @app.post("/split")
    def split(given: Chosen) -> dict[str, Any]:
        def events_for(seen: State, now: State) -> list[Event]:
            leaving = {_entry(seen, k).id for k in given.photos}
            staleness.require(staleness.still_together(seen, now, leaving))
            return corrections.split(now, leaving)

        return session.save(given, events_for)

    @app.post("/exclude")
    def exclude(given: Chosen) -> dict[str, Any]:
        def events_for(seen: State, now: State) -> list[Event]:
            excluded = [_entry(seen, k).id for k in given.photos]
            staleness.require(staleness.photos_unchanged(seen, now, excluded))
            return [Event(EventKind.EXCLUDE, k) for k in excluded]

        return session.save(given, events_for)

    @app.post("/restore")
    def restore(given: Chosen) -> dict[str, Any]:
        def events_for(seen: State, now: State) -> list[Event]:
            restored = {_entry(seen, k).id for k in given.photos}
            staleness.require(staleness.photos_unchanged(seen, now, restored))
            return corrections.restore(now, restored)

        return session.save(given, events_for)

    @app.post("/box")
    def box(given: Redrawing) -> dict[str, Any]:
        def events_for(seen: State, now: State) -> list[Event]:
            entry = _entry(seen, given.photo)
            staleness.require(staleness.photos_unchanged(seen, now, [entry.id]))
            if pictures.is_lost(entry.photo):
                raise Refused("request", "This photo is lost. Add the original again before you redraw its box.")
            pixels = read_row({"bbox_fraction": list(given.box)}, entry.photo).box
            return corrections.redraw(now, entry.id, pixels, given.other_animal)

        return session.save(given, events_for)

    return app


def _entry(state: State, k: int) -> Entry:
    """The annotation with id `k`, or else a refusal with status 404."""
    if k not in state.entries:
        raise Refused("request", f"There is no annotation {k}.", 404)
    return state.entries[k]
