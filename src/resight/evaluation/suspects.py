"""Suspected label errors: pairs whose out-of-fold prediction contradicts their label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from resight.retrieval.lnbnn import rank_annotations
from resight.runtime.union_find import connected_components
from resight.training.cross_validation import CrossValidation
from resight.training.labels import Population
from resight.training.split import SPLIT_SEED, Split

MAX_QUERIES = 2000
SHORTLIST, CANDIDATES = 6, 2  # per query: verified spatially, and judged by a forest
COLUMNS = [
    *("a", "b", "label", "photobomb", "suspicion", "kind", "current_label", "suggested_label", "p_positive"),
    *("identity_a", "identity_b", "a_looks_like"),
]


def find_suspects(split: Split, trial: CrossValidation) -> pd.DataFrame:
    """One row per doubt, the strongest first. `label` and `photobomb` are left blank, for the user to fill in."""
    population, real = split.population, trial.table[trial.table["made"] == ""]
    index = pd.Index(population.ids)
    pairs = real[["label", "photobomb"]].assign(i=index.get_indexer(real["a"]), j=index.get_indexer(real["b"]))
    pairs = pairs.join(trial.verdicts[["p_positive", "p_photobomb", "flagged"]])
    strays = pd.DataFrame(_strays(population, pairs), columns=["members", "i", "j", "p_positive", "cohesion"])

    strangers = pd.concat([pairs[pairs["label"] == "negative"], _lookalikes(split, trial)])
    strangers = strangers.drop_duplicates(["i", "j"]).sort_values("p_positive", ascending=False, kind="stable")
    strangers = strangers[~strangers["photobomb"].eq(True)]

    rows = []
    for members, i, j, own, cohesion in strays.itertuples(index=False):
        elsewhere = strangers[strangers["i"].isin(members) | strangers["j"].isin(members)][["i", "j", "p_positive"]]
        a, b, best = next(elsewhere.itertuples(index=False), (i, j, 0.0))
        alike = population.identities[b if a in members else a] if best > 0.5 else ""
        # Matching nothing is usual for a poor photo; matching another name instead is not.
        rows.append(
            (
                i,
                j,
                (1 - own) * (0.4 * cohesion + 0.6 * best),
                "two animals under one name",
                "positive",
                "negative",
                own,
                alike,
            )
        )

    doubted = {member for members in strays["members"] for member in members}
    strangers = strangers[~strangers["i"].isin(doubted) & ~strangers["j"].isin(doubted)]
    for _, own in strangers.groupby(list(np.sort(population.animal[strangers[["i", "j"]].to_numpy(int)]).T)):
        best = next(own.itertuples())
        if best.flagged is True and max(best.p_positive, best.p_photobomb) > 0.5:
            rows.append(
                (best.i, best.j, best.p_photobomb, "unmarked photobomb", "negative", "negative", best.p_positive, "")
            )
        elif best.p_positive > 0.5:
            suspicion = (best.p_positive + own["p_positive"].mean()) / 2
            rows.append(
                (best.i, best.j, suspicion, "one animal under two names", "negative", "positive", best.p_positive, "")
            )

    found = pd.DataFrame(rows, columns=["i", "j", *COLUMNS[4:9], "a_looks_like"]).assign(label="", photobomb="")
    for side, members in (("a", found["i"].to_numpy(int)), ("b", found["j"].to_numpy(int))):
        found[side], found[f"identity_{side}"] = population.ids[members], population.identities[members]
    return found.sort_values("suspicion", ascending=False, kind="stable", ignore_index=True)[COLUMNS].round(3)


def _strays(population: Population, pairs: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Each cluster of an animal's photos that matches none of its larger clusters.

    Gives its members, its best pair with those (own member first), that pair's probability, and how well
    the animal's other photos match each other.
    """
    positives = pairs[pairs["label"] == "positive"]
    sightings = (
        pd.Series(np.arange(len(population.ids))).groupby([population.animal, population.encounter]).transform("first")
    )
    links = [
        *positives.loc[positives["p_positive"] > 0.5, ["i", "j"]].to_numpy(),
        *sightings[population.encounter >= 0].items(),
    ]
    cluster = connected_components(len(population.ids), links)
    weight = np.bincount(cluster)[cluster] * len(cluster) + cluster  # by size, with no ties between clusters
    both_ways = pd.concat([positives, positives.rename(columns={"i": "j", "j": "i"})], ignore_index=True)
    for _, own in both_ways.groupby(population.animal[both_ways["i"]]):
        upward = own[weight[own["i"]] < weight[own["j"]]]
        for code, leaving in upward.groupby(cluster[upward["i"]]):
            best = next(leaving.nlargest(1, "p_positive").itertuples())
            rest = own.loc[(cluster[own["i"]] != code) & (cluster[own["j"]] != code), "p_positive"]
            yield (
                set(np.flatnonzero(cluster == code)),
                best.i,
                best.j,
                best.p_positive,
                rest.max() if len(rest) else 0.5,
            )


def _lookalikes(split: Split, trial: CrossValidation) -> pd.DataFrame:
    """LNBNN's best pairs between names, over all folds, judged by the forest that did not see the query.

    Folds split by name, so a misnamed photo's true animal is usually in another fold, and in no pair with it.
    """
    population, annotations, cache = split.population, split.population.annotations, trial.cache
    queries = np.random.default_rng(SPLIT_SEED).permutation(len(annotations))[:MAX_QUERIES]
    found = pd.DataFrame(
        rank_annotations(annotations, population.animal, queries, trial.features.extractor, cache, SHORTLIST)
    )
    found = found[found["score"] > 0].sort_values("score", ascending=False, kind="stable")
    query, candidate = found["query"].to_numpy(), found["candidate"].to_numpy()
    found = found.assign(i=np.minimum(query, candidate), j=np.maximum(query, candidate))
    reviewed = pd.MultiIndex.from_frame(found[["i", "j"]]).isin(
        pd.MultiIndex.from_frame(population.explicit[["i", "j"]])
    )
    found = found[(population.labels(query, candidate) == "negative") & ~reviewed]
    found = found.groupby("query").head(CANDIDATES).drop_duplicates(["i", "j"])[: len(queries)]
    pairs = [(annotations[i], annotations[j]) for i, j in zip(found["i"], found["j"], strict=True)]
    return found[["i", "j"]].assign(p_positive=trial.p_positive(pairs, split.fold[found["query"]]))
