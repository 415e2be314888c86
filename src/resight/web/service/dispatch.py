"""The bridge between the routes, which run in an event loop, and the worker processes, which compare photos."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from fastapi import FastAPI

from resight.runtime.cache import Cache
from resight.runtime.errors import InputError, ResightError
from resight.web.errors import Refused
from resight.web.service.forms import FormPhoto
from resight.web.service.jobs import Upload, Worker
from resight.web.service.monitoring import Monitor
from resight.web.service.pool import NoWorkers, Pool, WorkerLost
from resight.web.settings import Settings

Result = TypeVar("Result")


class Dispatcher:
    """Owns the worker processes, and runs each request's job on one of them."""

    _pool: Pool[Worker]  # set once the app has started

    def __init__(self, model: Path, settings: Settings, monitor: Monitor) -> None:
        self._model = model
        self._settings = settings
        self._monitor = monitor
        self._free_workers = asyncio.Semaphore(settings.workers)

    @asynccontextmanager
    async def lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        """Keep the workers and their shared, temporary cache for as long as the app runs."""
        cache_mb = self._settings.service_cache_mb
        with TemporaryDirectory(prefix="resight-") as folder:
            cache = Cache(Path(folder) if cache_mb else None, cache_mb * 1e6)
            start_worker = partial(Worker, self._model, cache, self._settings)
            with closing(Pool(self._settings.workers, start_worker)) as pool:
                self._pool = pool
                app.state.pool = pool  # for /readyz, both ours and BentoML's
                app.state.cache = cache
                yield

    async def run(
        self, route: str, job: Callable[[Worker, Sequence[Upload]], Result], photos: Sequence[FormPhoto]
    ) -> Result:
        """Wait for a free worker, and return what the job gives for the photos. Its verdicts count under `route`.

        The files come into memory only once a worker is free, so that waiting requests cost little. A failure that
        is not the request's fault is only logged in full, since its message may name the server's files.
        """
        with self._monitor.timing("queue"):
            await self._free_workers.acquire()
        try:
            uploads = [Upload(photo.field, await photo.file.read(), photo.columns) for photo in photos]
            future = self._pool.submit(partial(Worker.run, job=job, uploads=uploads))
            report = await asyncio.wrap_future(future)
        except WorkerLost:
            raise Refused("request", "its worker was stopped or ran out of memory. Try again", 503) from None
        except NoWorkers:
            raise Refused("request", "the service's workers cannot start. Try again shortly", 503) from None
        except InputError:
            raise
        except ResightError as error:
            logging.getLogger("resight").error("Cannot serve %s: %s", route, error)
            raise Refused("request", "the service cannot use its catalogue or model. Its log says why", 503) from None
        finally:
            self._free_workers.release()
        self._monitor.observe_stages(report.seconds)
        self._monitor.record(route, report.entries)
        return report.result
