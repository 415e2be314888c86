"""An animal's candidates: the other animals that its photos have scores with, and how alike it is to each."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from resight.catalogue.animal import Animal
from resight.catalogue.boxes import overlap
from resight.catalogue.events import EventKind
from resight.catalogue.records import Caveat, Entry
from resight.catalogue.state import State, once_per_state
from resight.catalogue.thresholds import LinkThresholds, thresholds_of
from resight.data.viewpoints import viewpoint_distance
from resight.model.likeness import Profile, compare, log_odds_of, probability_of
from resight.model.linking import EVEN_ODDS

#: Boxes from two tables that overlap by more are probably one animal boxed twice. A lower value would also ask about
#: animals that stand close together.
REBOXED_OVERLAP = 0.7


class CandidatePair(NamedTuple):
    """Two annotations, by id, that may show one animal. Pairs sort by their probability."""

    p: float
    a: int
    b: int
    linkable: bool = False  # whether the model may link them by itself
    caveat: Caveat = Caveat.NONE
    likeness: float = math.nan  # of their two animals, where this is the best pair between those

    @property
    def chance(self) -> float:
        """The probability that their two animals are one, in this catalogue."""
        return probability_of(self.likeness)

    @property
    def is_on_scenery(self) -> bool:
        """Whether its match may come from scenery."""
        return self.caveat is not Caveat.NONE and Caveat.SCENERY in self.caveat

    @property
    def credit(self) -> float:
        """What the pair counts for: `p`, but no more than even odds for a match that may come from scenery."""
        return min(self.p, EVEN_ODDS) if self.is_on_scenery else self.p

    def strength(self, thresholds: LinkThresholds) -> float:
        """What the thresholds for links and new animals are applied to. They were set on training's likeness."""
        return self.p if thresholds.of_best_pair else probability_of(self.likeness - thresholds.shift)


@once_per_state
def candidates(state: State, animal: Animal) -> dict[Animal, CandidatePair]:
    """The others that this animal may still be, likeliest first, each with the best pair between the two.

    In each pair, the annotation `a` is this animal's. The answer "different" closes two animals for good.
    """
    thresholds = thresholds_of(state)
    best = []
    for other, pairs in pairs_by_animal(state, animal).items():
        if not animal.differs_from(other):
            best.append((other, pairs[0]._replace(likeness=likeness(pairs, animal.profile, other.profile, thresholds))))
    return dict(sorted(best, key=lambda item: (item[1].likeness, item[1]), reverse=True))


@once_per_state
def pairs_by_animal(state: State, animal: Animal) -> dict[Animal, list[CandidatePair]]:
    """The pairs between this animal and each other one, best first. An individual's faint pairs are left out.

    So are the pairs that a "cannot tell" or a "photobomb" has put aside, which is all but those with a newer photo.
    """
    at_least = thresholds_of(state).faint if animal.names else 0
    own = {entry.search_key for entry in animal.entries.values()}
    pairs = list(scored_pairs(state, animal.entries.values(), at_least, leaving_out=own))
    pairs += _certain_pairs(state, animal)
    if not pairs:
        return {}
    inconclusive_at: dict[Animal, int] = {}  # the latest such answer's transaction
    for answer in animal.events_of(EventKind.INCOMPARABLE, EventKind.PHOTOBOMB):
        inconclusive_at |= dict.fromkeys([state.graph[answer.a], state.graph[answer.b]], answer.transaction)

    by_animal = defaultdict[Animal, list[CandidatePair]](list)
    for pair in best_first(pairs):
        other = state.graph[pair.b]
        if other is animal or pair.b not in other.entries or _show_other_sides(state, pair):
            continue
        if other not in inconclusive_at or added_at(state, pair) > inconclusive_at[other]:
            by_animal[other].append(pair)
    return dict(by_animal)


def likeness(pairs: Sequence[CandidatePair], first: Profile, second: Profile, thresholds: LinkThresholds) -> float:
    """The log-odds that two groups of photos are one animal, from the pairs between them, best first."""
    if pairs and (pairs[0].p == 1 or thresholds.weights is None or Caveat.UNFAMILIAR in pairs[0].caveat):
        return log_odds_of(pairs[0].credit)  # it is certain, or else uncalibrated and only good for ranking
    assert thresholds.weights, "without calibration, only groups that have a pair are compared"
    supporting = [pair.p for pair in pairs[1:] if pair.p >= thresholds.faint and not pair.is_on_scenery]
    probabilities = [pairs[0].credit, *supporting[:1]] if pairs else []
    found = thresholds.weights.likeness(compare(probabilities, first, second)) + thresholds.shift
    return min(found, 0) if pairs and pairs[0].is_on_scenery else found


def scored_pairs(
    state: State, entries: Iterable[Entry], at_least: float = 0, leaving_out: Container[str] = ()
) -> Iterator[CandidatePair]:
    """The pairs that have one of these annotations as `a`, and a score that has not lapsed.

    `leaving_out` has the search keys of annotations that are not wanted as `b`.
    """
    for entry in entries:
        key = entry.search_key
        for query, candidate, p, linkable, caveat in [
            score for score in state.scores.involving(key) if score.p >= at_least
        ]:
            other_key = candidate if query == key else query
            if other_key not in leaving_out and (other := state.id_of(other_key)):
                yield CandidatePair(p, entry.id, other, linkable, caveat)


def best_first(pairs: Iterable[CandidatePair]) -> list[CandidatePair]:
    """The pairs in order, and each two annotations once. The order is the same from either end."""
    rising = sorted(pairs, key=lambda pair: (pair.credit, pair.p, pair.a + pair.b, pair.a * pair.b, *pair[3:5]))
    distinct: dict[tuple[int, int], CandidatePair] = {}
    for pair in reversed(rising):
        distinct.setdefault((pair.a, pair.b), pair)
    return list(distinct.values())


def added_at(state: State, pair: CandidatePair) -> int:
    """The number of the transaction that added the newer annotation of the pair."""
    return max(state.entries[pair.a].transaction, state.entries[pair.b].transaction)


def has_lapsed_scores(state: State, animal: Animal) -> bool:
    """Whether the animal has lost a candidate to a new box or a split. That one's next search may bring it back."""
    scores = (score for entry in animal.entries.values() for score in state.scores.involving(entry.search_key))
    return any(not (state.id_of(score.query) and state.id_of(score.candidate)) for score in scores)


def awaits_scores(state: State, animal: Animal) -> bool:
    """Whether the animal is unplaced, and a search is still to come that may give it back a candidate."""
    return bool(state.unsearched) and not animal.names and has_lapsed_scores(state, animal)


def reboxed(state: State, entry: Entry) -> list[Entry]:
    """The active annotations that are probably this one, from another table and with another box."""
    if len(state.index(picture_of)[entry.photo.picture]) == 1:
        return []
    others = [state.entries[each] for each in state.ids_with(picture_of, entry.photo.picture) if state.is_active(each)]
    from_other_tables = [other for other in others if other.transaction != entry.transaction]
    return [
        other for other in from_other_tables if overlap(entry.annotation.box, other.annotation.box) > REBOXED_OVERLAP
    ]


def picture_of(entry: Entry) -> str:
    """The key by which a state finds the annotations of one photo."""
    return entry.photo.picture


def neighbours(state: State, changed: Iterable[int]) -> list[Animal]:
    """The animals of these annotations, and all others whose candidates a change to them may have changed."""
    changed = set(changed)
    if 2 * len(changed) > len(state.entries):
        return state.animals
    faint = thresholds_of(state).faint
    near = set(changed)
    for annotation_id in changed:
        entry = state.entries[annotation_id]
        near.update(pair.b for pair in scored_pairs(state, [entry]) if pair.p >= faint or not state.graph[pair.b].names)
        near.update(state.ids_with(picture_of, entry.photo.picture))
    for animal in {state.graph[annotation_id] for annotation_id in changed}:
        for link in animal.blocked_links:
            near |= link.annotation_ids
    return state.animals_of(near)


def _show_other_sides(state: State, pair: CandidatePair) -> bool:
    """Whether a person has said, since the pair was scored, that its photos show sides which cannot be compared."""
    first = state.entries[pair.a]
    second = state.entries[pair.b]
    return (
        bool(first.side or second.side)
        and pair.p < 1
        and viewpoint_distance(first.given_viewpoint, second.given_viewpoint) > 1
    )


def _certain_pairs(state: State, animal: Animal) -> list[CandidatePair]:
    """Its reboxed annotations and blocked links. They are certain but not linkable, so that a person settles them."""
    ends = [(entry.id, other.id) for entry in animal.entries.values() for other in reboxed(state, entry)]
    for link in animal.blocked_links:
        ends += [(link.a, link.b), (link.b, link.a)]
    return [CandidatePair(1.0, a, b) for a, b in ends if a in animal.entries and b > 0]
