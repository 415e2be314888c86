"""Connecting to a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from resight.runtime.errors import InputError, ResightError, WorkerDied
from resight.runtime.files import prefer_this_package
from resight.runtime.workers import Workers

LOCAL = "local"  # in place of an address: start a cluster on this machine
CONNECT_SECONDS, WORKER_SECONDS = 10, 120
POLL_SECONDS = 5  # between checks that the cluster still has a worker, while a task is awaited


@contextmanager
def connect(scheduler: str, workers: int | None) -> Iterator[Workers]:
    """The cluster's workers. Dask repeats the tasks of one that dies; where it cannot, `WorkerDied` is raised."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise InputError("A cluster needs Dask. Install resight with the extra [dask].") from error
    try:
        if scheduler == LOCAL:
            prefer_this_package()
            client = Client(n_workers=workers, threads_per_worker=1, dashboard_address=None, set_as_default=False)
        else:
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
            versions = set(client.run(version, "resight").values())
        except TimeoutError as error:
            raise ResightError(f"The scheduler at {scheduler} had no worker for {WORKER_SECONDS} seconds.") from error
        except PackageNotFoundError:
            versions = set()
        if versions != {version("resight")}:
            raise ResightError(f"Every worker of {scheduler} needs resight {version('resight')}.")
        lost_scheduler = f"The scheduler at {scheduler} stopped answering."

        def result(future: Future[Any]) -> Any:
            """Dask would wait for ever once the last worker is gone."""
            while not wait([future], POLL_SECONDS).done:
                try:
                    client.wait_for_workers(1, WORKER_SECONDS)
                except TimeoutError as error:
                    raise WorkerDied(
                        f"Every worker of {scheduler} is gone, and none joined in {WORKER_SECONDS} seconds."
                    ) from error
                except (OSError, RuntimeError) as error:
                    raise WorkerDied(lost_scheduler) from error
            return future.result()

        try:
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()), result)
        except KilledWorker as error:
            raise WorkerDied("Several workers died on one task. Give each at least 2 GB of memory.") from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise WorkerDied(lost_scheduler) from error
