"""What the model decides by itself, and how each annotation then stands."""

from collections.abc import Iterator
from itertools import combinations, count, permutations

from resight.catalogue.individuals import Animal
from resight.catalogue.records import MODEL, PERSON, Decision
from resight.catalogue.state import State
from resight.runtime.union_find import UnionFind


def decide(state: State) -> list[Decision]:
    """The links and the new animals that need no person. Deciding again after them gives nothing."""
    if state.model.linking is None:
        return []
    links: list[Decision] = []
    while more := list(_links(state)):
        links, state = [*links, *more], state.after(more)
    return [*links, *_newcomers(state)]


def free_names(state: State) -> Iterator[str]:
    """Names that were never in use, not even by a decision that is undone."""
    used = {each.value.casefold() for each in state.history if each.kind in ("name", "new")}
    return (name for number in count(1) if (name := f"R-{number:04}").casefold() not in used)


def awaiting_scores(state: State) -> set[int]:
    """The unplaced annotations that have lost a candidate to a new box or a split, until that is searched for again."""
    if not state.unsearched:
        return set()
    current = {entry.look for entry in state.entries.values()}
    waiting = set()
    for k in state.unplaced:
        scores = state.scores.by_look.get(state.entries[k].look, ())
        if any(score.query not in current or score.candidate not in current for score in scores):
            waiting.add(k)
    return waiting


def _links(state: State) -> Iterator[Decision]:
    """Strongest first. Two individuals are only ever merged by a person."""
    torn = _torn(state)
    held = {state.individuals[k] for k in _held(state)} | torn.keys()
    strong = [
        lead
        for animal, own in state.leads.items()
        for other, lead in own.items()
        if lead.linkable and lead.p >= state.levels.link and not (animal.name and other.name)
        if all((a.name or a not in held) and b not in torn.get(a, ()) for a, b in permutations((animal, other)))
    ]
    individuals = state.derive() if strong else state.individuals  # a copy, since the links change it
    for lead in sorted(strong, reverse=True):
        a, b = individuals[lead.a], individuals[lead.b]
        if not (a is b or (a.name and b.name) or a.conflicts(b)):
            individuals.join(lead.a, lead.b)
            yield Decision("positive", lead.a, lead.b, f"{lead.p:.6f}", MODEL)


def _torn(state: State) -> dict[Animal, set[Animal]]:
    """Animals that match others which are known to differ, each with those. At least one such match is wrong."""
    matched = {a: [b for b, lead in own.items() if lead.p >= state.levels.link] for a, own in state.leads.items()}
    rivals = {
        animal: {each for a, b in combinations(others, 2) if a.conflicts(b) for each in (a, b)}
        for animal, others in matched.items()
    }
    return {animal: others for animal, others in rivals.items() if others}


def _newcomers(state: State) -> Iterator[Decision]:
    """Of nameless animals that have leads to one another but to no individual, the first is new."""
    leads, names = state.leads, free_names(state)
    circles = UnionFind((a, b) for a, own in leads.items() for b, lead in own.items() if lead.p >= state.levels.new)
    held = _held(state) | {animal.members[0] for animal in _torn(state)}
    animals, blank = state.individuals.all(), {each.look for each in state.searches if each.blank}
    anchored = {circles.find(animal) for animal in animals if animal.name}
    for animal in animals:
        seen = [k for k in sorted(animal.members) if k in state.active and state.active[k].look not in blank]
        if seen and circles.find(animal) not in anchored and held.isdisjoint(animal.members):
            anchored.add(circles.find(animal))
            yield Decision("new", seen[0], value=next(names), source=MODEL)


def _held(state: State) -> set[int]:
    """Annotations that the model leaves alone: those that await a search, and those on which a person has doubts."""
    doubted = [each for each in state.decisions if each.kind in ("incomparable", "revoke") and each.source == PERSON]
    doubted += [each for each in state.history if each.kind == "undo"]
    return state.unsearched | awaiting_scores(state) | {k for each in doubted for k in (each.a, each.b) if k}
