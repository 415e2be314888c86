"""The pair table: one row for every pair that a run fits or reports on, with its labels and its features.

The forests, the thresholds and the metrics come from this table alone. Only the cascade and the report's costly
analyses go back to the photos. A run keeps the table as `pair_table.parquet`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.annotation import Annotation
from resight.features.feature_set import CONTEXT
from resight.features.pairs import Pair
from resight.runtime.arrays import Mask
from resight.runtime.cache import Cache
from resight.training.feature_sets import FeatureSets
from resight.training.sampling import Sampling, rank_folds, ranked_sample
from resight.training.split import Split
from resight.training.synthetic import synthetic_pairs

#: The stored name of the column that marks synthetic examples.
SYNTHETIC = "made"

#: The columns that come before the features.
BOOKKEEPING = (
    "a",  # image ids
    "b",
    "animal_a",  # the codes of their animals
    "animal_b",
    "fold",
    "label",  # the match state
    "photobomb",
    "evaluation",  # whether it is an evaluation pair, on which a run is scored and its thresholds are set
    "ranked",  # whether it is in the ranked sample, on which the forests are fitted
    "explicit",  # whether a pair file labelled it
    SYNTHETIC,  # the class that a synthetic pair is an example for, or empty for a real pair
    "recapture",  # whether its photos are known to be from different encounters
    "hidden",  # whether the forests are fitted without its metadata, which may be absent in use
    "lnbnn",  # the baseline's score
    *CONTEXT,
)


@dataclass(frozen=True)
class PairTable:
    """The table, and what it was computed from."""

    rows: pd.DataFrame  # `BOOKKEEPING`, then the features, each computed without the row's fold
    feature_sets: FeatureSets
    annotations: dict[str, Annotation]  # by the ids in `a` and `b`, the altered photos included
    ranking: pd.DataFrame  # see `rank_folds`

    def pairs(self, rows: pd.DataFrame) -> list[Pair]:
        """The two annotations of each of those rows."""
        return [(self.annotations[a], self.annotations[b]) for a, b in zip(rows["a"], rows["b"], strict=True)]


def is_real(table: pd.DataFrame) -> Mask:
    """Whether each row is a pair of the user's own, unaltered photos."""
    return (table[SYNTHETIC] == "").to_numpy()


def is_synthetic(table: pd.DataFrame, example_for: str) -> Mask:
    """Whether each row is a synthetic example for that class, `photobomb` or `incomparable`."""
    return (table[SYNTHETIC] == example_for).to_numpy()


def build_pair_table(split: Split, feature_sets: FeatureSets, sampling: Sampling, seed: int, cache: Cache) -> PairTable:
    """The table of the evaluation pairs, the ranked sample and the synthetic examples."""
    population = split.population
    extractor = feature_sets.final.extractor
    rng = np.random.default_rng(seed)
    ranking = rank_folds(split, extractor, cache)
    real = _real_pairs(split, ranking, sampling, rng)
    synthetic = synthetic_pairs(split, sampling, extractor, rng, cache)

    altered_ids = [f"synthetic:{annotation.key[:12]}" for annotation in synthetic["altered"]]
    annotations = dict(zip(population.ids, population.annotations, strict=True))
    annotations |= dict(zip(altered_ids, synthetic["altered"], strict=True))
    listed = pd.concat([real.assign(a=population.ids[real["i"]]), synthetic.assign(a=altered_ids)], ignore_index=True)
    table = _bookkeeping(split, listed, rng)

    pairs = [(annotations[a], annotations[b]) for a, b in zip(table["a"], table["b"], strict=True)]
    features = feature_sets.compute_out_of_fold(pairs, table["fold"].to_numpy(), cache)
    rows = table.join(features)[[*BOOKKEEPING, *feature_sets.final.names]]
    return PairTable(rows, feature_sets, annotations, ranking)


def _real_pairs(split: Split, ranking: pd.DataFrame, sampling: Sampling, rng: Generator) -> pd.DataFrame:
    """The evaluation pairs and the ranked sample, once each, with LNBNN's higher score of the two directions."""
    evaluation = split.pairs.assign(evaluation=True)
    ranked = ranked_sample(split, ranking, sampling, rng).assign(ranked=True)
    pairs = evaluation.merge(ranked, "outer", ["i", "j"], suffixes=("", "_by_rule"))
    pairs["label"] = pairs["label"].fillna(pairs["label_by_rule"])

    i, j = np.sort(ranking[["query", "candidate"]].to_numpy(), axis=1).T
    score_of_pair = ranking["score"].groupby([i, j]).max()
    pairs["lnbnn"] = score_of_pair.reindex(pd.MultiIndex.from_frame(pairs[["i", "j"]]), fill_value=0).to_numpy(float)
    return pairs


def _bookkeeping(split: Split, listed: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """The columns of `BOOKKEEPING` that need no features."""
    population = split.population
    i, j = listed["i"].to_numpy(), listed["j"].to_numpy()
    flags = listed[["photobomb", "evaluation", "ranked", "explicit"]].eq(True)
    both_in_encounters = (population.encounter[i] >= 0) & (population.encounter[j] >= 0)
    table = flags.assign(
        a=list(listed["a"]),
        b=population.ids[j],
        animal_a=population.animal[i],
        animal_b=population.animal[j],
        fold=split.fold[i],
        label=listed["label"],
        ranked=flags["ranked"] | flags["explicit"],
        recapture=both_in_encounters & ~population.near_copies(i, j),
        hidden=rng.permutation(len(listed)) % 2 == 0,
        lnbnn=listed["lnbnn"],
    )
    table[SYNTHETIC] = listed["synthetic"].fillna("")
    return table
