"""LNBNN, the thesis's one-against-many ranking."""

from collections.abc import Sequence

import numpy as np

from resight.data.annotation import Annotation
from resight.matching.correspondences import MATCH, Frames
from resight.matching.geometry import verify_geometry
from resight.matching.neighbours import nearest
from resight.runtime.arrays import Arrays, Indices
from resight.runtime.cache import Cache, digest
from resight.vision.description import Description, Extractor, describe

NEIGHBOURS = 4
KEYPOINTS = 800  # of each description, the best
SHORTLIST = 60  # annotations. The thesis keeps 3 per individual, which would score an animal's other photos 0


def rank(descriptions: Sequence[Description], sources: Indices, queries: Indices, shortlist: int = SHORTLIST) -> Arrays:
    """Rank the descriptions for each of the `queries`, leaving out those with the query's own code in `sources`.

    Gives the arrays `query`, `candidate` and `score`, for the shortlisted candidates that pass spatial
    verification. Every other pair scores 0.
    """
    counts = np.array([min(len(description.xy), KEYPOINTS) for description in descriptions])
    starts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    descriptors = np.concatenate([description.descriptors[:KEYPOINTS] for description in descriptions])
    weights = np.concatenate([description.weights[:KEYPOINTS] for description in descriptions])
    copies, asking, scored = descriptors.shape[1], np.isin(owner, queries), []
    asker = owner[asking].repeat(copies)
    if len(asker):
        found, distances = nearest(
            descriptors[asking].reshape(-1, 128), sources[asker], descriptors[:, 0], sources[owner], NEIGHBOURS + 1
        )
        margins = (distances[:, -1:] - distances[:, :-1]) * (distances[:, -1:] < 1)
    for query in np.unique(asker).tolist():
        rows = slice(*np.searchsorted(asker, [query, query + 1]))
        row, place = np.nonzero(margins[rows])
        other = found[rows][row, place]
        votes = np.zeros(len(row), MATCH)  # the candidate comes first, since it is the query that is turned
        votes["i"], votes["j"], votes["copy"] = other - starts[owner[other]], row // copies, row % copies
        scores = margins[rows][row, place] * np.sqrt(weights[other] * descriptions[query].weights[votes["j"]])
        for candidate in np.argsort(-np.bincount(owner[other], scores), kind="stable")[:shortlist].tolist():
            own = np.flatnonzero(owner[other] == candidate)
            errors = verify_geometry(Frames.of(descriptions[candidate], descriptions[query], votes[own]))
            scored.append((query, candidate, scores[own][~np.isnan(errors[:, 0])].sum()))
    query_of, candidate_of, score = np.array([entry for entry in scored if entry[2]], float).reshape(-1, 3).T
    return {"query": query_of.astype(int), "candidate": candidate_of.astype(int), "score": score}


def rank_annotations(
    annotations: Sequence[Annotation],
    sources: Indices,
    queries: Indices,
    extractor: Extractor,
    cache: Cache,
    shortlist: int = SHORTLIST,
) -> Arrays:
    """`rank`, through the cache."""
    key = digest(extractor.key(*annotations), sources.tolist(), queries.tolist(), shortlist)
    return cache.fetch(
        "rankings",
        key,
        lambda: rank([describe(each, extractor, cache) for each in annotations], sources, queries, shortlist),
    )
