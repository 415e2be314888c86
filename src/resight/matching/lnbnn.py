"""LNBNN, the thesis's one-against-many ranking."""

from collections.abc import Sequence

import numpy as np

from resight.data.annotation import Annotation
from resight.matching.correspondences import MATCH, Frames
from resight.matching.geometry import verify_geometry
from resight.matching.neighbours import Descriptors, nearest
from resight.runtime.arrays import Arrays, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.vision.description import Description, Extractor, describe

NEIGHBOURS = 4
KEYPOINTS = 800  # of each description, the best
SHORTLIST = 60  # annotations. The thesis keeps 3 per individual, which would score an animal's other photos 0


def rank(
    queries: Sequence[Description], database: Sequence[Description], allowed: Mask, shortlist: int = SHORTLIST
) -> Arrays:
    """Rank the database for each query, among the photos that its row of `allowed` marks.

    Gives the arrays `query`, `candidate`, `score` and `unverified` for the shortlisted candidates. The
    score counts the votes that pass spatial verification. Every other pair scores 0.
    """
    (asking, asker), (stored, owner) = _stack(queries), _stack(database)
    weights = np.concatenate([description.weights[:KEYPOINTS] for description in database])
    copies, starts, scored = asking.shape[1], np.searchsorted(owner, np.arange(len(database))), []
    asker = asker.repeat(copies)[: None if len(owner) else 0]
    if len(asker):
        found, distances = nearest(asking.reshape(-1, 128), asker, stored[:, 0], owner, allowed, NEIGHBOURS + 1)
        margins = (distances[:, -1:] - distances[:, :-1]) * (distances[:, -1:] < 1)
    for query in np.unique(asker).tolist():
        rows = slice(*np.searchsorted(asker, [query, query + 1]))
        row, place = np.nonzero(margins[rows])
        other = found[rows][row, place]
        votes = np.zeros(len(row), MATCH)  # the candidate comes first, since it is the query that is turned
        votes["i"], votes["j"], votes["copy"] = other - starts[owner[other]], row // copies, row % copies
        scores = margins[rows][row, place] * np.sqrt(weights[other] * queries[query].weights[votes["j"]])
        for candidate in np.argsort(-np.bincount(owner[other], scores), kind="stable")[:shortlist].tolist():
            own = np.flatnonzero(owner[other] == candidate)
            errors = verify_geometry(Frames.of(database[candidate], queries[query], votes[own]))
            scored.append((query, candidate, scores[own][~np.isnan(errors[:, 0])].sum(), scores[own].sum()))
    query_of, candidate_of, score, total = np.array([entry for entry in scored if entry[3]], float).reshape(-1, 4).T
    return {"query": query_of.astype(int), "candidate": candidate_of.astype(int), "score": score, "unverified": total}


def rank_annotations(
    annotations: Sequence[Annotation],
    sources: Indices,
    queries: Indices,
    extractor: Extractor,
    cache: Cache,
    shortlist: int = SHORTLIST,
) -> Arrays:
    """`rank` for some of the annotations among those with another code in `sources`, through the cache."""

    def compute() -> Arrays:
        described = [describe(each, extractor, cache) for each in annotations]
        ranking = rank([described[k] for k in queries], described, sources[queries, None] != sources, shortlist)
        return ranking | {"query": queries[ranking["query"]]}

    return cache.fetch(
        "rankings", digest(extractor.key(*annotations), sources.tolist(), queries.tolist(), shortlist), compute
    )


def _stack(descriptions: Sequence[Description]) -> tuple[Descriptors, Indices]:
    """The best descriptors of all, and whose each is."""
    parts = [description.descriptors[:KEYPOINTS] for description in descriptions]
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
