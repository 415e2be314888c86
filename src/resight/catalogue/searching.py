"""The search and verify steps of identify: finding each annotation's likely matches, and scoring them.

The search ranks the whole catalogue cheaply, with LNBNN over an index of keypoints. The verifier then gives a
probability to the few best. Neither writes to the database, so reviewers can go on until `save_results`.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from resight.catalogue.bursts import best_frames
from resight.catalogue.caveats import caveats_of, with_unfamiliar_searches
from resight.catalogue.linking import automatic_events, link_automatically
from resight.catalogue.lost_photos import lost_entries
from resight.catalogue.other_frames import FramedAnnotations
from resight.catalogue.records import AdoptedModel, Caveat, Entry, Score, Search, SearchOutcome, SearchResults
from resight.catalogue.state import State
from resight.catalogue.store import Catalogue
from resight.data.codes import codes_of
from resight.data.sheets import squash
from resight.data.viewpoints import viewpoint_distance
from resight.features.matching.geometry import MIN_INLIERS
from resight.features.pairs import Pair
from resight.model.cascade import FULL
from resight.retrieval.index import open_index
from resight.retrieval.lnbnn import SHORTLIST, rank_all
from resight.runtime.arrays import Indices, Mask, agree
from resight.runtime.blob_store import BlobStore
from resight.vision.description import describe
from resight.vision.sides import given_viewpoint

#: How many of a query's candidates are verified. Verifying is the slow step, and more would miss fewer matches.
CANDIDATES_VERIFIED = 20
#: How many of those may be of one animal, so that an often seen look-alike leaves room for others.
CANDIDATES_PER_ANIMAL = 5
#: How many may be of one burst. Its frames are near copies, which would take the places of an animal's other visits.
CANDIDATES_PER_BURST = 2
#: A query with so many matches on scenery has lost too many places to them, and is searched for again elsewhere.
MAX_SCENERY_MATCHES = 5
#: How many scores are stored for a query. More would leave more to ask once the best are ruled out, but all are loaded.
SCORES_KEPT = 10
#: A query with no match from this probability up has its best candidates verified in full, at some cost in time.
SURE_MATCH = 0.99
#: How many queries are searched for at once, which bounds the memory.
QUERIES_PER_CHUNK = 1000

EntryPair = tuple[Entry, Entry]  # a query and one of its candidates


def due_for_search(catalogue: Catalogue, state: State) -> set[int]:
    """The ids to search for: the unsearched annotations, and those that were passed over and have their photos back."""
    passed_over = [state.entries[annotation_id] for annotation_id in state.passed_over]
    still_lost = {entry.id for entry in lost_entries(passed_over, catalogue.cache)}
    return state.unsearched | (state.passed_over - still_lost)


def save_results(catalogue: Catalogue, results: SearchResults, model: AdoptedModel) -> None:
    """Store what `model` found, with the links that follow. It is dropped if another model was adopted meanwhile."""
    with catalogue.transaction() as transaction:
        if transaction.state.model == model:
            transaction.add_results(results)
            link_automatically(transaction)


class Searcher:
    """Searches among the annotations of a state, with its model. Raises `LostModel` if that cannot be loaded.

    Excluded annotations are candidates too, since they may be restored. Those whose photos are lost are passed over,
    and so is what was set aside, since most of a camera trap's frames may be.
    Opening a searcher brings the index up to date, and saves it unless it is `read_only`.
    """

    def __init__(self, catalogue: Catalogue, state: State, read_only: bool = False) -> None:
        self._verifier = catalogue.verifier(state.model)
        model = self._verifier.model
        self._extractor = model.features.extractor
        self._max_p_photobomb = model.thresholds.veto or 1
        self._cache = self._verifier.cache
        self._framed = FramedAnnotations(state, self._extractor, self._cache)

        # Arrays have a row for each of these entries, so the annotation with id k is in row k - 1.
        self._entries = list(state.entries.values())
        wanted = [entry for entry in self._entries if entry.id not in state.set_aside]
        self._lost_ids = {entry.id for entry in lost_entries(wanted, self._cache)}
        left_out = self._lost_ids.union(state.set_aside)
        self._is_indexed = np.array([entry.id not in left_out for entry in self._entries], bool)

        annotations = [self._framed.of(entry) for entry in self._entries if entry.id not in left_out]
        index_files = BlobStore(catalogue.index_folder, 0, read_only)
        self._index = open_index(annotations, self._extractor, self._cache, "", index_files)
        self._index_positions = np.zeros(len(self._entries), int)  # it is read only for those that are indexed
        self._index_positions[self._is_indexed] = self._index.positions_of(annotations)

    def search_and_verify(self, state: State, annotation_ids: Collection[int]) -> SearchResults:
        """A search for each of these annotations, and the scores of its best candidates.

        `state` is the searcher's own, or that with one more annotation to search for. Of a burst, only the best frames
        are queries. An animal with many photos may fill a query's list. So a query that the first round would link
        has a second round, among the other animals.
        """
        due = [state.entries[due_id] for due_id in sorted(annotation_ids) if due_id not in self._lost_ids]
        best_ids = best_frames(state, due, self._keypoint_count)
        queries = [entry for entry in due if entry.id in best_ids]
        gallery = _Gallery(state, self._is_indexed)
        searches = [Search(query.search_key, gallery.size_for(query), self._outcome(query)) for query in queries]
        searches += [Search(entry.search_key, 0, SearchOutcome.IN_BURST) for entry in due if entry.id not in best_ids]
        searches += self._searches_passed_over(state)
        scores = self._score_candidates(queries, gallery)
        scores += self._score_beyond_scenery(state, scores)

        scored = state.with_results(SearchResults(searches, scores))
        linked = scored.after(automatic_events(scored))
        joined = [query for query in queries if _animal_size(linked, query) > _animal_size(state, query)]
        if joined and len(queries) > 1:
            scores += self._score_candidates(joined, _Gallery(linked, self._is_indexed))
        return SearchResults(searches, list(dict.fromkeys(scores)))

    def _outcome(self, query: Entry) -> SearchOutcome:
        return SearchOutcome.NO_PATTERN if self._keypoint_count(query) < MIN_INLIERS else SearchOutcome.COMPLETE

    def _keypoint_count(self, entry: Entry) -> int:
        annotation = self._framed.of(entry)
        position = self._index.positions.get(self._extractor.chip_key(annotation))
        if position is None:
            return len(describe(annotation, self._extractor, self._cache).xy)
        return len(self._index.keypoints[position])

    def _score_beyond_scenery(self, state: State, scores: Sequence[Score]) -> list[Score]:
        """Another round for the queries that matched much scenery, without those photos and the query's station."""
        by_search_key = {entry.search_key: entry for entry in state.entries.values()}
        on_scenery = defaultdict[int, list[int]](list)
        for score in scores:
            if Caveat.SCENERY in score.caveat:
                on_scenery[by_search_key[score.query].id].append(by_search_key[score.candidate].id)
        crowded = {query_id: ids for query_id, ids in on_scenery.items() if len(ids) >= MAX_SCENERY_MATCHES}
        if not crowded:
            return []
        queries = [state.entries[query_id] for query_id in crowded]
        return self._score_candidates(queries, _Gallery(state, self._is_indexed, crowded))

    def _searches_passed_over(self, state: State) -> list[Search]:
        """Records for the newly lost annotations. An earlier search's gallery still counts in the link threshold."""
        gallery_sizes = {search.search_key: search.gallery_size for search in state.searches}
        keys = [state.entries[annotation_id].search_key for annotation_id in sorted(self._lost_ids - state.passed_over)]
        return [Search(key, gallery_sizes.get(key, 0), SearchOutcome.PHOTO_LOST) for key in keys]

    def _score_candidates(self, queries: Sequence[Entry], gallery: "_Gallery") -> list[Score]:
        """One round: search, verify, and keep each query's best scores."""
        queries = [query for query in queries if gallery.allowed(query).any()]
        scores = []
        for start in range(0, len(queries), QUERIES_PER_CHUNK):
            pairs = self._search(queries[start : start + QUERIES_PER_CHUNK], gallery)
            verdicts = self._verify(pairs, cascade=gallery.state.model.linking is not None)
            caveats = caveats_of(self._annotation_pairs(pairs), verdicts, self._verifier)
            caveats = with_unfamiliar_searches(caveats, verdicts["query"].tolist())
            verdicts["is_sound"] = (verdicts["stage"] == FULL) & (verdicts["p_photobomb"] <= self._max_p_photobomb)
            verdicts["on_scenery"] = [Caveat.SCENERY in caveat for caveat in caveats]
            ranked = verdicts.sort_values("p_positive", ascending=False, kind="stable")
            best = ranked.groupby(["query", "on_scenery"]).head(SCORES_KEPT)
            for row, p, is_sound in best[["p_positive", "is_sound"]].itertuples():
                query, candidate = pairs[row]
                linkable = is_sound and Caveat.NO_EVIDENCE_OF_SAME not in caveats[row]
                scores.append(Score(query.search_key, candidate.search_key, p, linkable, caveats[row]))
        return scores

    def _annotation_pairs(self, pairs: Sequence[EntryPair]) -> list[Pair]:
        return [(self._framed.of(query), self._framed.of(candidate)) for query, candidate in pairs]

    def _search(self, queries: Sequence[Entry], gallery: "_Gallery") -> list[EntryPair]:
        """The pairs to verify: each query with its best candidates by LNBNN, best first."""
        ranking = rank_all(
            [self._framed.of(query) for query in queries],
            self._index,
            self._index_positions,
            lambda number: gallery.allowed(queries[number]),
            self._extractor,
            self._cache,
            SHORTLIST,
        )
        ranked = pd.DataFrame(ranking).sort_values(["score", "unverified"], ascending=False, kind="stable")
        ranked_rows = ranked.groupby("query")["candidate"].agg(list)
        pairs = []
        for number, query in enumerate(queries):
            # In a small catalogue LNBNN has too few neighbours to vote, so the others fill the list.
            unranked_rows = np.flatnonzero(gallery.allowed(query))[:SHORTLIST].tolist()
            rows = pd.Series(list(dict.fromkeys([*ranked_rows.get(number, []), *unranked_rows])))
            rows = rows.groupby(gallery.burst[rows]).head(CANDIDATES_PER_BURST)
            varied = rows.groupby(gallery.animal[rows]).head(CANDIDATES_PER_ANIMAL)
            pairs += [(query, self._entries[row]) for row in varied[:CANDIDATES_VERIFIED]]
        return pairs

    def _verify(self, pairs: Sequence[EntryPair], cascade: bool) -> pd.DataFrame:
        """A verdict for each pair, with the id of its `query`.

        A match that the cascade drops would make a false new animal. So a query with no sure match has its best
        candidates verified again, in full.
        """
        annotations = self._annotation_pairs(pairs)
        query_ids = pd.Series([query.id for query, _ in pairs])
        verdicts = self._verifier.verify_pairs(annotations, cascade)

        is_unmatched = verdicts["p_positive"].groupby(query_ids).transform("max") < SURE_MATCH
        stopped_early = verdicts["stage"] != FULL
        is_among_best = query_ids.groupby(query_ids).cumcount() < SCORES_KEPT
        rows = query_ids.index[is_unmatched & stopped_early & is_among_best]
        in_full = self._verifier.verify_pairs([annotations[row] for row in rows]).set_axis(rows)

        parts = [part for part in (verdicts.drop(rows), in_full) if len(part)]
        return pd.concat(parts).sort_index().assign(query=query_ids)


class _Gallery:
    """Which of a searcher's annotations a query may be compared with. The annotation with id k is in row k - 1."""

    def __init__(self, state: State, is_indexed: Mask, on_scenery: Mapping[int, Sequence[int]] | None = None) -> None:
        """`is_indexed` has a row for each of the searcher's annotations. The state may have one more, as a query.

        `on_scenery` has, for some queries' ids, those of the annotations that they matched on scenery. Such a query
        meets neither these nor its station's others.
        """
        self.state = state
        self._is_indexed = is_indexed
        self._on_scenery = on_scenery or {}
        entries = state.entries.values()
        animals = [state.graph[entry.id] for entry in entries]
        self.animal = np.array([animal.members[0] for animal in animals])  # a code for each row's animal
        self.burst = np.array([state.bursts.get(entry.id, [entry.id])[0] for entry in entries])  # and for its burst
        self._has_given_name = np.array([animal.has_given_name for animal in animals])
        self._picture = codes_of(entry.photo.picture for entry in entries)

        # An inferred side may be wrong, and then its photo would never meet its animal.
        viewpoints = pd.Series([given_viewpoint(entry.annotation) for entry in entries], dtype=object)
        self._viewpoint, known_viewpoints = pd.factorize(viewpoints)
        by_code = [*known_viewpoints, None]  # an unknown viewpoint has the code -1
        distances = np.array([[viewpoint_distance(a, b) for b in by_code] for a in by_code])
        self._viewpoints_comparable = ~(distances > 1)  # an unknown distance is NaN, and so comparable

    def allowed(self, query: Entry) -> Mask:
        """Which rows may be the query's candidates, shape (searcher's annotations,).

        Animals with given names are taken to differ, so adding a labelled table costs no comparison.
        """
        row = query.id - 1
        allowed = self.animal != self.animal[row]
        allowed &= self._picture != self._picture[row]
        allowed &= ~(self._has_given_name & self._has_given_name[row])
        allowed &= self._viewpoints_comparable[self._viewpoint[row], self._viewpoint]
        for column in ("species", *query.same):
            codes = self._column_codes[squash(column)]
            allowed &= agree(codes[row], codes)
        if query.id in self._on_scenery:
            stations = self._column_codes["station"]
            allowed &= (stations != stations[row]) | (stations < 0)
            allowed[np.array(self._on_scenery[query.id]) - 1] = False
        return np.asarray(allowed[: len(self._is_indexed)] & self._is_indexed)

    def size_for(self, query: Entry) -> int:
        """How many annotations the query may be compared with."""
        return int(self.allowed(query).sum())

    @cached_property
    def _column_codes(self) -> dict[str, Indices]:
        """A code for each row's value, in each column that can rule a candidate out, by the squashed header."""
        entries = self.state.entries.values()
        headers = {column: squash(column) for column in set[str]().union(*(entry.cells for entry in entries))}
        rows = [{headers[column]: cell for column, cell in entry.cells.items()} for entry in entries]
        wanted = {squash(column) for column in {"species", "station"}.union(*(entry.same for entry in entries))}
        return {header: codes_of(row.get(header) for row in rows) for header in wanted}


def _animal_size(state: State, entry: Entry) -> int:
    return len(state.graph[entry.id].members)
