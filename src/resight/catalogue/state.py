"""A catalogue at one revision, and what follows from it: its individuals, thresholds and open candidates.

A state never changes, and touches no file. Everything beyond its fields is derived when first asked for. So policy can
try events out with `State.after`, and tests can build a state by hand.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from resight.catalogue.boxes import overlap
from resight.catalogue.events import Event, EventKind, Source, events_in_force
from resight.catalogue.identity_graph import Animal, IdentityGraph
from resight.catalogue.records import (
    AdoptedModel,
    Caveat,
    Entry,
    Score,
    Scores,
    Search,
    SearchOutcome,
    SearchResults,
    latest_searches,
)
from resight.model.linking import EVEN_ODDS
from resight.runtime.union_find import UnionFind

#: The merge threshold of a model with no error budget. Its probabilities are not calibrated for these animals, so only
#: its strongest matches are worth a question on two individuals.
UNCALIBRATED_MERGE_THRESHOLD = 0.9
#: Boxes from two tables that overlap by more are probably one animal boxed twice. A lower value would also ask about
#: animals that stand close together.
REBOXED_OVERLAP = 0.7


class CandidatePair(NamedTuple):
    """Two annotations, by id, that may show one animal. Pairs sort by their probability."""

    p: float
    a: int
    b: int
    linkable: bool  # whether the model may link them by itself
    caveat: Caveat = Caveat.NONE

    @property
    def promise(self) -> float:
        """What candidates are ranked by: `p`, but no more than even odds for a match that may come from scenery."""
        return min(self.p, EVEN_ODDS) if Caveat.SCENERY in self.caveat else self.p

    def flipped(self) -> "CandidatePair":
        """The same pair, seen from its other end."""
        return CandidatePair(self.p, self.b, self.a, self.linkable, self.caveat)


@dataclass(frozen=True)
class LinkThresholds:
    """The values of `p_positive` at which a catalogue does something."""

    link: float  # from here up, the model links a pair. Infinite if no link would keep the error budget
    new: float  # an animal with no candidate from here up is marked new
    merge: float  # from here up, a person is asked whether two individuals are one


@dataclass(frozen=True)
class State:
    """Everything that a catalogue had stored at one revision."""

    revision: int  # the number of the latest transaction
    model: AdoptedModel
    added: Sequence[Entry] = ()  # as their tables gave them, in the order of their ids
    history: Sequence[Event] = ()  # the whole log, with what was taken back
    searches: Sequence[Search] = ()  # by the present model, as are the scores
    scores: Scores = field(default_factory=Scores)

    def after(self, events: Iterable[Event]) -> "State":
        """The state as it would be with these events added to its latest transaction."""
        first_id = len(self.history) + 1
        numbered = [event._replace(id=n, transaction=self.revision) for n, event in enumerate(events, first_id)]
        if not numbered:
            return self
        return replace(self, history=[*self.history, *numbered])

    def with_results(self, results: SearchResults) -> "State":
        """The state as it would be with these searches and scores added."""
        searches = latest_searches([*self.searches, *results.searches])
        return replace(self, searches=searches, scores=Scores([*self.scores, *results.scores]))

    # Events and annotations

    @cached_property
    def events(self) -> list[Event]:
        """The events in force, oldest first."""
        return events_in_force(self.history)

    def events_of(self, *kinds: EventKind) -> list[Event]:
        """The events in force that are of these kinds, oldest first."""
        return [event for event in self.events if event.kind in kinds]

    @cached_property
    def entries(self) -> dict[int, Entry]:
        """Every annotation by its id, with the redrawn boxes and search requests that are in force."""
        entries = {entry.id: entry for entry in self.added}
        for event in self.events_of(EventKind.BOX):
            entries[event.a] = replace(entries[event.a], redrawn=event.box)
        for event in self.events_of(EventKind.SEARCH_AGAIN):
            entries[event.a] = replace(entries[event.a], search_request=event.id)
        return entries

    @cached_property
    def active(self) -> dict[int, Entry]:
        """The `entries` that are neither excluded nor set aside."""
        excluded = {event.a for event in self.events_of(EventKind.EXCLUDE)}
        return {entry.id: entry for entry in self.entries.values() if entry.id not in excluded}

    @cached_property
    def set_aside(self) -> dict[int, str]:
        """The reason for each frame or box that was set aside as it was added, and not restored, by its id."""
        return {event.a: event.value for event in self.events_of(EventKind.EXCLUDE) if event.source == Source.TABLE}

    @cached_property
    def reboxed(self) -> list[tuple[int, int]]:
        """Pairs of ids, the later first, of what is probably one annotation that was added again with another box."""
        by_picture = defaultdict[str, list[Entry]](list)
        pairs = []
        for entry in self.active.values():
            for earlier in by_picture[entry.photo.picture]:
                if earlier.transaction >= entry.transaction:
                    continue
                if overlap(entry.annotation.box, earlier.annotation.box) > REBOXED_OVERLAP:
                    pairs.append((entry.id, earlier.id))
            by_picture[entry.photo.picture].append(entry)
        return pairs

    # Searches

    @cached_property
    def unsearched(self) -> set[int]:
        """The ids of the active annotations that have no search under their present search key.

        The search for a burst's best frames counts for its other frames too, as long as one of those is in the burst.
        """
        unsearched = set()
        for annotation_id, outcome in self._outcomes.items():
            if outcome is None or (outcome == SearchOutcome.IN_BURST and not self.best_frames(annotation_id)):
                unsearched.add(annotation_id)
        return unsearched

    @cached_property
    def _outcomes(self) -> dict[int, SearchOutcome | None]:
        """How each active annotation's search ended, by its id. None if it has had none."""
        outcomes = {search.search_key: search.outcome for search in self.searches}
        return {entry.id: outcomes.get(entry.search_key) for entry in self.active.values()}

    @cached_property
    def passed_over(self) -> set[int]:
        """The ids of the annotations that searches went on without, because their photos were lost."""
        lost = {search.search_key for search in self.searches if search.outcome == SearchOutcome.PHOTO_LOST}
        return {entry.id for entry in self.entries.values() if entry.search_key in lost}

    @cached_property
    def awaiting_scores(self) -> set[int]:
        """The ids of the unplaced annotations that lost a candidate to a new box or a split, until its next search."""
        if not self.unsearched:
            return set()
        current = {entry.search_key for entry in self.entries.values()}
        waiting = set()
        for annotation_id in self.unplaced:
            scores = self.scores.involving(self.entries[annotation_id].search_key)
            if any(score.query not in current or score.candidate not in current for score in scores):
                waiting.add(annotation_id)
        return waiting

    # Individuals

    def build_graph(self) -> IdentityGraph:
        """A new identity graph of this state, which the caller is free to change."""
        pictures = {entry.id: entry.photo.picture for entry in self.entries.values()}
        return IdentityGraph(pictures, self.events)

    @cached_property
    def graph(self) -> IdentityGraph:
        """The identity graph of all animals, named or not. `graph[annotation_id]` is that annotation's animal."""
        return self.build_graph()

    @cached_property
    def animals(self) -> dict[Animal, list[int]]:
        """Each animal that has active annotations, with their ids in order."""
        animals = {}
        for animal in self.graph.animals():
            if members := sorted(self.active.keys() & animal.members):
                animals[animal] = members
        return animals

    @cached_property
    def unplaced(self) -> list[int]:
        """The ids of the active annotations that have no individual yet."""
        unplaced = []
        for animal, members in self.animals.items():
            if not animal.name:
                unplaced += members
        return unplaced

    @cached_property
    def encounters(self) -> UnionFind[int]:
        """Annotation ids, joined where a table put them in one encounter and no answer has parted them."""
        links = (event for event in self.events if event.is_link_from(Source.TABLE))
        return UnionFind((link.a, link.b) for link in links if self.graph.are_joined(link.a, link.b))

    @cached_property
    def bursts(self) -> dict[int, list[int]]:
        """For each active annotation that is in a burst, the ids of all of that burst's, in order.

        Frames that a person or a table has since given to another animal are no longer part of it.
        """
        events = self.events_of(EventKind.BURST)
        guessed = UnionFind((event.a, event.b) for event in events)
        frames = set[int]().union(*(event.annotation_ids for event in events))
        bursts = defaultdict[tuple[int, Animal], list[int]](list)
        for frame in sorted(frames & self.active.keys()):
            bursts[guessed.find(frame), self.graph[frame]].append(frame)
        return {frame: burst for burst in bursts.values() if len(burst) > 1 for frame in burst}

    def best_frames(self, annotation_id: int) -> list[int]:
        """The ids of the frames by which this annotation's burst was searched for. Empty if it is in no burst."""
        searched = (SearchOutcome.COMPLETE, SearchOutcome.NO_PATTERN)
        return [frame for frame in self.bursts.get(annotation_id, ()) if self._outcomes[frame] in searched]

    @cached_property
    def visits(self) -> UnionFind[int]:
        """The `encounters`, with the frames of each burst joined too."""
        edges = [(self.encounters.find(annotation_id), annotation_id) for annotation_id in self.entries]
        edges += [(burst[0], frame) for frame, burst in self.bursts.items()]
        return UnionFind(edges)

    # Candidates

    def pairs_involving(self, annotation_ids: Iterable[int], also: Iterable[Score] = ()) -> list[CandidatePair]:
        """The scored pairs of these annotations, and those in `also`, best first. Lapsed scores are left out.

        All reboxed annotations and blocked links come too, as certain but not linkable, so that a person settles them.
        """
        scores = set(also)
        for annotation_id in annotation_ids:
            scores.update(self.scores.involving(self.active[annotation_id].search_key))
        ids = {entry.search_key: entry.id for entry in self.active.values()}
        pairs = [
            CandidatePair(score.p, ids[score.query], ids[score.candidate], score.linkable, score.caveat)
            for score in scores
            if score.query in ids and score.candidate in ids
        ]
        blocked = [(link.a, link.b) for link in self.graph.blocked_links]
        for a, b in [*blocked, *self.reboxed]:
            if a in self.active and b in self.active:
                pairs.append(CandidatePair(1.0, a, b, linkable=False))
        return sorted(pairs, key=lambda pair: (pair.promise, pair), reverse=True)

    @cached_property
    def relevant_pairs(self) -> list[CandidatePair]:
        """The pairs that may cause a link or a question, best first: the strong ones, and all of the unplaced."""
        strong = takewhile(lambda score: score.p >= self._merge_threshold, self.scores.ranked)
        return self.pairs_involving(self.unplaced, also=strong)

    @cached_property
    def thresholds(self) -> LinkThresholds:
        """The thresholds for this catalogue. That for links depends on its size and on how many matches it has."""
        linking = self.model.linking
        if linking is None:
            return LinkThresholds(link=np.inf, new=0, merge=self._merge_threshold)
        best_per_query = {pair.a: pair.p for pair in reversed(self.relevant_pairs) if pair.linkable}
        gallery_sizes = [search.gallery_size for search in self.searches]
        link = linking.link_threshold(np.array(list(best_per_query.values())), np.array(gallery_sizes))
        return LinkThresholds(link=link, new=linking.new_threshold, merge=self._merge_threshold)

    @cached_property
    def candidates(self) -> Mapping[Animal, Mapping[Animal, CandidatePair]]:
        """For any animal, the others that it may still be, best first, each with the best pair between the two.

        In `candidates[animal][other]`, the annotation `a` is the animal's and `b` is the other's. The answer
        "different" closes two animals for good. "Cannot tell" and "photobomb" do so until either has a newer photo.
        """
        graph = self.graph
        inconclusive_at = {
            frozenset((graph[answer.a], graph[answer.b])): answer.transaction
            for answer in self.events_of(EventKind.INCOMPARABLE, EventKind.PHOTOBOMB)
        }
        animal_of = {annotation_id: graph[annotation_id] for annotation_id in self.active}
        candidates: dict[Animal, dict[Animal, CandidatePair]] = defaultdict(dict)
        for pair in self.relevant_pairs:
            first = animal_of[pair.a]
            second = animal_of[pair.b]
            if first is second or second in candidates[first] or second in first.differs_from:
                continue
            added_at = max(self.active[pair.a].transaction, self.active[pair.b].transaction)
            if added_at > inconclusive_at.get(frozenset((first, second)), 0):
                candidates[first][second] = pair
                candidates[second][first] = pair.flipped()
        return candidates

    @property
    def _merge_threshold(self) -> float:
        linking = self.model.linking
        return linking.merge_threshold if linking else UNCALIBRATED_MERGE_THRESHOLD
