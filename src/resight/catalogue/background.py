"""Searching for a catalogue's unsearched annotations on a thread, so that a review goes on meanwhile."""

import logging
import threading
import time

from resight.catalogue.identifying import search_soon
from resight.catalogue.store import Catalogue
from resight.runtime.errors import ResightError

log = logging.getLogger("resight")

#: Before searching again for annotations that a search left unsearched, because `identify` held the lock or it failed.
RETRY_SECONDS = 15


class BackgroundSearch:
    """Runs one search at a time, until nothing new is waiting. `problem` says why the last one failed, if it did."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.problem = ""
        self._catalogue = catalogue
        self._changed = threading.Condition()
        self._running = False
        self._tried: set[str] = set()  # the search keys that the latest search was for
        self._retry_at = 0.0

    def start(self) -> bool:
        """Begin a search if one is due and none is running. Returns whether one is running now."""
        with self._changed:
            if not self._running and self._due():
                self._running = True
                threading.Thread(target=self._run, name="search", daemon=True).start()
            return self._running

    def finish(self) -> None:
        """Search for all that is due, and return once that is done."""
        with self._changed:
            self.start()
            self._changed.wait_for(lambda: not self._running)

    def _due(self) -> dict[str, int]:
        """The annotations to search for now, by their search keys. Empty if all were tried a moment ago."""
        state = self._catalogue.state()
        waiting = {state.entries[k].look: k for k in state.unsearched}
        if waiting.keys() <= self._tried and time.monotonic() < self._retry_at:
            return {}
        return waiting

    def _run(self) -> None:
        """One search, and then the next if more became due meanwhile."""
        due = {}
        try:
            due = self._due()
            search_soon(self._catalogue, set(due.values()))
            self.problem = ""
        except ResightError as error:
            log.warning("The search failed: %s", error)
            self.problem = str(error)
        finally:
            with self._changed:
                self._tried = set(due)
                self._retry_at = time.monotonic() + RETRY_SECONDS
                self._running = False
                self._changed.notify_all()
                self.start()
