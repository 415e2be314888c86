"""Worker processes that each keep one object, and are replaced when they die."""

import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, Generic, TypeVar

from resight.runtime.errors import ResightError
from resight.runtime.workers import ONE_THREAD, computing

State = TypeVar("State")
Result = TypeVar("Result")
POLL_SECONDS = 0.2


class WorkerLost(Exception):
    """The process died, or ran out of memory, with the job in hand."""


class Pool(Generic[State]):
    """The standard library's pool breaks as a whole when one worker dies, and its workers outlive a killed parent."""

    def __init__(self, workers: int, build: Callable[[], State]) -> None:
        """Returns once every worker has built its object."""
        os.environ.update(ONE_THREAD)
        self._build, self._closed = build, Event()
        self._jobs = SimpleQueue[tuple[Callable[[State], Any], Future[Any]]]()
        starts = [Future[bool]() for _ in range(workers)]
        self._threads = [Thread(target=self._tend, args=[started], daemon=True) for started in starts]
        for thread in self._threads:
            thread.start()
        if not all(started.result() for started in starts):
            self.close()
            raise ResightError("A worker could not start. Its error is above.")

    def submit(self, job: Callable[[State], Result]) -> Future[Result]:
        self._jobs.put((job, future := Future[Result]()))
        return future

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def _tend(self, started: Future[bool]) -> None:
        """Keep one process alive and supplied with jobs."""
        context = multiprocessing.get_context("spawn")
        while not self._closed.is_set():
            ours, theirs = context.Pipe()
            process = context.Process(target=_work, args=(theirs, self._build), daemon=True)
            with suppress(EOFError, OSError), ours:
                with theirs:
                    process.start()
                ours.recv()
                if not started.done():
                    started.set_result(True)
                while not self._closed.is_set() and process.is_alive():
                    with suppress(Empty):
                        self._pass_on(ours, *self._jobs.get(timeout=POLL_SECONDS))
            if process.pid:
                process.join()
            if not started.done():
                started.set_result(False)
            if not self._closed.wait(POLL_SECONDS):
                logging.getLogger("resight").warning("A worker ended with code %s. Starting another.", process.exitcode)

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
