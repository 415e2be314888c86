"""Asking who is in a photo, without adding it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from resight.catalogue.adding import stated_links
from resight.catalogue.deciding import decide
from resight.catalogue.records import Entry, Score, Search
from resight.catalogue.searching import Searcher
from resight.catalogue.state import State
from resight.catalogue.statuses import standings
from resight.catalogue.store import Catalogue
from resight.data.cells import is_missing
from resight.data.photos import Photo
from resight.data.rows import read_row
from resight.data.table import column_named
from resight.runtime.errors import InputError, ResightError


@dataclass(frozen=True)
class Candidate:
    individual: str | None  # None while that animal awaits review
    image_id: str  # its photo that matches best
    p_positive: float


@dataclass(frozen=True)
class Identification:
    status: Literal["matched", "new", "review"]
    individual: str | None  # if matched
    candidates: list[Candidate]  # best first
    model_version: str


class Reader:
    """Follows a catalogue as it changes, and writes nothing to it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self._opened = catalogue, dict[int, Searcher]()

    def look_up(self, photo: Photo, columns: Mapping[str, str], same: Sequence[str]) -> Identification:
        """What `identify` would make of this annotation alone."""
        state = self.catalogue.state()
        cells = {name: cell for name, cell in columns.items() if not is_missing(cell)}
        limits = tuple(column_named(column, cells, "query's fields") for column in same)
        cells["bbox"] = str(list(read_row(columns, photo).box))
        row = Entry(len(state.added) + 1, state.revision + 1, photo, None, cells, limits)
        if known := next((each.id for each in state.added if each.key == row.key and each.id in state.active), None):
            return _identification(state, state, known)
        now = replace(state, revision=row.act, added=[*state.added, row])
        now = now.after(stated_links(now))
        now = now.knowing(*(self._search(state, now, row.id) if state.added else ([], [])))
        return _identification(state, now.after(decide(now)), row.id)

    def _search(self, before: State, now: State, k: int) -> tuple[list[Search], list[Score]]:
        try:
            return self._searcher(before).search(now, [k])
        except InputError:  # a photo was lost since the searcher was opened, and a new one passes over it
            self._opened = {}
            return self._searcher(before).search(now, [k])

    def _searcher(self, state: State) -> Searcher:
        if state.revision not in self._opened:
            try:
                self._opened = {state.revision: Searcher(self.catalogue, state, read_only=True)}
            except OSError as error:
                raise ResightError("The catalogue's index is being replaced. Try again.") from error
        return self._opened[state.revision]


def _identification(before: State, after: State, k: int) -> Identification:
    leads = [(lead.a + lead.b - k, lead.p) for lead in after.leads_on([k]) if k in (lead.a, lead.b)]
    best = {
        before.individuals[other]: (other, p) for other, p in [*reversed(leads), (k, 1.0)] if other in before.active
    }
    candidates = [Candidate(each.name, before.entries[other].cells["image_id"], p) for each, (other, p) in best.items()]
    candidates.sort(key=lambda each: -each.p_positive)
    name, _ = standings(after)[k]
    if name in {each.name for each in before.animals}:
        return Identification("matched", name, candidates, before.model.version)
    return Identification("new" if name else "review", None, candidates, before.model.version)
