"""A question to a person, and the events that an answer stands for.

Questions are not stored. They are derived from the state, so one disappears as soon as other answers imply its own.
`agenda` has those that must be answered before there is a count, and `doubts` those that only make it surer.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from resight.catalogue import corrections
from resight.catalogue.candidates import CandidatePair
from resight.catalogue.events import SPOT_CHECK, Event, EventKind
from resight.catalogue.forecasts import forecast_note
from resight.catalogue.records import Caveat
from resight.catalogue.state import State
from resight.catalogue.thresholds import thresholds_of
from resight.runtime.errors import InputError

#: More candidates in a question would catch a few more matches, and make every "none of these" slower to give.
MAX_CANDIDATES = 5


class Kind(StrEnum):
    """Why a question is asked. The first two must be answered, and the others change no status while they are open."""

    PLACING = "placing"  # the subject has no individual
    MERGING = "merging"  # two individuals are probably one
    DUPLICATE = "duplicate"  # they may be one
    SECOND_LOOK = "second_look"  # the other photos contradict an answer or a link
    NAME_CLAIM = "name_claim"  # they contradict the names that tables gave
    SPOT_CHECK = "spot_check"  # a link that was drawn at random


class Reply(StrEnum):
    """What a person can answer. All but `NONE` are about one candidate."""

    SAME = "same"
    DIFFERENT = "different"
    UNSURE = "unsure"
    PHOTOBOMB = "photobomb"
    NONE = "none"  # "none of these"


class Question(NamedTuple):
    """Which of these candidates, if any, is this animal? Questions sort with the most useful first."""

    position: tuple[float, ...]
    kind: Kind
    subject: int  # the id of one of the animal's annotations
    candidates: tuple[CandidatePair, ...]  # likeliest first. In each, `a` is on the subject's side
    #: Where the one candidate is of the subject's own animal: the nodes that would go with the subject if they differ.
    side: tuple[int, ...] = ()

    @property
    def key(self) -> str:
        """Tells it from the other questions of its state."""
        return "-".join(map(str, [self.kind, self.subject, *(pair.b for pair in self.candidates[:1])]))


def answer(
    state: State, question: Question, reply: Reply, candidate: int = 0, shown: tuple[int, int] | None = None
) -> list[Event]:
    """The events that a reply stands for. `candidate` is a position in the question's candidates.

    `shown` has the ids of the annotations that the person compared, if they picked other photos of the two animals.
    """
    if reply == Reply.NONE and not question.side:
        return _none_of_these(state, question)
    a, b = _compared(state, question, 0 if reply == Reply.NONE else candidate, shown)
    if reply == Reply.UNSURE:
        return [Event(EventKind.INCOMPARABLE, a, b)]
    if reply == Reply.PHOTOBOMB:  # if that match is all that joins two parts of an animal, nothing does
        return [
            Event(EventKind.PHOTOBOMB, a, b, _note_on(state, question, ())),
            *corrections.part(state, question.side),
        ]

    note = _note_on(
        state, question, question.candidates if reply == Reply.SAME else question.candidates[candidate:][:1]
    )
    if reply == Reply.SAME:
        return corrections.merge(state, a, b, note)
    return [Event(EventKind.NEGATIVE, a, b, note), *corrections.part(state, question.side)]


def _compared(state: State, question: Question, candidate: int, shown: tuple[int, int] | None) -> tuple[int, int]:
    """The ids of the two annotations that an answer is about."""
    if candidate not in range(len(question.candidates)):
        raise InputError(f"This question has no candidate {candidate}.")
    pair = question.candidates[candidate]
    a, b = shown or (pair.a, pair.b)
    of_these_animals = a in state.graph[pair.a].members and b in state.graph[pair.b].members
    if not of_these_animals or (question.side and (a not in question.side or b in question.side)):
        raise InputError("Those photos are not the ones in this question.")
    return a, b


def _note_on(state: State, question: Question, pairs: Sequence[CandidatePair]) -> str:
    """The `value` of an answer on these of the question's candidates: that it is a spot check, or what was forecast."""
    if question.kind == Kind.SPOT_CHECK:
        return SPOT_CHECK
    thresholds = thresholds_of(state)
    is_first_opinion = question.kind in (Kind.PLACING, Kind.MERGING, Kind.DUPLICATE)
    is_calibrated = thresholds.weights and all(pair.p < 1 and pair.caveat is Caveat.NONE for pair in pairs)
    if not (is_first_opinion and is_calibrated):
        return ""
    return forecast_note(state, [pair.likeness - thresholds.correction for pair in pairs])


def _none_of_these(state: State, question: Question) -> list[Event]:
    """Rule out every candidate, and make the subject a new individual if it has no name."""
    events = [Event(EventKind.NEGATIVE, pair.a, pair.b) for pair in question.candidates]
    if events:
        events[0] = events[0]._replace(value=_note_on(state, question, question.candidates))
    if not state.graph[question.subject].names:
        events.append(Event(EventKind.NEW, question.subject, value=next(state.history.free_names())))
    return events
