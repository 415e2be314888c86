"""The routes of the service, as a FastAPI app that BentoML mounts."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Form, Response, Security, UploadFile
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import JsonValue, TypeAdapter, ValidationError

from resight.catalogue.lookup import Identification
from resight.catalogue.store import Catalogue
from resight.data.formats.tables import our_columns
from resight.data.rows import FILES
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.verifier import Verdict, Verifier
from resight.web.errors import Refused
from resight.web.guards import KeyGuard
from resight.web.service.jobs import Upload, Worker
from resight.web.service.limits import limited_route
from resight.web.service.monitoring import Monitor, Timed
from resight.web.service.pool import NoWorkers, Pool, WorkerLost
from resight.web.service.schemas import REFUSALS, UNAUTHORISED, Card, IdentifyForm, PairForm, Ranked, RankForm, Ranking
from resight.web.settings import Settings
from resight.web.site import create_site

Result = TypeVar("Result")
Row = dict[str, JsonValue]
Sent = tuple[str, UploadFile, Mapping[str, str]]  # a field, its file and its annotation columns
MULTIPART = Form(media_type="multipart/form-data")
_ROW, _ROWS = TypeAdapter(Row), TypeAdapter(list[Row | None])


def create_app(model: Path, settings: Settings) -> FastAPI:
    """The service of a verifier file. Its workers start and stop with the app."""
    card = Verifier.load(model, Cache()).card
    card["limits"] = settings.model_dump(include={"max_mb", "max_megapixels", "max_candidates", "upload_seconds"})
    watch, free = Monitor(card["model_version"], settings.log), asyncio.Semaphore(settings.workers)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with TemporaryDirectory(prefix="resight-") as folder:
            app.state.cache = cache = Cache(
                Path(folder) if settings.service_cache_mb else None, settings.service_cache_mb * 1e6
            )
            with closing(Pool(settings.workers, partial(Worker, model, cache, settings))) as app.state.pool:
                yield

    keyed = [Security(HTTPBearer(auto_error=False, description="RESIGHT_API_KEY"))] * bool(settings.api_key)
    app = create_site("try.html", lifespan=lifespan, description="Whether two photos show the same wild animal.")
    app.add_middleware(KeyGuard, key=settings.api_key)
    app.add_middleware(Timed, watch=watch)
    app.router.route_class = limited_route(settings, watch)
    post = partial(app.post, responses=REFUSALS, dependencies=keyed)
    get = partial(app.get, responses=UNAUTHORISED, dependencies=keyed)

    async def work(route: str, job: Callable[[Worker, Sequence[Upload]], Result], sent: Sequence[Sent]) -> Result:
        """The files come into memory only once a worker is free."""
        with watch.timing("queue"):
            await free.acquire()
        try:
            uploads = [Upload(field, await file.read(), columns) for field, file, columns in sent]
            done = await asyncio.wrap_future(app.state.pool.submit(partial(Worker.run, job=job, uploads=uploads)))
        except WorkerLost:
            raise Refused("request", "its worker was stopped or ran out of memory. Try again", 503) from None
        except NoWorkers:
            raise Refused("request", "the service's workers cannot start. Try again shortly", 503) from None
        finally:
            free.release()
        for stage, seconds in done.seconds.items():
            watch.stages.labels(stage).observe(seconds)
        watch.record(route, done.entries)
        return done.result

    @post("/verify")
    async def verify(form: Annotated[PairForm, MULTIPART]) -> Verdict:
        """Whether two photos show the same animal."""
        sent = [_sent("a", form.a, form.meta_a), _sent("b", form.b, form.meta_b)]
        return (await work("/verify", partial(Worker.verify, cascade=form.cascade), sent))[0]

    @post("/explain", response_class=Response, responses=REFUSALS | {200: {"content": {"image/png": {}}}})
    async def explain(form: Annotated[PairForm, MULTIPART]) -> Response:
        """A picture of the verdict and its evidence."""
        sent = [_sent("a", form.a, form.meta_a), _sent("b", form.b, form.meta_b)]
        png = await work("/explain", partial(Worker.explain, cascade=form.cascade), sent)
        return Response(png, media_type="image/png")

    @post("/rank")
    async def rank(form: Annotated[RankForm, MULTIPART]) -> Ranking:
        """A verdict for each candidate against the query. Each is what `/verify` gives for that pair."""
        files = form.candidates
        rows = _parse("meta_candidates", form.meta_candidates, _ROWS) or [None] * len(files)
        if len(rows) != len(files):
            raise Refused("meta_candidates", f"has {len(rows)} entries for {len(files)} candidates")
        sent = [(f"candidates[{k}]", files[k], _columns(f"candidates[{k}]", row or {})) for k, row in enumerate(rows)]
        job = partial(Worker.verify, cascade=form.cascade)
        verdicts = await work("/rank", job, [_sent("query", form.query, form.meta_query), *sent])
        ids = [columns.get("image_id") or file.filename or str(k) for k, (_, file, columns) in enumerate(sent)]
        ranked = [Ranked(**vars(verdict), id=ids[k], index=k) for k, verdict in enumerate(verdicts)]
        return Ranking(candidates=sorted(ranked, key=lambda each: -each.p_positive))

    if settings.catalogue:
        Catalogue(settings.catalogue).state()

        @post("/identify")
        async def identify(form: Annotated[IdentifyForm, MULTIPART]) -> Identification:
            """Which of the catalogue's individuals this is, by the catalogue's own model. Nothing is added."""
            job = partial(Worker.identify, same=[each for each in map(str.strip, form.same.split(",")) if each])
            return await work("/identify", job, [_sent("query", form.query, form.meta_query)])

    @get("/model", response_model=Card)
    async def model_card() -> dict[str, Any]:
        """The model card."""
        return card

    @get("/metrics", response_class=Response, responses=UNAUTHORISED | {200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(watch.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/readyz", response_class=PlainTextResponse, responses={503: {"description": "No worker is warm"}})
    async def readyz() -> Response:
        """Gives 200 while any worker is warm, however busy it is."""
        return PlainTextResponse("\n") if app.state.pool.ready else PlainTextResponse("No worker is warm.\n", 503)

    @app.get("/docs.json", include_in_schema=False)
    async def where_bentoml_keeps_it() -> dict[str, Any]:
        return app.openapi()

    return app


def _sent(field: str, file: UploadFile, meta: str) -> Sent:
    return field, file, _columns(field, _parse(f"meta_{field}", meta, _ROW))


def _parse(field: str, text: str, shape: TypeAdapter[Result]) -> Result:
    try:
        return shape.validate_json(text)
    except ValidationError as error:
        raise Refused(field, error.errors()[0]["msg"]) from None


def _columns(field: str, row: Row) -> dict[str, str]:
    try:
        columns = our_columns(row)
    except InputError as error:
        raise Refused(f"meta_{field}", str(error)) from None
    if columns.keys() & FILES:
        raise Refused(f"meta_{field}", "'path' and 'mask' are refused, since the service opens no files")
    return columns
