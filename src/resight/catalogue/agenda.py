"""The questions that must be answered before a catalogue gives a count. It is the last step of the identify journey.

A likely match comes early, since it settles a photo and implies other answers, while a new animal implies few. An
animal that a person has begun on is finished first. Whether two individuals are one is asked late, since the other
answers often settle it. Only a question whose candidates await a search comes after that.
"""

from collections.abc import Iterator, Sequence

from resight.catalogue.animal import Animal
from resight.catalogue.candidates import CandidatePair, awaits_scores, candidates
from resight.catalogue.events import Source
from resight.catalogue.labels import resighted_in
from resight.catalogue.questions import MAX_CANDIDATES, Kind, Question
from resight.catalogue.records import Caveat
from resight.catalogue.state import State
from resight.catalogue.tally import Note, Tally, tally
from resight.catalogue.thresholds import UNCALIBRATED_MERGE_THRESHOLD, thresholds_of

#: How many of a question's places go to matches that may come from scenery, if there are other candidates. Every animal
#: that passed one camera may match so, and would crowd out the rest. Yet animals do come back to a station.
MAX_SCENERY_CANDIDATES = 2


def agenda(state: State) -> Tally:
    """The open questions. Its totals are named in `_note_on`."""
    return tally(state, _note_on)


def questions(state: State) -> Iterator[Question]:
    """The open questions, most useful first."""
    waiting = []
    for question in agenda(state).queue:
        if awaits_scores(state, state.graph[question.subject]):
            waiting.append(question)
        else:
            yield question
    yield from waiting


def asks_about(individual: Animal, other: Animal) -> bool:
    """Whether a question on these two individuals has the first as its subject. That is the one seen less, or later."""
    return bool(other.names) and (individual.visit_count, other.key) < (other.visit_count, individual.key)


def must_be_asked(state: State, individual: Animal, other: Animal) -> bool:
    """Whether an individual is so like one of its candidates that there is no count without an answer."""
    pair = candidates(state, individual)[other]
    if individual.has_given_name and other.has_given_name:
        return pair.p == 1  # as a blocked link is. Otherwise they are taken to differ
    threshold = UNCALIBRATED_MERGE_THRESHOLD if Caveat.UNFAMILIAR in pair.caveat else thresholds_of(state).merge
    return pair.chance >= threshold and Caveat.SCENERY not in pair.caveat


def _note_on(state: State, animal: Animal) -> Note:
    counts = {
        "annotations": len(animal.entries),
        "bursts": len({burst[0] for burst in animal.bursts.values()}),
        "resighted": resighted_in(animal),
    }
    if animal.names:
        counts["individuals"] = 1
        question = _merging_question(state, animal)
    else:
        caveats = [pair.caveat for pair in candidates(state, animal).values()]
        counts["unplaced"] = len(animal.entries)
        counts["unfamiliar"] = any(Caveat.UNFAMILIAR in caveat for caveat in caveats)
        counts["on_scenery"] = any(Caveat.SCENERY in caveat for caveat in caveats)
        question = _placing_question(state, animal)
    return Note([question] if question else [], counts)


def _placing_question(state: State, animal: Animal) -> Question | None:
    """Who is this nameless animal? None while any of its annotations awaits its search."""
    if not state.unsearched.isdisjoint(animal.entries):
        return None
    pairs = _shortlist(list(candidates(state, animal).values()))
    first = next(iter(animal.entries))
    subject = pairs[0].a if pairs else (state.best_frames(first) or [first])[0]
    by_people = (event for event in animal.events if event.source == Source.PERSON and state.graph[event.a] is animal)
    last_answered = max((event.transaction for event in by_people), default=0)
    return Question((0, -last_answered, -pairs[0].chance if pairs else 0, animal.key), Kind.PLACING, subject, pairs)


def _shortlist(pairs: Sequence[CandidatePair]) -> tuple[CandidatePair, ...]:
    """The candidates that fit in one question, best first. Most matches on scenery only fill the places left over."""
    surplus = [pair for pair in pairs if Caveat.SCENERY in pair.caveat][MAX_SCENERY_CANDIDATES:]
    preferred = [pair for pair in pairs if pair not in surplus]
    return tuple(preferred + surplus)[:MAX_CANDIDATES]


def _merging_question(state: State, individual: Animal) -> Question | None:
    """Is this individual also another? None if it resembles no other enough."""
    pairs = [
        pair
        for other, pair in candidates(state, individual).items()
        if asks_about(individual, other) and must_be_asked(state, individual, other)
    ]
    if not pairs:
        return None
    return Question((1, 0, -pairs[0].chance, individual.key), Kind.MERGING, pairs[0].a, tuple(pairs[:MAX_CANDIDATES]))
