"""The one interface for ranking photos, which the classic matchers, LNBNN and a verifier all fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from cachetools import LRUCache, cached

from resight.data.annotation import Annotation
from resight.features.pairs import Pair
from resight.retrieval import classic
from resight.retrieval.index import Index, open_index
from resight.retrieval.lnbnn import rank_all
from resight.runtime.arrays import Arrays, Floats, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.chip import Chip
from resight.vision.description import Extractor


@dataclass(frozen=True)
class Search:
    """Queries, a database, and for each query the places in the database that it may be matched with."""

    queries: Sequence[Annotation]
    database: Sequence[Annotation]
    allowed: Mask  # (queries, database)
    name: str = ""  # of the database, so that its index is found again once it has grown


#: Gives scores (queries, database), higher for a likelier match. Those of pairs that are not allowed mean nothing.
Matcher = Callable[[Search], Floats]


def pairwise(name: str, extractor: Extractor, cache: Cache, search: Search) -> Floats:
    """One of `classic.CLASSICS`, on every allowed pair."""
    distinct = {each.key: each for each in [*search.queries, *search.database]}
    run_all(partial(_fill, name, extractor, cache), list(distinct.values()), f"Describing photos for {name}")
    rows = [
        (query, [search.database[k] for k in np.flatnonzero(row).tolist()])
        for query, row in zip(search.queries, search.allowed, strict=True)
    ]
    scores = np.zeros(search.allowed.shape)
    scores[search.allowed] = np.concatenate(run_all(partial(_compare, name, extractor, cache), rows, name, batch=4))
    return scores


def lnbnn_scores(
    extractor: Extractor, cache: Cache, shortlist: int, search: Search, unverified: float = 1e-3
) -> Floats:
    """LNBNN among each query's allowed photos. By default, votes that fail verification only break ties."""
    index, places = _indexed(search.database, extractor, cache, search.name)
    ranking = rank_all(search.queries, index, places, search.allowed.__getitem__, extractor, cache, shortlist)
    scores = np.zeros(search.allowed.shape)
    scores[ranking["query"], ranking["candidate"]] = ranking["score"] + unverified * ranking["unverified"]
    return scores


def reranked(first: Matcher, judge: Callable[[Sequence[Pair]], Floats], count: int, search: Search) -> Floats:
    """The best `count` by `first` get the probabilities that `judge` gives. The rest keep their order, below zero."""
    coarse = np.where(search.allowed, first(search), -np.inf)
    shortlisted = (np.argsort(np.argsort(-coarse, kind="stable"), kind="stable") < count) & search.allowed
    scores = -1 / (1 + np.maximum(coarse, 0))
    pairs = [(search.queries[i], search.database[j]) for i, j in np.argwhere(shortlisted)]
    scores[shortlisted] = judge(pairs) * (1 + 1e-9 * scores[shortlisted])  # `first` breaks ties
    return scores


@cached(LRUCache(1), key=lambda database, *rest: (*(each.key for each in database), *rest))
def _indexed(database: Sequence[Annotation], extractor: Extractor, cache: Cache, name: str) -> tuple[Index, Indices]:
    index = open_index(database, extractor, cache, name or extractor.key(*database))
    return index, index.positions_of(database)


@lru_cache(maxsize=4096)
def _described(name: str, extractor: Extractor, cache: Cache, annotation: Annotation) -> list[Arrays]:
    """The matcher's arrays; for a strip, also with head and tail swapped, in case they were mistaken."""
    matcher, strip = classic.CLASSICS[name], extractor.pose == "straight"

    def describe_turned(halves: int) -> Arrays:
        chip, step = extractor.chip(annotation, cache), (-1) ** halves
        pixels, mask = (None if each is None else each[::step, ::step].copy() for each in (chip.pixels, chip.mask))
        return matcher.describe(Chip(np.asarray(pixels), mask), strip)

    key = classic.VERSION, name, extractor.chip_size, extractor.pose, annotation.key
    ends = range(1 + (strip and not matcher.turns_itself))
    return [cache.fetch("classic", digest(key, halves), partial(describe_turned, halves)) for halves in ends]


def _fill(name: str, extractor: Extractor, cache: Cache, annotation: Annotation) -> None:
    _described(name, extractor, cache, annotation)


def _compare(name: str, extractor: Extractor, cache: Cache, row: tuple[Annotation, list[Annotation]]) -> Floats:
    compare, ends = classic.CLASSICS[name].compare, _described(name, extractor, cache, row[0])
    others = (_described(name, extractor, cache, other)[0] for other in row[1])
    return np.array([max(compare(end, other) for end in ends) for other in others], float)
