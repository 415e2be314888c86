"""The listing, which is the table that `identify` writes, and what it states when it is edited and given back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from resight.catalogue.events import EventKind
from resight.catalogue.image_ids import image_ids
from resight.catalogue.log import Log
from resight.catalogue.lost_photos import is_file_of
from resight.catalogue.records import Entry, key_of
from resight.catalogue.state import State
from resight.catalogue.statuses import Status, standing_of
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
    entries = stored_entries(state, rows) if rows else state.added
    ids = [row.image_id for row in rows] if rows else image_ids(state).values()
    records = []
    for image_id, row, entry in zip(ids, rows or entries, entries, strict=True):
        individual, status = standing_of(state, entry.id)
        path = _readable_path(row, entry, cache)
        records.append((image_id, individual, status.value, path, entry.cells.get("bbox", ""), state.revision))
    listing = pd.DataFrame(records, columns=COLUMNS)

    optional = {
        "station": [entry.station or "" for entry in entries],
        BURST_COLUMN: [
            str(min(state.burst_of(entry.id), default="")) for entry in entries
        ],  # its first annotation's number
        SET_ASIDE: [state.reason_set_aside(entry.id) or "" for entry in entries],
    }
    return listing.assign(**{column: cells for column, cells in optional.items() if any(cells)})


def count_unnamed(state: State, rows: Sequence[Entry]) -> Counter[Status]:
    """The statuses in the listing of `rows`, without the annotations that a table named, or whose encounter it did."""
    entries = stored_entries(state, rows) if rows else state.added
    named_encounters = {
        (animal, animal.encounters.find(event.a))
        for animal in state.animals_of(entry.id for entry in entries)
        for event in animal.events_of(EventKind.NAME)
    }
    counts = Counter[Status]()
    for entry in entries:
        individual, status = standing_of(state, entry.id)
        animal = state.graph[entry.id]
        if not individual or (animal, animal.encounters.find(entry.id)) not in named_encounters:
            counts[status] += 1
    return counts


def stored_entry(state: State, row: Entry) -> Entry | None:
    """The catalogue's entry for a row, as its tables gave it, or None if it has none."""
    return next((state.added[each - 1] for each in state.ids_with(key_of, row.key)), None)


def stored_entries(state: State, rows: Sequence[Entry]) -> list[Entry]:
    """The catalogue's entry for each of the rows that it has."""
    return [entry for row in rows if (entry := stored_entry(state, row))]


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
    names = []
    for row in rows:
        past = past_states.get(row.cells.get(REVISION_COLUMN, ""))
        entry = stored_entry(state, row)
        names.append(past.graph[entry.id].name if past and entry else None)
    return names


def _state_at(state: State, revision: int) -> State:
    """The state with only the events up to that revision."""
    return replace(state, history=Log(event for event in state.history if event.transaction <= revision))


def _readable_path(row: Entry, entry: Entry, cache: Cache) -> str:
    """The user's own file while it is still that photo, and otherwise the catalogue's copy."""
    original = row.cells.get("path", "")
    return original if is_file_of(Path(original), row.photo, cache) else str(entry.photo.source)
