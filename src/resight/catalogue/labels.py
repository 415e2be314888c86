"""What people have confirmed in a catalogue, as labels to train on. This leads from identify back to train.

The model's own links and bursts are left out, since a model that learned from them would only grow surer of its
mistakes.
"""

from collections import defaultdict
from typing import NamedTuple

from resight.catalogue.animal import Animal
from resight.catalogue.events import ANSWER_KINDS, Event, EventKind, Source
from resight.catalogue.log import Node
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
    identities: dict[int, str] = {}
    anonymous = set()
    for animal in state.animals:
        groups, named = _confirmed_groups(animal)
        # Where only the model joined two named groups, they are not known to differ. The larger keeps the name.
        largest = max(reversed(named), key=lambda group: len(groups.get(group, ())), default=None)
        for group, members in groups.items():
            identity = animal.name if group == largest and animal.name else f"unnamed {members[0]}"
            identities |= dict.fromkeys(members, identity)
            if identity != animal.name:
                anonymous.add(identity)
    return ConfirmedIdentities(dict(sorted(identities.items())), frozenset(anonymous))


def _confirmed_groups(animal: Animal) -> tuple[dict[Node, list[int]], list[Node]]:
    """The animal's confirmed annotations, in the groups that people and tables have joined, and which have a name."""
    joined = UnionFind[Node]()
    answered: set[int] = set()
    named: list[int] = []
    for event in animal.events:
        if event.source == Source.MODEL:
            continue
        if event.kind in ANSWER_KINDS:
            answered |= event.annotation_ids
        if event.kind == EventKind.POSITIVE and animal.holds_both(event):
            joined.join(event.a, event.b)
        if event.kind in (EventKind.NAME, EventKind.NEW) and any(name.text == event.value for name in animal.names):
            joined.join(event.value, event.a)
            named.append(event.a)
    groups = defaultdict[Node, list[int]](list)
    for member in sorted(animal.entries.keys() & answered.union(named)):
        groups[joined.find(member)].append(member)
    return groups, [joined.find(member) for member in named]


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


def resighted_in(animal: Animal) -> int:
    """How many animals people have confirmed in two or more visits, among the annotations of this one."""
    if animal.visit_count < 2:
        return 0
    groups, _ = _confirmed_groups(animal)
    return sum(len(set(map(animal.visits.find, members))) > 1 for members in groups.values())


def worth_retraining(state: State, resighted: int, open_questions: int, tried_with: int = 0) -> bool:
    """Whether people have confirmed many more resighted animals than the model has learned from, or `tried_with`."""
    linking = state.model.linking
    learned_from = max(linking.recaptured if linking else 0, tried_with)
    needed = RESIGHTED_TO_RETRAIN if open_questions else RESIGHTED_TO_RETRAIN_AT_END
    return resighted >= max(needed, GROWTH_TO_RETRAIN * learned_from)
