"""Ranking by local naive Bayes nearest neighbours (LNBNN), as in Crall's thesis.

Each descriptor of the query votes for the annotations that hold its few nearest neighbours. A vote is the margin by
which that neighbour is nearer than the first one beyond the few, so a pattern that many animals share counts for
little. The annotations with the most votes are shortlisted, and each is scored by those of its votes that agree on
one geometry. That check is *spatial verification*. It is what "verified" means here, where the verifier plays no part.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from resight.data.annotation import Annotation
from resight.features.feature_set import describe_keypoints
from resight.features.matching.geometry import verify_geometry
from resight.features.matching.nearest import Frames, signed, to_distance
from resight.retrieval.index import MAX_KEYPOINTS, Index, Keypoints, open_index
from resight.retrieval.inverted import ID_STRIDE
from resight.retrieval.neighbours import nearest
from resight.runtime.arrays import Arrays, Floats, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.runtime.progress import counted
from resight.runtime.workers import worker_count
from resight.vision.description import Description, Extractor, describe

#: Part of the key of cached rankings. Raise it when the scores change.
VERSION = 2
#: Neighbours that each descriptor votes for. More let it reach more photos of one animal, and more wrong ones.
VOTING_NEIGHBOURS = 4
#: Annotations that get a score. Twice as many are spatially verified, and the cut between them is by all of their votes
#: (see `rank`). The thesis keeps 3 per individual, which would score its other photos 0.
SHORTLIST = 60


class Shortlist(NamedTuple):
    """The annotations with the most votes for one query, the most first. Every other annotation scores 0."""

    position: Indices  # in the index
    score: Floats  # the sum of the votes that pass spatial verification
    unverified: Floats  # the sum of all the votes, whether or not they pass it


class _Votes(NamedTuple):
    """A row per vote. Each is a correspondence between a keypoint of the query and one in the index."""

    query_keypoint: Indices
    query_copy: Indices  # which turned copy of that keypoint's descriptor voted
    position: Indices  # of the annotation that is voted for
    stored_keypoint: Indices  # within that annotation
    strength: Floats

    def take(self, rows: Indices) -> "_Votes":
        return _Votes(*(column[rows] for column in self))


def rank(
    query: Description, index: Index, allowed: Mask, shortlist: int = SHORTLIST, query_keypoints: int = MAX_KEYPOINTS
) -> Shortlist:
    """Return the best `shortlist` annotations for one query, among the positions that `allowed` marks.

    The best are those with the most weighted votes before spatial verification, which sets their scores but not who is
    listed. Only the query's best `query_keypoints` vote. The time is in proportion to them.
    """
    votes = _cast_votes(query, index, allowed, query_keypoints)

    # Votes are weighted by the stored keypoints too, but reading those for every annotation would be slow. So twice
    # the shortlist is taken without them, which leaves room for the weights to change the order.
    positions = _most_voted(votes, 2 * shortlist)
    votes = votes.take(np.flatnonzero(np.isin(votes.position, positions)))
    votes = votes.take(np.argsort(votes.position, kind="stable"))
    bounds = np.append(np.searchsorted(votes.position, positions), len(votes.position))

    stored = _stored_keypoints(index, positions, votes, bounds)
    strength = votes.strength * np.sqrt(stored["weight"])
    is_inlier = _pass_spatial_verification(query, stored, votes, bounds)
    score = np.add.reduceat(strength * is_inlier, bounds[:-1])
    all_votes = np.add.reduceat(strength, bounds[:-1])
    best = np.argsort(-all_votes, kind="stable")[:shortlist]
    return Shortlist(positions[best], score[best], all_votes[best])


def rank_all(
    queries: Sequence[Annotation],
    index: Index,
    positions: Indices,
    allowed: Callable[[int], Mask],
    extractor: Extractor,
    cache: Cache,
    shortlist: int,
    query_keypoints: int = MAX_KEYPOINTS,
) -> Arrays:
    """Rank the caller's candidates for each query, and return columns with a row per shortlisted pair.

    `positions` has each candidate's position in the index, and `allowed(k)` marks the candidates of query k.
    The columns are `query` and `candidate`, which count along `queries` and `positions`, and `score` and
    `unverified`, as in a `Shortlist`.
    """
    describe_keypoints(queries, extractor, cache)

    def rank_one(query: int) -> Arrays:
        allowed_candidates = allowed(query)
        allowed_positions = np.bincount(positions[allowed_candidates], minlength=len(index.keypoints)) > 0
        best = rank(describe(queries[query], extractor, cache), index, allowed_positions, shortlist, query_keypoints)

        # Candidates with the same content share a position, and so a row of the shortlist.
        row_by_position = np.full(len(index.keypoints), -1)
        row_by_position[best.position] = np.arange(len(best.position))
        candidates = np.flatnonzero(allowed_candidates & (row_by_position[positions] >= 0))
        rows = row_by_position[positions[candidates]]
        return {
            "query": np.full(len(candidates), query),
            "candidate": candidates,
            "score": best.score[rows].astype(float),
            "unverified": best.unverified[rows].astype(float),
        }

    # Threads share the index, and the inner loops release the interpreter's lock.
    with ThreadPoolExecutor(worker_count()) as threads:
        ranked = threads.map(rank_one, range(len(queries)))
        parts = list(counted(ranked, "Ranking", len(queries)))
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def rank_annotations(
    annotations: Sequence[Annotation],
    sources: Indices,
    queries: Indices,
    extractor: Extractor,
    cache: Cache,
    shortlist: int = SHORTLIST,
    query_keypoints: int = MAX_KEYPOINTS,
) -> Arrays:
    """Rank annotations against each other, and return the columns of `rank_all`. The result is cached.

    `queries` says which annotations to rank the others for. `sources` has a code per annotation, such as that of its
    encounter, and a query never meets its own code. Both `query` and `candidate` count along `annotations`.
    """
    key = extractor.key(*annotations)

    def from_another_source(query: int) -> Mask:
        return np.asarray(sources != sources[queries[query]])

    def compute() -> Arrays:
        index = open_index(annotations, extractor, cache, key)
        asked = [annotations[query] for query in queries.tolist()]
        positions = index.positions_of(annotations)
        ranking = rank_all(asked, index, positions, from_another_source, extractor, cache, shortlist, query_keypoints)
        return ranking | {"query": queries[ranking["query"]]}

    ranking_key = digest(VERSION, key, sources.tolist(), queries.tolist(), shortlist, query_keypoints)
    return cache.fetch("rankings", ranking_key, compute)


def _cast_votes(query: Description, index: Index, allowed: Mask, query_keypoints: int) -> _Votes:
    """Return the votes of the query's descriptors, each scaled by the root of its keypoint's weight."""
    descriptors = query.descriptors[:query_keypoints]
    _, copies, dimensions = descriptors.shape
    ids, squared = nearest(signed(descriptors).reshape(-1, dimensions), index, allowed, VOTING_NEIGHBOURS + 1)
    distances = to_distance(squared)
    normaliser = distances[:, -1:]  # 1, the greatest distance, where there were too few neighbours
    margins = np.where(normaliser < 1, normaliser - distances[:, :-1], 0)

    descriptor, neighbour = np.nonzero(margins)
    query_keypoint, query_copy = np.divmod(descriptor, copies)
    position, stored_keypoint = np.divmod(ids[descriptor, neighbour], ID_STRIDE)
    strength = margins[descriptor, neighbour] * np.sqrt(query.weights[query_keypoint])
    return _Votes(query_keypoint, query_copy, position, stored_keypoint, strength)


def _most_voted(votes: _Votes, count: int) -> Indices:
    """Return the sorted positions of the `count` annotations with the most votes, or of all that have any."""
    totals = np.bincount(votes.position, votes.strength)
    return np.sort(np.argsort(-totals, kind="stable")[: min(count, np.count_nonzero(totals))])


def _stored_keypoints(index: Index, positions: Indices, votes: _Votes, bounds: Indices) -> Keypoints:
    """Return the keypoint that each vote is for. Those for `positions[k]` are rows `bounds[k]` to `bounds[k + 1]`."""
    stored = np.empty(len(votes.position), index.keypoints[0].dtype)
    for position, (start, stop) in zip(positions.tolist(), pairwise(bounds.tolist()), strict=True):
        stored[start:stop] = index.keypoints[position].take(votes.stored_keypoint[start:stop])
    return stored


def _pass_spatial_verification(query: Description, stored: Keypoints, votes: _Votes, bounds: Indices) -> Mask:
    """Return whether each vote agrees with the best geometry between the query and the annotation that it is for."""
    # The candidate is the first chip of each pair, since it is the second whose descriptors are turned.
    xy = np.array([stored["xy"], query.xy[votes.query_keypoint]], float)
    scales = np.array([stored["scale"], query.scales[votes.query_keypoint]], float)
    turn = query.angles[votes.query_keypoint, votes.query_copy] - stored["angle"]
    frames = Frames(xy, scales, turn, float(np.hypot(*query.size)))
    return ~np.isnan(verify_geometry(frames, bounds)[:, 0])
