"""LNBNN, the thesis's one-against-many ranking."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from resight.matching.correspondences import MATCH, Frames
from resight.matching.geometry import MIN_INLIERS, verify_geometry
from resight.matching.neighbours import nearest
from resight.runtime.arrays import Arrays, Floats, Indices
from resight.vision.description import Description

NEIGHBOURS = 4
KEYPOINTS = 800  # of each description, the best
SHORTLIST_ANIMALS, SHORTLIST_EACH = 40, 3


def rank_all(descriptions: Sequence[Description], photos: Indices, animals: Indices) -> Arrays:
    """Query every description against those from other photos.

    Gives the arrays `query`, `candidate` and `score`, for the shortlisted candidates that pass spatial
    verification. Every other pair scores 0.
    """
    counts = np.array([min(len(description.xy), KEYPOINTS) for description in descriptions])
    starts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    descriptors = np.concatenate([description.descriptors[:KEYPOINTS] for description in descriptions])
    weights = np.concatenate([description.weights[:KEYPOINTS] for description in descriptions])
    copies, scored = descriptors.shape[1], []
    if len(owner):
        queries, query_photo = descriptors.reshape(-1, 128), photos[owner].repeat(copies)
        found, distances = nearest(queries, query_photo, descriptors[:, 0], photos[owner], NEIGHBOURS + 1)
        margins = (distances[:, -1:] - distances[:, :-1]) * (distances[:, -1:] < 1)
    for query in np.flatnonzero(counts).tolist():
        rows = slice(starts[query] * copies, (starts[query] + counts[query]) * copies)
        row, rank = np.nonzero(margins[rows])
        other = found[rows][row, rank]
        votes = np.zeros(len(row), MATCH)  # the candidate comes first, since it is the query that is turned
        votes["i"], votes["j"], votes["copy"] = other - starts[owner[other]], row // copies, row % copies
        scores = margins[rows][row, rank] * np.sqrt(weights[other] * descriptions[query].weights[votes["j"]])
        for candidate in _shortlist(np.bincount(owner[other], scores, len(counts)), animals).tolist():
            own = np.flatnonzero(owner[other] == candidate)
            if len(own) >= MIN_INLIERS:
                errors = verify_geometry(Frames.of(descriptions[candidate], descriptions[query], votes[own]))
                scored.append((query, candidate, scores[own][~np.isnan(errors[:, 0])].sum()))
    query_of, candidate_of, score = np.array(scored, float).reshape(-1, 3).T
    return {"query": query_of.astype(int), "candidate": candidate_of.astype(int), "score": score}


def _shortlist(scores: Floats, animals: Indices) -> Indices:
    """The best few annotations of each of the best animals."""
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    ranked = pd.Series(animals[order]).groupby(animals[order], sort=False)
    return order[((ranked.ngroup() < SHORTLIST_ANIMALS) & (ranked.cumcount() < SHORTLIST_EACH)).to_numpy()]
