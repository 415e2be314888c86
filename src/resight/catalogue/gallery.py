"""A query's gallery: the annotations that it may be compared with. The annotation with id k is in row k - 1."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from resight.catalogue.candidates import picture_of
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.cells import is_missing, parse_name
from resight.data.sheets import squash
from resight.data.viewpoints import viewpoint_distance
from resight.runtime.arrays import Mask

UNKNOWN = 0  # the code of an empty cell

_squashed = cache(squash)


def comparable_with(state: State, query: Entry) -> Mask:
    """The annotations of other photos that could show the query's markings, and agree with it in species and `--same`.

    An inferred side may be wrong, and then its photo would never meet its animal. So only given sides rule any out.
    """
    allowed = ~rows_of(state, state.ids_with(picture_of, query.photo.picture))
    for viewpoint in state.index(_viewpoint_of):
        if viewpoint_distance(query.given_viewpoint, viewpoint) > 1:
            allowed &= state.column(_viewpoint_code, int) != hash(viewpoint)
    for column in ("species", *query.same):
        codes = state.column(_cell_code, int, squash(column))
        if codes[query.id - 1] != UNKNOWN:
            allowed &= (codes == codes[query.id - 1]) | (codes == UNKNOWN)
    return allowed


def other_animals(state: State, query: Entry) -> Mask:
    """The comparable annotations of all other animals."""
    return comparable_with(state, query) & ~rows_of(state, state.graph[query.id].members)


def first_gallery(state: State, query: Entry) -> Mask:
    """The gallery of a query's own search.

    Animals with given names are taken to differ, and are compared later, by a few photos each. So adding a labelled
    table stays cheap.
    """
    allowed = other_animals(state, query)
    return allowed & ~state.column(_has_given_name, bool) if state.graph[query.id].has_given_name else allowed


def at_its_station(state: State, query: Entry) -> Mask:
    """The annotations of the query's station. None, if it has no station."""
    stations = state.column(_cell_code, int, "station")
    return np.asarray((stations == stations[query.id - 1]) & (stations != UNKNOWN))


def rows_of(state: State, annotation_ids: Iterable[int]) -> Mask:
    """Marks these annotations."""
    marked = np.zeros(len(state.entries), bool)
    marked[np.fromiter(annotation_ids, int) - 1] = True
    return marked


def _viewpoint_of(entry: Entry) -> str | None:
    return entry.given_viewpoint


def _viewpoint_code(state: State, annotation_id: int) -> int:
    return hash(state.entries[annotation_id].given_viewpoint)


def _has_given_name(state: State, annotation_id: int) -> bool:
    return state.graph[annotation_id].has_given_name


def _cell_code(state: State, annotation_id: int, header: str) -> int:
    """A code for a cell, by its squashed header. Values that differ only in case or spacing get the same code."""
    for column, cell in state.entries[annotation_id].cells.items():
        if _squashed(column) == header and not is_missing(cell):
            return hash(parse_name(cell).casefold())
    return UNKNOWN
