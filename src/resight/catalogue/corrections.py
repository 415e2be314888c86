"""How a person puts a catalogue right: merging, splitting and renaming animals, and changing their photos.

Each function gives the events that record the correction, and saves nothing.
"""

import json
from collections.abc import Collection

from resight.catalogue.boxes import overlap, upright_bounds
from resight.catalogue.events import NAMING_KINDS, Event, EventKind, Source
from resight.catalogue.identity_graph import JOINING_KINDS, connected_to
from resight.catalogue.state import State
from resight.data.annotation import Box
from resight.data.cells import as_text, is_missing, parse_identity, parse_name
from resight.runtime.errors import InputError
from resight.runtime.union_find import UnionFind

#: The fraction of the smaller box that must lie inside the other for both to hold one animal. A box that is shifted by
#: a fifth of its width and height passes. The boxes of two animals that overlap by half do not.
MIN_REDRAWN_OVERLAP = 0.6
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


def move(state: State, leaving: Collection[int], to: int) -> list[Event]:
    """The events by which some of one animal's annotations go to that of `to`. If they are all of it, the two merge."""
    first = min(leaving, key=lambda member: (not state.is_active(member), member))
    if state.are_joined(first, to):
        raise InputError("Those are one animal already.")
    if set(leaving) >= state.graph[first].entries.keys():
        return merge(state, first, to)
    parting = split(state, leaving)
    return parting + merge(state.after(parting), first, to)


def give_side(state: State, annotation_id: int, side: str) -> list[Event]:
    """The events that say which side an annotation shows. If it was searched for as another, that is done again."""
    before = state.entries[annotation_id].given_viewpoint
    if side == before:
        return []
    events = [Event(EventKind.SIDE, annotation_id, value=side)]
    return [*events, Event(EventKind.SEARCH_AGAIN, annotation_id)] if before else events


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


def _overruling(event: Event) -> Event:
    return Event(EventKind.OVERRULE, event.a, event.b, str(event.id))
