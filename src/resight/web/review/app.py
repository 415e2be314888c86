"""The app's routes. They serve its own pages alone, and are no public interface."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from starlette.requests import Request

from resight.catalogue.catalogue import Catalogue
from resight.catalogue.staleness import Changed
from resight.web.errors import Refused
from resight.web.guards import KeyGuard
from resight.web.review import actions, adding, individuals, pictures, recent, results, views
from resight.web.review.own_page import OwnPageGuard
from resight.web.review.session import Reviewer, ReviewSession, entry_of
from resight.web.site import create_site

FromQuery = Annotated[Reviewer, Query()]


def create_private_site(page: str, host: str, key: str) -> FastAPI:
    """An app that only its own page may use, and only with the key if there is one."""
    app = create_site(page, openapi_url=None)
    app.add_middleware(KeyGuard, key=key)
    app.add_middleware(OwnPageGuard, host=host)

    @app.middleware("http")
    async def uncached(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        """The same port may serve another catalogue tomorrow, so only what names its content may be cached."""
        response = await respond(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def create_review(catalogue: Catalogue, by: str, host: str = "localhost", key: str = "") -> FastAPI:
    """The app. `by` signs for a reviewer who gives no name. Its `state` has the work that goes on in the background."""
    app = create_private_site("review.html", host, key)
    session = ReviewSession(catalogue, by)
    app.state.learning = session.learning
    app.state.search = session.search
    app.state.job = session.job
    for module in (actions, adding, pictures, results):
        app.include_router(module.routes(session))

    @app.exception_handler(Changed)
    def changed(_: Request, error: Changed) -> Response:
        return Refused("request", str(error), 409).response()

    @app.get("/progress")
    def progress(reviewer: FromQuery) -> dict[str, Any]:
        return session.progress(reviewer)

    @app.get("/glance")
    def glance(reviewer: FromQuery) -> dict[str, Any]:
        return session.progress(reviewer, is_glance=True)

    @app.get("/easy")
    def easy(reviewer: FromQuery) -> dict[str, Any]:
        return session.show(
            reviewer, lambda state: views.easy_matches(state, catalogue.turns.free_for(state, reviewer.key))
        )

    @app.get("/animals")
    def animals(asked: Annotated[individuals.ListQuery, Query()]) -> dict[str, Any]:
        return session.show(asked, lambda state: individuals.listed(state, asked))

    @app.get("/animals/{k}")
    def animal(k: int, reviewer: FromQuery) -> dict[str, Any]:
        return session.show(reviewer, lambda state: individuals.details(state, entry_of(state, k).id))

    @app.get("/set-aside")
    def set_aside(reviewer: FromQuery) -> dict[str, Any]:
        return session.show(reviewer, views.unused_photos)

    @app.get("/recent")
    def recent_actions(reviewer: FromQuery) -> dict[str, Any]:
        return session.show(reviewer, recent.recent_actions)

    return app
