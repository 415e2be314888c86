"""Connecting to a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version

from resight.runtime.errors import InputError, ResightError

LOCAL = "local"  # in place of an address: start a cluster on this machine
CONNECT_SECONDS, WORKER_SECONDS = 10, 120


@contextmanager
def connect(scheduler: str, workers: int | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks the cluster runs at once."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("A cluster needs Dask. Install resight with the extra [dask].") from error
    try:
        if scheduler == LOCAL:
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
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except KilledWorker as error:
            raise ResightError("Several workers died on one task. Give each at least 2 GB of memory.") from error
