"""Automatic linking: the links and the new individuals that the model is sure enough of to need no person.

It is the step that updates the identity graph after a table, a search or an answer has been saved. What it leaves open
becomes a question. A "link" here is the model's. Those that join a table's encounters come from `stating`.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, count, product, starmap

from resight.catalogue.corrections import undo_burst
from resight.catalogue.events import NAMING_KINDS, Event, EventKind, Source
from resight.catalogue.identity_graph import Animal
from resight.catalogue.records import Caveat, SearchOutcome
from resight.catalogue.state import CandidatePair, State
from resight.catalogue.transaction import Transaction
from resight.runtime.union_find import UnionFind


def link_automatically(transaction: Transaction) -> None:
    """Append all that the model can now decide. It is part of the transaction, so one undo takes back both."""
    transaction.append(automatic_events(transaction.state))


def automatic_events(state: State) -> list[Event]:
    """The bursts that the model takes back, its links and its new individuals. After them, a call gives nothing."""
    if state.model.linking is None:
        return []
    events: list[Event] = []
    while more := _undo_mixed_bursts(state) or _sure_links(state):  # each changes the candidates, so more may follow
        events += more
        state = state.after(more)
    return events + _new_individuals(state)


def free_names(state: State) -> Iterator[str]:
    """The names R-0001, R-0002 and so on, without any that was ever used, even by an event that was taken back."""
    used = {event.value.casefold() for event in state.history if event.kind in NAMING_KINDS}
    for number in count(1):
        name = f"R-{number:04}"
        if name.casefold() not in used:
            yield name


def _undo_mixed_bursts(state: State) -> list[Event]:
    """Take back each unplaced burst of which some frames surely match one animal, and the others a different one."""
    if not state.bursts:
        return []
    matches = defaultdict[int, set[Animal]](set)  # by frame
    for pair in state.relevant_pairs:
        if pair.linkable and pair.p >= state.thresholds.link and not state.graph.are_joined(pair.a, pair.b):
            matches[pair.a].add(state.graph[pair.b])
            matches[pair.b].add(state.graph[pair.a])

    def disagree(first: int, second: int) -> bool:
        if matches[first] & matches[second]:
            return False
        return any(one.conflicts(other) for one, other in product(matches[first], matches[second]))

    events = []
    for frame, burst in state.bursts.items():
        if frame == burst[0] and not state.graph[frame].name:
            matching = [member for member in burst if matches[member]]
            if any(starmap(disagree, combinations(matching, 2))):
                events += undo_burst(state, frame, Source.MODEL)
    return events


def _sure_links(state: State) -> list[Event]:
    """One round of links, strongest first.

    The model never merges two individuals. A person's answer can, and so can a table: by giving both one name, or by
    putting them in one encounter, unless they conflict.
    """
    pairs = _linkable_pairs(state)
    if not pairs:
        return []
    graph = state.build_graph()
    links = []
    for pair in sorted(pairs, reverse=True):
        first = graph[pair.a]
        second = graph[pair.b]
        if first is second or (first.name and second.name) or first.conflicts(second):
            continue
        graph.join(pair.a, pair.b)
        links.append(Event(EventKind.POSITIVE, pair.a, pair.b, f"{pair.p:.6f}", Source.MODEL))
    return links


def _linkable_pairs(state: State) -> list[CandidatePair]:
    """The candidate pairs that reach the link threshold, and that nothing reserves for a person."""
    conflicting = _conflicting_matches(state)
    left_alone = {state.graph[annotation_id] for annotation_id in _annotations_left_alone(state)} | conflicting.keys()

    def may_link(animal: Animal, other: Animal) -> bool:
        if not animal.name and animal in left_alone:
            return False
        return other not in conflicting.get(animal, ())

    pairs = []
    for animal, candidates in state.candidates.items():
        for other, pair in candidates.items():
            if not pair.linkable or pair.p < state.thresholds.link or (animal.name and other.name):
                continue
            if may_link(animal, other) and may_link(other, animal):
                pairs.append(pair)
    return pairs


def _conflicting_matches(state: State) -> dict[Animal, set[Animal]]:
    """The animals that match several others which cannot be one, each with those others. Some such match is wrong."""
    conflicting: dict[Animal, set[Animal]] = {}
    for animal, candidates in state.candidates.items():
        strong = {other: pair for other, pair in candidates.items() if pair.p >= state.thresholds.link}
        matches = [other for other, pair in strong.items() if Caveat.NO_EVIDENCE_OF_SAME not in pair.caveat]
        for first, second in combinations(matches, 2):
            if first.conflicts(second):
                conflicting.setdefault(animal, set()).update((first, second))
    return conflicting


def _new_individuals(state: State) -> list[Event]:
    """Name the animals that resemble no individual.

    Animals that may be one another form a cluster. In a cluster with no individual only the first animal is new, since
    the others may be more photos of it.
    """
    clusters = UnionFind[Animal]()
    for animal, candidates in state.candidates.items():
        for other, pair in candidates.items():
            if pair.p >= state.thresholds.new:
                clusters.join(animal, other)
    animals = state.graph.animals()
    named_clusters = {clusters.find(animal) for animal in animals if animal.name}
    left_alone = _annotations_left_alone(state) | {animal.members[0] for animal in _conflicting_matches(state)}
    left_alone |= {animal.members[0] for animal in _not_told_from_a_candidate(state)}
    matchable = _matchable_annotations(state)

    names = free_names(state)
    events = []
    for animal in animals:
        if clusters.find(animal) in named_clusters or not left_alone.isdisjoint(animal.members):
            continue
        if evidence := matchable.intersection(animal.members):
            named_clusters.add(clusters.find(animal))
            events.append(Event(EventKind.NEW, min(evidence), value=next(names), source=Source.MODEL))
    return events


def _not_told_from_a_candidate(state: State) -> set[Animal]:
    """The animals that have an open candidate against which no score, however low, shows that they differ."""
    graph = state.graph
    telling = (pair for pair in state.relevant_pairs if Caveat.NO_EVIDENCE_OF_DIFFERENT not in pair.caveat)
    compared = {frozenset((graph[pair.a], graph[pair.b])) for pair in telling}
    return {
        animal
        for animal, candidates in state.candidates.items()
        if any(frozenset((animal, other)) not in compared for other in candidates)
    }


def _matchable_annotations(state: State) -> set[int]:
    """The ids of the unplaced annotations, without those whose search could not have found a match."""
    failed = {search.search_key for search in state.searches if search.outcome != SearchOutcome.COMPLETE}
    matchable = set()
    for annotation_id in state.unplaced:
        search_key = state.entries[annotation_id].search_key
        caveats = [score.caveat for score in state.scores.involving(search_key)]
        shows_nothing = bool(caveats) and all(Caveat.NO_EVIDENCE_OF_DIFFERENT in caveat for caveat in caveats)
        if search_key not in failed and not shows_nothing:
            matchable.add(annotation_id)
    return matchable


def _annotations_left_alone(state: State) -> set[int]:
    """The ids of the annotations whose animals the model neither links nor marks new, as long as they have no name."""
    awaiting_search = state.unsearched | state.awaiting_scores  # this passes once the search is saved
    return awaiting_search | _reserved_for_a_person(state)


def _reserved_for_a_person(state: State) -> set[int]:
    """The ids of the annotations on which a person answered "cannot tell", revoked an event or undid an answer.

    The model would otherwise decide what a person could not, or redo what they took back. No new photo, search or
    model ends this. It stops mattering once a person or a table gives the animal an individual.
    """
    reserved: set[int] = set()
    for event in state.events_of(EventKind.INCOMPARABLE, EventKind.REVOKE):
        if event.source == Source.PERSON:
            reserved |= event.annotation_ids
    for event in state.history:
        if event.kind == EventKind.UNDO:
            reserved |= event.annotation_ids
    return reserved
