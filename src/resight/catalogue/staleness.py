"""Whether a reviewer's action still means what they meant, although the catalogue has changed since they saw it.

`seen` is the state that the page showed, and `now` is the present one. Searches end and other people answer in between.
"""

from collections.abc import Collection, Sequence

from resight.catalogue.corrections import last_answer
from resight.catalogue.events import ANSWER_KINDS, Event, Source
from resight.catalogue.identity_graph import Animal
from resight.catalogue.questions import questions
from resight.catalogue.state import CandidatePair, State


def photos_unchanged(seen: State, now: State, annotation_ids: Collection[int]) -> bool:
    """Whether each annotation has the box that it had, and was neither excluded nor restored."""
    for annotation_id in annotation_ids:
        before = seen.entries[annotation_id].annotation
        after = now.entries[annotation_id].annotation
        if before.key != after.key:
            return False
        if (annotation_id in seen.active) != (annotation_id in now.active):
            return False
    return True


def answer_holds(seen: State, now: State, answer: Collection[Event]) -> bool:
    """Whether nobody has decided on an answer's annotations since, and their animals are still the ones shown."""
    annotation_ids = set[int]().union(*(event.annotation_ids for event in answer))
    return (
        photos_unchanged(seen, now, annotation_ids)
        and not _touched_by_a_person(seen, now, annotation_ids)
        and not _answered_by_other_photos(seen, now, answer)
        and _animals_as_shown(seen, now, annotation_ids)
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
    likeliest = max([now.thresholds.new, *(pair.promise for pair in shown)])
    unseen = [pair for pair in _candidates_asked(now, subject) if now.graph[pair.b] not in ruled_out]
    return all(pair.promise < likeliest for pair in unseen)


def same_last_answer(seen: State, now: State) -> bool:
    """Whether undo would take back the answer that it would have then."""
    return last_answer(seen) == last_answer(now)


def equally_in_force(seen: State, now: State, event_id: int) -> bool:
    """Whether an event is in force in both states, or in neither."""
    was_in_force = any(event.id == event_id for event in seen.events)
    is_in_force = any(event.id == event_id for event in now.events)
    return was_in_force == is_in_force


def _touched_by_a_person(seen: State, now: State, annotation_ids: set[int]) -> bool:
    """Whether anyone has saved an event on these annotations since."""
    since = now.history[len(seen.history) :]
    return any(event.source == Source.PERSON and event.annotation_ids & annotation_ids for event in since)


def _answered_by_other_photos(seen: State, now: State, answer: Collection[Event]) -> bool:
    """Whether anyone has answered on the same two animals since, by whichever photos of them."""

    def animals_of(event: Event) -> frozenset[Animal]:
        return frozenset((now.graph[event.a], now.graph[event.b]))

    since = (event for event in now.events_of(*ANSWER_KINDS) if event.id > len(seen.history))
    answered = {animals_of(event) for event in since if event.source == Source.PERSON}
    return any(animals_of(event) in answered for event in answer if event.b)


def _animals_as_shown(seen: State, now: State, annotation_ids: set[int]) -> bool:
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
    for question in questions(state):
        if state.graph.are_joined(question.subject, subject):
            return question.candidates
    return []
