"""Whether a reviewer's action still means what they meant, although the catalogue has changed since they saw it.

`seen` is the state that the page showed, and `now` is the present one. Searches end and other people answer in between.
"""

from collections.abc import Collection, Sequence

from resight.catalogue.agenda import agenda
from resight.catalogue.candidates import CandidatePair
from resight.catalogue.events import ANSWER_KINDS, Event, Source
from resight.catalogue.state import State
from resight.catalogue.thresholds import thresholds_of
from resight.catalogue.undoing import last_answer
from resight.runtime.errors import InputError


class Changed(InputError):
    """An action was not saved, because what it rests on has changed."""

    def __init__(self, message: str = "The catalogue changed meanwhile, so that was not saved. Look again.") -> None:
        super().__init__(message)


def require(unchanged: bool) -> None:
    """Raise `Changed`, unless what an action rests on is `unchanged`."""
    if not unchanged:
        raise Changed


def photos_unchanged(seen: State, now: State, annotation_ids: Collection[int]) -> bool:
    """Whether each annotation has the box that it had, and was neither excluded nor restored."""
    for annotation_id in annotation_ids:
        before = seen.entries[annotation_id].annotation
        after = now.entries[annotation_id].annotation
        if before.key != after.key:
            return False
        if seen.is_active(annotation_id) != now.is_active(annotation_id):
            return False
    return True


def answer_holds(seen: State, now: State, answer: Collection[Event]) -> bool:
    """Whether nobody has decided on an answer's annotations since, and their animals are still the ones shown."""
    annotation_ids = {end for event in answer for end in event.annotation_ids}
    return (
        photos_unchanged(seen, now, annotation_ids)
        and not _touched_by_a_person(seen, now, annotation_ids)
        and not _answered_by_other_photos(seen, now, answer)
        and animals_as_shown(seen, now, annotation_ids)
    )


def still_together(seen: State, now: State, leaving: Collection[int]) -> bool:
    """Whether annotations that are to be split off are as they were, and still with some that they were to leave."""
    if not photos_unchanged(seen, now, leaving):
        return False
    staying = set(seen.graph[min(leaving)].members).difference(leaving)
    return not staying or not staying.isdisjoint(now.graph[min(leaving)].members)


def no_unseen_candidate(seen: State, now: State, subject: int) -> bool:
    """Whether "none of these" still holds: the animal has the name that it had, and no likelier candidate has come."""
    if seen.graph[subject].name != now.graph[subject].name:
        return False
    shown = _candidates_asked(seen, subject)
    ruled_out = {now.graph[pair.b] for pair in shown}
    thresholds = thresholds_of(now)
    likeliest = max((pair.chance for pair in shown), default=0)
    unseen = [pair for pair in _candidates_asked(now, subject) if now.graph[pair.b] not in ruled_out]
    return all(pair.chance < likeliest or pair.strength(thresholds) < thresholds.new for pair in unseen)


def same_last_answer(seen: State, now: State, by: str | None) -> bool:
    """Whether undo would take back the answer that it would have then."""
    return last_answer(seen, by) == last_answer(now, by)


def equally_in_force(seen: State, now: State, event_id: int) -> bool:
    """Whether an event is in force in both states, or in neither."""

    def is_in_force(state: State) -> bool:
        return 0 < event_id <= len(state.history) and state.history.is_in_force(state.history[event_id - 1])

    return is_in_force(seen) == is_in_force(now)


def _touched_by_a_person(seen: State, now: State, annotation_ids: set[int]) -> bool:
    """Whether anyone has saved an event on these annotations since."""
    events = (event for annotation_id in annotation_ids for event in now.history.ever_about(annotation_id))
    return any(event.source == Source.PERSON and event.id > len(seen.history) for event in events)


def _answered_by_other_photos(seen: State, now: State, answer: Collection[Event]) -> bool:
    """Whether anyone has answered on the same two animals since, by whichever photos of them."""
    for meant in (event for event in answer if event.b):
        animals = {now.graph[meant.a], now.graph[meant.b]}
        for event in now.graph[meant.a].events_of(*ANSWER_KINDS):
            is_recent_answer = event.source == Source.PERSON and event.id > len(seen.history)
            if is_recent_answer and {now.graph[event.a], now.graph[event.b]} == animals:
                return True
    return False


def animals_as_shown(seen: State, now: State, annotation_ids: set[int]) -> bool:
    """Whether no animal has lost photos, or has become part of an individual not shown. It may have gained photos."""
    shown = set[int]().union(*(seen.graph[annotation_id].members for annotation_id in annotation_ids))
    for annotation_id in annotation_ids:
        before = seen.graph[annotation_id]
        after = now.graph[annotation_id]
        if not set(before.members) <= set(after.members):
            return False
        if after.name != before.name and not set(after.members) <= shown:
            return False
    return True


def _candidates_asked(state: State, subject: int) -> Sequence[CandidatePair]:
    """The candidates in the question on the subject's animal. Empty if there is no such question."""
    return [pair for question in agenda(state).questions_on(state.graph[subject]) for pair in question.candidates]
