"""Where the individuals may be wrong, and the questions that would tell. None of these changes a status until answered.

Every doubt is about two groups of photos that are either joined or apart. Their likeness is the model's evidence, and
each thing that a person or a table has said adds to it or takes from it. If the sum is against the present state, or
nearly so, the two groups are put to a person, by other photos than last time.
"""

import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from resight.catalogue.agenda import asks_about, must_be_asked
from resight.catalogue.animal import Animal
from resight.catalogue.candidates import CandidatePair, added_at, candidates, likeness, pairs_by_animal
from resight.catalogue.cuts import CLEAR_MATCH, Cut, cuts_of, pairs_across, side_of
from resight.catalogue.events import ANSWER_KINDS, Event, EventKind, Source
from resight.catalogue.questions import MAX_CANDIDATES, Kind, Question
from resight.catalogue.records import Caveat
from resight.catalogue.state import State
from resight.catalogue.tally import Note, Tally, tally
from resight.catalogue.thresholds import spot_checks, thresholds_of
from resight.data.viewpoints import viewpoint_distance
from resight.model.likeness import Profile, log_odds_of, probability_of
from resight.model.linking import MIN_CHANCE, WORTHWHILE_CHANCE

#: What one answer, or a table's name, weighs. Trials of observers have found from a few to twelve in a hundred wrong.
OPINION = log_odds_of(0.95)
#: Two groups are settled once the opinions on one side outnumber the others by this many, or there are so many in all.
SETTLING_LEAD = 2
MAX_OPINIONS = 3
#: A question below the `WORTHWHILE_CHANCE` is still asked if it can be expected to put so many pairs of visits right.
WORTHWHILE_PAIRS = 0.5
#: One link in so many is drawn for a spot check.
SPOT_CHECK_EVERY = 30
#: So many are enough, unless they find more wrong links than the budget allows.
ENOUGH_SPOT_CHECKS = 100
#: Expected numbers of errors are tallied in these parts of one.
MILLIONTHS = 1_000_000
#: Other photos for a second look are sought among so many of each side.
MAX_PHOTOS_TRIED = 12


class Doubt(NamedTuple):
    """Two groups of photos, of which the catalogue may have the wrong idea."""

    error: float  # the log-odds that it has
    consequence: int  # how many pairs of visits would then be wrong
    kind: Kind
    pair: CandidatePair  # the photos to ask about
    side: tuple[int, ...] = ()  # as in a `Question`

    @property
    def chance(self) -> float:
        """The probability that the catalogue is wrong."""
        return probability_of(self.error)


class Opinions(NamedTuple):
    """What people have said about two groups of photos."""

    answers: Sequence[Event]  # with those that were overruled

    def lead(self) -> int:
        """By how many the answers "same" outnumber the answers "different"."""
        kinds = Counter(answer.kind for answer in self.answers)
        return kinds[EventKind.POSITIVE] - kinds[EventKind.NEGATIVE]

    def are_enough(self, of_tables: int) -> bool:
        """Whether another answer is needless. `of_tables` is what names say: 1 for one animal, -1 for two, or 0."""
        decisive = sum(answer.kind in (EventKind.POSITIVE, EventKind.NEGATIVE) for answer in self.answers)
        return abs(self.lead() + of_tables) >= SETTLING_LEAD or decisive >= MAX_OPINIONS


def doubts(state: State) -> Tally:
    """The questions that are worth asking, the largest consequence first, and spot checks last.

    Its totals are `links`, `resightings`, and the expected `duplicates` and `false_merges` in `MILLIONTHS`.
    A model whose probabilities are not calibrated has no doubts.
    """
    return tally(state, _note_on) if thresholds_of(state).weights else Tally()


def worthwhile_questions(state: State) -> Sequence[Question]:
    """The questions of the `doubts`, without the spot checks once enough of those have confirmed the budget."""
    queue = doubts(state).queue
    checks = spot_checks(state)
    false_link = state.model.linking.false_link if state.model.linking else 0
    if checks.checked < ENOUGH_SPOT_CHECKS or checks.wrong_share(false_link) > false_link:
        return queue
    return queue[: bisect_left(queue, True, key=lambda question: question.kind == Kind.SPOT_CHECK)]


def _note_on(state: State, animal: Animal) -> Note:
    if not animal.names:
        return Note([], {})
    within = [doubt for cut in cuts_of(state, animal) if (doubt := _doubt_on_cut(state, animal, cut))]
    others = [other for other in pairs_by_animal(state, animal) if asks_about(animal, other)]
    between = [doubt for other in others if (doubt := _doubt_on_couple(state, animal, other))]
    possible = sorted((doubt for doubt in between if doubt.kind == Kind.DUPLICATE), reverse=True)
    alone = [[doubt] for doubt in within + between if doubt.kind in (Kind.SECOND_LOOK, Kind.NAME_CLAIM)]
    questions = [_question(asked) for asked in [possible[:MAX_CANDIDATES], *alone] if _is_worth_asking(asked)]

    links = [event for event in animal.events if event.is_link_from(Source.MODEL) and animal.holds_both(event)]
    counts = {
        "links": len(links),
        "resightings": animal.visit_count - 1,
        "duplicates": round(MILLIONTHS * _chance_of_any(between)),
        "false_merges": round(MILLIONTHS * sum(doubt.chance for doubt in within)),
    }
    return Note([*questions, *_spot_checks(state, animal, links)], counts)


def _question(asked: Sequence[Doubt]) -> Question:
    first = asked[0]
    pairs = tuple(doubt.pair for doubt in asked)
    position = 0, -sum(doubt.chance * doubt.consequence for doubt in asked), first.pair.a, first.pair.b
    return Question(position, first.kind, first.pair.a, pairs, first.side)


def _is_worth_asking(asked: Sequence[Doubt]) -> bool:
    if asked and asked[0].kind == Kind.NAME_CLAIM:  # those are doubted only where the photos are clear
        return True
    expected_pairs = sum(doubt.chance * doubt.consequence for doubt in asked)
    return _chance_of_any(asked) >= WORTHWHILE_CHANCE or expected_pairs >= WORTHWHILE_PAIRS


def _chance_of_any(alternatives: Sequence[Doubt]) -> float:
    """The probability that an individual is one of several others, where it cannot be two of them."""
    odds = sum(doubt.chance / (1 - min(doubt.chance, 0.999)) for doubt in alternatives)
    return odds / (1 + odds)


# Two individuals that may be one


def _doubt_on_couple(state: State, animal: Animal, other: Animal) -> Doubt | None:
    """The doubt on whether two individuals are really two. None if it is slight, or has had its answers."""
    pairs = pairs_by_animal(state, animal)[other]
    if Caveat.NO_EVIDENCE_OF_SAME in pairs[0].caveat:
        return None
    opinions = _opinions(state, animal, animal.nodes, other.nodes)
    of_tables = -1 if animal.has_given_name and other.has_given_name else 0
    alike = likeness(pairs, animal.profile, other.profile, thresholds_of(state))
    error = alike + OPINION * (opinions.lead() + of_tables)
    if probability_of(error) < MIN_CHANCE or opinions.are_enough(of_tables):
        return None

    consequence = animal.visit_count * other.visit_count
    if not animal.differs_from(other):
        kind = Kind.NAME_CLAIM if of_tables else Kind.DUPLICATE
        if must_be_asked(state, animal, other):
            kind = Kind.MERGING  # which is on the agenda
        elif of_tables and pairs[0].p < CLEAR_MATCH:  # whoever gave the names may have known more than the photos show
            return None
        return Doubt(error, consequence, kind, candidates(state, animal)[other])
    if max(_weakest_cut(state, animal, other), _weakest_cut(state, other, animal)) > error:
        return None
    pair = _other_photos(state, pairs, opinions, animal.entries, other.entries)
    return Doubt(error, consequence, Kind.SECOND_LOOK, pair._replace(likeness=alike))


def _weakest_cut(state: State, animal: Animal, other: Animal) -> float:
    """The log-odds that two individuals which were told apart only match because a part of the first is misplaced.

    The answer "different" and the match contradict each other, unless a cut between the two is wrong. Whichever of
    those is weakest is asked about.
    """
    errors = [-float("inf")]
    for cut in cuts_of(state, animal):
        if _pull(state, animal, cut, other) > 0 and (doubt := _doubt_on_cut(state, animal, cut, [other])):
            errors.append(doubt.error)
    return max(errors)


# One individual that may be two


def _doubt_on_cut(state: State, animal: Animal, cut: Cut, rivals: Collection[Animal] | None = None) -> Doubt | None:
    """The doubt on whether two sides are really one animal. None if it is slight, or the photos cannot tell.

    `rivals` are the individuals to which a side might belong instead. By default, all that it was told apart from.
    """
    pairs = pairs_across(state, animal, cut.side) or _pair_of_two_species(animal, cut)
    if all(pair.caveat == Caveat.NO_EVIDENCE_OF_DIFFERENT for pair in pairs):  # as with opposite sides
        return None
    if rivals is None:
        rivals = [other for other in pairs_by_animal(state, animal) if other.names and animal.differs_from(other)]
    inside, outside = _sides(animal, cut)
    alike = likeness(pairs, _profile(animal, inside), _profile(animal, outside), thresholds_of(state))
    against = max([0, *(_pull(state, animal, cut, rival) for rival in rivals)]) - alike
    rest = [node for node in animal.nodes if node not in cut.side]
    opinions = _opinions(state, animal, cut.side, rest)
    of_tables = int(not cut.is_bridge or _share_a_name(animal, cut))
    error = against - OPINION * (opinions.lead() + of_tables)
    if probability_of(error) < MIN_CHANCE or opinions.are_enough(of_tables):
        return None
    put_aside_at = max(
        (each.transaction for each in opinions.answers if each.kind == EventKind.INCOMPARABLE), default=0
    )
    if all(added_at(state, pair) < put_aside_at for pair in pairs):
        return None

    visits = [len({animal.visits.find(member) for member in members}) for members in (inside, outside)]
    pair = _other_photos(state, pairs, opinions, inside, outside)._replace(likeness=alike)
    kind = Kind.NAME_CLAIM if of_tables and not opinions.answers else Kind.SECOND_LOOK
    if kind == Kind.NAME_CLAIM and (pairs[0].p > 1 - CLEAR_MATCH or Caveat.UNFAMILIAR in pairs[0].caveat):
        return None
    return Doubt(error, visits[0] * visits[1], kind, pair, tuple(sorted(cut.side)))


def _pair_of_two_species(animal: Animal, cut: Cut) -> list[CandidatePair]:
    """A pair that is sure not to match, if tables call the two sides different species. No search compares those."""
    inside, outside = (
        {animal.entries[member].cells.get("species", "").casefold(): member for member in members}
        for members in _sides(animal, cut)
    )
    if "" in inside or "" in outside or inside.keys() & outside.keys():
        return []
    return [CandidatePair(0.0, min(inside.values()), min(outside.values()))]


def _pull(state: State, animal: Animal, cut: Cut, rival: Animal) -> float:
    """The log-odds that one side of the cut is the rival, where a person has said that the other side is not."""
    pull = 0.0
    inside, outside = _sides(animal, cut)
    for leaving, staying in [(inside, outside), (outside, inside)]:
        pairs = [pair for pair in pairs_by_animal(state, animal).get(rival, ()) if pair.a in leaving]
        if not pairs or Caveat.NO_EVIDENCE_OF_SAME in pairs[0].caveat:
            continue
        if _opinions(state, animal, staying, rival.nodes).lead() < 0:
            alike = likeness(pairs, _profile(animal, leaving), rival.profile, thresholds_of(state))
            pull = max(pull, alike + OPINION * _opinions(state, animal, leaving, rival.nodes).lead())
    return pull


def _sides(animal: Animal, cut: Cut) -> tuple[list[int], list[int]]:
    """The ids of the active annotations on the cut's side, and of the others."""
    inside = [member for member in animal.entries if member in cut.side]
    return inside, [member for member in animal.entries if member not in cut.side]


def _profile(animal: Animal, members: Collection[int]) -> Profile:
    return Profile.of(animal.sightings[member] for member in members)


def _share_a_name(animal: Animal, cut: Cut) -> bool:
    """Whether tables gave one name to both sides."""
    namings = animal.events_of(EventKind.NAME)
    inside = {naming.value for naming in namings if naming.a in cut.side}
    return any(naming.value in inside for naming in namings if naming.a not in cut.side)


def _spot_checks(state: State, animal: Animal, links: Sequence[Event]) -> Iterator[Question]:
    """The questions on the links that are drawn, and that no person has looked at. They come in a random order."""
    for link in links:
        lot = zlib.crc32(f"{link.id} {link.a} {link.b}".encode())
        if lot % SPOT_CHECK_EVERY or not link.annotation_ids <= animal.entries.keys():
            continue
        side = side_of(animal, link)
        if side and not _opinions(state, animal, side, set(animal.nodes) - side).answers:
            pair = CandidatePair(float(link.value), link.a, link.b, likeness=log_odds_of(float(link.value)))
            yield Question((1, lot, link.a, link.b), Kind.SPOT_CHECK, link.a, (pair,), tuple(sorted(side)))


# What both share


def _opinions(state: State, animal: Animal, first: Collection[int | str], second: Collection[int | str]) -> Opinions:
    """What people have answered about two groups of nodes, of which the first is the animal's."""
    answers = []
    for event in animal.events:
        said = state.history.target_of(event) if event.kind == EventKind.OVERRULE else event
        if said.source != Source.PERSON or said.kind not in ANSWER_KINDS:
            continue
        if (event.a in first and event.b in second) or (event.b in first and event.a in second):
            answers.append(said)
    return Opinions(answers)


def _other_photos(
    state: State, pairs: Sequence[CandidatePair], opinions: Opinions, first: Collection[int], second: Collection[int]
) -> CandidatePair:
    """The best pair between two groups, of those with the fewest photos that an earlier answer on them was about."""
    seen = {end for answer in opinions.answers for end in answer.annotation_ids}
    unseen = [[member for member in group if member not in seen][-MAX_PHOTOS_TRIED:] for group in (first, second)]
    unscored = [
        CandidatePair(0.0, a, b)
        for a, b in product(unseen[0] or [pairs[0].a], unseen[1] or [pairs[0].b])
        if not viewpoint_distance(state.entries[a].given_viewpoint, state.entries[b].given_viewpoint) > 1
    ]
    return min([*pairs, *unscored], key=lambda pair: len(seen & {pair.a, pair.b}))
