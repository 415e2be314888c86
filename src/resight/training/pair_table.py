"""The pair table: every pair that a run fits or reports on, with its labels and features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.features.feature_set import CONTEXT, FeatureSet, compute_features
from resight.features.pairs import Pair
from resight.runtime.arrays import Indices
from resight.runtime.cache import Cache
from resight.training.sampling import Sampling, ranked_sample
from resight.training.split import Split
from resight.training.synthetic import make_examples

#: The columns before the features; docs/training.md explains them.
BOOKKEEPING = (
    *("a", "b", "animal_a", "animal_b", "fold", "label", "photobomb"),
    *("evaluation", "ranked", "explicit", "made", "recapture", "hidden", "lnbnn", *CONTEXT),
)


@dataclass(frozen=True)
class FoldedFeatures:
    """The features of the model, and those that stand in for them on each fold, having learned nothing from it."""

    final: FeatureSet
    by_fold: tuple[FeatureSet, ...]

    def measure(self, pairs: Sequence[Pair], folds: Indices, cache: Cache) -> pd.DataFrame:
        parts = []
        for features in dict.fromkeys(self.by_fold):
            rows = np.flatnonzero([self.by_fold[fold] == features for fold in folds])
            parts.append(compute_features([pairs[k] for k in rows.tolist()], features, cache).set_axis(rows))
        return pd.concat(parts).sort_index()


def build_pair_table(
    split: Split, ranking: pd.DataFrame, features: FoldedFeatures, sampling: Sampling, seed: int, cache: Cache
) -> tuple[pd.DataFrame, dict[str, Annotation]]:
    """The evaluation pairs, the ranked sample and the made examples, one row each; and the annotation of each id."""
    population, rng = split.population, np.random.default_rng(seed)
    ranked = ranked_sample(split, ranking, sampling, rng)
    real = split.pairs.assign(evaluation=True).merge(
        ranked.assign(ranked=True), "outer", ["i", "j"], suffixes=("", "_by_rule")
    )
    real["label"] = real["label"].fillna(real["label_by_rule"])
    query, candidate = ranking["query"], ranking["candidate"]
    lnbnn = (
        ranking["score"]
        .groupby([np.minimum(query, candidate).to_numpy(), np.maximum(query, candidate).to_numpy()])
        .max()
    )
    real["lnbnn"] = lnbnn.reindex(pd.MultiIndex.from_frame(real[["i", "j"]]), fill_value=0).to_numpy(float)
    made = make_examples(split, sampling, features.final.extractor, rng, cache)

    rows = pd.concat([real, made], ignore_index=True)
    i, j = rows["i"].to_numpy(), rows["j"].to_numpy()
    first = [*(population.annotations[k] for k in real["i"]), *made["altered"]]
    flags = rows[["photobomb", "evaluation", "ranked", "explicit"]].eq(True)
    table = flags.assign(
        a=[*population.ids[real["i"]], *(f"made:{annotation.key[:12]}" for annotation in made["altered"])],
        b=population.ids[j],
        animal_a=population.animal[i],
        animal_b=population.animal[j],
        fold=split.fold[i],
        label=rows["label"],
        ranked=flags["ranked"] | flags["explicit"],
        made=rows["made"].fillna(""),
        recapture=(population.encounter[i] >= 0) & (population.encounter[j] >= 0) & ~population.near_copies(i, j),
        hidden=rng.permutation(len(rows)) % 2 == 0,
        lnbnn=rows["lnbnn"],
    )
    annotations = dict(zip([*table["a"], *population.ids], [*first, *population.annotations], strict=True))
    pairs = [(annotations[a], annotations[b]) for a, b in zip(table["a"], table["b"], strict=True)]
    measured = features.measure(pairs, split.fold[i], cache)
    return table.join(measured)[[*BOOKKEEPING, *features.final.names]], annotations
