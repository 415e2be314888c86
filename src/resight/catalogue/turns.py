"""Which question each reviewer gets, so that people who review at once do not work on the same animals."""

import threading
import time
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
        self._lock = threading.Lock()

    def question_for(self, state: State, by: str) -> Question | None:
        """The most useful question on animals that nobody else is busy with or, if there is none, the most useful."""
        with self._lock:
            now = time.monotonic()
            others = [held for name, held in self._held.items() if name != by and held.until > now]
            busy = {state.graph.get(each) for held in others for each in (held.subject, held.likeliest)}

            def is_free(question: Question) -> bool:
                return busy.isdisjoint(state.graph[each] for each in _held_by(question))

            question = next(filter(is_free, open_questions(state)), None) or next(open_questions(state), None)
            self._held.pop(by, None)
            if question:
                self._held[by] = _Held(*_held_by(question), now + HOLD_SECONDS)
            return question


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
