"""A tally over all of a catalogue's animals: their questions in one queue, and the sums of some counts.

Each animal gets a note, which depends only on the animal, its neighbours and the thresholds. After a change, only the
notes that it can have affected are written again.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from immutables import Map

from resight.catalogue.animal import Animal
from resight.catalogue.candidates import neighbours
from resight.catalogue.questions import Question
from resight.catalogue.state import State
from resight.catalogue.thresholds import LinkThresholds, thresholds_of


class Note(NamedTuple):
    """What one animal adds to a tally."""

    questions: Sequence[Question]
    counts: Mapping[str, int]  # whole numbers, so that sums do not depend on their order


@dataclass(frozen=True)
class Tally:
    """The notes on all animals. States share it, so it must never be changed."""

    thresholds: LinkThresholds | None = None  # under which the notes were written
    notes: Map[int, Note] = field(default_factory=Map)  # by `Animal.key`
    totals: Counter[str] = field(default_factory=Counter)
    queue: list[Question] = field(default_factory=list)  # most useful first

    def questions_on(self, animal: Animal) -> Sequence[Question]:
        """The questions whose subject is of this animal."""
        return self.notes[animal.key].questions if animal.key in self.notes else ()


def tally(state: State, note_on: Callable[[State, Animal], Note]) -> Tally:
    """The tally of the notes that this function writes."""
    thresholds = thresholds_of(state)

    def update(before: Tally, changed: Collection[int]) -> Tally:
        if before.thresholds != thresholds:
            notes = {animal.key: note_on(state, animal) for animal in state.animals}
            queue = sorted(question for note in notes.values() for question in note.questions)
            return Tally(thresholds, Map(notes), _sum_of(notes.values()), queue)

        fresh = {animal.key: note_on(state, animal) for animal in neighbours(state, changed)}
        queue = list(before.queue)
        with before.notes.mutate() as notes_now:
            outdated = [notes_now.pop(key) for key in {*changed, *fresh} if key in notes_now]
            notes_now.update(fresh)
        for question in (question for note in outdated for question in note.questions):
            del queue[bisect_left(queue, question)]
        for question in (question for note in fresh.values() for question in note.questions):
            insort(queue, question)
        totals = before.totals + _sum_of(fresh.values()) - _sum_of(outdated)
        return Tally(thresholds, notes_now.finish(), totals, queue)

    return state.kept_up(note_on, update, Tally())


def _sum_of(notes: Collection[Note]) -> Counter[str]:
    totals = Counter[str]()
    for note in notes:
        for name, count in note.counts.items():
            totals[name] += count
    return totals
