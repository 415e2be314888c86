"""Whether an action still means what the person meant, although the catalogue has changed since they looked.

`seen` is the state that the page showed, and `now` is the present one. Searches end and other people answer in between.
"""

from collections.abc import Collection, Sequence

from resight.catalogue.questions import last_answer, questions
from resight.catalogue.records import ANSWERS, PERSON, Decision
from resight.catalogue.state import Lead, State


def photos_unchanged(seen: State, now: State, annotation_ids: Collection[int]) -> bool:
    """Whether each has the box that it had, and was neither excluded nor restored."""
    for k in annotation_ids:
        if seen.entries[k].annotation.key != now.entries[k].annotation.key:
            return False
        if (k in seen.active) != (k in now.active):
            return False
    return True


def answer_holds(seen: State, now: State, decisions: Collection[Decision]) -> bool:
    """Whether nobody has decided on an answer's annotations since, and their animals are still the ones shown.

    An animal may have gained photos, but it may not have lost any, or have become part of an individual not shown.
    """
    annotation_ids = {k for decision in decisions for k in (decision.a, decision.b) if k}
    if not photos_unchanged(seen, now, annotation_ids):
        return False
    for decision in now.history[len(seen.history) :]:
        if decision.source == PERSON and (decision.a in annotation_ids or decision.b in annotation_ids):
            return False
    answered = {
        frozenset((now.individuals[decision.a], now.individuals[decision.b]))
        for decision in now.decisions
        if decision.id > len(seen.history) and decision.source == PERSON and decision.kind in ANSWERS
    }
    for decision in decisions:
        if decision.b and frozenset((now.individuals[decision.a], now.individuals[decision.b])) in answered:
            return False  # someone has answered on these two animals, by other photos of them
    shown = {member for k in annotation_ids for member in seen.individuals[k].members}
    for k in annotation_ids:
        before = seen.individuals[k]
        after = now.individuals[k]
        if not set(before.members) <= set(after.members):
            return False
        if after.name != before.name and not set(after.members) <= shown:
            return False
    return True


def still_together(seen: State, now: State, leaving: Collection[int]) -> bool:
    """Whether annotations that are to be split off are as they were, and still with some that they were to leave."""
    if not photos_unchanged(seen, now, leaving):
        return False
    staying = set(seen.individuals[min(leaving)].members).difference(leaving)
    return not staying or not staying.isdisjoint(now.individuals[min(leaving)].members)


def no_unseen_candidate(seen: State, now: State, subject: int) -> bool:
    """Whether "none of these" still holds: the animal has the name that it had, and no likelier candidate has come."""
    if seen.individuals[subject].name != now.individuals[subject].name:
        return False
    shown = _leads(seen, subject)
    ruled_out = {now.individuals[lead.b] for lead in shown}
    likeliest = max([now.levels.new, *(lead.p for lead in shown)])
    return all(now.individuals[lead.b] in ruled_out or lead.p < likeliest for lead in _leads(now, subject))


def same_last_answer(seen: State, now: State) -> bool:
    """Whether undo would take back the answer that it would have then."""
    return last_answer(seen) == last_answer(now)


def _leads(state: State, subject: int) -> Sequence[Lead]:
    """The candidates in the question on the subject's animal. Empty if there is no such question."""
    for question in questions(state):
        if state.individuals[question.subject] is state.individuals[subject]:
            return question.leads
    return []
