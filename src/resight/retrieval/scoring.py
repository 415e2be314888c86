"""What a matcher is, and the three ways in which one scores a search: pair by pair, by LNBNN, or by re-ranking.

Each `*_scores` function becomes a `Matcher` once its settings are bound, which `matchers` does.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from cachetools import LRUCache, cached

from resight.data.annotation import Annotation
from resight.features.pairs import Pair
from resight.retrieval import classic
from resight.retrieval.classic import CLASSIC_MATCHERS
from resight.retrieval.index import Index, open_index
from resight.retrieval.lnbnn import rank_all
from resight.runtime.arrays import Arrays, Floats, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.chip import Chip
from resight.vision.description import Extractor

#: The weight of LNBNN's votes before spatial verification, which is so small that they only break ties.
ALL_VOTES_WEIGHT = 1e-3
#: Likewise the weight of the first ranking among the candidates that are re-ranked.
FIRST_RANKING_WEIGHT = 1e-9
#: A query whose best candidate is less likely than this has so many times as many candidates re-ranked.
SURE_MATCH = 0.9
DEEPER_FACTOR = 2
#: Classic descriptions that a worker keeps in memory. Every query reads them all, so more spare the disk.
DESCRIPTIONS_IN_MEMORY = 4096


@dataclass(frozen=True)
class SearchRequest:
    """What a matcher is given: queries, the database to look for them in, and the pairs that may be matched."""

    queries: Sequence[Annotation]
    database: Sequence[Annotation]
    allowed: Mask  # (queries, database)
    database_name: str = ""  # so that the database's index is found again once it has grown


#: Returns scores (queries, database), higher for a likelier match. Those of pairs that are not allowed mean nothing.
Matcher = Callable[[SearchRequest], Floats]


def classic_scores(name: str, extractor: Extractor, cache: Cache, request: SearchRequest) -> Floats:
    """Score every allowed pair with the classic matcher of that name."""
    distinct = {annotation.key: annotation for annotation in [*request.queries, *request.database]}
    run_all(
        partial(_cache_description, name, extractor, cache), list(distinct.values()), f"Describing photos for {name}"
    )

    tasks = []
    for query, allowed in zip(request.queries, request.allowed, strict=True):
        candidates = [request.database[k] for k in np.flatnonzero(allowed).tolist()]
        tasks.append((query, candidates))
    by_query = run_all(partial(_score_candidates, name, extractor, cache), tasks, name, batch=4)
    scores = np.zeros(request.allowed.shape)
    scores[request.allowed] = np.concatenate(by_query)
    return scores


def lnbnn_scores(
    extractor: Extractor,
    cache: Cache,
    shortlist: int,
    request: SearchRequest,
    all_votes_weight: float = ALL_VOTES_WEIGHT,
) -> Floats:
    """Score each query's best `shortlist` candidates by their LNBNN votes, and all others 0."""
    index, positions = _index_of(request.database, extractor, cache, request.database_name)
    ranking = rank_all(request.queries, index, positions, lambda k: request.allowed[k], extractor, cache, shortlist)
    scores = np.zeros(request.allowed.shape)
    scores[ranking["query"], ranking["candidate"]] = ranking["score"] + all_votes_weight * ranking["unverified"]
    return scores


def reranked_scores(
    first_matcher: Matcher, p_positive: Callable[[Sequence[Pair]], Floats], count: int, request: SearchRequest
) -> Floats:
    """Score each query's best `count` candidates by `p_positive`. The others keep their order, from -1 to 0.

    A hard match ranks low at first. So a query that finds no sure match goes on, through `DEEPER_FACTOR` times as many.
    """
    first_scores = np.where(request.allowed, first_matcher(request), -np.inf)
    best_first = np.argsort(-first_scores, kind="stable")
    ranks = np.argsort(best_first, kind="stable")
    scores = -1 / (1 + np.maximum(first_scores, 0))

    def rerank(chosen: Mask) -> None:
        chosen = chosen & request.allowed
        pairs = [(request.queries[query], request.database[candidate]) for query, candidate in np.argwhere(chosen)]
        scores[chosen] = p_positive(pairs) * (1 + FIRST_RANKING_WEIGHT * scores[chosen])

    rerank(ranks < count)
    is_unmatched = scores.max(axis=1, keepdims=True) < SURE_MATCH
    deeper = is_unmatched & (ranks >= count) & (ranks < DEEPER_FACTOR * count) & request.allowed
    if deeper.any():
        rerank(deeper)
    return scores


def _index_key(database: Sequence[Annotation], *settings: Hashable) -> tuple[Hashable, ...]:
    return *(annotation.key_with_frames for annotation in database), *settings


@cached(LRUCache(1), key=_index_key)
def _index_of(database: Sequence[Annotation], extractor: Extractor, cache: Cache, name: str) -> tuple[Index, Indices]:
    """Return the database's index and its positions there. The last one stays open, since queries come in chunks."""
    index = open_index(database, extractor, cache, name or extractor.key(*database))
    return index, index.positions_of(database)


@lru_cache(maxsize=DESCRIPTIONS_IN_MEMORY)
def _descriptions(name: str, extractor: Extractor, cache: Cache, annotation: Annotation) -> list[Arrays]:
    """Return a classic matcher's description of the chip, and then of a strip with its head and tail swapped."""
    matcher = CLASSIC_MATCHERS[name]
    is_strip = extractor.pose == "straight"

    def describe(half_turns: int) -> Arrays:
        chip = extractor.chip(annotation, cache)
        step = -1 if half_turns else 1
        mask = None if chip.mask is None else chip.mask[::step, ::step].copy()
        return matcher.describe(Chip(chip.pixels[::step, ::step].copy(), mask), is_strip)

    # Straightening can mistake the head for the tail.
    turns = [0, 1] if is_strip and not matcher.rotation_invariant else [0]
    key = classic.VERSION, name, extractor.chip_size, extractor.pose, extractor.chip_key(annotation)
    return [cache.fetch("classic", digest(key, half_turns), partial(describe, half_turns)) for half_turns in turns]


def _cache_description(name: str, extractor: Extractor, cache: Cache, annotation: Annotation) -> None:
    """Describe an annotation in a worker, without sending the arrays back."""
    _descriptions(name, extractor, cache, annotation)


def _score_candidates(
    name: str, extractor: Extractor, cache: Cache, task: tuple[Annotation, list[Annotation]]
) -> Floats:
    """Return the score of a query against each of its candidates, with the query whichever way round fits best."""
    query, candidates = task
    compare = CLASSIC_MATCHERS[name].compare
    query_descriptions = _descriptions(name, extractor, cache, query)
    scores = []
    for candidate in candidates:
        candidate_description = _descriptions(name, extractor, cache, candidate)[0]
        scores.append(max(compare(description, candidate_description) for description in query_descriptions))
    return np.array(scores, float)
