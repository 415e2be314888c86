"""Connecting to a Dask cluster, for `workers.computing`.

Dask is an optional extra, so it is imported only once a scheduler is asked for. Its failures are turned into
resight's own errors here.
"""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any

from resight.runtime.errors import InputError, ResightError, WorkerDied
from resight.runtime.files import prefer_this_package
from resight.runtime.workers import Workers

if TYPE_CHECKING:
    from distributed import Client

#: Given in place of a scheduler's address, this starts a cluster on this machine.
LOCAL = "local"
#: How long to wait for the scheduler. It is short, so that a mistyped address is reported soon.
CONNECT_SECONDS = 10
#: How long to wait for a worker. It is long, since a cluster may start or replace its workers on demand.
WORKER_SECONDS = 120
#: The time between checks that the cluster still has a worker, while a task is awaited.
POLL_SECONDS = 5

_SCHEDULER_LOST = "The scheduler at {} stopped answering."


@contextmanager
def connect(scheduler: str, workers: int | None) -> Iterator[Workers]:
    """Yield the workers of the cluster at the address `scheduler`. `workers` is their number, for `LOCAL` only.

    Dask repeats the tasks of a worker that dies. Where it cannot, the block raises `WorkerDied`.
    """
    try:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise InputError("A cluster needs Dask. Install resight with the extra [dask].") from error

    with _open_client(scheduler, workers) as client:
        _check_workers(client, scheduler)
        try:
            yield Workers(
                executor=client.get_executor(pure=False),
                count=sum(client.nthreads().values()),
                result=partial(_await_result, client, scheduler),
            )
        except KilledWorker as error:
            raise WorkerDied("Several workers died on one task. Give each at least 2 GB of memory.") from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise WorkerDied(_SCHEDULER_LOST.format(scheduler)) from error


def _open_client(scheduler: str, workers: int | None) -> "Client":
    from distributed import Client

    try:
        if scheduler == LOCAL:
            prefer_this_package()
            return Client(n_workers=workers, threads_per_worker=1, dashboard_address=None, set_as_default=False)
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error


def _check_workers(client: "Client", scheduler: str) -> None:
    """Raise `ResightError` unless the cluster has a worker, and all its workers have this version of resight."""
    try:
        client.wait_for_workers(1, WORKER_SECONDS)
        versions = set(client.run(version, "resight").values())
    except TimeoutError as error:
        raise ResightError(f"The scheduler at {scheduler} had no worker for {WORKER_SECONDS} seconds.") from error
    except PackageNotFoundError:
        versions = set()
    if versions != {version("resight")}:
        raise ResightError(f"Every worker of {scheduler} needs resight {version('resight')}.")


def _await_result(client: "Client", scheduler: str, future: Future[Any]) -> Any:
    """Return a task's result. Dask alone would wait for ever once the last worker is gone, so this checks for that."""
    while not wait([future], POLL_SECONDS).done:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError as error:
            raise WorkerDied(
                f"Every worker of {scheduler} is gone, and none joined in {WORKER_SECONDS} seconds."
            ) from error
        except (OSError, RuntimeError) as error:
            raise WorkerDied(_SCHEDULER_LOST.format(scheduler)) from error
    return future.result()
