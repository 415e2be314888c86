"""What the added tables state about identity, as events: the names that they give, and their encounters.

The annotations of one encounter show one animal, so each is linked to the first. These links are worked out again from
all entries whenever a table is added, since a later table may correct an earlier one.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.encounters import find_encounters
from resight.data.faults import some
from resight.data.sheets import squash
from resight.data.times import posix_seconds
from resight.runtime.union_find import UnionFind


def stated_names(state: State) -> list[Event]:
    """The events for the identities that are not yet on record. One that a person has undone is not stated again."""
    recorded = {event.a: event.value for event in state.history if event.kind == EventKind.NAME}
    events = []
    for entry in state.added:
        if "identity" in entry.cells and entry.cells["identity"] != recorded.get(entry.id):
            events.append(Event(EventKind.NAME, entry.id, value=entry.cells["identity"], source=Source.TABLE))
    return events


def stated_links(state: State) -> list[Event]:
    """The revocations and new links that bring the log into line with the encounters.

    A link that a person has revoked counts as made, so that it is not made again.
    """
    wanted = []
    for encounter in _encounters(state):
        members = _members_to_link(encounter)
        wanted += [(members[0].id, member.id) for member in members[1:]]
    in_one_encounter = UnionFind(wanted)
    revoked_by = {event.target: event.source for event in state.events_of(EventKind.REVOKE)}

    linked = UnionFind[int]()
    events = []
    for link in (event for event in state.history if event.is_link_from(Source.TABLE)):
        is_wanted = in_one_encounter.find(link.a) == in_one_encounter.find(link.b)
        if is_wanted and revoked_by.get(link.id) in (None, Source.PERSON):
            linked.join(link.a, link.b)
        elif link.id not in revoked_by:
            events.append(Event(EventKind.REVOKE, link.a, link.b, str(link.id), Source.TABLE))
    for a, b in wanted:
        if linked.join(a, b):
            events.append(Event(EventKind.POSITIVE, a, b, source=Source.TABLE))
    return events


def notes_on(state: State, changed_ids: set[int]) -> list[str]:
    """What a user should know about how the annotations that were just added or changed were understood."""
    notes = _encounter_notes(state, changed_ids)
    reboxed = [state.entries[later].image_id for later, _ in state.reboxed if later in changed_ids]
    if reboxed:
        notes.append(f"{some(reboxed)} were added before with another box. Review asks whether they are the same.")
    respelt = _respelt_names(event.value for event in state.events_of(EventKind.NAME))
    if respelt:
        notes.append(f"Each spelling of {some(respelt)} counts as another individual.")
    generated = {event.value for event in state.events_of(EventKind.NEW)}
    given = {state.entries[annotation_id].cells.get("identity") for annotation_id in changed_ids}
    reused = sorted(generated.intersection(given))
    if reused:
        notes.append(f"{some(reused)} are names that this catalogue gave, and were taken for those individuals.")
    return notes


def _encounter_notes(state: State, changed_ids: set[int]) -> list[str]:
    several_animals = []
    continued = []
    for encounter in _encounters(state):
        if changed_ids.isdisjoint(entry.id for entry in encounter):
            continue
        name = encounter[0].cells["encounter"]
        if _repeats_a_photo(encounter) or _has_two_names(encounter):
            several_animals.append(name)
        if encounter[0].transaction < encounter[-1].transaction == state.revision:
            continued.append(name)

    notes = []
    if several_animals:
        notes.append(
            f"Encounters {some(several_animals)} hold two boxes of one photo or two names, so they are not one animal "
            "each."
        )
    if continued:
        notes.append(
            f"Encounters {some(continued)} continue those of an earlier table. If their names only recur, "
            "give them other names or dates, and add the table again."
        )
    return notes


def _respelt_names(names: Iterable[str]) -> list[str]:
    """The names that differ only in case or punctuation, as in "Ada / ada"."""
    spellings = defaultdict[str, list[str]](list)
    for name in dict.fromkeys(names):
        spellings[squash(name)].append(name)
    return [" / ".join(alike) for alike in spellings.values() if len(alike) > 1]


def _encounters(state: State) -> list[list[Entry]]:
    """The entries of each named encounter, oldest first. Encounters come in the order in which their names appeared."""
    entries = [entry for entry in state.added if "encounter" in entry.cells]
    if not entries:
        return []
    name_codes, _ = pd.factorize(pd.Series([entry.cells["encounter"] for entry in entries]))
    seconds = np.array([posix_seconds(entry.annotation.time) if "time" in entry.cells else np.nan for entry in entries])
    tables = np.array([entry.transaction for entry in entries])
    codes = find_encounters(name_codes, seconds, table=tables)

    encounters = defaultdict[int, list[Entry]](list)
    for row in np.argsort(name_codes, kind="stable"):
        encounters[codes[row]].append(entries[row])
    return list(encounters.values())


def _members_to_link(encounter: list[Entry]) -> list[Entry]:
    """All of an encounter's entries, unless it shows signs of several animals.

    With two boxes on one photo, none is linked. With two names, the named ones are: the identity graph blocks that
    link, and so it goes to review.
    """
    if _repeats_a_photo(encounter):
        return []
    if _has_two_names(encounter):
        return [entry for entry in encounter if "identity" in entry.cells]
    return encounter


def _repeats_a_photo(encounter: list[Entry]) -> bool:
    return len({entry.photo.picture for entry in encounter}) < len(encounter)


def _has_two_names(encounter: list[Entry]) -> bool:
    return len({entry.cells["identity"] for entry in encounter if "identity" in entry.cells}) > 1
