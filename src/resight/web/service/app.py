"""The routes of the service, as a FastAPI app that BentoML mounts.

A route's docstring is also its description in /openapi.json.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Form, Response, Security, params
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from resight.catalogue.lookup import Identification
from resight.catalogue.store import CatalogueStore
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.verifier import Verdict, Verifier
from resight.vision.detection.detector import Detector
from resight.web.guards import KeyGuard
from resight.web.service.dispatch import Dispatcher
from resight.web.service.forms import candidates_of, pair_of, photo_of, query_of
from resight.web.service.jobs import Worker
from resight.web.service.limits import limited_route
from resight.web.service.monitoring import Monitor, RequestTimer
from resight.web.service.schemas import (
    REFUSALS,
    UNAUTHORISED,
    Card,
    FoundAnimals,
    IdentifyForm,
    PairForm,
    PhotoForm,
    Ranked,
    RankForm,
    Ranking,
)
from resight.web.settings import Settings, variable
from resight.web.site import create_site

MULTIPART = Form(media_type="multipart/form-data")
#: The settings that a client needs to know, and that `/model` therefore shows.
PUBLISHED_LIMITS = {"max_mb", "max_megapixels", "max_candidates", "upload_seconds"}


def create_app(model: Path, settings: Settings) -> FastAPI:
    """Return the service of a verifier file. Its workers start and stop with the app.

    A bad model, log, catalogue or detector raises here, before any worker has started.
    """
    verifier = Verifier.load(model, Cache())
    verifier.model.features.require_trust()
    card = verifier.card
    card["limits"] = settings.model_dump(include=PUBLISHED_LIMITS)
    monitor = Monitor(card["model_version"], settings.log)
    dispatcher = Dispatcher(model, settings, monitor)

    app = create_site(
        "try.html", lifespan=dispatcher.lifespan, description="Whether two photos show the same wild animal."
    )
    app.add_middleware(KeyGuard, key=settings.api_key)
    app.add_middleware(RequestTimer, monitor=monitor)
    app.router.route_class = limited_route(settings, monitor)

    security = _documented_security(settings)
    _add_pair_routes(app, dispatcher, security)
    if settings.catalogue:
        catalogue = CatalogueStore(settings.catalogue)
        catalogue.require_trust(catalogue.state().model)  # `state` raises if the catalogue cannot be read
        _add_identify_route(app, dispatcher, security)
    if settings.detector:
        if not settings.detector.is_dir():  # it would otherwise be taken for a name, and downloaded
            raise InputError(f"{variable('detector')} is {str(settings.detector)!r}, which is not a folder.")
        Detector.open(settings.detector, settings.confidence, Cache())
        card["detects"] = True
        _add_detect_route(app, dispatcher, security)
    _add_status_routes(app, card, monitor, security)
    return app


def _documented_security(settings: Settings) -> list[params.Depends]:
    """Return the dependencies that show in /openapi.json that a route needs the key. `KeyGuard` enforces it."""
    if not settings.api_key:
        return []
    return [Security(HTTPBearer(auto_error=False, description="RESIGHT_API_KEY"))]


def _add_pair_routes(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the routes that compare uploaded photos with each other."""

    @app.post("/verify", responses=REFUSALS, dependencies=security)
    async def verify(form: Annotated[PairForm, MULTIPART]) -> Verdict:
        """Decide whether two photos show the same animal."""
        job = partial(Worker.verify, cascade=form.cascade)
        (verdict,) = await dispatcher.run("/verify", job, pair_of(form))
        return verdict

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

    @app.post("/rank", responses=REFUSALS, dependencies=security)
    async def rank(form: Annotated[RankForm, MULTIPART]) -> Ranking:
        """Compare each candidate with the query, best first. Each verdict is what `/verify` gives for that pair."""
        candidates = candidates_of(form)
        job = partial(Worker.verify, cascade=form.cascade)
        verdicts = await dispatcher.run("/rank", job, [query_of(form), *candidates])
        ranked = []
        for index, (photo, verdict) in enumerate(zip(candidates, verdicts, strict=True)):
            image_id = photo.columns.get("image_id") or photo.file.filename or str(index)
            ranked.append(Ranked(**vars(verdict), id=image_id, index=index))
        return Ranking(candidates=sorted(ranked, key=lambda candidate: -candidate.p_positive))


def _add_identify_route(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the route that compares an uploaded photo with a catalogue."""

    @app.post("/identify", responses=REFUSALS, dependencies=security)
    async def identify(form: Annotated[IdentifyForm, MULTIPART]) -> Identification:
        """Say which of the catalogue's individuals this is, by the catalogue's own model. Nothing is added."""
        same = [column.strip() for column in form.same.split(",") if column.strip()]
        return await dispatcher.run("/identify", partial(Worker.identify, same=same), [query_of(form)])


def _add_detect_route(app: FastAPI, dispatcher: Dispatcher, security: Sequence[params.Depends]) -> None:
    """Add the route that finds the animals in an uploaded photo."""

    @app.post("/detect", responses=REFUSALS, dependencies=security)
    async def detect(form: Annotated[PhotoForm, MULTIPART]) -> FoundAnimals:
        """Find the animals in a whole photo. Any of their boxes can then be given in a `meta` field."""
        return await dispatcher.run("/detect", Worker.detect, [photo_of(form)])


def _add_status_routes(
    app: FastAPI, card: dict[str, Any], monitor: Monitor, security: Sequence[params.Depends]
) -> None:
    """Add the routes that describe the service itself. They need no worker, so they answer under any load."""

    @app.get("/model", response_model=Card, responses=UNAUTHORISED, dependencies=security)
    async def model_card() -> dict[str, Any]:
        """Give the model card, with this service's limits."""
        return card

    @app.get(
        "/metrics",
        response_class=Response,
        responses=UNAUTHORISED | {200: {"content": {"text/plain": {}}}},
        dependencies=security,
    )
    async def metrics() -> Response:
        """Give the service's metrics, in Prometheus's text format."""
        return Response(monitor.metrics_text(), media_type=CONTENT_TYPE_LATEST)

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
