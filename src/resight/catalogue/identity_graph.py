"""The identity graph: which annotations are one animal, derived from the events in force.

Annotations and names are the nodes. Links and names join them, and a person's "different" keeps them apart. Where
events contradict each other, a person outranks a table's encounters, and those outrank the model.

An animal depends only on the nodes that joining events connect to it. So after a change, `connected_to` finds the few
nodes that it can affect, and `derive_animals` is run again on those alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from resight.catalogue.animal import Animal, Name, Origin
from resight.catalogue.events import NAMING_KINDS, Event, EventKind, Source
from resight.catalogue.log import Log, Node
from resight.catalogue.records import Entry
from resight.runtime.union_find import UnionFind

#: The events that join `a` to `b`, or to the name in their value.
JOINING_KINDS = frozenset((EventKind.POSITIVE, EventKind.KEPT, EventKind.BURST, EventKind.COPY, *NAMING_KINDS))


class Joining:
    """Animals that are being joined. `joining[node]` is a node's animal so far."""

    def __init__(self, starting_animal: Callable[[Node], Animal]) -> None:
        """`starting_animal` gives the animal of a node that has not been met yet. That animal may then be changed."""
        self._starting_animal = starting_animal
        self.by_node: dict[Node, Animal] = {}

    @classmethod
    def starting_from(cls, graph: Mapping[Node, Animal]) -> "Joining":
        """For trying out joins among a state's animals, which stay as they are."""

        def copy_of(node: Node) -> Animal:
            animal = graph[node]
            return Animal(list(animal.nodes), set(animal.pictures), list(animal.names), set(animal.negatives))

        return cls(copy_of)

    def __getitem__(self, node: Node) -> Animal:
        if node not in self.by_node:
            animal = self._starting_animal(node)
            self.by_node.update(dict.fromkeys(animal.nodes, animal))
        return self.by_node[node]

    def join(self, a: Node, b: Node) -> None:
        """Make two nodes' animals one. The larger absorbs the smaller."""
        whole = self[a]
        part = self[b]
        if whole is part:
            return
        if len(whole.nodes) < len(part.nodes):
            whole, part = part, whole
        whole.nodes += part.nodes
        whole.names += part.names
        whole.pictures |= part.pictures
        whole.negatives |= part.negatives
        self.by_node.update(dict.fromkeys(part.nodes, whole))

    def join_unless_reserved(self, a: Node, b: Node) -> bool:
        """Join as the model may, which merges no individuals and overrules nobody. Returns whether it did."""
        first = self[a]
        second = self[b]
        if first is second or (first.names and second.names) or first.conflicts(second):
            return False
        self.join(a, b)
        return True


def connected_to(nodes: Iterable[Node], log: Log) -> tuple[set[Node], list[Event]]:
    """The nodes that joining events connect to these, and the events that `derive_animals` needs for them."""
    found = set(nodes)
    events = set(log.about(EventKind.LEAVES))  # they decide where the far end of a "different" is
    waiting = list(found)
    while waiting:
        for event in log.about(waiting.pop()):
            events.add(event)
            if event.kind in JOINING_KINDS:
                ends = {event.a, event.b or event.value} - found
                found |= ends
                waiting += ends
    return found, sorted(events, key=attrgetter("id"))


def derive_animals(entries: Mapping[int, Entry], events: Sequence[Event]) -> dict[Node, Animal]:
    """The animal of each of these annotations, and of their names. `events` are those in force on them, oldest first.

    People's answers and all names are applied first, newest first. Then come the copies and the links within
    encounters, the bursts, and last the model's links. A link that would join two conflicting animals is not applied.
    It is blocked, so that a person is asked about it. A burst is only a guess, and gives way without a question.
    """
    excluded = {event.a for event in events if event.kind == EventKind.EXCLUDE}  # an exclusion outlasts the box
    former_boxes = {_former_box_id(event) for event in events if event.kind == EventKind.LEAVES and event.a in entries}
    events = with_former_boxes(events)
    first_named, last_named = _first_and_last_namings(events)
    renamed = {node: event_id for node, event_id in last_named.items() if event_id != first_named[node]}
    applying = (
        [event for event in events if not _holds_to_old_name(event, renamed, last_named)] if last_named else events
    )
    names = _names_in(applying)

    def starting_animal(node: Node) -> Animal:
        if isinstance(node, str):
            return Animal([node], names=[names[node]])
        return Animal([node], {entries[node].photo.picture} if node > 0 else set())

    joining = Joining(starting_animal)
    nodes: list[Node] = [*entries, *former_boxes, *names]
    joining.by_node.update({node: starting_animal(node) for node in nodes})
    blocked = _apply_answers_and_names(joining, applying, last_named)
    certain = (event for event in applying if event.kind == EventKind.COPY or event.is_link_from(Source.TABLE))
    blocked += _apply_links(joining, certain)
    bursts = [event for event in applying if event.kind == EventKind.BURST]
    _apply_bursts(joining, bursts)
    redrawn = _boxes_of_unknown_animal(applying)
    links = (event for event in applying if event.is_link_from(Source.MODEL) and not _predates(event, redrawn))
    blocked += _apply_links(joining, links)

    graph = joining.by_node
    _fill_in(graph, entries, excluded, events)
    _fill_in_bursts(graph, bursts)
    for link in blocked:
        for animal in {graph[link.a], graph[link.b]}:
            animal.blocked_links = [*animal.blocked_links, link]
    return graph


def _names_in(events: Sequence[Event]) -> dict[str, Name]:
    """Each name that an event in force still gives."""
    namings = [event for event in events if event.kind in NAMING_KINDS]
    given = {event.value for event in namings if event.kind == EventKind.NAME}
    names = {}
    for event in namings:
        is_given = event.value in given
        if event.kind == EventKind.RENAME:
            names[event.value] = Name(Origin.CHOSEN, -event.id, event.value, is_given)
        elif event.value not in names:
            names[event.value] = Name(Origin.GIVEN if is_given else Origin.GENERATED, event.id, event.value, is_given)
    return names


def _apply_answers_and_names(joining: Joining, events: Sequence[Event], last_named: Mapping[int, int]) -> list[Event]:
    """Apply them newest first, so that of two that contradict each other the later holds. Returns the blocked links."""
    blocked = []
    for event in reversed(events):
        if event.kind == EventKind.NEGATIVE:
            for end in joining.by_node.keys() & {event.a, event.b}:  # the other may be beyond these annotations
                joining[end].negatives.add(event.id)
            continue
        is_answer = event.kind == EventKind.POSITIVE and event.source == Source.PERSON
        other = event.b or event.value
        if not (is_answer or event.kind == EventKind.KEPT or event.name) or other not in joining.by_node:
            continue  # a name lapses with the last event that gave it
        first = joining[event.a]
        second = joining[other]
        if first is second or first.differs_from(second):
            continue
        named_apart_since = first.has_given_name and second.has_given_name and _predates(event, last_named)
        if not named_apart_since:
            joining.join(event.a, other)
        elif is_answer:
            blocked.append(event)
    return blocked


def _apply_bursts(joining: Joining, events: Sequence[Event]) -> None:
    """A burst also gives way where its own frames were matched with two boxes of one photo.

    Boxes that are joined only by way of several bursts part none of them. Nothing would say which is at fault, and
    most likely none is: the detector has given one animal two boxes, and a person has said so.
    """
    frames = {frame for event in events for frame in (event.a, event.b)}
    stated = {animal: frozenset(animal.pictures) for animal in {joining[frame] for frame in frames}}
    pictures = {frame: stated[joining[frame]] for frame in frames}
    bursts = UnionFind[int]()  # `pictures` has those of each burst so far, under its root
    for event in events:
        first = pictures[bursts.find(event.a)]
        second = pictures[bursts.find(event.b)]
        if first.isdisjoint(second) and not joining[event.a].is_stated_apart(joining[event.b]):
            joining.join(event.a, event.b)
            bursts.join(event.a, event.b)
            pictures[bursts.find(event.a)] = first | second


def _apply_links(joining: Joining, links: Iterable[Event]) -> list[Event]:
    """Returns those that are blocked."""
    blocked = []
    for link in links:
        first = joining[link.a]
        second = joining[link.b]
        if first is not second and first.conflicts(second):
            blocked.append(link)
        else:
            joining.join(link.a, link.b)
    return blocked


def _fill_in(
    graph: Mapping[Node, Animal], entries: Mapping[int, Entry], excluded: set[int], events: Sequence[Event]
) -> None:
    """Give each animal its members, their entries and its events."""
    members = defaultdict[Animal, list[int]](list)
    for annotation_id in sorted(entries):
        members[graph[annotation_id]].append(annotation_id)
    for animal, ids in members.items():
        animal.members = ids
        animal.entries = {member: entries[member] for member in ids if member not in excluded}
    for event in events:
        first = graph.get(event.a)
        second = graph.get(event.b)
        if first:
            first.events.append(event)
        if second and second is not first:
            second.events.append(event)


def _fill_in_bursts(graph: Mapping[Node, Animal], events: Sequence[Event]) -> None:
    """Give each animal its bursts. Frames that a person or a table has given to another animal are no part of one."""
    guessed = UnionFind((event.a, event.b) for event in events)
    bursts = defaultdict[tuple[int, Animal], list[int]](list)
    for frame in sorted({frame for event in events for frame in (event.a, event.b)}):
        if frame in graph[frame].entries:
            bursts[guessed.find(frame), graph[frame]].append(frame)
    for (_, animal), burst in bursts.items():
        if len(burst) > 1:
            animal.bursts |= dict.fromkeys(burst, burst)


def with_former_boxes(events: Sequence[Event]) -> list[Event]:
    """The events, in order, with those on a box that has since moved to another animal pointed at a stand-in.

    What was decided on the old box is still true of the animal that it held. So the stand-in keeps that animal's
    other photos together, under their name, while the annotation starts afresh. It is a member of no animal.
    """
    stand_ins: dict[int, int] = {}
    newest_first = []
    for event in reversed(events):
        if event.a in stand_ins or event.b in stand_ins:
            a = stand_ins.get(event.a, event.a)
            b = stand_ins.get(event.b, event.b)
            newest_first.append(event._replace(a=a, b=b))
        else:
            newest_first.append(event)
        if event.kind == EventKind.LEAVES:
            stand_ins[event.a] = _former_box_id(event)
    return newest_first[::-1]


def _former_box_id(leaves: Event) -> int:
    """The node that stands in for the box which a `LEAVES` event ended. It is negative, so no annotation has it."""
    return -leaves.id


def _first_and_last_namings(events: Sequence[Event]) -> tuple[dict[int, int], dict[int, int]]:
    """For each annotation that a table named, the id of its first `NAME` event, and that of its last."""
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for event in events:
        if event.kind == EventKind.NAME:
            first.setdefault(event.a, event.id)
            last[event.a] = event.id
    return first, last


def _holds_to_old_name(event: Event, renamed: Mapping[int, int], last_named: Mapping[int, int]) -> bool:
    """Whether the event ties an annotation to the individual, or the name, from which a later table has moved it."""
    if event.kind == EventKind.RENAME:
        return _predates(event, last_named)
    return event.kind in (EventKind.NAME, EventKind.KEPT) and _predates(event, renamed)


def _boxes_of_unknown_animal(events: Sequence[Event]) -> dict[int, int]:
    """By annotation, the id of its latest `BOX` event that does not say which animal the box holds.

    Earlier releases saved boxes like that. Such a box may hold another animal, so it ends the model's older links.
    """
    stated = {event.transaction for event in events if event.kind in (EventKind.STAYS, EventKind.LEAVES)}
    return {event.a: event.id for event in events if event.kind == EventKind.BOX and event.transaction not in stated}


def _predates(event: Event, changes: Mapping[int, int]) -> bool:
    """Whether the event is older than a change to either of its annotations. `changes` has event ids by annotation."""
    return event.id < max(changes.get(event.a, 0), changes.get(event.b, 0))
