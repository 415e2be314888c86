"""The listing, which is the table that `identify` writes, and what it states when it is edited and given back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from resight.catalogue.events import EventKind
from resight.catalogue.lost_photos import is_file_of
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.catalogue.statuses import Status, standings
from resight.catalogue.tables import image_ids
from resight.data.set_aside import SET_ASIDE
from resight.runtime.cache import Cache

#: This column tells which names a user has edited, even if the catalogue has changed since.
REVISION_COLUMN = "catalogue_revision"
BURST_COLUMN = "burst"
COLUMNS = ("image_id", "individual", "status", "path", "bbox", REVISION_COLUMN)


def make_listing(state: State, rows: Sequence[Entry], cache: Cache) -> pd.DataFrame:
    """A table with `COLUMNS`, for the rows that were just added or, with no rows, for every annotation.

    `bbox` is the box that the annotation was added with, since it is known by that one even after a person redraws it.
    Camera traps add the columns `station`, `burst` and `set_aside`, each only if some row has a value in it.
    """
    standing_of = standings(state)
    entries = _stored_entries(state, rows)
    ids = [row.image_id for row in rows] if rows else image_ids(state).values()
    records = []
    for image_id, row, entry in zip(ids, rows or entries, entries, strict=True):
        individual, status = standing_of[entry.id]
        path = _readable_path(row, entry, cache)
        records.append((image_id, individual, status.value, path, entry.cells.get("bbox", ""), state.revision))
    listing = pd.DataFrame(records, columns=COLUMNS)

    optional = {
        "station": [entry.station or "" for entry in entries],
        BURST_COLUMN: [str(state.bursts.get(entry.id, [""])[0]) for entry in entries],  # its first annotation's number
        SET_ASIDE: [state.set_aside.get(entry.id, "") for entry in entries],
    }
    return listing.assign(**{column: cells for column, cells in optional.items() if any(cells)})


def count_unnamed(state: State, rows: Sequence[Entry]) -> Counter[Status]:
    """The statuses in the listing of `rows`, without the annotations that a table named, or whose encounter it did."""
    standing_of = standings(state)
    named_encounters = {state.encounters.find(event.a) for event in state.events_of(EventKind.NAME)}
    counts = Counter[Status]()
    for entry in _stored_entries(state, rows):
        individual, status = standing_of[entry.id]
        if not individual or state.encounters.find(entry.id) not in named_encounters:
            counts[status] += 1
    return counts


def with_only_edits(state: State, rows: Sequence[Entry]) -> list[Entry]:
    """The rows of a listing, without what the catalogue itself wrote there. Other tables' rows come back as they are.

    Otherwise the model's links would return as people's knowledge, and an old listing would overrule newer answers.
    Where one of an individual's rows is edited, its other rows keep their name as a statement: they are not that one.
    """
    rows_and_names = list(zip(rows, _names_as_listed(state, rows), strict=True))
    edited = {name for row, name in rows_and_names if row.cells.get("identity", name) != name}
    stated = []
    for row, name in rows_and_names:
        cells = dict(row.cells)
        if REVISION_COLUMN in cells:
            del cells[REVISION_COLUMN]
            cells.pop("status", None)
            cells.pop(BURST_COLUMN, None)
        if name and name not in edited:
            cells.pop("identity", None)
        stated.append(replace(row, cells=cells))
    return stated


def _names_as_listed(state: State, rows: Sequence[Entry]) -> list[str | None]:
    """The individual that the catalogue wrote in each row, or None where it wrote none."""
    revisions = {row.cells.get(REVISION_COLUMN, "") for row in rows}
    past_states = {revision: _state_at(state, int(revision)) for revision in revisions if revision.isdecimal()}
    ids = {entry.key: entry.id for entry in state.added}
    names = []
    for row in rows:
        past = past_states.get(row.cells.get(REVISION_COLUMN, ""))
        names.append(past.graph[ids[row.key]].name if past and row.key in ids else None)
    return names


def _state_at(state: State, revision: int) -> State:
    """The state with only the events up to that revision."""
    return replace(state, history=[event for event in state.history if event.transaction <= revision])


def _stored_entries(state: State, rows: Sequence[Entry]) -> list[Entry]:
    """The catalogue's entry for each row or, with no rows, all of its entries."""
    by_key = {entry.key: entry for entry in state.added}
    return [by_key[row.key] for row in rows or state.added]


def _readable_path(row: Entry, entry: Entry, cache: Cache) -> str:
    """The user's own file while it is still that photo, and otherwise the catalogue's copy."""
    original = row.cells.get("path", "")
    return original if is_file_of(Path(original), row.photo, cache) else str(entry.photo.source)
