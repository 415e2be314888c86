"""The thesis's training sample: easy, middling and hard pairs from each photo's LNBNN ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from resight.data.pairs import STATES
from resight.features.feature_set import describe_all
from resight.retrieval.lnbnn import rank_annotations
from resight.runtime.arrays import Indices
from resight.runtime.cache import Cache
from resight.training.split import FOLDS, Split, thin
from resight.vision.description import Extractor


@dataclass(frozen=True)
class Sampling:
    """Per query and state: how many to take from the top, middle and bottom of the ranking, and at random."""

    positive: Sequence[int]
    negative: Sequence[int]
    incomparable: Sequence[int]
    enough_labels: int  # with fewer photobomb or incomparable labels, examples are made
    made_per_fold: int


def rank_folds(split: Split, extractor: Extractor, cache: Cache) -> pd.DataFrame:
    """LNBNN's `score` for each `query` and `candidate` that it returns, within each fold."""
    population = split.population
    describe_all(population.annotations, extractor, cache)
    folds = [np.flatnonzero(split.fold == k) for k in range(FOLDS)]
    rankings = [
        rank_annotations(
            [population.annotations[k] for k in fold], population.photo[fold], np.arange(len(fold)), extractor, cache
        )
        for fold in folds
    ]
    return pd.concat(
        pd.DataFrame(
            {"query": fold[ranking["query"]], "candidate": fold[ranking["candidate"]], "score": ranking["score"]}
        )
        for fold, ranking in zip(folds, rankings, strict=True)
    )


def ranked_lists(
    split: Split, ranking: pd.DataFrame, queries: Indices, rng: Generator
) -> Iterator[tuple[int, Indices, NDArray[Any]]]:
    """Each query, the rest of its fold from best to worst (near copies aside, ties shuffled), and their labels."""
    population, scores = split.population, dict(list(ranking.groupby("query")))
    for query in queries:
        score = np.zeros(len(split.fold))
        if query in scores:
            score[scores[query]["candidate"]] = scores[query]["score"]
        others = rng.permutation(np.flatnonzero(split.fold == split.fold[query]))
        others = others[np.argsort(-score[others], kind="stable")]
        others = others[~population.near_copies(np.full(len(others), query), others)]
        yield query, others, population.labels(np.full(len(others), query), others)


def ranked_sample(split: Split, ranking: pd.DataFrame, sampling: Sampling, rng: Generator) -> pd.DataFrame:
    """Pairs `i` < `j` with their `label`, each once."""
    queries = thin(split.population, np.arange(len(split.fold)), rng)
    chosen = [
        (query, other)
        for query, others, labels in ranked_lists(split, ranking, queries, rng)
        for state in STATES
        for other in pick(others[labels == state], getattr(sampling, state), rng)
    ]
    return split.population.pairs(*np.array(chosen, int).reshape(-1, 2).T)


def pick(ranked: Indices, counts: Sequence[int], rng: Generator) -> Indices:
    """So many from the top, middle and bottom of a ranked list, and at random from the rest; all if it is short."""
    if len(ranked) <= sum(counts):
        return ranked
    top, middle, bottom, random = counts
    inner = ranked[top : len(ranked) - bottom]
    centre = np.arange(middle) + (len(inner) - middle) // 2
    others = rng.choice(np.delete(inner, centre), random, replace=False)
    return np.concatenate([ranked[:top], inner[centre], ranked[len(ranked) - bottom :], others])
