"""From the rows of a table to a catalogue's annotations, with the names and encounters that they state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from resight.catalogue.records import PERSON, TABLE, Decision, Entry
from resight.catalogue.state import State
from resight.data.cells import as_text
from resight.data.faults import some
from resight.data.sheets import squash
from resight.data.table import annotations_of, column_named
from resight.data.times import posix_seconds
from resight.runtime.errors import InputError
from resight.runtime.union_find import UnionFind

FIXED = ("image_id", "path", "mask", "bbox", "added_from")  # the first table's stay
SCORED_METADATA = ("time", "latitude", "longitude", "quality")  # the forest reads them, but no look names them
DAY = 24 * 3600
LONGEST_PAUSE = 30  # days, within one table's encounter


def rows_of(table: pd.DataFrame, same: Sequence[str], source: str) -> list[Entry]:
    """An entry for each row of the file or folder `source`, with no id yet."""
    if "added_from" not in map(str.casefold, table.columns):
        table = table.assign(
            added_from=[f"{source}/{each}".rstrip("/") for each in table.get("folder", [""] * len(table))]
        )
    limits = tuple(sorted({column_named(column, table.columns) for column in same}))
    records = ({column: cell for column, cell in row.items() if cell} for row in table.map(as_text).to_dict("records"))
    rows = [
        Entry(0, 0, annotation.photo, annotation.mask, cells, limits)
        for annotation, cells in zip(annotations_of(table), records, strict=True)
    ]
    named: dict[str, Entry] = {}
    for row in (row for row in rows if "identity" in row.cells):
        if (first := named.setdefault(row.key, row)).cells["identity"] != row.cells["identity"]:
            both = " and ".join("{image_id!r} ({identity})".format_map(each.cells) for each in (first, row))
            raise InputError(f"{both} are the same photo and box, under two names. Correct one.")
    return rows


def changed_entries(state: State, rows: Sequence[Entry], act: int) -> list[Entry]:
    """The new annotations, and the known ones of which a row says more than an empty cell or EXIF does."""
    known, stated = {each.key: each for each in state.added}, dict[str, Entry]()
    spelt = {squash(column): column for column in {column for each in state.added for column in each.cells}}
    headers = {column: spelt.get(squash(column), column) for column in {c for row in rows for c in row.cells}}
    for row in rows:
        row = replace(row, cells={headers[column]: cell for column, cell in row.cells.items()})
        first = stated.setdefault(row.key, row)
        stated[row.key] = replace(first, cells={**row.cells, **first.cells})
    changed, last = [], len(known)
    for key, row in stated.items():
        if (old := known.get(key)) is None:
            changed.append(replace(row, id=(last := last + 1), act=act))
            continue
        exif = dict(
            zip(("time", "latitude", "longitude"), (row.photo.time, *(row.photo.place or ("", ""))), strict=True)
        )
        fresh = {column: cell for column, cell in row.cells.items() if column not in FIXED}
        cells = {**fresh, **old.cells, **{c: cell for c, cell in fresh.items() if cell != as_text(exif.get(c))}}
        if (new := replace(old, cells=cells, mask=row.mask or old.mask, same=row.same or old.same)) != old:
            changed.append(new)
    return changed


def with_new_metadata(state: State, changed: Sequence[Entry]) -> set[int]:
    """Of the changed entries, the known ones whose stored scores came from another time, place or quality."""
    return {
        entry.id
        for entry in changed
        if entry.id in state.entries
        and any(entry.cells.get(column) != state.entries[entry.id].cells.get(column) for column in SCORED_METADATA)
    }


def stated_names(state: State) -> list[Decision]:
    """The identities that are not yet on record. One that a person has undone is not stated again."""
    recorded = {each.a: each.value for each in state.history if each.kind == "name"}
    given = ((each.id, each.cells["identity"]) for each in state.added if "identity" in each.cells)
    return [Decision("name", k, value=name, source=TABLE) for k, name in given if recorded.get(k) != name]


def stated_links(state: State) -> list[Decision]:
    """What brings the links on record into line with the encounters, which a later table may have corrected."""
    wanted = [(members[0].id, each.id) for members in map(_linkable, _encounters(state)) for each in members[1:]]
    revoked = {int(each.value): each.source for each in state.decisions if each.kind == "revoke"}
    recorded = [each for each in state.history if (each.kind, each.source) == ("positive", TABLE)]
    together, joined, changes = UnionFind(wanted), UnionFind[int](), []
    for each in recorded:
        if together.find(each.a) == together.find(each.b) and revoked.get(each.id, PERSON) == PERSON:
            joined.join(each.a, each.b)
        elif each.id not in revoked:
            changes.append(Decision("revoke", each.a, each.b, str(each.id), TABLE))
    return changes + [Decision("positive", a, b, source=TABLE) for a, b in wanted if joined.join(a, b)]


def notes_on(state: State, ids: set[int]) -> Iterator[str]:
    """What a user should know about how these annotations were taken."""
    crowded, continued = [], []
    for members in _encounters(state):
        if not ids.isdisjoint(each.id for each in members):
            crowded += [members[0].cells["encounter"]] * (len(_linkable(members)) < len(members) or _two_named(members))
            continued += [members[0].cells["encounter"]] * (members[0].act < members[-1].act == state.revision)
    if crowded:
        yield f"Encounters {some(crowded)} hold two boxes of one photo or two names, so they are not one animal each."
    if continued:
        yield (
            f"Encounters {some(continued)} continue those of an earlier table. If their names only recur, "
            "give them other names or dates, and add the table again."
        )
    if twins := [state.entries[a].cells["image_id"] for a, _ in state.twins if a in ids]:
        yield f"{some(twins)} were added before with another box. Review asks whether they are the same."
    if respelt := look_alikes(each.value for each in state.decisions if each.kind == "name"):
        yield respelt
    ours = {each.value for each in state.decisions if each.kind == "new"}
    if taken := sorted(ours & {state.entries[k].cells.get("identity") for k in ids}):
        yield f"{some(taken)} are names that this catalogue gave, and were taken for those individuals."


def look_alikes(names: Iterable[str]) -> str:
    """A warning, if any names differ only in case or punctuation."""
    spellings = defaultdict[str, list[str]](list)
    for name in dict.fromkeys(names):
        spellings[squash(name)].append(name)
    found = [" / ".join(each) for each in spellings.values() if len(each) > 1]
    return f"Each spelling of {some(found)} counts as another individual." * bool(found)


def _encounters(state: State) -> Iterator[list[Entry]]:
    """An encounter's name may recur: after a long pause or, in a later table, after a day. Undated, it never does."""
    by_name = defaultdict[str, list[Entry]](list)
    for each in state.added:
        if "encounter" in each.cells:
            by_name[each.cells["encounter"]].append(each)
    for members in by_name.values():
        dated = sorted((posix_seconds(e.annotation.time), e.act, e.id) for e in members if "time" in e.cells)
        undated, tables = [each for each in members if "time" not in each.cells], {act: k for _, act, k in dated}
        links = [
            (a[2], b[2]) for a, b in pairwise(dated) if b[0] - a[0] <= DAY * (LONGEST_PAUSE if a[1] == b[1] else 1)
        ]
        links += [(each.id, tables.get(each.act, undated[0].id)) for each in undated]
        sets, parts = UnionFind(links), defaultdict[int, list[Entry]](list)
        for each in members:
            parts[sets.find(each.id)].append(each)
        yield from parts.values()


def _linkable(members: list[Entry]) -> list[Entry]:
    """Of an encounter with two names, only the named: their link is blocked, and so goes to review."""
    if len({each.photo.picture for each in members}) < len(members):
        return []
    return [each for each in members if "identity" in each.cells] if _two_named(members) else members


def _two_named(members: list[Entry]) -> bool:
    return len({each.cells["identity"] for each in members if "identity" in each.cells}) > 1
