"""The service's worker processes, which each keep one object and are replaced when they die.

The standard library's pool will not do: it breaks as a whole when one worker dies, and its workers outlive a killed
parent. Here each process has a supervising thread in the parent, which takes jobs from a shared queue and talks to
the process through a pipe:

1. The process builds its object, and sends None to say that it is warm.
2. Before each job, the thread sends None and the process echoes it.
3. The thread sends the job, and the process sends back an `_Outcome`.

Step 2 decides who pays for a death. A dying process's pipe still takes bytes, so a successful send proves nothing. If
the echo fails, the job has not begun and goes back into the queue. After the echo, a death fails the job, since the
job may be its cause.
"""

import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, Generic, TypeVar

from resight.runtime.errors import ResightError
from resight.runtime.workers import ONE_THREAD, computing

State = TypeVar("State")
Result = TypeVar("Result")

#: How long an idle thread takes to notice a death or a shutdown, and how long it pauses before a restart.
POLL_SECONDS = 0.2


class WorkerLost(Exception):
    """The process died, or ran out of memory, with the job in hand."""


class NoWorkers(Exception):
    """Every worker died as it started, so there is none to wait for."""


class Health(Enum):
    """The state of one worker, across the processes that succeed each other in its place."""

    STARTING = auto()
    WARM = auto()
    FAILING = auto()  # its last process died as it started, and no other has started since


@dataclass(frozen=True)
class _Outcome:
    """What a job returned, or the error to raise in its place."""

    result: Any = None
    error: Exception | None = None


class Pool(Generic[State]):
    """Processes that each call `build` once, and then run jobs on the object that it returned."""

    def __init__(self, workers: int, build: Callable[[], State]) -> None:
        """Wait until every worker has built its object or has been killed. An error in `build` is fatal."""
        os.environ.update(ONE_THREAD)  # for the workers, which share the cores among themselves
        self._build = build
        self._closed = Event()
        self._jobs = SimpleQueue[tuple[Callable[[State], Any], Future[Any]]]()
        self._health = [Health.STARTING] * workers
        self._lock = Lock()  # so that no job is queued between the last worker's failure and the queue's emptying
        # For each worker, whether its first process was free of errors. One that was killed is worth another try.
        self._first_starts = [Future[bool]() for _ in range(workers)]
        self._threads = [Thread(target=self._supervise, args=(worker,), daemon=True) for worker in range(workers)]
        for thread in self._threads:
            thread.start()
        if not all(first_start.result() for first_start in self._first_starts):
            self.close()
            raise ResightError("A worker could not start. Its error is above.")

    @property
    def ready(self) -> bool:
        """Whether any worker is warm, however busy it is."""
        return Health.WARM in self._health

    def submit(self, job: Callable[[State], Result]) -> Future[Result]:
        """Queue a job, which must be picklable, and return the future of its result.

        The job waits for a worker that is busy or being replaced. It fails with `NoWorkers` if none can start, and
        with `WorkerLost` if its worker dies.
        """
        future = Future[Result]()
        with self._lock:
            self._jobs.put((job, future))
            self._fail_hopeless_jobs()
        return future

    def close(self) -> None:
        """Let the running jobs finish, and wait for the workers to end."""
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def _supervise(self, worker: int) -> None:
        """Start one process after another in a worker's place, until the pool is closed."""
        while not self._closed.is_set():
            exit_code = self._run_process(worker)
            was_killed = exit_code is not None and exit_code < 0
            self._report_first_start(worker, acceptable=was_killed)
            if not self._closed.wait(POLL_SECONDS):
                logging.getLogger("resight").warning("A worker ended with code %s. Starting another.", exit_code)

    def _run_process(self, worker: int) -> int | None:
        """Start a process and give it jobs until it dies or the pool is closed. Return its exit code, if it started."""
        context = multiprocessing.get_context("spawn")
        pipe, child_pipe = context.Pipe()
        process = context.Process(target=_serve_jobs, args=(child_pipe, self._build), daemon=True)
        with suppress(EOFError, OSError), pipe:
            with child_pipe:  # our copy must be closed, or the death of the process would not end a `recv`
                process.start()
            pipe.recv()
            self._set_health(worker, Health.WARM)
            self._report_first_start(worker, acceptable=True)
            while not self._closed.is_set() and process.is_alive():
                self._run_next_job(pipe)
        was_warm = self._health[worker] is Health.WARM
        self._set_health(worker, Health.STARTING if was_warm else Health.FAILING)
        if process.pid:
            process.join()
        return process.exitcode

    def _run_next_job(self, pipe: Connection) -> None:
        """Run a job in the process, if one comes soon. Raise `EOFError` or `OSError` if the process is dead."""
        try:
            job, future = self._jobs.get(timeout=POLL_SECONDS)
        except Empty:
            return
        try:
            pipe.send(None)
            pipe.recv()
        except (EOFError, OSError):  # it died while idle, so another worker may have the job
            self._jobs.put((job, future))
            raise
        # A job that was cancelled still runs, since after the echo the process waits for one. Its outcome is dropped.
        is_wanted = future.set_running_or_notify_cancel()
        outcome = _Outcome(error=WorkerLost())  # unless the process answers
        try:
            pipe.send(job)
            outcome = pipe.recv()
        finally:
            if is_wanted:
                _settle(future, outcome)

    def _report_first_start(self, worker: int, *, acceptable: bool) -> None:
        """Tell the waiting constructor how a worker started. Only the first report counts."""
        first_start = self._first_starts[worker]
        if not first_start.done():
            first_start.set_result(acceptable)

    def _set_health(self, worker: int, health: Health) -> None:
        with self._lock:
            self._health[worker] = health
            self._fail_hopeless_jobs()

    def _fail_hopeless_jobs(self) -> None:
        """Empty the queue if every worker is failing. The caller holds the lock."""
        if all(health is Health.FAILING for health in self._health):
            while not self._jobs.empty():
                _, future = self._jobs.get()
                if future.set_running_or_notify_cancel():
                    future.set_exception(NoWorkers())


def _settle(future: Future[Any], outcome: _Outcome) -> None:
    if outcome.error is None:
        future.set_result(outcome.result)
    else:
        future.set_exception(outcome.error)


def _serve_jobs(pipe: Connection, build: Callable[[], State]) -> None:
    """Be a worker process: build the object, and run jobs on it until the pipe closes."""
    # A signal to the whole process group must not cut short the jobs in flight.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    with computing(workers=1):
        state = build()
        with suppress(EOFError, OSError):
            pipe.send(None)
            while True:
                pipe.send(pipe.recv())  # the echo
                pipe.send(_attempt(pipe.recv(), state))


def _attempt(job: Callable[[State], Any], state: State) -> _Outcome:
    try:
        return _Outcome(result=job(state))
    except MemoryError:
        return _Outcome(error=WorkerLost())
    except ResightError as error:
        return _Outcome(error=error)
    except Exception:
        return _Outcome(error=RuntimeError(traceback.format_exc()))  # a traceback cannot be pickled, but its text can
