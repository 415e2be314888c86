"""Running one function over many items, on all cores or on a Dask cluster, with a progress bar.

A command opens `computing` once, to say where its work runs. Any code inside that block then calls `run_all` or
`run_each`, without being handed a pool. Results always come back in the order of the items, so they do not depend on
the number of workers.
"""

import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from resight.runtime.blas import one_blas_thread
from resight.runtime.errors import WorkerDied
from resight.runtime.files import prefer_this_package
from resight.runtime.progress import counted

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The environment of a worker process. Work is already spread over processes, so each gets one thread.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
#: More of a worker's environment. By default glibc hands a freed image's memory back to the system, and fetching it
#: again takes a tenth of the time to pose a photo. With these sizes in bytes, it keeps some. Other systems ignore them.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}
#: Batches per worker that may be submitted and not yet consumed. More keep the workers busy while one batch is slow,
#: and fewer hold less in memory.
BATCHES_AHEAD = 4
#: How long an idle worker process stays. A later step that finds it alive need not pay for its imports again.
IDLE_SECONDS = 300

#: How many cache entries of each kind were computed rather than found, by this process and its workers.
computed: Counter[str] = Counter()

_USE_FEWER = "Fewer workers need less: give --workers N or, to train, compute.workers=N."

# joblib replaces a worker that has grown by 300 MB, as one does by remembering descriptions. No work is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs")


@dataclass(frozen=True)
class Workers:
    """Where batches are sent: this machine's processes, or a cluster."""

    executor: Executor
    count: int  # how many tasks run at once
    result: Callable[[Future[Any]], Any] = Future.result  # waits for a task, and returns its result


@dataclass(frozen=True)
class _Resources:
    """What the innermost `computing` block allows."""

    cores: int | None = None  # None for all
    cluster: Workers | None = None


_resources: ContextVar[_Resources] = ContextVar("resources", default=_Resources())  # noqa: B039 - it is frozen


@contextmanager
def computing(workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within the block, run work on `workers` of this machine's cores (default: all), or on a Dask `scheduler`."""
    with one_blas_thread(), ExitStack() as stack:
        cluster = None
        if scheduler:
            from resight.runtime.cluster import connect

            cluster = stack.enter_context(connect(scheduler, workers))
        token = _resources.set(_Resources(workers, cluster))
        stack.callback(_resources.reset, token)
        yield


def worker_count() -> int:
    """Return how many of this machine's cores may be used. Inside a worker, that is 1."""
    from joblib import cpu_count

    return int(_resources.get().cores or cpu_count())


def run_all(function: Callable[[Item], Result], items: Sequence[Item], label: str, batch: int = 8) -> list[Result]:
    """Return `function(item)` for every item, in order. The arguments are those of `run_each`."""
    return list(run_each(function, items, label, batch))


def run_each(function: Callable[[Item], Result], items: Sequence[Item], label: str, batch: int = 8) -> Iterator[Result]:
    """Yield `function(item)` for every item, in order, while the workers compute only a little ahead.

    `label` is the title of the progress bar. Workers get `batch` items at a time, and a single batch is run in this
    process. Raises `WorkerDied` if a worker is killed or runs out of memory.
    """
    if len(items) <= batch:
        return _run_here(function, items)
    cluster = _resources.get().cluster
    if cluster is None and worker_count() == 1:
        results: Iterator[Result] = _run_here(function, items)
    else:
        results = _run_on_workers(function, items, batch, cluster or _local_workers())
    return counted(results, label, len(items))


def _run_here(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the results from this process, where each is computed with one thread, as it would be in a worker."""
    for item in items:
        with one_blas_thread():
            result = function(item)
        yield result


def _local_workers() -> Workers:
    from joblib.externals.loky import get_reusable_executor

    prefer_this_package()
    count = worker_count()
    return Workers(get_reusable_executor(count, timeout=IDLE_SECONDS, env=ONE_THREAD | KEEP_FREED_MEMORY), count)


def _run_on_workers(
    function: Callable[[Item], Result], items: Sequence[Item], batch: int, workers: Workers
) -> Iterator[Result]:
    """Keep a bounded queue of submitted batches, and yield the results of the oldest."""
    unsent_starts = deque(range(0, len(items), batch))
    pending: deque[Future[tuple[list[Result], Counter[str]]]] = deque()
    try:
        while unsent_starts or pending:
            while unsent_starts and len(pending) < BATCHES_AHEAD * workers.count:
                start = unsent_starts.popleft()
                pending.append(workers.executor.submit(_run_batch, function, items[start : start + batch]))
            results, computed_by_worker = workers.result(pending.popleft())
            computed.update(computed_by_worker)
            yield from results
    except BrokenExecutor as error:
        pending.clear()  # the executor is failing these itself, and prints a traceback if it finds one cancelled
        raise WorkerDied(f"A worker process was killed or crashed, perhaps for lack of memory. {_USE_FEWER}") from error
    except MemoryError as error:
        raise WorkerDied(f"A worker process ran out of memory. {_USE_FEWER}") from error
    finally:
        for future in pending:
            future.cancel()


def _run_batch(function: Callable[[Item], Result], items: Sequence[Item]) -> tuple[list[Result], Counter[str]]:
    """In a worker: return the items' results, and how many cache entries of each kind were computed for them."""
    computed_before = computed.copy()
    with computing(workers=1):  # a worker starts no workers of its own
        results = [function(item) for item in items]
    return results, computed - computed_before
