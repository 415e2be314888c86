"""Running one function over many items, on all cores or on a Dask cluster, with a progress bar."""

import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from resight.runtime.errors import WorkerDied
from resight.runtime.files import prefer_this_package

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Work is spread over processes, so each gets one thread.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
#: How many cache entries of each kind were computed rather than found, by this process and its workers.
computed: Counter[str] = Counter()
AHEAD = 4  # batches per worker that are submitted and not yet consumed
_USE_FEWER = "Fewer workers need less: give --workers N or, to train, compute.workers=N."

# joblib replaces a worker that has grown by 300 MB, as one does by remembering descriptions. No work is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs")


@dataclass(frozen=True)
class Workers:
    """This machine's processes, or a cluster."""

    executor: Executor
    count: int  # of tasks that run at once
    result: Callable[[Future[Any]], Any] = Future.result  # waits for a task


@dataclass(frozen=True)
class _Pool:
    workers: int | None = None
    cluster: Workers | None = None


_pool: ContextVar[_Pool] = ContextVar("pool", default=_Pool())  # noqa: B039


@contextmanager
def computing(workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within the block, use so many of this machine's cores (default: all), and any Dask `scheduler`."""
    with ExitStack() as stack:
        cluster = None
        if scheduler:
            from resight.runtime.cluster import connect

            cluster = stack.enter_context(connect(scheduler, workers))
        stack.callback(_pool.reset, _pool.set(_Pool(workers, cluster)))
        yield


def worker_count() -> int:
    """How many of this machine's cores may be used."""
    from joblib import cpu_count

    return int(_pool.get().workers or cpu_count())


def run_all(function: Callable[[Item], Result], items: Sequence[Item], label: str, batch: int = 8) -> list[Result]:
    return list(run_each(function, items, label, batch))


def run_each(function: Callable[[Item], Result], items: Sequence[Item], label: str, batch: int = 8) -> Iterator[Result]:
    """`function` of each item, in order, never far ahead of the reader. One batch of work stays in this process."""
    if len(items) <= batch:
        return map(function, items)
    from tqdm import tqdm

    cluster = _pool.get().cluster
    if cluster is None and worker_count() == 1:
        results: Iterator[Result] = map(function, items)
    else:
        results = _submit(function, items, batch, cluster or _processes())
    return iter(tqdm(results, label, len(items), unit="", leave=False, delay=0.5, disable=None))


def _processes() -> Workers:
    from joblib.externals.loky import get_reusable_executor

    prefer_this_package()
    return Workers(get_reusable_executor(worker_count(), timeout=300, env=ONE_THREAD), worker_count())


def _submit(
    function: Callable[[Item], Result], items: Sequence[Item], batch: int, workers: Workers
) -> Iterator[Result]:
    waiting, pending = deque(range(0, len(items), batch)), deque[Future[tuple[list[Result], Counter[str]]]]()
    try:
        while waiting or pending:
            while waiting and len(pending) < AHEAD * workers.count:
                start = waiting.popleft()
                pending.append(workers.executor.submit(_run_batch, function, items[start : start + batch]))
            results, counted = workers.result(pending.popleft())
            computed.update(counted)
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
    before = computed.copy()
    with computing(workers=1):
        return [function(item) for item in items], computed - before
