"""How a person puts a catalogue right: splitting an animal, redrawing a box, restoring a photo, and taking events back.

Each function gives the events that record the correction, and saves nothing.
"""

import json
from collections.abc import Collection, Sequence

from resight.catalogue.boxes import overlap, upright_bounds
from resight.catalogue.events import ANSWER_KINDS, Event, EventKind, Source
from resight.catalogue.state import State
from resight.data.annotation import Box
from resight.runtime.errors import InputError
from resight.runtime.union_find import UnionFind

#: The fraction of the smaller box that must lie inside the other for both to hold one animal. A box that is shifted by
#: a fifth of its width and height passes. The boxes of two animals that overlap by half do not.
MIN_REDRAWN_OVERLAP = 0.6
#: The events that a person is shown, and can revoke one by one.
REVOCABLE_KINDS = (*ANSWER_KINDS, EventKind.NAME, EventKind.NEW, EventKind.BURST, EventKind.BOX, EventKind.EXCLUDE)
#: The events that only complete another of their transaction, and so are revoked with it.
COMPANION_KINDS = (EventKind.KEPT, EventKind.SEARCH_AGAIN, EventKind.STAYS, EventKind.LEAVES)


def split(state: State, leaving: Collection[int]) -> list[Event]:
    """The events by which some annotations leave their animal, together. The rest stay whole, and keep its names."""
    first_leaving, *also_leaving = sorted(leaving)
    animal = state.graph[first_leaving]
    members = set(animal.members)
    if not set(leaving) < members:
        raise InputError("Choose some of one animal's photos, but not all.")
    staying = sorted(members.difference(leaving), key=lambda member: (member not in state.active, member))
    first_staying, *also_staying = staying
    return [
        Event(EventKind.NEGATIVE, first_leaving, first_staying),
        *(Event(EventKind.KEPT, first_staying, member) for member in also_staying),
        *(Event(EventKind.KEPT, first_leaving, member) for member in also_leaving),
        *(Event(EventKind.KEPT, first_staying, value=name.text) for name in animal.names),
        *(Event(EventKind.SEARCH_AGAIN, member) for member in sorted(leaving)),
    ]


def redraw(state: State, annotation_id: int, box: Box, other_animal: bool = False) -> list[Event]:
    """The events that give an annotation a new box, in pixels.

    It stays with its individual if the box was trimmed or widened. It leaves if the box was moved elsewhere, or if
    the person says that it holds an `other_animal`. The only photo of a given name stays, or that name would be lost.
    A frame that was set aside is restored by its new box.
    """
    old_box = upright_bounds(state.entries[annotation_id].annotation)
    moved = overlap(old_box, box) < MIN_REDRAWN_OVERLAP
    animal = state.graph[annotation_id]
    alone_under_given_name = animal.has_given_name and len(animal.members) == 1
    leaves = other_animal or (moved and not alone_under_given_name)
    return [
        Event(EventKind.LEAVES if leaves else EventKind.STAYS, annotation_id),
        Event(EventKind.BOX, annotation_id, value=json.dumps(box)),
        *restore(state, state.set_aside.keys() & {annotation_id}),
    ]


def restore(state: State, annotation_ids: Collection[int], source: Source = Source.PERSON) -> list[Event]:
    """The events that bring back annotations which were excluded or set aside."""
    exclusions = (event for event in state.events_of(EventKind.EXCLUDE) if event.a in annotation_ids)
    return [Event(EventKind.REVOKE, event.a, value=str(event.id), source=source) for event in exclusions]


def undo_burst(state: State, frame: int, source: Source = Source.PERSON) -> list[Event]:
    """The events that part all the frames of this frame's burst. What was decided about each frame itself stays."""
    events = state.events_of(EventKind.BURST)
    guessed = UnionFind((event.a, event.b) for event in events)
    undone = (event for event in events if guessed.find(event.a) == guessed.find(frame))
    return [Event(EventKind.REVOKE, event.a, event.b, str(event.id), source) for event in undone]


def last_answer(state: State) -> int | None:
    """The number of the transaction that `undo` would take back, or None if people have done nothing."""
    for event in reversed(state.events):
        if event.source == Source.PERSON:
            return event.transaction
    return None


def undo(state: State) -> list[Event]:
    """The events that take back the latest thing that a person did, with all that the model made of it."""
    transaction = last_answer(state)
    if transaction is None:
        raise InputError("There is nothing to undo.")
    undone = _events_saved(state, transaction, Source.PERSON)
    return [Event(EventKind.UNDO, undone[0].a, value=str(transaction)), *_revoke_consequences(state, undone)]


def revoke(state: State, event_id: int) -> list[Event]:
    """The events that take back one event, whoever made it and when. A split, a merge or a burst goes whole."""
    revocable = {event.id: event for event in state.events_of(*REVOCABLE_KINDS)}
    if event_id not in revocable:
        raise InputError("That decision is not in force.")
    revoked = revocable[event_id]
    if revoked.kind == EventKind.BURST:
        events = undo_burst(state, revoked.a)
        frames = state.active.keys() & set[int]().union(*(event.annotation_ids for event in events))
        return events + [Event(EventKind.SEARCH_AGAIN, frame) for frame in sorted(frames)]  # now they meet each other

    saved_with_it = _events_saved(state, revoked.transaction, revoked.source)
    companions = [event for event in saved_with_it if event.kind in COMPANION_KINDS]
    if revoked.kind == EventKind.BOX and _is_built_upon(state, revoked, companions):
        raise InputError("Later decisions on this photo rest on that box. Undo those first.")

    events = [Event(EventKind.REVOKE, revoked.a, revoked.b, str(revoked.id))]
    events += [Event(EventKind.REVOKE, value=str(companion.id)) for companion in companions]
    events += _revoke_consequences(state, [revoked, *companions])
    if revoked.kind == EventKind.NAME:  # while it had a given name, it was not compared with other named animals
        events.append(Event(EventKind.SEARCH_AGAIN, revoked.a))
    return events


def _events_saved(state: State, transaction: int, source: Source) -> list[Event]:
    """The events in force that one source saved in one transaction."""
    return [event for event in state.events if event.transaction == transaction and event.source == source]


def _is_built_upon(state: State, box: Event, companions: Sequence[Event]) -> bool:
    """Whether a person has drawn another box since or, if this one moved to another animal, has placed that."""
    kinds = [EventKind.BOX]
    if any(companion.kind == EventKind.LEAVES for companion in companions):
        kinds += [EventKind.NEW, EventKind.KEPT, *ANSWER_KINDS]
    later = (event for event in state.events_of(*kinds) if event.transaction > box.transaction)
    return any(event.source == Source.PERSON and box.a in event.annotation_ids for event in later)


def _revoke_consequences(state: State, taken_back: Sequence[Event]) -> list[Event]:
    """Revoke what the model made of the searches that these events, all of one transaction, asked for."""
    transaction = taken_back[0].transaction
    searched = {event.a for event in taken_back if event.kind in (EventKind.BOX, EventKind.SEARCH_AGAIN)}
    spared = set()
    if any(event.kind == EventKind.STAYS for event in taken_back):
        # Photos added since matched the same animal, and have no scores against the old box to be linked by again.
        spared = {entry.id for entry in state.added if entry.transaction > transaction}

    revocations = []
    for event in state.events:
        if event.source != Source.MODEL or event.transaction <= transaction or event.kind == EventKind.BURST:
            continue
        if event.annotation_ids & searched and not event.annotation_ids & spared:
            revocations.append(Event(EventKind.REVOKE, value=str(event.id), source=Source.MODEL))
    return revocations
