"""How a person puts a catalogue right: merging, splitting and renaming, redrawing a box, and taking events back.

Each function gives the events that record the correction, and saves nothing.
"""

import json
from collections.abc import Collection, Sequence

from resight.catalogue.boxes import overlap, upright_bounds
from resight.catalogue.events import ANSWER_KINDS, NAMING_KINDS, Event, EventKind, Source
from resight.catalogue.identity_graph import JOINING_KINDS, connected_to
from resight.catalogue.state import State
from resight.data.annotation import Box
from resight.data.cells import as_text, is_missing, parse_identity, parse_name
from resight.runtime.errors import InputError
from resight.runtime.union_find import UnionFind

#: The fraction of the smaller box that must lie inside the other for both to hold one animal. A box that is shifted by
#: a fifth of its width and height passes. The boxes of two animals that overlap by half do not.
MIN_REDRAWN_OVERLAP = 0.6
#: The events that a person is shown, and can revoke one by one.
REVOCABLE_KINDS = (*ANSWER_KINDS, *NAMING_KINDS, EventKind.BURST, EventKind.COPY, EventKind.BOX, EventKind.EXCLUDE)
#: The events that only complete another of their transaction, and so are revoked with it.
COMPANION_KINDS = (EventKind.KEPT, EventKind.OVERRULE, EventKind.SEARCH_AGAIN, EventKind.STAYS, EventKind.LEAVES)
MAX_NAME_LENGTH = 100


def merge(state: State, a: int, b: int, note: str = "") -> list[Event]:
    """The events by which two annotations' animals become one, whatever was said of them before."""
    first = state.graph[a]
    second = state.graph[b]
    events = [Event(EventKind.POSITIVE, a, b, note)]
    if first is second:
        return events
    events += [_overruling(state.history[each - 1]) for each in sorted(first.negatives & second.negatives)]
    if first.names and second.names:
        # The model's links may be all that holds these two photos to their names, and those cannot merge individuals.
        events += [Event(EventKind.KEPT, a, value=name.text) for name in sorted(first.names + second.names)]
    return events


def part(state: State, side: Collection[int]) -> list[Event]:
    """The events that overrule all that holds these nodes to the rest of their animal. With no nodes, there are none.

    Each name stays on the side that had it first or, if both got it at once, on the side with more of its photos.
    """
    if not side:
        return []
    animal = state.graph[next(iter(side))]
    side_nodes: set[int | str] = set(side)
    for name in animal.names:
        namings = [event for event in animal.events_of(*NAMING_KINDS) if event.value == name.text]
        earliest = [naming.a in side for naming in namings if naming.transaction == namings[0].transaction]
        if earliest and (sum(earliest), earliest[0]) > (len(earliest) / 2, False):
            side_nodes.add(name.text)

    joining = [event for event in animal.events_of(*JOINING_KINDS) if event.name or animal.holds_both(event)]
    crossing = [event for event in joining if (event.a in side_nodes) != ((event.name or event.b) in side_nodes)]
    # While they had a given name, they were not compared with other named animals.
    unnamed = sorted({event.a for event in crossing if event.kind == EventKind.NAME} & animal.entries.keys())
    overruled = [_overruling(state.history[event.id - 1]) for event in crossing]
    return overruled + [Event(EventKind.SEARCH_AGAIN, member) for member in unnamed]


def rename(state: State, annotation_id: int, name: str) -> list[Event]:
    """The events that give an annotation's animal this name. Its former names still lead to it."""
    typed = parse_name(as_text(name))
    if is_missing(typed) or parse_identity(typed) is None:
        raise InputError(f"{name!r} would be read as no name at all. Choose another.")
    if len(typed) > MAX_NAME_LENGTH:
        raise InputError(f"A name may have at most {MAX_NAME_LENGTH} characters.")
    animal = state.graph[annotation_id]
    owner = state.graph.get(typed)
    if owner and owner is not animal and owner.members:
        raise InputError(f"{typed} is another individual's name. If the two are one animal, merge them.")
    return (
        [] if typed == animal.name else [Event(EventKind.RENAME, min(animal.entries, default=animal.key), value=typed)]
    )


def split(state: State, leaving: Collection[int]) -> list[Event]:
    """The events by which some annotations leave their animal, together. The rest stay whole, and keep its names."""
    first_leaving, *also_leaving = sorted(leaving)
    animal = state.graph[first_leaving]
    members = set(animal.members)
    if not set(leaving) < members:
        raise InputError("Choose some of one animal's photos, but not all.")
    staying = sorted(members.difference(leaving), key=lambda member: (not state.is_active(member), member))
    first_staying, *also_staying = staying
    return [
        Event(EventKind.NEGATIVE, first_leaving, first_staying),
        *(Event(EventKind.KEPT, first_staying, member) for member in also_staying),
        *(Event(EventKind.KEPT, first_leaving, member) for member in also_leaving),
        *(Event(EventKind.KEPT, first_staying, value=name.text) for name in sorted(animal.names)),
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
        *restore(state, [annotation_id] if state.reason_set_aside(annotation_id) else []),
    ]


def restore(state: State, annotation_ids: Collection[int], source: Source = Source.PERSON) -> list[Event]:
    """The events that bring back annotations which were excluded or set aside."""
    exclusions = (
        event
        for each in sorted(annotation_ids)
        for event in state.history.about(each)
        if event.kind == EventKind.EXCLUDE
    )
    return [Event(EventKind.REVOKE, event.a, value=str(event.id), source=source) for event in exclusions]


def undo_burst(state: State, frame: int, source: Source = Source.PERSON) -> list[Event]:
    """The events that part all the frames of this frame's burst. What was decided about each frame itself stays."""
    events = [event for event in connected_to([frame], state.history)[1] if event.kind == EventKind.BURST]
    guessed = UnionFind((event.a, event.b) for event in events)
    undone = (event for event in events if guessed.find(event.a) == guessed.find(frame))
    return [Event(EventKind.REVOKE, event.a, event.b, str(event.id), source) for event in undone]


def last_answer(state: State, by: str | None = None) -> int | None:
    """The number of the transaction that `undo` would take back, or None if there is none."""
    return next((event.transaction for event in state.history.by_people(by)), None)


def undo(state: State, by: str | None = None) -> list[Event]:
    """The events that take back anyone's latest action, or that of `by`, and what the model made of it."""
    transaction = last_answer(state, by)
    if transaction is None:
        raise InputError("There is nothing to undo.")
    undone = _events_saved(state, transaction, Source.PERSON)
    return [Event(EventKind.UNDO, undone[0].a, value=str(transaction)), *_revoke_consequences(state, undone)]


def revoke(state: State, event_id: int) -> list[Event]:
    """The events that take back one event, whoever made it and when. A split, a merge or a burst goes whole."""
    revoked = state.history[event_id - 1] if 0 < event_id <= len(state.history) else None
    if not revoked or revoked.kind not in REVOCABLE_KINDS or not state.history.is_in_force(revoked):
        raise InputError("That decision is not in force.")
    if revoked.kind == EventKind.BURST:
        events = undo_burst(state, revoked.a)
        frames = {frame for event in events for frame in event.annotation_ids if state.is_active(frame)}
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
    saved = state.history.saved_in(transaction)
    return [event for event in saved if event.source == source and state.history.is_in_force(event)]


def _overruling(event: Event) -> Event:
    return Event(EventKind.OVERRULE, event.a, event.b, str(event.id))


def _is_built_upon(state: State, box: Event, companions: Sequence[Event]) -> bool:
    """Whether a person has drawn another box since or, if this one moved to another animal, has placed that."""
    kinds = [EventKind.BOX]
    if any(companion.kind == EventKind.LEAVES for companion in companions):
        kinds += [EventKind.NEW, EventKind.KEPT, *ANSWER_KINDS]
    later = (event for event in state.history.about(box.a) if event.transaction > box.transaction)
    return any(event.source == Source.PERSON and event.kind in kinds for event in later)


def _revoke_consequences(state: State, taken_back: Sequence[Event]) -> list[Event]:
    """Revoke what the model made of the searches that these events, all of one transaction, asked for."""
    transaction = taken_back[0].transaction
    searched = {event.a for event in taken_back if event.kind in (EventKind.BOX, EventKind.SEARCH_AGAIN)}
    # Photos added since matched the same animal, and have no scores against the old box to be linked by again.
    spares_later_photos = any(event.kind == EventKind.STAYS for event in taken_back)

    revocations = []
    for event in sorted(
        {event for each in searched for event in state.history.about(each)}, key=lambda event: event.id
    ):
        if event.source != Source.MODEL or event.transaction <= transaction or event.kind == EventKind.BURST:
            continue
        has_later_photo = any(state.entries[end].transaction > transaction for end in event.annotation_ids)
        if not (spares_later_photos and has_later_photo):
            revocations.append(Event(EventKind.REVOKE, value=str(event.id), source=Source.MODEL))
    return revocations
