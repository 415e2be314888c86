"""Which question each reviewer gets, so that people who review at once do not work on the same animals."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from resight.catalogue.agenda import agenda, questions
from resight.catalogue.doubts import doubts, worthwhile_questions
from resight.catalogue.questions import Question
from resight.catalogue.state import State
from resight.runtime.errors import InputError

#: A question is kept for its reviewer this long. After that they have probably gone, and another may have it.
HOLD_SECONDS = 300


class _Held(NamedTuple):
    """The question that a reviewer was last given."""

    subject: int
    likeliest: int  # the annotation id of its first candidate, or the subject's if it has none
    until: float  # on the monotonic clock


class Turns:
    """Deals out the questions of one process."""

    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}  # by reviewer
        self._skipped = defaultdict[str, dict[int, float]](dict)  # by reviewer, when each subject was last skipped
        self._lock = threading.Lock()

    def question_for(self, state: State, by: str) -> Question | None:
        """The reviewer's next question, which is then kept for them.

        If they have no free one, it is one that they skipped, or else one that someone else has too.
        """
        with self._lock:
            question = next(self.free_for(state, by), None)
            if question is None:
                skipped = self._skipped[by]
                question = min(
                    open_questions(state), key=lambda each: skipped.get(each.subject, math.inf), default=None
                )
            self._held.pop(by, None)
            if question:
                self._held[by] = _Held(*_held_by(question), time.monotonic() + HOLD_SECONDS)
            return question

    def free_for(self, state: State, by: str) -> Iterator[Question]:
        """The open questions that this reviewer has not skipped, on animals that nobody else is busy with."""
        now = time.monotonic()
        others = [held for name, held in list(self._held.items()) if name != by and held.until > now]
        busy = {state.graph.get(each) for held in others for each in (held.subject, held.likeliest)}
        skipped = {state.graph.get(subject) for subject in list(self._skipped[by])}
        for question in open_questions(state):
            animals = [state.graph[each] for each in _held_by(question)]
            if animals[0] not in skipped and busy.isdisjoint(animals):
                yield question

    def skip(self, by: str, question: Question) -> None:
        """Put the questions on this one's animal last for this reviewer, and leave them to the others."""
        self._skipped[by][question.subject] = time.monotonic()


def open_questions(state: State) -> Iterator[Question]:
    """The questions that must be answered, and then those that are worth it."""
    yield from questions(state)
    yield from worthwhile_questions(state)


def question_on(state: State, subject: int, key: str | None = None) -> Question:
    """The open question with this subject and, if given, this key. Raises `InputError` if there is none."""
    if subject in state.entries:
        for tally in (agenda, doubts):
            for question in tally(state).questions_on(state.graph[subject]):
                if question.subject == subject and key in (None, question.key):
                    return question
    raise InputError("There is no such question.")


def _held_by(question: Question) -> tuple[int, int]:
    return question.subject, question.candidates[0].b if question.candidates else question.subject
