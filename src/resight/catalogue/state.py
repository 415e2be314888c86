"""A catalogue at one revision, with its animals.

A state never changes, and touches no file. So policy can try events out with `State.after`, and tests can build a state
by hand. One that is built by hand, or read from the database, derives everything from its log. One that follows from
another derives again only what the change can affect, so an answer takes as long in a large catalogue as in a small
one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from immutables import Map

from resight.catalogue.animal import Animal
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.identity_graph import connected_to, derive_animals
from resight.catalogue.lineage import Lineage
from resight.catalogue.log import Log, Node
from resight.catalogue.records import AdoptedModel, Entry, Scores, Search, SearchOutcome, SearchResults
from resight.runtime.garbage import collection_paused

Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class State:
    """Everything that a catalogue had stored at one revision."""

    revision: int  # the number of the latest transaction
    model: AdoptedModel
    added: Sequence[Entry] = ()  # as their tables gave them, in the order of their ids
    history: Log = field(default_factory=Log)
    searches: Map[str, Search] = field(default_factory=Map)  # by search key. They are the present model's
    scores: Scores = field(default_factory=Scores)  # and so are these

    # The next state

    def at_revision(self, revision: int) -> "State":
        """The state as it would be once that transaction has begun."""
        return self._next(revision=revision)

    def after(self, events: Iterable[Event]) -> "State":
        """The state as it would be with these events added to its latest transaction."""
        first_id = len(self.history) + 1
        numbered = [event._replace(id=n, transaction=self.revision) for n, event in enumerate(events, first_id)]
        if not numbered:
            return self
        history = self.history.with_more(numbered)
        affected = [each for event in numbered for each in history.affected_by(event)]
        for moved in [event.a for event in affected if event.kind == EventKind.LEAVES]:
            affected += history.ever_about(moved)  # their ends move to the former box, or back
        return self._next(
            {node for event in affected for node in (event.a, event.b, event.name) if node}, history=history
        )

    def with_entries(self, entries: Sequence[Entry]) -> "State":
        """The state as it would be with these annotations added, or in the place of those with the same ids."""
        added = list(self.added)
        for entry in entries:
            added[entry.id - 1 : entry.id] = [entry]
        return self._next({entry.id for entry in entries}, added=added)

    def with_results(self, results: SearchResults) -> "State":
        """The state as it would be with these searches and scores added."""
        searched = {search.search_key: search for search in results.searches}
        keys = {key for score in results.scores for key in (score.query, score.candidate)}
        keys |= {search.query for search in results.searches}
        ids = {annotation_id for key in keys if (annotation_id := self.id_of(key))}
        return self._next(
            searched=ids, searches=self.searches.update(searched), scores=self.scores.with_more(results.scores)
        )

    def _next(self, touched: Collection[Node] = (), searched: Collection[int] = (), **fields: Any) -> "State":
        """A state with other fields: other events or entries for the `touched`, other results for the `searched`."""
        state = replace(self, **fields)
        nodes, events = connected_to(touched, state.history) if touched else (set(), [])
        renewed = {node: state._entry(node) for node in nodes if isinstance(node, int)}
        outdated = [entry for entry in renewed.values() if entry != self.entries.get(entry.id)]
        entries = (
            self.entries | {entry.id: entry for entry in sorted(outdated, key=_id_of)} if outdated else self.entries
        )
        with self.graph.mutate() as graph:
            for lapsed_name in nodes - renewed.keys():
                graph.pop(lapsed_name, None)
            graph.update(derive_animals({node: entries[node] for node in renewed}, events))

        changed = set(renewed)
        for entry in outdated:
            changed |= self._scored_with(entry.id)  # under a search key that may have lapsed
        changed |= {member for other in [*searched, *changed - renewed.keys()] for member in self.graph[other].members}
        vars(state).update(entries=entries, graph=graph.finish(), lineage=self.lineage.after(changed))  # as if cached
        return state

    def _scored_with(self, annotation_id: int) -> set[int]:
        scores = self.scores.involving(self.entries[annotation_id].search_key) if annotation_id in self.entries else ()
        return {other for score in scores for key in (score.query, score.candidate) if (other := self.id_of(key))}

    # Values that are kept up from state to state

    @cached_property
    def lineage(self) -> Lineage:
        """How it follows from earlier states. If one member of an animal has changed, all of them count as changed."""
        return Lineage()

    def kept_up(self, key: Hashable, update: Callable[[Value, Collection[int]], Value], empty: Value) -> Value:
        """A value that is derived from the annotations. `update` gives it from an earlier one, and the changed ids."""
        value, changed = self.lineage.recall(key) or (empty, self.entries.keys())
        if changed:
            with collection_paused():
                value = update(value, changed)
            self.lineage.keep(key, value)
        return value

    def ids_where(self, holds: Callable[["State", int], bool]) -> frozenset[int]:
        """The ids of the annotations of which this holds. It may depend only on their animal and its searches."""

        def update(ids: frozenset[int], changed: Collection[int]) -> frozenset[int]:
            return ids.difference(changed).union(each for each in changed if holds(self, each))

        return self.kept_up(holds, update, frozenset())

    def column(self, compute: Callable[..., float], dtype: type, *arguments: Hashable) -> np.ndarray:
        """`compute(state, annotation_id, *arguments)` for each annotation, with the id k in row k - 1.

        It may depend only on what a condition of `ids_where` may.
        """

        def update(column: np.ndarray, changed: Collection[int]) -> np.ndarray:
            column = np.concatenate([column, np.zeros(len(self.entries) - len(column), dtype)])
            column[np.fromiter(changed, int) - 1] = [compute(self, each, *arguments) for each in changed]
            return column

        return self.kept_up((compute, arguments), update, np.zeros(0, dtype))

    def ids_with(self, key_of: Callable[[Entry], Hashable], key: Hashable) -> list[int]:
        """The ids of the annotations that have this key, in order. `key_of` gives None for one that has none."""
        return [each for each in self.index(key_of).get(key, ()) if key_of(self.entries[each]) == key]

    def index(self, key_of: Callable[[Entry], Hashable]) -> Mapping[Any, Sequence[int]]:
        """Under each key, the ids of the annotations that have it, and perhaps of some that had it once."""

        def update(index: Map[Any, Sequence[int]], changed: Collection[int]) -> Map[Any, Sequence[int]]:
            found = defaultdict[Hashable, list[int]](list)
            for annotation_id in sorted(changed):
                found[key_of(self.entries[annotation_id])].append(annotation_id)
            found.pop(None, None)
            return index.update(
                {key: sorted({*index[key], *ids}) if key in index else ids for key, ids in found.items()}
            )

        return self.kept_up(key_of, update, Map())

    # One annotation or animal

    @cached_property
    def entries(self) -> dict[int, Entry]:
        """Every annotation by its id, in order, with the redrawn boxes, sides and search requests that are in force."""
        altered = {event.a for event in self.events_of(EventKind.BOX, EventKind.SIDE, EventKind.SEARCH_AGAIN)}
        return {entry.id: self._entry(entry.id) if entry.id in altered else entry for entry in self.added}

    def _entry(self, annotation_id: int) -> Entry:
        entry = self.added[annotation_id - 1]
        for event in self.history.about(annotation_id):
            if event.kind == EventKind.BOX:
                entry = replace(entry, redrawn=event.box)
            elif event.kind == EventKind.SIDE:
                entry = replace(entry, side=event.value)
            elif event.kind == EventKind.SEARCH_AGAIN:
                entry = replace(entry, search_request=event.id)
        return entry

    @cached_property
    def graph(self) -> Map[Node, Animal]:
        """The identity graph: the animal of each annotation id, and of each name."""
        with collection_paused():
            return Map(derive_animals(self.entries, self.events))

    def are_joined(self, a: Node, b: Node) -> bool:
        """Whether two nodes belong to one animal."""
        return self.graph[a] is self.graph[b]

    def is_active(self, annotation_id: int) -> bool:
        """Whether the annotation is neither excluded nor set aside."""
        return annotation_id in self.graph[annotation_id].entries

    def reason_set_aside(self, annotation_id: int) -> str | None:
        """Why a frame or a box was set aside as it was added. None if it was not, or has been restored."""
        if self.is_active(annotation_id):
            return None
        exclusions = (event for event in self.history.about(annotation_id) if event.kind == EventKind.EXCLUDE)
        return next((event.value for event in exclusions if event.source == Source.TABLE), None)

    def burst_of(self, annotation_id: int) -> list[int]:
        """The ids of the frames of the annotation's burst, in order. Empty if it is in none."""
        return self.graph[annotation_id].bursts.get(annotation_id, [])

    def id_of(self, search_key: str) -> int | None:
        """The id of the annotation that has this search key, or None if that has lapsed."""
        ids = self._by_search_key.get(search_key)
        return ids[0] if ids and self.entries[ids[0]].search_key == search_key else None

    @cached_property
    def _by_search_key(self) -> Mapping[str, Sequence[int]]:
        return self.index(_search_key_of)

    def outcome(self, annotation_id: int) -> SearchOutcome | None:
        """How the annotation's search ended, or None if it has had none under its present search key."""
        search = self.searches.get(self.entries[annotation_id].search_key)
        return search.outcome if search else None

    def best_frames(self, annotation_id: int) -> list[int]:
        """The ids of the frames by which this annotation's burst was searched for. Empty if it is in no burst."""
        searched = (SearchOutcome.COMPLETE, SearchOutcome.NO_PATTERN)
        return [frame for frame in self.burst_of(annotation_id) if self.outcome(frame) in searched]

    def _is_unsearched(self, annotation_id: int) -> bool:
        outcome = self.outcome(annotation_id)
        lacks_search = outcome is None or (outcome == SearchOutcome.IN_BURST and not self.best_frames(annotation_id))
        return lacks_search and self.is_active(annotation_id)

    def _is_passed_over(self, annotation_id: int) -> bool:
        return self.outcome(annotation_id) == SearchOutcome.PHOTO_LOST

    @cached_property
    def unsearched(self) -> frozenset[int]:
        """The ids of the active annotations that have no search under their present search key.

        The search for a burst's best frames counts for its other frames too, as long as one of those is in the burst.
        """
        return self.ids_where(State._is_unsearched)

    @property
    def passed_over(self) -> frozenset[int]:
        """The ids of the annotations that searches went on without, because their photos were lost."""
        return self.ids_where(State._is_passed_over)

    # The whole catalogue. These take time in proportion to its size, so answering and adding do without them.

    @cached_property
    def events(self) -> list[Event]:
        """The events in force, oldest first."""
        return list(filter(self.history.is_in_force, self.history))

    def events_of(self, *kinds: EventKind) -> list[Event]:
        """The events in force that are of these kinds, oldest first."""
        return [event for event in self.events if event.kind in kinds]

    @cached_property
    def animals(self) -> list[Animal]:
        """The animals that have active annotations, in the order of their first ones."""
        return self.animals_of(self.entries)

    def animals_of(self, annotation_ids: Iterable[int]) -> list[Animal]:
        """The same, of some annotations."""
        animals = set(map(self.graph.__getitem__, annotation_ids))
        return sorted((animal for animal in animals if animal.entries), key=lambda animal: animal.key)

    @cached_property
    def active(self) -> dict[int, Entry]:
        """The `entries` that are neither excluded nor set aside."""
        return {entry.id: entry for entry in self.entries.values() if self.is_active(entry.id)}

    @cached_property
    def set_aside(self) -> dict[int, str]:
        """The `reason_set_aside` of each annotation that has one, by its id."""
        return {event.a: event.value for event in self.events_of(EventKind.EXCLUDE) if event.source == Source.TABLE}

    @cached_property
    def unplaced(self) -> list[int]:
        """The ids of the active annotations that have no individual yet."""
        return [member for animal in self.animals if not animal.names for member in animal.entries]


def once_per_state(compute: Callable[[State, *Arguments], Value]) -> Callable[[State, *Arguments], Value]:
    """Decorate a function of a state, and perhaps of one of its animals, so that the state remembers each result."""

    @wraps(compute)
    def remembered(state: State, *arguments: *Arguments) -> Value:
        results = vars(state).setdefault(compute.__qualname__, {})
        if arguments not in results:
            results[arguments] = compute(state, *arguments)
        return results[arguments]

    return remembered


def _id_of(entry: Entry) -> int:
    return entry.id


def _search_key_of(entry: Entry) -> str:
    return entry.search_key
