"""The bridge between the routes, which run in an event loop, and the worker processes, which compare photos.

The workers of one model are a crew. To follow a new model, a second crew is started beside the first. It takes the
requests once it is warm, and the first is dismissed when it has finished its own. So no request fails, or waits.
"""

import asyncio
import logging
import math
import shutil
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from fastapi import FastAPI

from resight.runtime.cache import Cache
from resight.runtime.errors import InputError, ResightError
from resight.web.errors import Refused
from resight.web.service.forms import FormPhoto
from resight.web.service.jobs import JobReport, Upload, Worker
from resight.web.service.monitoring import Monitor
from resight.web.service.pool import NoWorkers, Pool, WorkerLost
from resight.web.service.served import Served
from resight.web.settings import Settings

Result = TypeVar("Result")
log = logging.getLogger("resight")

#: How often a service that follows its model's file looks at it.
FILE_POLL_SECONDS = 0.5
#: A model that did not load is tried again after so long, since memory may only have been short for a moment.
RETRY_SECONDS = 300


class Crew:
    """The warm workers of one model. Making one takes seconds, and raises if the model does not work."""

    def __init__(self, model: Path, cache: Cache, settings: Settings) -> None:
        self._own_copy = TemporaryDirectory(prefix="resight-")
        if settings.follow:  # a worker that is replaced must load this model, whatever the file has by then
            model = Path(shutil.copy(model, self._own_copy.name))
        self.served = Served.of(model, settings)
        self.pool = Pool(settings.workers, partial(Worker, model, cache, settings))
        self._unfinished: set[Future[JobReport]] = set()

    def submit(self, job: Callable[[Worker], JobReport]) -> Future[JobReport]:
        """Queue a job, and return the future of its report."""
        future = self.pool.submit(job)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def dismiss(self) -> None:
        """Wait for the jobs that were submitted, and end the workers."""
        wait(self._unfinished.copy())
        self.pool.close()
        self._own_copy.cleanup()


class Dispatcher:
    """Owns the worker processes, and runs each request's job on one of them."""

    _crew: Crew  # set once the app has started

    def __init__(self, model: Path, settings: Settings) -> None:
        """Raise `InputError` if the model or the log cannot be used."""
        self.served = Served.of(model, settings)
        self.monitor = Monitor(settings, lambda: self.served.card)
        self._model = model
        self._settings = settings
        self._free_workers = asyncio.Semaphore(settings.workers)

    @asynccontextmanager
    async def lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        """Keep the workers and their shared, temporary cache for as long as the app runs."""
        cache_mb = self._settings.service_cache_mb
        with TemporaryDirectory(prefix="resight-") as folder:
            app.state.cache = Cache(Path(folder) if cache_mb else None, cache_mb * 1e6)
            stamp = self._stamp()
            self._employ(Crew(self._model, app.state.cache, self._settings), app)
            stopping = asyncio.Event()
            following = asyncio.create_task(self._follow(stamp, app, stopping))
            try:
                yield
            finally:
                stopping.set()
                await following
                self._crew.dismiss()

    async def run(
        self, route: str, job: Callable[[Worker, Sequence[Upload]], Result], photos: Sequence[FormPhoto]
    ) -> Result:
        """Wait for a free worker, and return what the job gives for the photos. Its verdicts count under `route`.

        The files come into memory only once a worker is free, so that waiting requests cost little. A failure that
        is not the request's fault is only logged in full, since its message may name the server's files.
        """
        with self.monitor.timing("queue"):
            await self._free_workers.acquire()
        try:
            uploads = [Upload(photo.field, await photo.file.read(), photo.columns) for photo in photos]
            report = await asyncio.wrap_future(self._crew.submit(partial(Worker.run, job=job, uploads=uploads)))
        except WorkerLost:
            raise Refused("request", "its worker was stopped or ran out of memory. Try again", 503) from None
        except NoWorkers:
            raise Refused("request", "the service's workers cannot start. Try again shortly", 503) from None
        except InputError:
            raise
        except ResightError as error:
            log.error("Cannot serve %s: %s", route, error)
            raise Refused("request", "the service cannot use its catalogue or model. Its log says why", 503) from None
        finally:
            self._free_workers.release()
        self.monitor.observe_stages(report.seconds)
        self.monitor.record(route, report.entries)
        self.monitor.unkept.inc(report.unkept)
        return report.result

    def _employ(self, crew: Crew, app: FastAPI) -> None:
        self._crew = crew
        self.served = crew.served
        app.state.pool = crew.pool  # for /readyz, both ours and BentoML's

    async def _follow(self, stamp: object, app: FastAPI, stopping: asyncio.Event) -> None:
        """Change to the model in the file whenever that is replaced, if the settings ask for it."""
        retry_at = math.inf
        while self._settings.follow and not stopping.is_set():
            if (now := self._stamp()) != stamp or time.monotonic() > retry_at:
                stamp = now
                retry_at = math.inf if await self._change_model(app) else time.monotonic() + RETRY_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), FILE_POLL_SECONDS)

    async def _change_model(self, app: FastAPI) -> bool:
        """Serve the model that is in the file now. Returns False if it does not load."""
        leaving = self._crew
        try:
            coming = await asyncio.to_thread(Crew, self._model, app.state.cache, self._settings)
            if not coming.pool.ready:
                await asyncio.to_thread(coming.dismiss)
                raise ResightError("Its workers were killed as they started, perhaps for lack of memory.")
        except Exception as error:  # whatever is wrong with the new model, the old one still works
            log.error("The new model does not load, so %s stays. %s", self.served.version, error)
            self.monitor.failed_loads.inc()
            return False
        self._employ(coming, app)
        log.warning("Now serving %s in the place of %s.", coming.served.version, leaving.served.version)
        await asyncio.to_thread(leaving.dismiss)
        return True

    def _stamp(self) -> Any:
        """What changes whenever the model's file does. None while there is no such file."""
        with suppress(OSError):
            status = self._model.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
