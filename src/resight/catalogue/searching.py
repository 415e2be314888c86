"""The search and verify steps of identify: each new annotation's own search, in as many rounds as it needs.

Whatever matches a query closely takes most of its votes and fills its shortlist. That may be the scenery of its
station, or near copies of itself. So such a query is searched for again without those, until it meets nothing more of
the kind.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from resight.catalogue.bursts import best_frames
from resight.catalogue.cuts import CLEAR_MATCH
from resight.catalogue.gallery import at_its_station, first_gallery, rows_of
from resight.catalogue.linking import link_automatically
from resight.catalogue.lost_photos import lost_entries
from resight.catalogue.records import AdoptedModel, Caveat, Entry, Score, Search, SearchOutcome, SearchResults
from resight.catalogue.searcher import Depth, Searcher
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore
from resight.features.matching.geometry import MIN_INLIERS
from resight.runtime.arrays import Mask
from resight.runtime.union_find import UnionFind

#: A query with so many matches on scenery has lost too many places to them, and is searched for again elsewhere.
MAX_SCENERY_MATCHES = 5
#: The rounds beyond a query's clear matches are shorter, since they look only for one more match that is as clear.
BEYOND_MATCHES = Depth(verified=10, in_full=3, kept=5)
MAX_ROUNDS_BEYOND = 3


def due_for_search(catalogue: CatalogueStore, state: State) -> set[int]:
    """The ids to search for: the unsearched annotations, and those that were passed over and have their photos back."""
    passed_over = [state.entries[annotation_id] for annotation_id in state.passed_over]
    still_lost = {entry.id for entry in lost_entries(passed_over, catalogue.cache)}
    return set(state.unsearched | (state.passed_over - still_lost))


def search_and_verify(searcher: Searcher, state: State, annotation_ids: Collection[int]) -> SearchResults:
    """A search for each of these annotations, and the scores of its best candidates.

    `state` is the searcher's own, or that with one more annotation to search for. Of a burst, only the best frames are
    queries.
    """
    due = [state.entries[due_id] for due_id in sorted(annotation_ids) if due_id not in searcher.lost_ids]
    best_ids = best_frames(state, due, searcher.keypoint_count)
    queries = [entry for entry in due if entry.id in best_ids]
    searches = [_record(searcher, state, query) for query in queries]
    searches += [Search(entry.search_key, 0, SearchOutcome.IN_BURST) for entry in due if entry.id not in best_ids]

    scores = searcher.round(state, queries, partial(first_gallery, state), Depth())
    scores += _beyond_scenery(searcher, state, scores)
    scores += _beyond_matches(searcher, state, queries, scores)
    return SearchResults(searches + _passed_over(searcher, state), list(dict.fromkeys(scores)))


def save_results(catalogue: CatalogueStore, results: SearchResults, model: AdoptedModel) -> None:
    """Store what `model` found, with the links that follow. It is dropped if another model was adopted meanwhile."""
    with catalogue.transaction() as transaction:
        if transaction.state.model == model:
            transaction.add_results(results)
            link_automatically(transaction)


def _record(searcher: Searcher, state: State, query: Entry) -> Search:
    outcome = SearchOutcome.NO_PATTERN if searcher.keypoint_count(query) < MIN_INLIERS else SearchOutcome.COMPLETE
    return Search(query.search_key, int(searcher.searchable(first_gallery(state, query)).sum()), outcome)


def _passed_over(searcher: Searcher, state: State) -> list[Search]:
    """Records for the newly lost annotations. An earlier search's gallery still counts in the link threshold."""
    keys = [state.entries[annotation_id].search_key for annotation_id in sorted(searcher.lost_ids - state.passed_over)]
    return [state.searches.get(key, Search(key, 0))._replace(outcome=SearchOutcome.PHOTO_LOST) for key in keys]


def _beyond_scenery(searcher: Searcher, state: State, scores: Sequence[Score]) -> list[Score]:
    """Another round for the queries that matched much scenery, without those photos and the query's station."""
    on_scenery = defaultdict[int, list[int]](list)
    for score in scores:
        if Caveat.SCENERY in score.caveat:
            query, candidate = _ends(state, score)
            on_scenery[query].append(candidate)

    def elsewhere(query: Entry) -> Mask:
        return first_gallery(state, query) & ~at_its_station(state, query) & ~rows_of(state, on_scenery[query.id])

    crowded = [state.entries[query] for query, matches in on_scenery.items() if len(matches) >= MAX_SCENERY_MATCHES]
    return searcher.round(state, crowded, elsewhere, Depth())


def _beyond_matches(searcher: Searcher, state: State, queries: Sequence[Entry], scores: Sequence[Score]) -> list[Score]:
    """Further rounds for the queries with clear matches, without any animal that such matches connect them to."""
    connected = UnionFind[int]()  # the animals' keys
    members = defaultdict[int, set[int]](set)  # by the root of those

    def unconnected(query: Entry) -> Mask:
        return first_gallery(state, query) & ~rows_of(state, members[connected.find(state.graph[query.id].key)])

    found: list[Score] = []
    matched = set()
    for _ in range(MAX_ROUNDS_BEYOND):
        clear = [
            _ends(state, score) for score in scores if score.p >= CLEAR_MATCH and Caveat.SCENERY not in score.caveat
        ]
        for query_id, candidate_id in clear:
            connected.join(state.graph[query_id].key, state.graph[candidate_id].key)
            matched |= {state.graph[query_id], state.graph[candidate_id]}
        for animal in matched:
            members[connected.find(animal.key)].update(animal.members)
        with_matches = {query_id for query_id, _ in clear}
        scores = searcher.round(
            state, [query for query in queries if query.id in with_matches], unconnected, BEYOND_MATCHES
        )
        found += scores
    return found


def _ends(state: State, score: Score) -> tuple[int, int]:
    """The ids of the query and the candidate of a score that was just found."""
    query = state.id_of(score.query)
    candidate = state.id_of(score.candidate)
    assert query and candidate
    return query, candidate
