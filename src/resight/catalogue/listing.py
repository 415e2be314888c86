"""The table that `identify` writes, and what it states when it is edited and given back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from resight.catalogue.losses import holds
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.catalogue.statuses import standings
from resight.catalogue.tables import image_ids
from resight.runtime.cache import Cache

REVISION = "catalogue_revision"  # tells which names a user has edited, even if the catalogue has changed since
COLUMNS = ("image_id", "individual", "status", "path", "bbox", REVISION)
NAMED = "named"


def listing(state: State, rows: Sequence[Entry], cache: Cache) -> pd.DataFrame:
    """`COLUMNS` for the rows that were just added or, with no rows, for every annotation.

    `bbox` is the box that the annotation was added with, since it is known by that one even after a person redraws it.
    """
    standing = standings(state)
    entries = _entries_of(state, rows)
    names = [row.cells["image_id"] for row in rows] if rows else image_ids(state).values()
    records = []
    for name, row, entry in zip(names, rows or entries, entries, strict=True):
        path = _readable_path(row, entry, cache)
        records.append((name, *standing[entry.id], path, entry.cells.get("bbox", ""), state.revision))
    return pd.DataFrame(records, columns=COLUMNS)


def count_outcomes(state: State, rows: Sequence[Entry]) -> Counter[str]:
    """The listed annotations by status, but as `NAMED` where a table named them or their encounter."""
    standing = standings(state)
    named = {state.encounters.find(each.a) for each in state.decisions if each.kind == "name"}
    counts = Counter[str]()
    for entry in _entries_of(state, rows):
        individual, status = standing[entry.id]
        counts[NAMED if individual and state.encounters.find(entry.id) in named else status] += 1
    return counts


def with_only_edits(state: State, rows: Sequence[Entry]) -> list[Entry]:
    """The rows of a listing, without what the catalogue itself wrote there. Other tables' rows come back as they are.

    Otherwise the model's links would return as people's knowledge, and an old listing would overrule newer answers.
    Where one of an individual's rows is edited, its other rows keep their name as a statement: they are not that one.
    """
    revisions = {row.cells.get(REVISION, "") for row in rows}
    names_then = {revision: _names_at(state, int(revision)) for revision in revisions if revision.isdecimal()}
    ids = {entry.key: entry.id for entry in state.added}
    listed = [names_then.get(row.cells.get(REVISION, ""), {}).get(ids.get(row.key, 0)) for row in rows]
    edited = {name for row, name in zip(rows, listed, strict=True) if row.cells.get("identity", name) != name}

    stated = []
    for row, name in zip(rows, listed, strict=True):
        ours = {REVISION, "status"} if REVISION in row.cells else set()
        if name and name not in edited:
            ours.add("identity")
        stated.append(replace(row, cells={column: cell for column, cell in row.cells.items() if column not in ours}))
    return stated


def _names_at(state: State, revision: int) -> dict[int, str | None]:
    """Each annotation's individual, as it was at that revision."""
    then = replace(state, history=[each for each in state.history if each.act <= revision])
    return {k: then.individuals[k].name for k in then.entries}


def _entries_of(state: State, rows: Sequence[Entry]) -> list[Entry]:
    known = {entry.key: entry for entry in state.added}
    return [known[row.key] for row in rows or state.added]


def _readable_path(row: Entry, entry: Entry, cache: Cache) -> str:
    """The user's own file while it is still that photo, and otherwise the catalogue's copy."""
    original = row.cells.get("path", "")
    return original if holds(Path(original), row.photo, cache) else str(entry.photo.source)
