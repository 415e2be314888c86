"""A running app: what each reviewer was shown, and saving an action as that person meant it."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from cachetools import LRUCache
from pydantic import BaseModel, Field

from resight.catalogue.background import BackgroundLearning, BackgroundSearch
from resight.catalogue.candidates import awaits_scores
from resight.catalogue.catalogue import Catalogue
from resight.catalogue.events import Event
from resight.catalogue.records import SELF_TAUGHT, AdoptedModel, Entry
from resight.catalogue.staleness import Changed
from resight.catalogue.state import State
from resight.data.cells import parse_name
from resight.runtime.cache import digest
from resight.web.errors import Refused
from resight.web.review import recent, views
from resight.web.review.job import Job

#: How many of the states that a browser was shown are kept. A page lags by a search or two.
REMEMBERED_STATES = 8
REMEMBERED_BROWSERS = 50
OTHER_CATALOGUE = "This page shows another catalogue than the one being served, so that was not saved. Reload it."
#: What the pages are shown until the first photos are added.
NO_CATALOGUE = State(revision=0, model=AdoptedModel("", SELF_TAUGHT, None))


class Reviewer(BaseModel):
    """Who a request is from."""

    by: str = Field("", max_length=60)  # the name that signs their events, if they have given one
    browser: str = Field("", max_length=60)  # tells two people apart who have the same name, or none

    @property
    def key(self) -> str:
        """What their questions and their states are kept under."""
        return self.browser or self.by


class Action(Reviewer):
    """What a page sends with every change: which catalogue it showed, and at which revision."""

    revision: int
    catalogue: str | None = None  # the key of the catalogue that the page shows
    background: bool = False  # respond before any search that the action asks for has ended


class ReviewSession:
    """Any number of reviewers' access to one catalogue. `by` signs for those who give no name."""

    def __init__(self, catalogue: Catalogue, by: str) -> None:
        self.catalogue = catalogue
        self.search = BackgroundSearch(catalogue.store)
        self.learning = BackgroundLearning(catalogue.store, catalogue.teacher)
        self.job = Job()
        self._by = by
        self._shown = LRUCache[str, deque[State]](REMEMBERED_BROWSERS)
        self._first_browser: str | None = None
        self._lock = threading.Lock()

    def state(self) -> State:
        """The present state."""
        store = self.catalogue.store
        return store.state() if store.exists() else NO_CATALOGUE

    def name_of(self, reviewer: Reviewer) -> str:
        """The name that signs this reviewer's events."""
        return parse_name(reviewer.by) or self._by

    def show(self, reviewer: Reviewer, view: Callable[[State], dict[str, Any]]) -> dict[str, Any]:
        """A view of the present state, with the `catalogue` and `revision` by which an action on it names that."""
        state = self.state()
        with self._lock:
            shown = self._shown.setdefault(reviewer.key, deque(maxlen=REMEMBERED_STATES))
            if not shown or shown[-1] is not state:
                shown.append(state)
            self._first_browser = self._first_browser or reviewer.browser
        return view(state) | {"catalogue": self._key(state), "revision": state.revision}

    def progress(self, reviewer: Reviewer, is_glance: bool = False) -> dict[str, Any]:
        """What is left, and this reviewer's next question. It starts any search or learning that is due.

        A glance is from a page that keeps what it shows. It gets no question, and its page's state stays remembered.
        """
        name = self.name_of(reviewer)
        job = self.job.status()
        is_idle = not job["running"] and self.state() is not NO_CATALOGUE  # adding does both by itself
        searching = is_idle and self.search.start()

        def view(state: State) -> dict[str, Any]:
            shown = views.progress(state) | recent.undo_and_redo(state, name)
            return shown if is_glance else shown | self._deal(state, reviewer)

        shown = view(self.state()) | {"catalogue": self._key(self.state())} if is_glance else self.show(reviewer, view)
        return shown | {
            "title": self.catalogue.store.folder.name,
            "by": name,
            "needs_name": not reviewer.by and reviewer.browser != self._first_browser,
            "job": job,
            "searching": searching,
            "search_problem": self.search.problem,
            "learning": is_idle and self.learning.start(),
            "learning_problem": self.learning.problem,
        }

    def save(self, action: Action, events_for: Callable[[State, State], list[Event]]) -> dict[str, Any]:
        """Save an action's events, link automatically, and return the progress once they are on the disk.

        `events_for` gets the state that the page showed and the present one.
        """
        seen = self.seen_by(action)
        return self.after(action, seen, self.catalogue.change(partial(events_for, seen), self.name_of(action)))

    def seen_by(self, action: Action) -> State:
        """The state that the page showed when the action was taken. Raises `Changed` if it is no longer known."""
        now = self.state()
        if action.catalogue not in (None, self._key(now)):
            raise Changed(OTHER_CATALOGUE)
        with self._lock:
            known = [now, *self._shown.get(action.key, ())]
        for state in known:
            if state.revision == action.revision:
                return state
        raise Changed

    def after(self, action: Action, seen: State, saved: State) -> dict[str, Any]:
        """The progress after an action. Unless it asks otherwise, that is once the searches that it needs are done."""
        if not action.background and saved.unsearched - seen.unsearched:
            self.search.finish()
        return self.progress(action)

    def await_candidates(self, subject: int) -> None:
        """Return once no search is under way that may give a candidate back to the subject's animal."""
        state = self.state()
        if subject in state.entries and awaits_scores(state, state.graph[subject]):
            self.search.finish()

    def _deal(self, state: State, reviewer: Reviewer) -> dict[str, Any]:
        turns = self.catalogue.turns
        question = turns.question_for(state, reviewer.key)
        following = [each for each in islice(turns.free_for(state, reviewer.key), 3) if each != question]
        return views.next_questions(state, question, following)

    def _key(self, state: State) -> str | None:
        """Tells this catalogue from a copy of it, and from one of other photos that is made in its place."""
        return digest(str(self.catalogue.store.folder.resolve()), state.added[0].photo.picture) if state.added else None


def entry_of(state: State, k: int) -> Entry:
    """The annotation with id `k`, or else a refusal with status 404."""
    if k not in state.entries:
        raise Refused("request", f"There is no annotation {k}.", 404)
    return state.entries[k]
