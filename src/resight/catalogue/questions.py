"""What to ask a person, and the decisions that an answer stands for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from resight.catalogue.deciding import awaiting_scores, free_names
from resight.catalogue.records import PERSON, Decision
from resight.catalogue.state import Lead, State
from resight.runtime.errors import InputError

CANDIDATES = 5
KINDS = {"same": "positive", "different": "negative", "unsure": "incomparable", "photobomb": "photobomb"}
NONE = "none"


@dataclass(frozen=True)
class Question:
    """Which of these candidates, if any, is this animal?"""

    subject: int  # one of its annotations
    leads: Sequence[Lead]  # to the candidates, best first


def questions(state: State) -> list[Question]:
    """Most useful first: a likely match settles a photo and implies other answers, while a new animal implies few.

    An animal that a person has begun on is finished first. Whether two individuals are one is asked last, since
    the other answers often settle it. Only a question whose candidates await a search comes after that.
    """
    leads, levels, ranked = state.leads, state.levels, []
    begun = {state.individuals[each.a]: each.act for each in state.decisions if each.source == PERSON and each.a}
    for animal, members in state.animals.items():
        own = list(leads[animal].items())
        if animal.name:
            # Each couple is asked about once, and named animals are taken to differ unless the model would link them.
            own = [
                (other, lead)
                for other, lead in own
                if other.name
                and min(other.names) < min(animal.names)
                and lead.p >= (min(levels.link, 1) if other.given and animal.given else levels.doubt)
            ]
        if own if animal.name else state.unsearched.isdisjoint(members):
            shown = [lead for _, lead in own[:CANDIDATES]]
            order = bool(animal.name), -begun.get(animal, 0) * (not animal.name), -shown[0].p if shown else 0
            ranked.append((order, Question(shown[0].a if shown else members[0], shown)))
    waiting = {state.individuals[k] for k in awaiting_scores(state)}
    ranked.sort(key=lambda each: (state.individuals[each[1].subject] in waiting, each[0]))
    return [question for _, question in ranked]


def answer(
    state: State, question: Question, word: str, candidate: int, shown: tuple[int, int] | None = None
) -> list[Decision]:
    """`candidate` is a place in the question's leads. "None of these" rules them all out.

    `shown` is the pair that the person compared, who may have picked other photos of the two animals.
    """
    if word == NONE:
        nameless = not state.individuals[question.subject].name
        new = [Decision("new", question.subject, value=next(free_names(state)))] * nameless
        return [*(Decision("negative", lead.a, lead.b) for lead in question.leads), *new]
    if candidate not in range(len(question.leads)):
        raise InputError(f"This question has no candidate {candidate}.")
    _, a, b, _ = question.leads[candidate]
    first, second = state.individuals[a], state.individuals[b]
    if shown:
        a, b = shown
        if a not in first.members or b not in second.members:
            raise InputError("Those photos are not the ones in this question.")
    merged = [*first.names, *second.names] if word == "same" and first.name and second.name else []
    # The model's links may be all that holds these two photos to their names, and those cannot merge individuals.
    return [Decision(KINDS[word], a, b), *(Decision("kept", a, value=name) for *_, name in merged)]


def split(state: State, leaving: Collection[int]) -> list[Decision]:
    """Some annotations leave their animal, together. The rest stay whole, and keep its names."""
    animal = state.individuals[min(leaving)]
    staying = sorted(set(animal.members) - set(leaving), key=lambda k: (k not in state.active, k))
    if not set(leaving) <= set(animal.members) or not staying:
        raise InputError("Choose some of one animal's photos, but not all.")
    first, *others = sorted(leaving)
    kept = [Decision("kept", staying[0], k) for k in staying[1:]] + [Decision("kept", first, k) for k in others]
    names = [Decision("kept", staying[0], value=name) for *_, name in animal.names]
    return [Decision("negative", first, staying[0]), *kept, *names, *(Decision("again", k) for k in sorted(leaving))]


def last_answer(state: State) -> int | None:
    """The act that undo would take back."""
    return next((each.act for each in reversed(state.decisions) if each.source == PERSON), None)
