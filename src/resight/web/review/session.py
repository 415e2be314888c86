"""A running review: what its pages were shown, and saving an action as the person meant it."""

import threading
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from resight.catalogue import reviewing
from resight.catalogue.background import BackgroundSearch
from resight.catalogue.deciding import awaiting_scores
from resight.catalogue.records import Decision
from resight.catalogue.state import State
from resight.catalogue.store import Catalogue
from resight.runtime.cache import digest
from resight.web.errors import Refused

#: How many shown states are kept. A page lags by a search or two, and a large catalogue's state takes much memory.
REMEMBERED_STATES = 8
CHANGED = "The catalogue changed meanwhile, so that was not saved. Look again."
OTHER_CATALOGUE = "This page shows another catalogue than the one being served, so that was not saved. Reload it."


class Action(BaseModel):
    revision: int  # of the catalogue, as the page last saw it
    catalogue: str | None = None  # the key of the catalogue that the page shows
    background: bool = False  # respond before any search that the action asks for has ended


class ReviewSession:
    def __init__(self, catalogue: Catalogue, by: str) -> None:
        self.search = BackgroundSearch(catalogue)
        self._catalogue = catalogue
        self._by = by
        self._shown: dict[int, State] = {}  # by revision, oldest first
        self._lock = threading.Lock()

    def show(self, view: Callable[[State], dict[str, Any]]) -> dict[str, Any]:
        """A view of the present state, with the `catalogue` and `revision` by which an action on it names that."""
        state = self._catalogue.state()
        with self._lock:
            self._shown[state.revision] = state
            if len(self._shown) > REMEMBERED_STATES:
                del self._shown[next(iter(self._shown))]
        return view(state) | {"catalogue": self._key(state), "revision": state.revision}

    def progress(self) -> dict[str, Any]:
        """What is left, and the next question. It starts any search that is due."""
        searching = self.search.start()
        return self.show(reviewing.progress) | {"searching": searching, "search_problem": self.search.problem}

    def save(self, action: Action, decide: Callable[[State, State], list[Decision]]) -> dict[str, Any]:
        """Record what `decide` makes of the state that was seen and the present one, and return the progress.

        The decisions are on the disk before this returns.
        """
        with self._catalogue.act(self._by) as act:
            now = act.state
            if action.catalogue not in (None, self._key(now)):
                raise Refused("request", OTHER_CATALOGUE, 409)
            seen = now if action.revision == now.revision else self._shown.get(action.revision)
            if seen is None:
                raise Refused("request", CHANGED, 409)
            act.record(decide(seen, now))
        if not action.background and act.state.unsearched - now.unsearched:
            self.search.finish()
        return self.progress()

    def await_candidates(self, subject: int) -> None:
        """Return once no search is under way that may give a candidate back to the subject's animal."""
        state = self._catalogue.state()
        if subject in state.entries and awaiting_scores(state).intersection(state.individuals[subject].members):
            self.search.finish()

    def _key(self, state: State) -> str:
        """Tells this catalogue from a copy of it, and from one of other photos that is made in its place."""
        first_added = [entry.photo.picture for entry in state.added if entry.act == state.added[0].act]
        return digest(str(self._catalogue.folder.resolve()), first_added)


def require_unchanged(unchanged: bool) -> None:
    if not unchanged:
        raise Refused("request", CHANGED, 409)
