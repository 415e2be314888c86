"""A running review: what its pages were shown, and saving an action as the person meant it."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import BaseModel

from resight.catalogue import reviewing
from resight.catalogue.background import BackgroundLearning, BackgroundSearch
from resight.catalogue.candidates import awaits_scores
from resight.catalogue.catalogue import Catalogue
from resight.catalogue.events import Event
from resight.catalogue.staleness import Changed
from resight.catalogue.state import State
from resight.runtime.cache import digest

#: How many shown states are kept. A page lags by a search or two, and a large catalogue's state takes much memory.
REMEMBERED_STATES = 8
OTHER_CATALOGUE = "This page shows another catalogue than the one being served, so that was not saved. Reload it."


class Action(BaseModel):
    """What the page sends with every change: which catalogue it showed, and at which revision."""

    revision: int  # of the catalogue, as the page last saw it
    catalogue: str | None = None  # the key of the catalogue that the page shows
    background: bool = False  # respond before any search that the action asks for has ended


class ReviewSession:
    """One reviewer's access to a catalogue, from any number of tabs. `by` signs their events."""

    def __init__(self, catalogue: Catalogue, by: str) -> None:
        self.search = BackgroundSearch(catalogue.store)
        self.learning = BackgroundLearning(catalogue.store, catalogue.teacher)
        self._catalogue = catalogue
        self._by = by
        self._shown: dict[int, State] = {}  # by revision, oldest first
        self._lock = threading.Lock()

    def show(self, view: Callable[[State], dict[str, Any]]) -> dict[str, Any]:
        """A view of the present state, with the `catalogue` and `revision` by which an action on it names that."""
        state = self._catalogue.store.state()
        with self._lock:
            self._shown[state.revision] = state
            if len(self._shown) > REMEMBERED_STATES:
                del self._shown[next(iter(self._shown))]
        return view(state) | {"catalogue": self._key(state), "revision": state.revision}

    def progress(self) -> dict[str, Any]:
        """What is left, and the next question. It starts any search or learning that is due."""
        searching = self.search.start()
        progress = self.show(
            lambda state: reviewing.progress(state, self._catalogue.turns.question_for(state, self._by))
        )
        return progress | {
            "searching": searching,
            "search_problem": self.search.problem,
            "learning": self.learning.start(),
            "learning_problem": self.learning.problem,
        }

    def save(self, action: Action, events_for: Callable[[State, State], list[Event]]) -> dict[str, Any]:
        """Save an action's events, link automatically, and return the progress once they are on the disk.

        `events_for` gets the state that the page showed and the present one.
        """
        seen = self.seen_by(action)
        return self.after(action, seen, self._catalogue.change(partial(events_for, seen), self._by))

    def seen_by(self, action: Action) -> State:
        """The state that the page showed when the action was taken. Raises `Changed` if it is no longer known."""
        now = self._catalogue.store.state()
        if action.catalogue not in (None, self._key(now)):
            raise Changed(OTHER_CATALOGUE)
        seen = now if action.revision == now.revision else self._shown.get(action.revision)
        if seen is None:
            raise Changed
        return seen

    def after(self, action: Action, seen: State, saved: State) -> dict[str, Any]:
        """The progress after an action. Unless it asks otherwise, that is once the searches that it needs are done."""
        if not action.background and saved.unsearched - seen.unsearched:
            self.search.finish()
        return self.progress()

    def await_candidates(self, subject: int) -> None:
        """Return once no search is under way that may give a candidate back to the subject's animal."""
        state = self._catalogue.store.state()
        if subject in state.entries and awaits_scores(state, state.graph[subject]):
            self.search.finish()

    def _key(self, state: State) -> str:
        """Tells this catalogue from a copy of it, and from one of other photos that is made in its place."""
        return digest(str(self._catalogue.store.folder.resolve()), [entry.photo.picture for entry in state.added[:1]])
