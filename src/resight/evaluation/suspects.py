"""Suspected label errors: pairs whose out-of-fold prediction contradicts their label.

Three kinds are sought. Two animals may be under one name, one animal may be under two names, and a pair of strangers
may match on a second animal that nobody marked. The result is a pair file for the user to fill in.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from resight.retrieval.lnbnn import rank_annotations
from resight.runtime.arrays import Indices
from resight.runtime.union_find import connected_components
from resight.training.cross_validation import CrossValidation
from resight.training.labels import Population
from resight.training.pair_table import is_real
from resight.training.split import SPLIT_SEED, Split

#: The search for look-alikes only has to find plain matches, so it is a cheap one. It has at most so many queries,
#: each with few keypoints, and verifies few candidates spatially.
MAX_QUERIES = 2000
QUERY_KEYPOINTS = 200
SHORTLIST = 6
#: The model then scores the strongest hits: at most so many of one query, and in all this fraction of the queries.
CANDIDATES = 2
SCORED_FRACTION = 0.25
MIN_SCORED = 40
LIKELY = 0.5  # a `p_positive` above this counts as a match
#: How the suspicion of a stray cluster is weighed. Matching none of its animal's other photos is usual for a poor
#: photo, so that counts for less than matching another name does.
COHESION_WEIGHT = 0.4
ELSEWHERE_WEIGHT = 0.6
COLUMNS = [
    *("a", "b", "label", "photobomb", "suspicion", "kind", "current_label", "suggested_label", "p_positive"),
    *("identity_a", "identity_b", "a_looks_like"),
]


class _Suspect(NamedTuple):
    i: int
    j: int
    suspicion: float  # from 0 to 1
    kind: str
    current_label: str
    suggested_label: str
    p_positive: float
    a_looks_like: str = ""


@dataclass(frozen=True)
class _Stray:
    """A cluster of an animal's photos that matches none of its larger clusters."""

    members: set[int]
    i: int  # its best pair with a larger cluster, of which `i` is the member
    j: int
    p_positive: float  # of that pair
    cohesion: float  # how well the animal's other photos match each other


def find_suspects(split: Split, cv: CrossValidation) -> pd.DataFrame:
    """A row of `COLUMNS` for each suspect, the strongest first. `label` and `photobomb` are blank, to be filled in."""
    population = split.population
    real = cv.table[is_real(cv.table)]
    pairs = real[["label", "photobomb"]].assign(i=population.positions(real["a"]), j=population.positions(real["b"]))
    pairs = pairs.join(cv.verdicts[["p_positive", "p_photobomb", "flagged"]])

    strangers = pd.concat([pairs[pairs["label"] == "negative"], _look_alikes(split, cv)]).drop_duplicates(["i", "j"])
    strangers = strangers.sort_values("p_positive", ascending=False, kind="stable")
    strangers = strangers[~strangers["photobomb"].eq(True)]

    strays = list(_strays(population, pairs[pairs["label"] == "positive"]))
    suspects = [_two_animals_under_one_name(population, stray, strangers) for stray in strays]
    explained = set[int]().union(*(stray.members for stray in strays))
    suspects += _matching_strangers(population, strangers[~_involves(strangers, explained)])
    return _as_pair_file(population, suspects)


def _strays(population: Population, positives: pd.DataFrame) -> Iterator[_Stray]:
    cluster = _clusters(population, positives)
    standing = np.bincount(cluster)[cluster] * len(cluster) + cluster  # by size, with no ties between clusters
    both_ways = pd.concat([positives, positives.rename(columns={"i": "j", "j": "i"})], ignore_index=True)
    for _, of_animal in both_ways.groupby(population.animal[both_ways["i"]]):
        to_larger = of_animal[standing[of_animal["i"]] < standing[of_animal["j"]]]
        for code, leaving in to_larger.groupby(cluster[to_larger["i"]]):
            members = set(np.flatnonzero(cluster == code).tolist())
            best = next(leaving.nlargest(1, "p_positive").itertuples())
            among_others = of_animal.loc[~_involves(of_animal, members), "p_positive"]
            cohesion = among_others.max() if len(among_others) else LIKELY
            yield _Stray(members, best.i, best.j, best.p_positive, cohesion)


def _clusters(population: Population, positives: pd.DataFrame) -> Indices:
    """A code for each annotation, which it shares with those that it matches and with those of its encounter."""
    annotations = pd.Series(np.arange(len(population.ids)))
    first_of_encounter = annotations.groupby([population.animal, population.encounter]).transform("first")
    matches = positives.loc[positives["p_positive"] > LIKELY, ["i", "j"]].to_numpy()
    return connected_components(len(annotations), [*matches, *first_of_encounter[population.encounter >= 0].items()])


def _two_animals_under_one_name(population: Population, stray: _Stray, strangers: pd.DataFrame) -> _Suspect:
    """`strangers` are the negative pairs, best first."""
    best_elsewhere = 0.0
    looks_like = ""
    elsewhere = strangers[_involves(strangers, stray.members)]
    if len(elsewhere):
        best = next(elsewhere.itertuples())
        best_elsewhere = best.p_positive
        if best_elsewhere > LIKELY:
            looks_like = population.identities[best.j if best.i in stray.members else best.i]
    suspicion = (1 - stray.p_positive) * (COHESION_WEIGHT * stray.cohesion + ELSEWHERE_WEIGHT * best_elsewhere)
    kind = "two animals under one name"
    return _Suspect(stray.i, stray.j, suspicion, kind, "positive", "negative", stray.p_positive, looks_like)


def _matching_strangers(population: Population, strangers: pd.DataFrame) -> Iterator[_Suspect]:
    """At most one suspect for any two animals, from their best pair. `strangers` are the negative pairs, best first."""
    first, second = np.sort(population.animal[strangers[["i", "j"]].to_numpy(int)]).T
    for _, of_couple in strangers.groupby([first, second]):
        best = next(of_couple.itertuples())
        if best.flagged is True and max(best.p_positive, best.p_photobomb) > LIKELY:  # it is NaN for a look-alike
            kind = "unmarked photobomb"
            yield _Suspect(best.i, best.j, best.p_photobomb, kind, "negative", "negative", best.p_positive)
        elif best.p_positive > LIKELY:
            suspicion = (best.p_positive + of_couple["p_positive"].mean()) / 2
            kind = "one animal under two names"
            yield _Suspect(best.i, best.j, suspicion, kind, "negative", "positive", best.p_positive)


def _look_alikes(split: Split, cv: CrossValidation) -> pd.DataFrame:
    """LNBNN's best pairs of different names over all folds, as `i`, `j` and an out-of-fold `p_positive`.

    Folds are split by name, so a misnamed photo's true animal is usually in another fold, and in no pair with it.
    """
    population = split.population
    annotations = population.annotations
    queries = np.random.default_rng(SPLIT_SEED).permutation(len(annotations))[:MAX_QUERIES]
    ranking = rank_annotations(
        annotations, population.animal, queries, cv.features.extractor, cv.cache, SHORTLIST, QUERY_KEYPOINTS
    )
    hits = pd.DataFrame(ranking).query("score > 0").sort_values("score", ascending=False, kind="stable")
    i, j = np.sort(hits[["query", "candidate"]].to_numpy(), axis=1).T
    labelled = pd.MultiIndex.from_arrays([i, j]).isin(pd.MultiIndex.from_frame(population.explicit[["i", "j"]]))
    hits = hits.assign(i=i, j=j)[(population.labels(i, j) == "negative") & ~labelled]
    hits = hits.groupby("query").head(CANDIDATES).drop_duplicates(["i", "j"])
    hits = hits[: max(round(SCORED_FRACTION * len(queries)), MIN_SCORED)]

    pairs = [(annotations[first], annotations[second]) for first, second in hits[["i", "j"]].to_numpy()]
    return hits[["i", "j"]].assign(p_positive=cv.p_positive(pairs, split.fold[hits["query"]]))


def _involves(pairs: pd.DataFrame, annotations: set[int]) -> pd.Series:
    return pairs["i"].isin(annotations) | pairs["j"].isin(annotations)


def _as_pair_file(population: Population, suspects: list[_Suspect]) -> pd.DataFrame:
    table = pd.DataFrame(suspects, columns=list(_Suspect._fields)).assign(label="", photobomb="")
    for side, position in (("a", "i"), ("b", "j")):
        members = table[position].to_numpy(int)
        table[side] = population.ids[members]
        table[f"identity_{side}"] = population.identities[members]
    return table.sort_values("suspicion", ascending=False, kind="stable", ignore_index=True)[COLUMNS].round(3)
