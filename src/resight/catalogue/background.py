"""Searching for a catalogue's unsearched annotations, and learning from it, on threads, so that a review goes on.

A split or a redrawn box makes an annotation unsearched again. This repeats the later steps of identify for it.
"""

import logging
import threading
import time
from collections.abc import Collection

from resight.catalogue.bursts import group_bursts
from resight.catalogue.learning import Teacher, change_model, is_due_to_learn, learn
from resight.catalogue.searching import Searcher, due_for_search, save_results
from resight.catalogue.store import Catalogue
from resight.runtime.errors import ResightError

log = logging.getLogger("resight")

#: How long to wait before trying again, after a search failed or `identify` held the lock. The page asks for progress
#: far more often, and would otherwise start a search each time.
RETRY_SECONDS = 15


def search_unless_locked(catalogue: Catalogue, annotation_ids: Collection[int]) -> None:
    """Search for these annotations and link them, unless `identify` is running and so will.

    One whose photo is lost counts as searched, with no candidates. Raises `LostModel`.
    """
    with catalogue.locked(wait=False) as has_lock:
        if not has_lock:
            return
        group_bursts(catalogue)  # a restored frame may belong to one
        state = catalogue.state()
        if due := due_for_search(catalogue, state).intersection(annotation_ids):
            results = Searcher(catalogue, state).search_and_verify(state, due)
            save_results(catalogue, results, state.model)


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
        """The ids to search for now, by their search keys. Empty if all were tried a moment ago."""
        state = self._catalogue.state()
        waiting = {state.entries[annotation_id].search_key: annotation_id for annotation_id in state.unsearched}
        if waiting.keys() <= self._tried and time.monotonic() < self._retry_at:
            return {}
        return waiting

    def _run(self) -> None:
        """One search, and then the next if more became due meanwhile."""
        due = {}
        try:
            due = self._due()
            search_unless_locked(self._catalogue, set(due.values()))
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


class BackgroundLearning:
    """Lets a self-taught catalogue learn again during its review. `problem` says why that failed, if it did."""

    def __init__(self, catalogue: Catalogue, teacher: Teacher | None) -> None:
        self.problem = ""
        self._catalogue = catalogue
        self._teacher = teacher
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def start(self, open_questions: int) -> bool:
        """Begin to learn if that is due, and has not failed before. Returns whether it is under way now."""
        with self._lock:
            if self._thread and self._thread.is_alive():
                return True
            if self.problem or not self._teacher:
                return False
            if not is_due_to_learn(self._catalogue, self._catalogue.state(), open_questions):
                return False
            self._thread = threading.Thread(target=self._run, args=[self._teacher], name="learning", daemon=True)
            self._thread.start()
            return True

    def finish(self) -> None:
        """Return once any learning that is under way has ended."""
        if self._thread:
            self._thread.join()

    def _run(self, teacher: Teacher) -> None:
        model = self._catalogue.state().model
        try:
            verifier = learn(self._catalogue, teacher)
            with self._catalogue.locked():
                change_model(self._catalogue, model, verifier, search_first=True)
        except Exception as error:  # whatever it is, it must not be tried again at every answer
            log.warning("Learning failed, and the catalogue keeps its model: %s", error)
            self.problem = str(error) or type(error).__name__
