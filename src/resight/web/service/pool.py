"""Worker processes that each keep one object, and are replaced when they die."""

import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, Generic, TypeVar

from resight.runtime.errors import ResightError
from resight.runtime.workers import ONE_THREAD, computing

State = TypeVar("State")
Result = TypeVar("Result")
POLL_SECONDS = 0.2


class WorkerLost(Exception):
    """The process died, or ran out of memory, with the job in hand."""


class NoWorkers(Exception):
    """Every worker died as it started, so there is none to wait for."""


class Health(Enum):
    STARTING = auto()
    WARM = auto()
    FAILING = auto()  # its last process died as it started, and no other has started since


class Pool(Generic[State]):
    """The standard library's pool breaks as a whole when one worker dies, and its workers outlive a killed parent."""

    def __init__(self, workers: int, build: Callable[[], State]) -> None:
        """Returns once every worker has built its object or has been killed. An error in `build` is fatal."""
        os.environ.update(ONE_THREAD)
        self._build, self._closed = build, Event()
        self._jobs = SimpleQueue[tuple[Callable[[State], Any], Future[Any]]]()
        self._health = [Health.STARTING] * workers
        self._lock = Lock()  # so that no job is queued between the last worker's failure and the queue's emptying
        starts = [Future[bool]() for _ in range(workers)]
        self._threads = [Thread(target=self._tend, args=each, daemon=True) for each in enumerate(starts)]
        for thread in self._threads:
            thread.start()
        if not all(started.result() for started in starts):
            self.close()
            raise ResightError("A worker could not start. Its error is above.")

    @property
    def ready(self) -> bool:
        """Whether any worker is warm, however busy it is."""
        return Health.WARM in self._health

    def submit(self, job: Callable[[State], Result]) -> Future[Result]:
        """The job waits for a worker that is busy or being replaced. It fails with `NoWorkers` if none can start."""
        future = Future[Result]()
        with self._lock:
            self._jobs.put((job, future))
            self._fail_hopeless_jobs()
        return future

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def _tend(self, worker: int, started: Future[bool]) -> None:
        """Keep one process alive and supplied with jobs."""
        context = multiprocessing.get_context("spawn")
        while not self._closed.is_set():
            ours, theirs = context.Pipe()
            process = context.Process(target=_work, args=(theirs, self._build), daemon=True)
            with suppress(EOFError, OSError), ours:
                with theirs:
                    process.start()
                ours.recv()
                self._set_health(worker, Health.WARM)
                if not started.done():
                    started.set_result(True)
                while not self._closed.is_set() and process.is_alive():
                    with suppress(Empty):
                        self._pass_on(ours, *self._jobs.get(timeout=POLL_SECONDS))
            was_warm = self._health[worker] is Health.WARM
            self._set_health(worker, Health.STARTING if was_warm else Health.FAILING)
            if process.pid:
                process.join()
            if not started.done():
                killed = process.exitcode is not None and process.exitcode < 0
                started.set_result(killed)
            if not self._closed.wait(POLL_SECONDS):
                logging.getLogger("resight").warning("A worker ended with code %s. Starting another.", process.exitcode)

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

    def _pass_on(self, pipe: Connection, job: Callable[[State], Any], future: Future[Any]) -> None:
        """A dying process's pipe still takes bytes, so the worker must answer before it is given the job."""
        try:
            pipe.send(None)
            pipe.recv()
        except (EOFError, OSError):  # it died while idle, so another worker may have the job
            self._jobs.put((job, future))
            raise
        wanted, failed, outcome = future.set_running_or_notify_cancel(), True, WorkerLost()
        try:
            pipe.send(job)
            failed, outcome = pipe.recv()
        finally:
            if wanted:
                (future.set_exception if failed else future.set_result)(outcome)


def _work(pipe: Connection, build: Callable[[], State]) -> None:
    """Ends when the pipe closes. A signal to the whole group must not cut short the jobs in flight."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with computing(workers=1):
        state = build()
        with suppress(EOFError, OSError):
            pipe.send(None)
            while True:
                pipe.send(pipe.recv())  # a sign of life
                pipe.send(_outcome(pipe.recv(), state))


def _outcome(job: Callable[[State], Any], state: State) -> tuple[bool, Any]:
    try:
        return False, job(state)
    except MemoryError:
        return True, WorkerLost()
    except ResightError as error:
        return True, error
    except Exception:
        return True, RuntimeError(traceback.format_exc())
