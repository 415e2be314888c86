"""LNBNN, the thesis's one-against-many ranking."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from resight.data.annotation import Annotation
from resight.features.feature_set import describe_all
from resight.features.matching.geometry import verify_geometry
from resight.features.matching.nearest import Frames, signed, to_distance
from resight.retrieval.index import KEYPOINTS, Index, open_index
from resight.retrieval.inverted import STRIDE
from resight.retrieval.neighbours import nearest
from resight.runtime.arrays import Arrays, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import worker_count
from resight.vision.description import Description, Extractor, describe

VERSION = 2  # keys the cache
NEIGHBOURS = 4
SHORTLIST = 60  # annotations. The thesis keeps 3 per individual, which would score an animal's other photos 0


def rank(query: Description, index: Index, allowed: Mask, shortlist: int = SHORTLIST) -> Arrays:
    """The shortlisted `place`s among the allowed ones, each with its `unverified` votes and their `score`.

    The score counts the votes that pass spatial verification. Every other photo scores 0.
    """
    asking = query.descriptors[:KEYPOINTS]
    ids, squared = nearest(signed(asking).reshape(-1, asking.shape[2]), index, allowed, NEIGHBOURS + 1)
    distances = to_distance(squared)
    margins = (distances[:, -1:] - distances[:, :-1]) * (distances[:, -1:] < 1)
    row, column = np.nonzero(margins)
    (owner, point), (j, copy) = np.divmod(ids[row, column], STRIDE), np.divmod(row, asking.shape[1])
    votes = margins[row, column] * np.sqrt(query.weights[j])

    # Twice the shortlist, since the photos' own weights are still to come, and reading them all would be slow.
    totals = np.bincount(owner, votes)
    places = np.sort(np.argsort(-totals, kind="stable")[: min(2 * shortlist, np.count_nonzero(totals))])
    kept = np.flatnonzero(np.isin(owner, places))
    kept = kept[np.argsort(owner[kept], kind="stable")]
    bounds, j = np.append(np.searchsorted(owner[kept], places), len(kept)), j[kept]
    stored = np.empty(len(kept), index.photos[0].dtype)
    for place, low, high in zip(places.tolist(), bounds.tolist(), bounds[1:].tolist(), strict=False):
        stored[low:high] = index.photos[place].take(point[kept[low:high]])

    # The candidate comes first, since it is the query that is turned.
    xy, scales = np.array([stored["xy"], query.xy[j]], float), np.array([stored["scale"], query.scales[j]], float)
    frames = Frames(xy, scales, query.angles[j, copy[kept]] - stored["angle"], float(np.hypot(*query.size)))
    verified, votes = ~np.isnan(verify_geometry(frames, bounds)[:, 0]), votes[kept] * np.sqrt(stored["weight"])
    score, unverified = (np.add.reduceat(each, bounds[:-1]) for each in (votes * verified, votes))
    best = np.argsort(-unverified, kind="stable")[:shortlist]
    return {"place": places[best], "score": score[best], "unverified": unverified[best]}


def rank_all(
    queries: Sequence[Annotation],
    index: Index,
    places: Indices,
    allowed: Callable[[int], Mask],
    extractor: Extractor,
    cache: Cache,
    shortlist: int,
) -> Arrays:
    """`rank` for each `query`, as arrays. A `candidate` is a row of `places`, and `allowed(query)` marks those."""
    describe_all(queries, extractor, cache)

    def rank_one(query: int) -> Arrays:
        open_rows = allowed(query)
        open_places = np.bincount(places[open_rows], minlength=len(index.photos)) > 0
        ranking = rank(describe(queries[query], extractor, cache), index, open_places, shortlist)
        slots = np.full(len(index.photos), -1)
        slots[ranking.pop("place")] = np.arange(len(ranking["score"]))
        rows = np.flatnonzero(open_rows & (slots[places] >= 0))
        found = {name: values[slots[places[rows]]].astype(float) for name, values in ranking.items()}
        return {"query": np.full(len(rows), query), "candidate": rows, **found}

    with ThreadPoolExecutor(worker_count()) as threads:  # they share the index, and its loops release the lock
        ranked = threads.map(rank_one, range(len(queries)))
        parts = list(tqdm(ranked, "Ranking", len(queries), unit="", leave=False, delay=0.5, disable=None))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def rank_annotations(
    annotations: Sequence[Annotation],
    sources: Indices,
    queries: Indices,
    extractor: Extractor,
    cache: Cache,
    shortlist: int = SHORTLIST,
) -> Arrays:
    """`rank_all` for some of the annotations among those with another code in `sources`, through the cache."""
    key, asked = extractor.key(*annotations), [annotations[k] for k in queries.tolist()]

    def compute() -> Arrays:
        index = open_index(annotations, extractor, cache, key)
        places = index.positions_of(annotations)
        ranking = rank_all(asked, index, places, lambda k: sources != sources[queries[k]], extractor, cache, shortlist)
        return ranking | {"query": queries[ranking["query"]]}

    return cache.fetch("rankings", digest(VERSION, key, sources.tolist(), queries.tolist(), shortlist), compute)
