"""What the added tables state about identity, as events: the names that they give, and their encounters.

The annotations of one encounter show one animal, so each is linked to the first. A later table may correct an earlier
one, so the links are worked out again for every encounter name that a changed annotation has, or had.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from resight.catalogue.candidates import reboxed
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.encounters import find_encounters
from resight.data.faults import some
from resight.data.sheets import squash
from resight.data.times import posix_seconds
from resight.runtime.union_find import UnionFind


def stated_names(state: State, changed_ids: Collection[int]) -> list[Event]:
    """The events for these entries' identities that are not on record. One that a person undid is not stated again."""
    events = []
    for entry in (state.entries[annotation_id] for annotation_id in sorted(changed_ids)):
        recorded = [event.value for event in state.history.ever_about(entry.id) if event.kind == EventKind.NAME]
        if "identity" in entry.cells and [entry.cells["identity"]] != recorded[-1:]:
            events.append(Event(EventKind.NAME, entry.id, value=entry.cells["identity"], source=Source.TABLE))
    return events


def stated_links(state: State, changed_ids: Collection[int]) -> list[Event]:
    """The revocations and new links that bring the log into line with these entries' encounters.

    A link that a person has revoked counts as made, so that it is not made again.
    """
    formerly_linked = {end for link in _links_ever_made(state, changed_ids) for end in link.annotation_ids}
    encounters = _encounters(state, formerly_linked.union(changed_ids))
    wanted = []
    for encounter in encounters:
        members = _members_to_link(encounter)
        wanted += [(members[0].id, member.id) for member in members[1:]]
    in_one_encounter = UnionFind(wanted)

    linked = UnionFind[int]()
    events = []
    for link in _links_ever_made(state, [entry.id for encounter in encounters for entry in encounter]):
        revoked_by = {ending.source for ending in state.history.endings_of(link)}
        is_wanted = in_one_encounter.find(link.a) == in_one_encounter.find(link.b)
        if is_wanted and revoked_by <= {Source.PERSON}:
            linked.join(link.a, link.b)
        elif not revoked_by:
            events.append(Event(EventKind.REVOKE, link.a, link.b, str(link.id), Source.TABLE))
    for a, b in wanted:
        if linked.join(a, b):
            events.append(Event(EventKind.POSITIVE, a, b, source=Source.TABLE))
    return events


def notes_on(state: State, changed_ids: set[int]) -> list[str]:
    """What a user should know about how the annotations that were just added or changed were understood."""
    notes = _encounter_notes(state, changed_ids)
    changed = [state.entries[annotation_id] for annotation_id in sorted(changed_ids)]
    boxed_again = [
        entry.image_id
        for entry in changed
        if state.is_active(entry.id) and any(other.id < entry.id for other in reboxed(state, entry))
    ]
    if boxed_again:
        notes.append(f"{some(boxed_again)} were added before with another box. Review asks whether they are the same.")
    given = dict.fromkeys(entry.cells["identity"] for entry in changed if "identity" in entry.cells)
    respelt = _respelt_names(state, given)
    if respelt:
        notes.append(f"Each spelling of {some(respelt)} counts as another individual.")
    reused = sorted(name for name in given if any(event.kind == EventKind.NEW for event in state.history.about(name)))
    if reused:
        notes.append(f"{some(reused)} are names that this catalogue gave, and were taken for those individuals.")
    return notes


def _encounter_notes(state: State, changed_ids: set[int]) -> list[str]:
    several_animals = []
    continued = []
    for encounter in _encounters(state, changed_ids):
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


def _respelt_names(state: State, names: Iterable[str]) -> list[str]:
    """Those of the names that differ from another only in case or punctuation, as in "Ada / ada"."""
    found = []
    for squashed in dict.fromkeys(map(squash, names)):
        spellings = dict.fromkeys(
            state.entries[each].cells["identity"] for each in state.ids_with(_squashed_name, squashed)
        )
        if len(spellings) > 1:
            found.append(" / ".join(spellings))
    return found


def _squashed_name(entry: Entry) -> str | None:
    return squash(entry.cells["identity"]) if "identity" in entry.cells else None


def _encounter_name(entry: Entry) -> str | None:
    return entry.cells.get("encounter")


def _links_ever_made(state: State, annotation_ids: Iterable[int]) -> list[Event]:
    """The tables' links on these annotations, oldest first, whether or not they are in force."""
    events = {event for each in annotation_ids for event in state.history.ever_about(each)}
    return sorted((event for event in events if event.is_link_from(Source.TABLE)), key=lambda link: link.id)


def _encounters(state: State, annotation_ids: Iterable[int]) -> list[list[Entry]]:
    """The entries of each encounter that has the name of one of these annotations' own, oldest first.

    Encounters come in the order in which their names appeared.
    """
    names = {_encounter_name(state.entries[annotation_id]) for annotation_id in annotation_ids} - {None}
    entries = [
        state.entries[each] for each in sorted(each for name in names for each in state.ids_with(_encounter_name, name))
    ]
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
