"""Searching for a catalogue's unsearched annotations, and learning from it, on threads, so that a review goes on.

A split or a redrawn box makes an annotation unsearched again. This repeats the later steps of identify for it. Once no
question has to be answered, it also looks again for the animals that the answers have changed.
"""

import logging
import threading
import time
from collections.abc import Collection
from typing import NamedTuple

from resight.catalogue.agenda import agenda
from resight.catalogue.bursts import group_bursts
from resight.catalogue.learning import Teacher, change_model, is_due_to_learn, learn
from resight.catalogue.looking_again import due_to_look_again, look_again
from resight.catalogue.searcher import Searcher
from resight.catalogue.searching import due_for_search, save_results, search_and_verify
from resight.catalogue.store import CatalogueStore
from resight.runtime.errors import ResightError

log = logging.getLogger("resight")

#: How long to wait before trying again, after a search failed or `identify` held the lock. The page asks for progress
#: far more often, and would otherwise start a search each time.
RETRY_SECONDS = 15
#: Looking again goes by so many animals at a time, so that a redrawn box never waits long for its own search.
LOOKS_AT_ONCE = 5


def search_unless_locked(catalogue: CatalogueStore, annotation_ids: Collection[int]) -> None:
    """Search for these annotations and link them, unless `identify` is running and so will.

    One whose photo is lost counts as searched, with no candidates. Raises `LostModel`.
    """
    with catalogue.locked(wait=False) as has_lock:
        if not has_lock:
            return
        group_bursts(catalogue)  # a restored frame may belong to one
        state = catalogue.state()
        if due := due_for_search(catalogue, state).intersection(annotation_ids):
            results = search_and_verify(Searcher(catalogue, state), state, due)
            save_results(catalogue, results, state.model)


class _Work(NamedTuple):
    """What one search is for."""

    ids: set[int]  # of annotations
    keys: set[str]  # their search keys
    looks_again: bool  # for their animals, and not for themselves


class BackgroundSearch:
    """Runs one search at a time, until nothing new is waiting. `problem` says why the last one failed, if it did."""

    def __init__(self, catalogue: CatalogueStore) -> None:
        self.problem = ""
        self._catalogue = catalogue
        self._changed = threading.Condition()
        self._running = False
        self._waiting_for_end = 0  # how many threads are in `finish`. No looking again begins meanwhile
        self._failed_on: set[str] = set()  # the search keys that the latest search was for, if it did not get through
        self._retry_at = 0.0

    def start(self) -> bool:
        """Begin a search if one is due and none is running. Returns whether one is running now."""
        with self._changed:
            if not self._running and (due := self._due()):
                self._running = True
                threading.Thread(target=self._run, args=[due], name="search", daemon=True).start()
            return self._running

    def finish(self) -> None:
        """Search for all the annotations that await it, and return once that is done."""
        with self._changed:
            self._waiting_for_end += 1
            try:
                self.start()
                self._changed.wait_for(lambda: not self._running)
            finally:
                self._waiting_for_end -= 1

    def _due(self) -> _Work | None:
        """What to search for now. None if there is nothing, or all of it was tried a moment ago."""
        state = self._catalogue.state()
        ids = set(state.unsearched)
        if not ids and not self._waiting_for_end and not agenda(state).queue:
            ids = {animal.key for animal in due_to_look_again(state)[:LOOKS_AT_ONCE]}
        work = _Work(ids, {state.entries[each].search_key for each in ids}, looks_again=not state.unsearched)
        was_tried = work.keys <= self._failed_on and time.monotonic() < self._retry_at
        return None if not ids or was_tried else work

    def _run(self, work: _Work) -> None:
        """One search, and then the next if more became due meanwhile."""
        is_done = False
        try:
            if work.looks_again:
                with self._catalogue.locked(wait=False) as has_lock:
                    is_done = has_lock and look_again(self._catalogue, LOOKS_AT_ONCE) > 0
            else:
                search_unless_locked(self._catalogue, work.ids)
                is_done = work.ids.isdisjoint(self._catalogue.state().unsearched)
            self.problem = ""
        except ResightError as error:
            log.warning("The search failed: %s", error)
            self.problem = str(error)
        finally:
            with self._changed:
                self._failed_on = set() if is_done else work.keys
                self._retry_at = time.monotonic() + RETRY_SECONDS
                self._running = False
                self._changed.notify_all()
                self.start()


class BackgroundLearning:
    """Lets a self-taught catalogue learn again during its review. `problem` says why that failed, if it did."""

    def __init__(self, catalogue: CatalogueStore, teacher: Teacher | None) -> None:
        self.problem = ""
        self._catalogue = catalogue
        self._teacher = teacher
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def start(self) -> bool:
        """Begin to learn if that is due, and has not failed before. Returns whether it is under way now."""
        with self._lock:
            if self._thread and self._thread.is_alive():
                return True
            if self.problem or not self._teacher:
                return False
            if not is_due_to_learn(self._catalogue, self._catalogue.state()):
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
