"""The identity graph: which annotations are one animal, derived from the events in force.

Annotations and names are the nodes. Links and names join them, and a person's "different" keeps them apart. Where
events contradict each other, a person outranks a table's encounters, and those outrank the model.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from resight.catalogue.events import NAMING_KINDS, Event, EventKind, Source
from resight.runtime.union_find import UnionFind

Node = int | str  # an annotation's id, or a name
#: The events that join `a` to `b`, or to the name in their value.
JOINING_KINDS = (EventKind.POSITIVE, EventKind.NAME, EventKind.NEW, EventKind.KEPT)


class Name(NamedTuple):
    """One of an animal's names. They sort by precedence: a given name before a generated one, then older first."""

    generated: bool  # by the catalogue, as R-0001 is
    first_event: int
    text: str


@dataclass(eq=False)
class Animal:
    """Annotations that are one animal. With a name it is an individual. Without one, its annotations are unplaced."""

    members: list[int] = field(default_factory=list)  # annotation ids, with those that are excluded
    pictures: set[str] = field(default_factory=set)  # the members' `Photo.picture`
    names: list[Name] = field(default_factory=list)  # several, after a merge
    differs_from: "set[Animal]" = field(default_factory=set, repr=False)  # as a person said

    @property
    def name(self) -> str | None:
        """The name that takes precedence, or None if it has no name."""
        return min(self.names).text if self.names else None

    @property
    def has_given_name(self) -> bool:
        """Whether one of its names came from a table."""
        return any(not name.generated for name in self.names)

    def conflicts(self, other: "Animal") -> bool:
        """Whether only a person may join the two: they were told apart, named apart, or appear in one photo."""
        return self.is_stated_apart(other) or not self.pictures.isdisjoint(other.pictures)

    def is_stated_apart(self, other: "Animal") -> bool:
        """Whether a person told the two apart, or a table gave each a name."""
        return other in self.differs_from or (self.has_given_name and other.has_given_name)


class IdentityGraph:
    """The animals that some events make of some annotations. `graph[node]` is an annotation's or a name's animal.

    People's answers and all names are applied first, newest first. Then come the links within encounters, the
    bursts, and last the model's links. A link that would join two conflicting animals is not applied. It goes into
    `blocked_links`, so that a person is asked about it. A burst is only a guess, and gives way without a question.
    """

    def __init__(self, pictures: Mapping[int, str], events: Sequence[Event]) -> None:
        """`pictures` has each annotation's `Photo.picture` by its id. `events` are those in force, oldest first."""
        self.blocked_links: list[Event] = []
        self._nodes = UnionFind[Node]()
        self._animals: dict[Node, Animal] = {}  # by the root of their nodes
        for annotation_id, picture in pictures.items():
            self._animals[annotation_id] = Animal([annotation_id], {picture})
        for event in events:
            if event.kind == EventKind.LEAVES:
                self._animals[_former_box_id(event)] = Animal()

        events = with_former_boxes(events)
        first_named, last_named = _first_and_last_namings(events)
        renamed = {node: event_id for node, event_id in last_named.items() if event_id != first_named[node]}
        events = [event for event in events if not _holds_to_old_name(event, renamed)]

        self._add_names(events)
        self._apply_answers_and_names(events, last_named)
        self._apply_links(event for event in events if event.is_link_from(Source.TABLE))
        self._apply_bursts(event for event in events if event.kind == EventKind.BURST)
        redrawn = _boxes_of_unknown_animal(events)
        model_links = (event for event in events if event.is_link_from(Source.MODEL))
        self._apply_links(link for link in model_links if not _predates(link, redrawn))

    def __getitem__(self, node: Node) -> Animal:
        return self._animals[self._nodes.find(node)]

    def animals(self) -> list[Animal]:
        """The animals that have annotations, in the order of their first ones."""
        photographed = (animal for animal in self._animals.values() if animal.members)
        return sorted(photographed, key=lambda animal: min(animal.members))

    def are_joined(self, a: Node, b: Node) -> bool:
        """Whether two nodes belong to one animal."""
        return self[a] is self[b]

    def join(self, a: Node, b: Node) -> None:
        """Make two nodes' animals one. The larger absorbs the smaller."""
        larger = self._nodes.find(a)
        smaller = self._nodes.find(b)
        if len(self._animals[larger].members) < len(self._animals[smaller].members):
            larger, smaller = smaller, larger
        if not self._nodes.join(larger, smaller):
            return
        whole = self._animals[larger]
        part = self._animals.pop(smaller)
        whole.members += part.members
        whole.names += part.names
        whole.pictures |= part.pictures
        whole.differs_from |= part.differs_from
        for other in part.differs_from:
            other.differs_from.remove(part)
            other.differs_from.add(whole)

    def _add_names(self, events: Sequence[Event]) -> None:
        """Give each name a node, as an animal that has no annotations yet."""
        given = {event.value for event in events if event.kind == EventKind.NAME}
        for event in events:
            if event.kind in NAMING_KINDS and event.value not in self._animals:
                name = Name(generated=event.value not in given, first_event=event.id, text=event.value)
                self._animals[event.value] = Animal(names=[name])

    def _apply_answers_and_names(self, events: Sequence[Event], last_named: Mapping[int, int]) -> None:
        """Apply them newest first, so that of two that contradict each other the later holds."""
        for event in reversed(events):
            if event.kind == EventKind.NEGATIVE:
                self._keep_apart(self[event.a], self[event.b])
            elif event.kind == EventKind.POSITIVE and event.source != Source.PERSON:
                continue
            elif event.kind in JOINING_KINDS:
                self._join_unless_overruled(event, last_named)

    def _keep_apart(self, first: Animal, second: Animal) -> None:
        if first is not second:
            first.differs_from.add(second)
            second.differs_from.add(first)

    def _join_unless_overruled(self, event: Event, last_named: Mapping[int, int]) -> None:
        other = event.b or event.value
        if self._nodes.find(other) not in self._animals:  # a name lapses with the last event that gave it
            return
        first = self[event.a]
        second = self[other]
        if first is second or second in first.differs_from:
            return
        named_apart_since = first.has_given_name and second.has_given_name and _predates(event, last_named)
        if not named_apart_since:
            self.join(event.a, other)
        elif event.kind == EventKind.POSITIVE:
            self.blocked_links.append(event)

    def _apply_bursts(self, events: Iterable[Event]) -> None:
        """A burst also gives way where its own frames were matched with two boxes of one photo.

        Boxes that are joined only by way of several bursts part none of them. Nothing would say which is at fault, and
        most likely none is: the detector has given one animal two boxes, and a person has said so.
        """
        events = list(events)
        frames = {frame for event in events for frame in (event.a, event.b)}
        stated = {animal: frozenset(animal.pictures) for animal in {self[frame] for frame in frames}}
        pictures = {frame: stated[self[frame]] for frame in frames}
        bursts = UnionFind[int]()  # `pictures` has those of each burst so far, under its root
        for event in events:
            first = pictures[bursts.find(event.a)]
            second = pictures[bursts.find(event.b)]
            if first.isdisjoint(second) and not self[event.a].is_stated_apart(self[event.b]):
                self.join(event.a, event.b)
                bursts.join(event.a, event.b)
                pictures[bursts.find(event.a)] = first | second

    def _apply_links(self, links: Iterable[Event]) -> None:
        for link in links:
            first = self[link.a]
            second = self[link.b]
            if first is not second and first.conflicts(second):
                self.blocked_links.append(link)
            else:
                self.join(link.a, link.b)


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


def _holds_to_old_name(event: Event, renamed: Mapping[int, int]) -> bool:
    """Whether the event ties an annotation to the individual from which a later table has moved it."""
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
