"""Automatic linking: the links and the new individuals that the model is sure enough of to need no person.

It is the step that updates the identity graph after a table, a search or an answer has been saved. What it leaves open
becomes a question. A "link" here is the model's. Those that join a table's encounters come from `stating`.

Once nothing is left to decide, a state counts as settled, and the next time only what has changed since is looked at.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, product, starmap

from resight.catalogue.animal import Animal
from resight.catalogue.candidates import (
    CandidatePair,
    awaits_scores,
    candidates,
    neighbours,
    pairs_by_animal,
    scored_pairs,
)
from resight.catalogue.corrections import undo_burst
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.identity_graph import Joining
from resight.catalogue.records import Caveat, SearchOutcome
from resight.catalogue.state import State, once_per_state
from resight.catalogue.thresholds import thresholds_of
from resight.catalogue.transaction import Transaction

SETTLED = "settled"  # the key under which a lineage keeps the last thresholds that left nothing to decide


def link_automatically(transaction: Transaction) -> None:
    """Append all that the model can now decide. It is part of the transaction, so one undo takes back both."""
    while events := _next_events(transaction.state):
        transaction.append(events)


def with_automatic_events(state: State) -> State:
    """The state as it would be once the model has decided all that it can."""
    while events := _next_events(state):
        state = state.after(events)
    return state


def _next_events(state: State) -> list[Event]:
    """One round of decisions. Each changes the candidates, so more may follow."""
    animals = _unsettled(state)
    events = _copies(state, animals)
    if state.model.linking and not events:
        events = _undo_mixed_bursts(state, animals) or _sure_links(state, animals) or _new_individuals(state, animals)
    if not events:
        waiting = [animal.key for animal in animals if awaits_scores(state, animal)]
        state.lineage.keep(SETTLED, (thresholds_of(state), waiting))
    return events


def _unsettled(state: State) -> list[Animal]:
    """The animals on which the model may have something new to say."""
    (thresholds, waiting), changed = state.lineage.recall(SETTLED) or ((None, []), set())
    return neighbours(state, {*changed, *waiting}) if thresholds == thresholds_of(state) else state.animals


def _copies(state: State, animals: Iterable[Animal]) -> list[Event]:
    """Join each copy of a picture to the earlier one, unless that was ever done. It needs no error budget."""
    found = set()
    for animal in animals:
        for entry in animal.entries.values():
            if any(score.caveat and Caveat.COPY in score.caveat for score in state.scores.involving(entry.search_key)):
                copies = (pair for pair in scored_pairs(state, [entry]) if Caveat.COPY in pair.caveat)
                found |= {(max(pair.a, pair.b), min(pair.a, pair.b)) for pair in copies if state.is_active(pair.b)}
    first_of_copy = dict(sorted(found, reverse=True))
    return [
        Event(EventKind.COPY, copy, original, source=Source.MODEL)
        for copy, original in sorted(first_of_copy.items())
        if not any(event.kind == EventKind.COPY and event.a == copy for event in state.history.ever_about(copy))
    ]


def _undo_mixed_bursts(state: State, animals: Sequence[Animal]) -> list[Event]:
    """Take back each unplaced burst of which some frames surely match one animal, and the others a different one."""
    link = thresholds_of(state).link
    matches = defaultdict[int, set[Animal]](set)  # by frame

    def disagree(first: int, second: int) -> bool:
        if matches[first] & matches[second]:
            return False
        return any(one.conflicts(other) for one, other in product(matches[first], matches[second]))

    events = []
    for animal in (animal for animal in animals if animal.bursts and not animal.names):
        for pair in scored_pairs(state, animal.entries.values(), link):
            if pair.linkable and state.is_active(pair.b) and state.graph[pair.b] is not animal:
                matches[pair.a].add(state.graph[pair.b])
        for frame, burst in animal.bursts.items():
            matching = [member for member in burst if matches[member]] if frame == burst[0] else []
            if any(starmap(disagree, combinations(matching, 2))):
                events += undo_burst(state, frame, Source.MODEL)
    return events


def _sure_links(state: State, animals: Sequence[Animal]) -> list[Event]:
    """One round of links, strongest first.

    The model never merges two individuals. A person's answer can, and so can a table: by giving both one name, or by
    putting them in one encounter, unless they conflict.
    """
    pairs = set()
    for animal in animals:
        for other, pair in _sure_matches(state, animal).items():
            if (
                pair.linkable
                and not (animal.names and other.names)
                and _may_link(state, animal, other)
                and _may_link(state, other, animal)
            ):
                pairs.add((pair.strength(thresholds_of(state)), max(pair.a, pair.b), min(pair.a, pair.b), pair.p))
    joining = Joining.starting_from(state.graph)
    return [
        Event(EventKind.POSITIVE, a, b, f"{p:.6f}", Source.MODEL)
        for _, a, b, p in sorted(pairs, reverse=True)
        if joining.join_unless_reserved(a, b)
    ]


def _sure_matches(state: State, animal: Animal) -> dict[Animal, CandidatePair]:
    """The candidates that reach the link threshold."""
    thresholds = thresholds_of(state)
    return {
        other: pair
        for other, pair in candidates(state, animal).items()
        if pair.strength(thresholds) >= thresholds.link and pair.p >= thresholds.faint
    }


def _may_link(state: State, animal: Animal, other: Animal) -> bool:
    """Whether nothing about this animal reserves its sure match with the other for a person."""
    if animal.names:
        return other not in _conflicting_matches(state, animal)
    return not _is_left_alone(state, animal)


@once_per_state
def _conflicting_matches(state: State, animal: Animal) -> set[Animal]:
    """The animal's sure matches that cannot be one animal with another of them. Some such match is wrong."""
    matches = _sure_matches(state, animal)
    telling = [other for other, pair in matches.items() if Caveat.NO_EVIDENCE_OF_SAME not in pair.caveat]
    return {each for couple in combinations(telling, 2) if couple[0].conflicts(couple[1]) for each in couple}


def _new_individuals(state: State, animals: Sequence[Animal]) -> list[Event]:
    """Name the animals that resemble no individual.

    Animals that may be one another form a cluster. In a cluster with no individual only the first animal is new, since
    the others may be more photos of it.
    """
    met: dict[Animal, bool] = {}
    firsts = []
    for animal in animals:
        if animal.names or animal in met:
            continue
        may_be_new = (each for each in _cluster_without_individual(state, animal, met) if _may_be_new(state, each))
        if first := next(may_be_new, None):
            firsts.append(first)
    return [
        Event(EventKind.NEW, min(_matchable(state, animal)), value=name, source=Source.MODEL)
        for animal, name in zip(sorted(firsts, key=lambda animal: animal.key), state.history.free_names(), strict=False)
    ]


def _cluster_without_individual(state: State, start: Animal, met: dict[Animal, bool]) -> list[Animal]:
    """The unnamed animals that may be this one, in order, or none at all if any of them may be an individual.

    `met` says of each animal that an earlier call has met whether its cluster has an individual, and gains these.
    """
    thresholds = thresholds_of(state)
    cluster = [start]
    met[start] = False
    for animal in cluster:
        for other, pair in candidates(state, animal).items():
            if pair.strength(thresholds) < thresholds.new:
                continue
            if other.names or met.get(other):
                met |= dict.fromkeys(cluster, True)
                return []
            if other not in met:
                met[other] = False
                cluster.append(other)
    return sorted(cluster, key=lambda animal: animal.key)


def _may_be_new(state: State, animal: Animal) -> bool:
    """Whether its lack of a match means anything: it was matchable, and each candidate could be told from it."""
    pairs = pairs_by_animal(state, animal)
    for other in candidates(state, animal):
        if all(Caveat.NO_EVIDENCE_OF_DIFFERENT in pair.caveat for pair in pairs[other]):
            return False
    return bool(_matchable(state, animal)) and not _is_left_alone(state, animal)


def _matchable(state: State, animal: Animal) -> list[int]:
    """The ids of its annotations, without those whose search could not have found a match."""
    matchable = []
    for entry in animal.entries.values():
        caveats = [score.caveat for score in state.scores.involving(entry.search_key)]
        shows_nothing = bool(caveats) and all(Caveat.NO_EVIDENCE_OF_DIFFERENT in caveat for caveat in caveats)
        if state.outcome(entry.id) == SearchOutcome.COMPLETE and not shows_nothing:
            matchable.append(entry.id)
    return matchable


def _is_left_alone(state: State, animal: Animal) -> bool:
    """Whether the model neither links this unnamed animal nor marks it new."""
    awaits_search = not state.unsearched.isdisjoint(animal.members) or awaits_scores(state, animal)  # which passes
    return awaits_search or bool(_conflicting_matches(state, animal)) or _is_reserved_for_a_person(state, animal)


def _is_reserved_for_a_person(state: State, animal: Animal) -> bool:
    """Whether a person answered "cannot tell" on one of its annotations, revoked an event or undid an answer.

    The model would otherwise decide what a person could not, or redo what they took back. No new photo, search or
    model ends this. It stops mattering once a person or a table gives the animal an individual.
    """
    for event in (event for member in animal.members for event in state.history.ever_about(member)):
        is_objection = event.kind in (EventKind.INCOMPARABLE, EventKind.REVOKE) and event.source == Source.PERSON
        if event.kind == EventKind.UNDO or (is_objection and state.history.is_in_force(event)):
            return True
    return False
