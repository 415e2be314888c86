"""A catalogue's log of events, indexed so that adding to it and asking about one annotation stay quick as it grows."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import copy
from itertools import chain, count
from operator import attrgetter
from typing import overload

from immutables import Map

from resight.catalogue.events import ENDING_KINDS, NAMING_KINDS, Event, EventKind, Source

Node = int | str  # an annotation's id, or a name
#: The latest events are kept apart from the others, so that adding one copies at most so many.
MAX_RECENT = 500
#: Events of these kinds are few, and are indexed by their kind too.
RARE_KINDS = (EventKind.LEAVES, EventKind.DEPLOYMENT, EventKind.TRAITS)


class Log(Sequence[Event]):
    """Every event, oldest first, with those that were taken back. It never changes: `with_more` gives another."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._earlier: tuple[Event, ...] = ()
        self._recent: tuple[Event, ...] = ()
        self._about = Map[Hashable, Sequence[Event]]()  # by node, and by rare kind
        self._endings = Map[int, Sequence[Event]]()  # by the id of the event that they end
        self._undone: frozenset[int] = frozenset()  # transactions
        self._names_used = Map[str, None]()  # in lower case
        self._first_free = 1  # the number of the first generated name that was never used
        self._last_by: dict[str | None, int] = {}  # the id of each person's latest event, and under None anyone's
        self._take_in(tuple(events))

    def with_more(self, events: Iterable[Event]) -> "Log":
        """The log with these events at its end. They must have their ids."""
        longer = copy(self)
        longer._take_in(tuple(events))
        return longer

    def is_in_force(self, event: Event) -> bool:
        """Whether the event still holds: it was not undone, revoked or overruled."""
        if event.transaction in self._undone or event.kind == EventKind.UNDO:
            return False
        return event.id not in self._endings or not self.endings_of(event)

    def endings_of(self, event: Event) -> list[Event]:
        """The events by which this one is revoked or overruled. A revocation counts unless it was undone."""
        return [
            ending
            for ending in self._endings.get(event.id, ())
            if (
                self.is_in_force(ending)
                if ending.kind == EventKind.OVERRULE
                else ending.transaction not in self._undone
            )
        ]

    def ever_about(self, topic: Node | EventKind) -> Sequence[Event]:
        """The events on an annotation or a name, or of one of the `RARE_KINDS`, oldest first, in force or not."""
        return self._about.get(_key_of(topic), ())

    def about(self, topic: Node | EventKind) -> list[Event]:
        """Those of them that are in force."""
        return [event for event in self.ever_about(topic) if self.is_in_force(event)]

    def saved_in(self, transaction: int) -> list[Event]:
        """The events of one transaction, in force or not."""
        start = bisect_left(self, transaction, key=attrgetter("transaction"))
        return self[start : bisect_right(self, transaction, key=attrgetter("transaction"))]

    def target_of(self, ending: Event) -> Event:
        """The event that a `REVOKE` or an `OVERRULE` ends."""
        return self[ending.target - 1]

    def affected_by(self, event: Event) -> Iterator[Event]:
        """The event, and all those that it may bring into force or put out of it."""
        yield event
        if event.kind == EventKind.UNDO:
            for undone in self.saved_in(event.target):
                if undone.kind != EventKind.UNDO:
                    yield from self.affected_by(undone)
        elif event.kind in ENDING_KINDS:
            yield from self.affected_by(self.target_of(event))

    def by_people(self, by: str | None = None) -> Iterator[Event]:
        """The events in force that a person saved, or the person `by`, newest first."""
        for event_id in range(self._last_by.get(by, 0), 0, -1):
            event = self[event_id - 1]
            if event.source == Source.PERSON and by in (None, event.by) and self.is_in_force(event):
                yield event

    def latest_by(self, by: str) -> Event | None:
        """The last event that this person saved, in force or not."""
        return self[self._last_by[by] - 1] if by in self._last_by else None

    def free_names(self) -> Iterator[str]:
        """The names R-0001, R-0002 and so on, without any that was ever used, even by an event that was taken back."""
        names = map(_generated_name, count(self._first_free))
        return (name for name in names if name.casefold() not in self._names_used)

    def __len__(self) -> int:
        return len(self._earlier) + len(self._recent)

    def __iter__(self) -> Iterator[Event]:
        return chain(self._earlier, self._recent)

    @overload
    def __getitem__(self, position: int) -> Event: ...
    @overload
    def __getitem__(self, position: slice) -> list[Event]: ...
    def __getitem__(self, position: int | slice) -> Event | list[Event]:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        position = range(len(self))[position]
        return self._earlier[position] if position < len(self._earlier) else self._recent[position - len(self._earlier)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def _take_in(self, events: tuple[Event, ...]) -> None:
        """Add events to a log that nothing else knows yet. Every field is replaced, since other logs may share it."""
        self._recent += events
        if len(self._recent) > MAX_RECENT:
            self._earlier += self._recent
            self._recent = ()

        about = defaultdict[Hashable, list[Event]](list)
        endings = defaultdict[int, list[Event]](list)
        self._last_by = dict(self._last_by)
        for event in events:
            for topic in (event.a, event.b, event.name):
                if topic:
                    about[topic].append(event)
            if event.kind in RARE_KINDS:
                about[_key_of(event.kind)].append(event)
            elif event.kind in ENDING_KINDS:
                endings[event.target].append(event)
            elif event.kind == EventKind.UNDO:
                self._undone |= {event.target}
            if event.source == Source.PERSON:
                self._last_by[None] = self._last_by[event.by] = event.id
        self._about = self._about.update({key: [*self._about.get(key, ()), *more] for key, more in about.items()})
        self._endings = self._endings.update(
            {key: [*self._endings.get(key, ()), *more] for key, more in endings.items()}
        )

        named = (event.value.casefold() for event in events if event.kind in NAMING_KINDS)
        self._names_used = self._names_used.update(dict.fromkeys(named))
        while _generated_name(self._first_free).casefold() in self._names_used:
            self._first_free += 1


def _key_of(topic: Node | EventKind) -> Hashable:
    """A kind equals its text, which may be an animal's name too."""
    return (topic,) if isinstance(topic, EventKind) else topic


def _generated_name(number: int) -> str:
    return f"R-{number:04}"
