"""A long piece of work on a thread of its own, whose progress any page can ask for."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from resight.runtime.errors import InputError, ResightError
from resight.runtime.progress import watching

log = logging.getLogger("resight")

BUG = "Something unexpected went wrong. The terminal has the details."


class Job(logging.Handler):
    """Runs one piece of work at a time. It is also the handler that collects the warnings which that work logs."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._status: dict[str, Any] = {}
        self._reworded: Callable[[str], str] = str

    def start(self, work: Callable[[], str], reworded: Callable[[str], str]) -> None:
        """Begin the work, which returns a sentence on what it did. Raises `InputError` if other work is under way.

        Its warnings and its problem are shown as `reworded` gives them.
        """
        with self._starting:
            if self.status()["running"]:
                raise InputError("Other photos are being added. Wait until that is done.")
            self._reworded = reworded
            self._status = {"step": "Starting", "done": 0, "total": 0, "outcome": "", "warnings": [], "problem": ""}
            self._thread = threading.Thread(target=self._run, args=[work], name="job", daemon=True)
            self._thread.start()

    def status(self) -> dict[str, Any]:
        """Whether it is `running`, and its step or, once it has ended, its `outcome` or its `problem`."""
        return {"running": bool(self._thread and self._thread.is_alive()), **self._status}

    def finish(self) -> None:
        """Return once any work has ended."""
        if self._thread:
            self._thread.join()

    def emit(self, record: logging.LogRecord) -> None:
        """Keep a warning of the work's own."""
        if self._thread and record.thread == self._thread.ident:
            self._status["warnings"].append(self._reworded(record.getMessage()))

    def _run(self, work: Callable[[], str]) -> None:
        log.addHandler(self)
        try:
            with watching(lambda step, done, total: self._status.update(step=step, done=done, total=total)):
                self._status["outcome"] = work()
        except ResightError as error:
            self._status["problem"] = self._reworded(str(error))
        except Exception:
            self._status["problem"] = BUG
            raise  # so that the terminal shows it
        finally:
            log.removeHandler(self)
