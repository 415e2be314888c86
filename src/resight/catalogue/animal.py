"""An animal: the annotations that the identity graph has joined, and what follows from those alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.records import Entry
from resight.data.times import posix_seconds
from resight.model.likeness import Profile, Sighting
from resight.runtime.union_find import UnionFind


class Origin(IntEnum):
    """Where a name came from, in the order of precedence."""

    CHOSEN = 0  # by a person, who renamed the individual
    GIVEN = 1  # by a table
    GENERATED = 2  # by the catalogue, as R-0001 is


class Name(NamedTuple):
    """One of an animal's names. They sort by precedence."""

    origin: Origin
    order: int  # of chosen names the newest is first, and of the others the oldest
    text: str
    is_given: bool  # whether a table uses it, as it may a chosen one


@dataclass(eq=False)
class Animal:
    """Annotations that are one animal. With a name it is an individual. Without one, its annotations are unplaced.

    States share the animals that have not changed between them, so a state's animals must never be changed.
    """

    nodes: list[int | str]  # annotation ids, names, and the negative ids that stand in for former boxes
    pictures: set[str] = field(default_factory=set)  # the members' `Photo.picture`
    names: list[Name] = field(default_factory=list)  # several, after a merge
    negatives: set[int] = field(default_factory=set)  # the ids of the answers "different" on it

    # These are filled in once all is joined.
    members: Sequence[int] = ()  # annotation ids in order, with those that are excluded
    entries: dict[int, Entry] = field(default_factory=dict)  # of the members that are neither excluded nor set aside
    events: list[Event] = field(default_factory=list)  # those in force on its nodes, oldest first
    bursts: dict[int, list[int]] = field(default_factory=dict)  # for each frame that is in one, the ids of all of it
    blocked_links: Sequence[Event] = ()  # that would have joined it to an animal with which it conflicts

    @property
    def name(self) -> str | None:
        """The name that takes precedence, or None if it has no name."""
        return min(self.names).text if self.names else None

    @property
    def has_given_name(self) -> bool:
        """Whether one of its names came from a table."""
        return any(name.is_given for name in self.names)

    @property
    def key(self) -> int:
        """The id of its first annotation."""
        return self.members[0]

    def differs_from(self, other: "Animal") -> bool:
        """Whether a person told the two apart."""
        return other is not self and not self.negatives.isdisjoint(other.negatives)

    def is_stated_apart(self, other: "Animal") -> bool:
        """Whether a person told the two apart, or a table gave each a name."""
        return self.differs_from(other) or (self.has_given_name and other.has_given_name)

    def conflicts(self, other: "Animal") -> bool:
        """Whether only a person may join the two: they were told apart, named apart, or appear in one photo."""
        return self.is_stated_apart(other) or not self.pictures.isdisjoint(other.pictures)

    def events_of(self, *kinds: EventKind) -> list[Event]:
        """Its events of these kinds, oldest first."""
        return [event for event in self.events if event.kind in kinds]

    def holds_both(self, event: Event) -> bool:
        """Whether both annotations of the event are this animal's."""
        return event.a in self._node_set and event.b in self._node_set

    @cached_property
    def encounters(self) -> UnionFind[int]:
        """Its annotation ids, joined where a table put them in one encounter."""
        links = (event for event in self.events if event.is_link_from(Source.TABLE) and self.holds_both(event))
        return UnionFind((link.a, link.b) for link in links)

    @cached_property
    def visits(self) -> UnionFind[int]:
        """Its annotation ids, joined where they are of one encounter, one burst or one picture."""
        edges = [(burst[0], frame) for frame, burst in self.bursts.items()]
        for event in self.events:
            if (event.kind == EventKind.COPY or event.is_link_from(Source.TABLE)) and self.holds_both(event):
                edges.append((event.a, event.b))
        return UnionFind(edges)

    @cached_property
    def sightings(self) -> dict[int, Sighting]:
        """When, where and from which side each active member was seen."""
        return {
            member: Sighting(self.visits.find(member), entry.given_viewpoint, posix_seconds(entry.time), entry.place)
            for member, entry in self.entries.items()
        }

    @cached_property
    def visit_count(self) -> int:
        """How many visits its active members are of."""
        return len(set(map(self.visits.find, self.entries)))

    @cached_property
    def profile(self) -> Profile:
        """What `likeness` needs to know of it."""
        return Profile.of(self.sightings.values())

    @cached_property
    def _node_set(self) -> set[int | str]:
        return set(self.nodes)
