"""The routes of the service, as a FastAPI app that BentoML mounts.

A route's docstring is also its description in /openapi.json.
"""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Form, Response, Security, params
from fastapi.responses import PlainTextResponse
from fastapi.security import APIKeyHeader, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from resight.catalogue.store import CatalogueStore
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError, ResightError
from resight.vision.detection.detector import Detector
from resight.web.errors import Refused
from resight.web.feedback.store import FeedbackStore
from resight.web.guards import KeyGuard
from resight.web.service.dispatch import Dispatcher
from resight.web.service.forms import candidates_of, pair_of, photo_of, query_of
from resight.web.service.jobs import Worker
from resight.web.service.limits import limited_route
from resight.web.service.misspellings import near_misses
from resight.web.service.monitoring import FEEDBACK_ROUTE, Monitor, RequestTimer
from resight.web.service.schemas import (
    REFUSALS,
    UNAUTHORISED,
    Card,
    FeedbackForm,
    FeedbackTaken,
    FoundAnimals,
    Identification,
    IdentifyForm,
    PairForm,
    PhotoForm,
    Ranked,
    RankForm,
    Ranking,
    Verdict,
)
from resight.web.settings import Settings, variable
from resight.web.site import add_page, create_site

MULTIPART = Form(media_type="multipart/form-data")


def create_app(model: Path, settings: Settings) -> FastAPI:
    """Return the service of a verifier file. Its workers start and stop with the app.

    A bad model, log, feedback folder, catalogue or detector raises here, before any worker has started.
    """
    dispatcher = Dispatcher(model, settings)
    monitor = dispatcher.monitor
    feedback = FeedbackStore(settings.feedback) if settings.feedback else None
    if feedback:
        feedback.create()

    app = create_site(
        "try.html", lifespan=dispatcher.lifespan, description="Whether two photos show the same wild animal."
    )
    app.add_middleware(KeyGuard, key=settings.api_key)
    app.add_middleware(RequestTimer, monitor=monitor)
    app.router.route_class = limited_route(settings, monitor)

    security = _documented_security(settings)
    _add_pair_routes(app, dispatcher, security)
    _add_feedback_route(app, feedback, monitor, security)
    if settings.catalogue:
        catalogue = CatalogueStore(settings.catalogue)
        catalogue.require_trust(catalogue.state().model)  # `state` raises if the catalogue cannot be read
        _add_identify_route(app, dispatcher, security)
    if settings.detector:
        if not settings.detector.is_dir():  # it would otherwise be taken for a name, and downloaded
            raise InputError(f"{variable('detector')} is {str(settings.detector)!r}, which is not a folder.")
        Detector.open(settings.detector, settings.confidence, Cache())
        _add_detect_route(app, dispatcher, security)
    _add_preview_route(app, dispatcher, security)
    _add_status_routes(app, dispatcher, security)
    add_page(app, "/docs", "docs.html", include_in_schema=False)
    return app


def _documented_security(settings: Settings) -> list[params.Depends]:
    """Return the dependencies that show in /openapi.json that a route needs the key. `KeyGuard` enforces it."""
    if not settings.api_key:
        return []
    header = APIKeyHeader(name="X-API-Key", auto_error=False, description="The service's RESIGHT_API_KEY")
    return [Security(header), Security(HTTPBearer(auto_error=False, description="The same key, as a bearer token"))]


def _add_pair_routes(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the routes that compare uploaded photos with each other."""

    @app.post("/verify", responses=REFUSALS, response_model_exclude_defaults=True, dependencies=security)
    async def verify(form: Annotated[PairForm, MULTIPART]) -> Verdict:
        """Decide whether two photos show the same animal."""
        photos = pair_of(form)
        ((verdict_id, verdict),) = await dispatcher.run("/verify", partial(Worker.verify, cascade=form.cascade), photos)
        return Verdict(**vars(verdict), id=verdict_id, warnings=near_misses(photos, dispatcher.served.columns))

    @app.post(
        "/explain",
        response_class=Response,
        responses=REFUSALS | {200: {"content": {"image/png": {}}}},
        dependencies=security,
    )
    async def explain(form: Annotated[PairForm, MULTIPART]) -> Response:
        """Draw the verdict on two photos and its evidence, as a PNG."""
        job = partial(Worker.explain, cascade=form.cascade)
        png = await dispatcher.run("/explain", job, pair_of(form))
        return Response(png, media_type="image/png")

    @app.post("/rank", responses=REFUSALS, response_model_exclude_defaults=True, dependencies=security)
    async def rank(form: Annotated[RankForm, MULTIPART]) -> Ranking:
        """Compare each candidate with the query, best first. Each verdict is what `/verify` gives for that pair."""
        candidates = candidates_of(form)
        photos = [query_of(form), *candidates]
        verdicts = await dispatcher.run("/rank", partial(Worker.verify, cascade=form.cascade), photos)
        ranked = []
        for index, (photo, (verdict_id, verdict)) in enumerate(zip(candidates, verdicts, strict=True)):
            image_id = photo.columns.get("image_id") or photo.file.filename or str(index)
            ranked.append(Ranked(**vars(verdict), id=image_id, index=index, verdict_id=verdict_id))
        ranked.sort(key=lambda candidate: -candidate.p_positive)
        return Ranking(candidates=ranked, warnings=near_misses(photos, dispatcher.served.columns))


def _add_feedback_route(
    app: FastAPI, feedback: FeedbackStore | None, monitor: Monitor, security: Sequence[params.Depends]
) -> None:
    """Add the route that takes labels. It is there whether or not pairs are kept, so that clients need not know."""

    @app.post(FEEDBACK_ROUTE, responses=REFUSALS, dependencies=security)
    def give_feedback(form: Annotated[FeedbackForm, MULTIPART]) -> FeedbackTaken:
        """Say what a pair really shows. A later label for the same id takes the place of an earlier one."""
        try:
            kept = feedback is not None and feedback.label(form.id, form.label, form.photobomb)
        except ResightError as error:
            logging.getLogger("resight").error("Cannot serve %s: %s", FEEDBACK_ROUTE, error)
            raise Refused("request", "the service cannot use its feedback folder. Its log says why", 503) from None
        monitor.record_feedback(form.model_dump(exclude_none=True))
        return FeedbackTaken(kept=kept)


def _add_identify_route(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the route that compares an uploaded photo with a catalogue."""

    @app.post("/identify", responses=REFUSALS, response_model_exclude_defaults=True, dependencies=security)
    async def identify(form: Annotated[IdentifyForm, MULTIPART]) -> Identification:
        """Say which of the catalogue's individuals this is, by the catalogue's own model. Nothing is added."""
        same = [column.strip() for column in form.same.split(",") if column.strip()]
        photos = [query_of(form)]
        found = await dispatcher.run("/identify", partial(Worker.identify, same=same), photos)
        return Identification(**vars(found), warnings=near_misses(photos, [*dispatcher.served.columns, *same]))


def _add_detect_route(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the route that finds the animals in an uploaded photo."""

    @app.post("/detect", responses=REFUSALS, dependencies=security)
    async def detect(form: Annotated[PhotoForm, MULTIPART]) -> FoundAnimals:
        """Find the animals in a whole photo. Any of their boxes can then be given in a `meta` field."""
        return await dispatcher.run("/detect", Worker.detect, [photo_of(form)])


def _add_preview_route(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the route by which a page can show any photo that the service reads, whatever its browser does."""

    @app.post(
        "/preview",
        response_class=Response,
        responses=REFUSALS | {200: {"content": {"image/jpeg": {}}}},
        dependencies=security,
    )
    async def preview(form: Annotated[PhotoForm, MULTIPART]) -> Response:
        """Give the photo as a small JPEG, upright as the service sees it. Draw a `bbox_fraction` on this."""
        return Response(await dispatcher.run("/preview", Worker.preview, [photo_of(form)]), media_type="image/jpeg")


def _add_status_routes(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the routes that describe the service itself. They need no worker, so they answer under any load."""

    @app.get("/model", response_model=Card, responses=UNAUTHORISED, dependencies=security)
    async def model_card() -> dict[str, Any]:
        """Give the model card, with this service's limits."""
        return dispatcher.served.card

    @app.get(
        "/metrics",
        response_class=Response,
        responses=UNAUTHORISED | {200: {"content": {"text/plain": {}}}},
        dependencies=security,
    )
    def metrics() -> Response:
        """Give the service's metrics, in Prometheus's text format."""
        return Response(dispatcher.monitor.metrics_text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/readyz", response_class=PlainTextResponse, responses={503: {"description": "No worker is warm"}})
    async def readyz() -> Response:
        """Give 200 while any worker is warm, however busy it is."""
        if app.state.pool.ready:
            return PlainTextResponse("\n")
        return PlainTextResponse("No worker is warm.\n", 503)

    @app.get("/docs.json", include_in_schema=False)
    async def openapi_for_bentoml() -> dict[str, Any]:
        """Give /openapi.json again, at the address where BentoML's clients expect it."""
        return app.openapi()
