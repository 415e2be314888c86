"""Asking who is in a photo, without adding it. This serves the service's `/identify`.

It takes the steps of the identify journey on a state in memory, and saves nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from resight.catalogue.animal import Animal
from resight.catalogue.candidates import scored_pairs
from resight.catalogue.linking import with_automatic_events
from resight.catalogue.listing import stored_entry
from resight.catalogue.records import Entry, SearchResults
from resight.catalogue.searcher import Searcher
from resight.catalogue.searching import search_and_verify
from resight.catalogue.state import State
from resight.catalogue.stating import stated_links
from resight.catalogue.store import CatalogueStore
from resight.data.cells import as_text, is_missing
from resight.data.photos import Photo
from resight.data.rows import read_row
from resight.data.table import column_named
from resight.runtime.errors import InputError, ResightError


@dataclass(frozen=True)
class Candidate:
    """An animal in the catalogue that the photo may show."""

    individual: str | None  # None while that animal awaits review
    image_id: str  # its photo that matches best
    p_positive: float


@dataclass(frozen=True)
class Identification:
    """What the catalogue would make of the photo, if it were added."""

    status: Literal["matched", "new", "review"]
    individual: str | None  # if matched
    candidates: list[Candidate]  # best first
    model_version: str


class Reader:
    """Follows a catalogue as it changes, and writes nothing to it."""

    def __init__(self, catalogue: CatalogueStore) -> None:
        self.catalogue = catalogue

    def look_up(self, photo: Photo, columns: Mapping[str, str], same: Sequence[str]) -> Identification:
        """What `identify` would make of this one annotation. Its candidates must agree in the columns `same`.

        Raises `InputError` only for a fault of the query, and a plain `ResightError` for one of the catalogue.
        """
        with _blaming_the_catalogue():
            stored = self.catalogue.state()
        query = _query_entry(stored, photo, columns, same)
        known = stored_entry(stored, query)
        if known and stored.is_active(known.id):
            return _identification(stored, stored, known.id)

        with_automatic_events(stored)  # so that it counts as settled, and only the query's neighbours are looked at
        state = stored.at_revision(query.transaction).with_entries([query])
        state = state.after(stated_links(state, [query.id]))
        if stored.added:
            with _blaming_the_catalogue():
                own_columns = self.catalogue.own_columns(stored.model)
            own_columns.values(query.annotation)  # raises for a cell of the query that the model cannot read
            with _blaming_the_catalogue():
                state = state.with_results(self._search(stored, state, query.id))
        return _identification(stored, with_automatic_events(state), query.id)

    def _search(self, stored: State, with_query: State, query_id: int) -> SearchResults:
        try:
            searcher = Searcher(self.catalogue, stored, read_only=True)
        except OSError as error:
            raise ResightError("The catalogue's index is being replaced. Try again.") from error
        return search_and_verify(searcher, with_query, [query_id])


@contextmanager
def _blaming_the_catalogue() -> Iterator[None]:
    """Turn an `InputError` into a `ResightError`. The catalogue is a command's input, but not a client's."""
    try:
        yield
    except InputError as error:
        raise ResightError(str(error)) from error


def _query_entry(state: State, photo: Photo, columns: Mapping[str, str], same: Sequence[str]) -> Entry:
    """The entry that the photo would get in the catalogue's next transaction."""
    cells = {column: cell for column, cell in columns.items() if not is_missing(cell)}
    same_columns = tuple(column_named(column, cells, "query's fields") for column in same)
    annotation = read_row(columns, photo)
    latitude, longitude = annotation.place or (None, None)
    parsed = {"viewpoint": annotation.viewpoint, "time": annotation.time, "latitude": latitude, "longitude": longitude}
    cells |= {column: as_text(value) for column, value in parsed.items()}  # spelt as a table's would be
    cells = {column: cell for column, cell in cells.items() if cell} | {"bbox": str(list(annotation.box))}
    return Entry(len(state.added) + 1, state.revision + 1, photo, None, cells, same_columns)


def _identification(stored: State, decided: State, query_id: int) -> Identification:
    """The result for a query, from the catalogue as it is `stored` and as it would be with the query `decided`."""
    candidates = _candidates(stored, decided, query_id)
    name = decided.graph[query_id].name
    if not name:
        return Identification("review", None, candidates, stored.model.version)
    if name in stored.graph and stored.graph[name].entries:
        return Identification("matched", name, candidates, stored.model.version)
    return Identification("new", None, candidates, stored.model.version)


def _candidates(stored: State, decided: State, query_id: int) -> list[Candidate]:
    """The stored animals that were scored against the query, best first, each by its best photo."""
    worst_first = [(pair.b, pair.p) for pair in sorted(scored_pairs(decided, [decided.entries[query_id]]))]
    worst_first.append((query_id, 1.0))  # an annotation that is stored already matches itself

    best: dict[Animal, Candidate] = {}
    for annotation_id, p in worst_first:
        if annotation_id in stored.entries and stored.is_active(annotation_id):
            animal = stored.graph[annotation_id]
            best[animal] = Candidate(animal.name, stored.entries[annotation_id].image_id, p)
    return sorted(best.values(), key=lambda candidate: -candidate.p_positive)
