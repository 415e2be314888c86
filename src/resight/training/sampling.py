"""The ranked sample, which the forests are fitted on: easy, middling and hard pairs from each photo's LNBNN ranking.

Random pairs would nearly all be easy negatives. So, as in Crall's thesis, each photo is searched for within its fold,
and pairs of each match state are taken from the top, the middle and the bottom of the result.

With `reuse`, most pairs are taken from the evaluation pairs, whose features are computed anyway. That leaks nothing,
since a fold's forest sees only the other folds' pairs. Two kinds of pair are then added, because the evaluation pairs
lack them: the strangers at the top of the ranking, and animals of another species.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from resight.data.pairs import STATES
from resight.features.feature_set import describe_keypoints
from resight.retrieval.lnbnn import rank_annotations
from resight.runtime.arrays import Indices, agree
from resight.runtime.cache import Cache
from resight.training.split import FOLDS, Split, thin
from resight.vision.description import Extractor


@dataclass(frozen=True)
class Sampling:
    """Which pairs the forests are fitted on.

    Each match state has four counts: how many of a query's pairs to take from the top, the middle and the bottom of its
    ranking, and at random.
    """

    positive: Sequence[int]
    negative: Sequence[int]
    incomparable: Sequence[int]
    reuse: bool  # take most pairs from the evaluation pairs
    enough_labels: int  # with fewer photobomb or incomparable labels than this, synthetic examples stand in
    synthetic_per_fold: int  # how many photos get a second animal pasted in


class RankedList(NamedTuple):
    """The result of one query's search."""

    query: int
    candidates: Indices  # best first
    labels: NDArray[Any]  # of the query's pair with each


def rank_folds(split: Split, extractor: Extractor, cache: Cache) -> pd.DataFrame:
    """Search for each annotation within its fold. Returns a row of `query`, `candidate` and `score` for each hit."""
    population = split.population
    describe_keypoints(population.annotations, extractor, cache)
    rankings = []
    for fold in range(FOLDS):
        members = np.flatnonzero(split.fold == fold)
        annotations = [population.annotations[member] for member in members]
        hits = rank_annotations(annotations, population.photo[members], np.arange(len(members)), extractor, cache)
        columns = {"query": members[hits["query"]], "candidate": members[hits["candidate"]], "score": hits["score"]}
        rankings.append(pd.DataFrame(columns))
    return pd.concat(rankings)


def ranked_lists(split: Split, ranking: pd.DataFrame, queries: Indices, rng: Generator) -> Iterator[RankedList]:
    """For each query, the rest of its fold from best to worst. Near copies are left out, and ties are shuffled."""
    population = split.population
    hits_of_query = dict(list(ranking.groupby("query")))
    for query in queries:
        score = np.zeros(len(split.fold))
        if query in hits_of_query:
            hits = hits_of_query[query]
            score[hits["candidate"]] = hits["score"]
        shuffled = rng.permutation(np.flatnonzero(split.fold == split.fold[query]))
        ranked = shuffled[np.argsort(-score[shuffled], kind="stable")]
        candidates = ranked[~population.near_copies(np.full(len(ranked), query), ranked)]
        yield RankedList(query, candidates, population.labels(np.full(len(candidates), query), candidates))


def ranked_sample(split: Split, ranking: pd.DataFrame, sampling: Sampling, rng: Generator) -> pd.DataFrame:
    """The sampled pairs, once each, as `i` < `j` and `label`."""
    queries = thin(split.population, np.arange(len(split.fold)), rng)
    both_ways = pd.concat([split.pairs, split.pairs.rename(columns={"i": "j", "j": "i"})])
    evaluation_partners = both_ways.groupby("i")["j"].agg(list)
    chosen = []
    for query, candidates, labels in ranked_lists(split, ranking, queries, rng):
        may_take = np.ones(len(candidates), bool)
        if sampling.reuse:
            may_take = np.isin(candidates, evaluation_partners.get(query, []))
            top_strangers = np.flatnonzero(labels == "negative")[: sampling.negative[0]]
            may_take[top_strangers] = True
            species = split.population.species
            of_other_species = np.flatnonzero(~agree(species[query], species[candidates]))
            may_take[of_other_species[-1:]] = True  # the last, which `pick` takes from the bottom
        for state in STATES:
            picked = pick(candidates[may_take & (labels == state)], getattr(sampling, state), rng)
            chosen += [(query, candidate) for candidate in picked]
    i, j = np.array(chosen, int).reshape(-1, 2).T
    return split.population.pairs(i, j)


def pick(ranked: Indices, counts: Sequence[int], rng: Generator) -> Indices:
    """So many from the top, middle and bottom of a ranked list, and at random from the rest. A short list is kept."""
    if len(ranked) <= sum(counts):
        return ranked
    top, middle, bottom, random = counts
    bottom_start = len(ranked) - bottom
    inner = ranked[top:bottom_start]
    centre = np.arange(middle) + (len(inner) - middle) // 2
    at_random = rng.choice(np.delete(inner, centre), random, replace=False)
    return np.concatenate([ranked[:top], inner[centre], ranked[bottom_start:], at_random])
