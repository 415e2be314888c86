"""The review queue: what to ask a person, and the events that an answer stands for.

It is the last step of the identify journey. The queue is not stored. It is derived from the state, so a question
disappears as soon as other answers imply its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.identity_graph import Animal
from resight.catalogue.linking import free_names
from resight.catalogue.records import Caveat
from resight.catalogue.state import UNCALIBRATED_MERGE_THRESHOLD, CandidatePair, State
from resight.runtime.errors import InputError

#: More candidates in a question would catch a few more matches, and make every "none of these" slower to give.
MAX_CANDIDATES = 5
#: How many of those places go to matches that may come from scenery, if there are other candidates. Every animal that
#: passed one camera may match so, and would crowd out the rest. Yet animals do come back to a station.
MAX_SCENERY_CANDIDATES = 2


class Reply(StrEnum):
    """What a person can answer. All but `NONE` are about one candidate."""

    SAME = "same"
    DIFFERENT = "different"
    UNSURE = "unsure"
    PHOTOBOMB = "photobomb"
    NONE = "none"  # "none of these"


EVENT_KIND_OF_REPLY = {
    Reply.SAME: EventKind.POSITIVE,
    Reply.DIFFERENT: EventKind.NEGATIVE,
    Reply.UNSURE: EventKind.INCOMPARABLE,
    Reply.PHOTOBOMB: EventKind.PHOTOBOMB,
}


@dataclass(frozen=True)
class Question:
    """Which of these candidates, if any, is this animal?"""

    subject: int  # the id of one of the animal's annotations
    candidates: Sequence[CandidatePair]  # best first. In each, `a` is the subject's animal and `b` the other


class _QueuePosition(NamedTuple):
    """Questions are sorted by these fields in turn, lowest first."""

    awaits_search: bool
    is_merge: bool
    minus_last_answered: int  # minus the number of the transaction
    minus_best_p: float


def questions(state: State) -> list[Question]:
    """The open questions, most useful first.

    A likely match comes early, since it settles a photo and implies other answers, while a new animal implies few. An
    animal that a person has begun on is finished first. Whether two individuals are one is asked late, since the other
    answers often settle it. Only a question whose candidates await a search comes after that.
    """
    last_answered = {
        state.graph[event.a]: event.transaction for event in state.events if event.source == Source.PERSON and event.a
    }
    awaiting_search = {state.graph[annotation_id] for annotation_id in state.awaiting_scores}
    queue = {}
    for animal in state.animals:
        question = _merge_question(state, animal) if animal.name else _placing_question(state, animal)
        if question is None:
            continue
        position = _QueuePosition(
            awaits_search=animal in awaiting_search,
            is_merge=bool(animal.name),
            minus_last_answered=0 if animal.name else -last_answered.get(animal, 0),
            minus_best_p=-question.candidates[0].promise if question.candidates else 0,
        )
        queue[question] = position
    return sorted(queue, key=queue.__getitem__)


def question_on(state: State, subject: int) -> Question:
    """The open question with this subject. Raises `InputError` if there is none."""
    for question in questions(state):
        if question.subject == subject:
            return question
    raise InputError("There is no such question.")


def answer(
    state: State, question: Question, reply: Reply, candidate: int, shown: tuple[int, int] | None = None
) -> list[Event]:
    """The events that a reply stands for. `candidate` is a position in the question's candidates.

    `shown` has the ids of the annotations that the person compared, if they picked other photos of the two animals.
    """
    if reply == Reply.NONE:
        return _none_of_these(state, question)
    if candidate not in range(len(question.candidates)):
        raise InputError(f"This question has no candidate {candidate}.")
    pair = question.candidates[candidate]
    first = state.graph[pair.a]
    second = state.graph[pair.b]
    a, b = shown or (pair.a, pair.b)
    if shown and (a not in first.members or b not in second.members):
        raise InputError("Those photos are not the ones in this question.")

    events = [Event(EVENT_KIND_OF_REPLY[reply], a, b)]
    if reply == Reply.SAME and first.name and second.name:
        # The model's links may be all that holds these two photos to their names, and those cannot merge individuals.
        events += [Event(EventKind.KEPT, a, value=name.text) for name in [*first.names, *second.names]]
    return events


def _none_of_these(state: State, question: Question) -> list[Event]:
    """Rule out every candidate, and make the subject a new individual if it has no name."""
    events = [Event(EventKind.NEGATIVE, pair.a, pair.b) for pair in question.candidates]
    if not state.graph[question.subject].name:
        events.append(Event(EventKind.NEW, question.subject, value=next(free_names(state))))
    return events


def _placing_question(state: State, animal: Animal) -> Question | None:
    """Who is this nameless animal? None while any of its annotations awaits its search."""
    members = state.animals[animal]
    if not state.unsearched.isdisjoint(members):
        return None
    pairs = _shortlist(list(state.candidates[animal].values()))
    return Question(pairs[0].a if pairs else (state.best_frames(members[0]) or members)[0], pairs)


def _shortlist(pairs: Sequence[CandidatePair]) -> tuple[CandidatePair, ...]:
    """The candidates that fit in one question, best first. Most matches on scenery only fill the places left over."""
    surplus = [pair for pair in pairs if Caveat.SCENERY in pair.caveat][MAX_SCENERY_CANDIDATES:]
    preferred = [pair for pair in pairs if pair not in surplus]
    return tuple(preferred + surplus)[:MAX_CANDIDATES]


def _merge_question(state: State, individual: Animal) -> Question | None:
    """Is this individual also another? None if it resembles no other enough."""
    pairs = []
    for other, pair in state.candidates[individual].items():
        # Two individuals are asked about once, from the side of the one whose name would give way.
        if not other.name or min(other.names) >= min(individual.names):
            continue
        threshold = state.thresholds.merge
        if individual.has_given_name and other.has_given_name:
            # They are taken to differ, unless the model would link them or the pair is certain, as a blocked link is.
            threshold = min(state.thresholds.link, 1)
        if Caveat.UNFAMILIAR in pair.caveat:
            threshold = max(threshold, UNCALIBRATED_MERGE_THRESHOLD)
        if pair.p >= threshold and Caveat.SCENERY not in pair.caveat:
            pairs.append(pair)
    return Question(pairs[0].a, tuple(pairs[:MAX_CANDIDATES])) if pairs else None
