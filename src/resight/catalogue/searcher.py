"""One round of searching: ranking a gallery for each query, and verifying the best candidates.

The ranking is cheap, by LNBNN over an index of keypoints. The verifier then gives a probability to the few best.
Neither writes to the database, so reviewers can go on meanwhile. `searching` and `looking_again` say which rounds there
are.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from resight.catalogue.caveats import caveats_of, with_copies, with_unfamiliar_searches
from resight.catalogue.lost_photos import lost_entries
from resight.catalogue.other_frames import FramedAnnotations
from resight.catalogue.records import Caveat, Entry, Score
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore
from resight.features.pairs import Pair
from resight.model.cascade import FULL
from resight.model.linking import CANDIDATES_PER_ANIMAL, CANDIDATES_VERIFIED
from resight.retrieval.lnbnn import SHORTLIST, rank_all
from resight.runtime.arrays import Mask
from resight.vision.description import describe

#: How many candidates may be of one burst. Its frames are near copies, which would take the places of other visits.
CANDIDATES_PER_BURST = 2
#: A query with no match from this probability up has its best candidates verified in full, at some cost in time.
SURE_MATCH = 0.99
#: How many queries are searched for at once, which bounds the memory.
QUERIES_PER_CHUNK = 1000

EntryPair = tuple[Entry, Entry]  # a query and one of its candidates


class Depth(NamedTuple):
    """How far a round goes down each query's ranking."""

    verified: int = CANDIDATES_VERIFIED
    in_full: int = 10  # how many of those the cascade may not stop, unless the query has a sure match
    kept: int = 10  # More stored scores would leave more to ask once the best are ruled out, but all are loaded.


class Searcher:
    """Searches among the annotations of a state, with its model. Raises `LostModel` if that cannot be loaded.

    Opening a searcher brings the catalogue's index up to date. Only one may be in use at a time.
    """

    def __init__(self, catalogue: CatalogueStore, state: State, read_only: bool = False) -> None:
        self._verifier = catalogue.verifier(state.model)
        self._extractor = self._verifier.model.features.extractor
        self._cache = self._verifier.cache
        self._framed = FramedAnnotations(state, self._extractor, self._cache)
        self._index = catalogue.search_index
        self._index.follow(state, self._extractor, self._cache, read_only)

    @property
    def lost_ids(self) -> set[int]:
        """The ids of the annotations that are known to have lost their photos. They are passed over."""
        return self._index.lost_ids

    def searchable(self, gallery: Mask) -> Mask:
        """Those of a gallery's annotations that are in the index. A state may have one more, as a query."""
        is_indexed = self._index.positions >= 0
        return np.asarray(gallery[: len(is_indexed)] & is_indexed)

    def keypoint_count(self, entry: Entry) -> int:
        """How many keypoints a search for the annotation has to go by."""
        annotation = self._framed.of(entry)
        position = self._index.index.positions.get(self._extractor.chip_key(annotation))
        if position is None:
            return len(describe(annotation, self._extractor, self._cache).xy)
        return len(self._index.index.keypoints[position])

    def round(
        self, state: State, queries: Sequence[Entry], gallery_of: Callable[[Entry], Mask], depth: Depth
    ) -> list[Score]:
        """Search, verify, and return each query's best scores."""
        queries = [query for query in queries if self.searchable(gallery_of(query)).any()]
        scores = []
        for start in range(0, len(queries), QUERIES_PER_CHUNK):
            pairs = self._shortlists(state, queries[start : start + QUERIES_PER_CHUNK], gallery_of, depth.verified)
            if pairs:
                scores += self._best_scores(pairs, depth, cascade=state.model.linking is not None)
        return scores

    def _shortlists(
        self, state: State, queries: Sequence[Entry], gallery_of: Callable[[Entry], Mask], length: int
    ) -> list[EntryPair]:
        """The pairs to verify: each query with its best candidates by LNBNN, best first."""
        ranking = rank_all(
            [self._framed.of(query) for query in queries],
            self._index.index,
            self._index.positions,
            lambda number: self.searchable(gallery_of(queries[number])),
            self._extractor,
            self._cache,
            SHORTLIST,
        )
        ranked = pd.DataFrame(ranking).sort_values(["score", "unverified"], ascending=False, kind="stable")
        ranked_rows = ranked.groupby("query")["candidate"].agg(list)
        pairs = []
        for number, query in enumerate(queries):
            # In a small catalogue LNBNN has too few neighbours to vote, so the others fill the list.
            unranked_rows = np.flatnonzero(self.searchable(gallery_of(query)))[:SHORTLIST].tolist()
            rows = dict.fromkeys([*ranked_rows.get(number, []), *unranked_rows])
            shortlist = _varied(state, [row + 1 for row in rows])[:length]
            self.lost_ids.update(entry.id for entry in lost_entries(shortlist, self._cache))  # since it was indexed
            pairs += [(query, candidate) for candidate in shortlist if candidate.id not in self.lost_ids]
        return pairs

    def _best_scores(self, pairs: Sequence[EntryPair], depth: Depth, cascade: bool) -> list[Score]:
        annotations = [(self._framed.of(query), self._framed.of(candidate)) for query, candidate in pairs]
        verdicts = self._verify(annotations, pd.Series([query.id for query, _ in pairs]), depth.in_full, cascade)
        caveats = caveats_of(annotations, verdicts, self._verifier)
        caveats = with_unfamiliar_searches(caveats, verdicts["query"].tolist())
        caveats = with_copies(caveats, annotations, verdicts, self._cache)
        max_p_photobomb = self._verifier.model.thresholds.veto or 1
        verdicts["is_sound"] = (verdicts["stage"] == FULL) & (verdicts["p_photobomb"] <= max_p_photobomb)
        verdicts["on_scenery"] = [Caveat.SCENERY in caveat for caveat in caveats]

        ranked = verdicts.sort_values("p_positive", ascending=False, kind="stable")
        best = ranked.groupby(["query", "on_scenery"]).head(depth.kept)
        scores = []
        for row, p, is_sound in best[["p_positive", "is_sound"]].itertuples():
            query, candidate = pairs[row]
            linkable = is_sound and Caveat.NO_EVIDENCE_OF_SAME not in caveats[row]
            scores.append(Score(query.search_key, candidate.search_key, p, linkable, caveats[row]))
        return scores

    def _verify(self, pairs: Sequence[Pair], query_ids: "pd.Series[int]", in_full: int, cascade: bool) -> pd.DataFrame:
        """A verdict for each pair, with the id of its `query`.

        A match that the cascade drops would make a false new animal. So a query with no sure match has its best
        candidates verified again, in full.
        """
        verdicts = self._verifier.verify_pairs(pairs, cascade)
        is_unmatched = verdicts["p_positive"].groupby(query_ids).transform("max") < SURE_MATCH
        stopped_early = verdicts["stage"] != FULL
        is_among_best = query_ids.groupby(query_ids).cumcount() < in_full
        rows = query_ids.index[is_unmatched & stopped_early & is_among_best]
        again = self._verifier.verify_pairs([pairs[row] for row in rows]).set_axis(rows)

        parts = [part for part in (verdicts.drop(rows), again) if len(part)]
        return pd.concat(parts).sort_index().assign(query=query_ids)


def _varied(state: State, ranked_ids: Sequence[int]) -> list[Entry]:
    """The candidates in order, without those beyond the first few of a burst or of an animal."""
    taken = Counter[object]()
    varied = []
    for candidate in ranked_ids:
        burst = min(state.burst_of(candidate), default=candidate)
        animal = state.graph[candidate]
        if taken[burst] < CANDIDATES_PER_BURST and taken[animal] < CANDIDATES_PER_ANIMAL:
            taken.update([burst, animal])
            varied.append(state.entries[candidate])
    return varied
