"""What people have confirmed in a catalogue, as labels to train on. This leads from identify back to train.

The model's own links and bursts are left out, since a model that learned from them would only grow surer of its
mistakes.
"""

from collections import Counter
from typing import NamedTuple

from resight.catalogue.events import ANSWER_KINDS, NAMING_KINDS, Event, EventKind, Source
from resight.catalogue.identity_graph import Animal, Node
from resight.catalogue.state import State
from resight.runtime.union_find import UnionFind

#: How many resighted animals make it worth interrupting a review to train. Fewer give a noisier error budget.
RESIGHTED_TO_RETRAIN = 25
#: The same once no question is left, when there are no more answers to wait for.
RESIGHTED_TO_RETRAIN_AT_END = 8
#: By what factor that number must have grown since the last training, so that the advice does not come at every answer.
GROWTH_TO_RETRAIN = 1.5


class ConfirmedIdentities(NamedTuple):
    """The identities that rest on people and tables alone."""

    by_annotation: dict[int, str]
    anonymous: frozenset[str]  # the identities that join photos, but may be any other animal's too


def confirmed_identities(state: State) -> ConfirmedIdentities:
    """An identity for each active annotation that has a name, an encounter of several photos, or an answer.

    An animal here is what answers, names and encounters join. It is known to differ from the others if it has a given
    name, or if a person marked it new. Otherwise it is anonymous.
    """
    graph = state.graph
    groups = UnionFind[Node]()
    answered: set[int] = set()
    named: list[int] = []
    for event in state.events:
        if event.source == Source.MODEL:
            continue
        if event.kind in ANSWER_KINDS:
            answered |= event.annotation_ids
        if event.kind == EventKind.POSITIVE and graph.are_joined(event.a, event.b):
            groups.join(event.a, event.b)
        if event.kind in NAMING_KINDS and any(name.text == event.value for name in graph[event.a].names):
            groups.join(event.value, event.a)
            named.append(event.a)
    confirmed = sorted(state.active.keys() & answered.union(named))

    # Where only the model joined two named groups, they are not known to differ. The larger keeps the name.
    sizes = Counter(groups.find(annotation_id) for annotation_id in confirmed)
    largest_group: dict[Animal, Node] = {}
    for annotation_id in sorted(named, key=lambda member: sizes[groups.find(member)]):
        largest_group[graph[annotation_id]] = groups.find(annotation_id)
    identity_of_group = {group: animal.name for animal, group in largest_group.items() if animal.name}

    identities = {}
    anonymous = set()
    for annotation_id in confirmed:
        group = groups.find(annotation_id)
        if group not in identity_of_group:
            identity_of_group[group] = f"unnamed {annotation_id}"
            anonymous.add(identity_of_group[group])
        identities[annotation_id] = identity_of_group[group]
    return ConfirmedIdentities(identities, frozenset(anonymous))


def confirmed_answers(state: State, identities: dict[int, str]) -> list[Event]:
    """People's latest answer on each pair of annotations with `identities`, unless those identities contradict it."""
    latest = {}
    for event in state.events_of(*ANSWER_KINDS):
        if event.source != Source.PERSON or event.a not in identities or event.b not in identities:
            continue
        contradiction = EventKind.NEGATIVE if identities[event.a] == identities[event.b] else EventKind.POSITIVE
        if event.kind != contradiction:
            latest[frozenset((event.a, event.b))] = event
    return list(latest.values())


def resighted_animals(state: State) -> int:
    """How many animals people have confirmed in two or more visits."""
    identities = confirmed_identities(state).by_annotation
    sightings = {(identity, state.visits.find(member)) for member, identity in identities.items()}
    sightings_per_animal = Counter(identity for identity, _ in sightings)
    return sum(count > 1 for count in sightings_per_animal.values())


def worth_retraining(state: State, open_questions: int, tried_with: int = 0) -> bool:
    """Whether people have confirmed many more resighted animals than the model has learned from, or `tried_with`."""
    linking = state.model.linking
    learned_from = max(linking.recaptured if linking else 0, tried_with)
    needed = RESIGHTED_TO_RETRAIN if open_questions else RESIGHTED_TO_RETRAIN_AT_END
    return resighted_animals(state) >= max(needed, GROWTH_TO_RETRAIN * learned_from)
