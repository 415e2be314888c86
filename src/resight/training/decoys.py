"""Decoys: pairs that cannot show one animal, from which an error budget is estimated where labels cannot prove one.

A mirror image has the light, the pose and the kind of markings of a real photo, but markings that no animal has. So a
photo against another animal's mirror image scores much as two strangers do, whatever mistakes the labels hold. It
scores lower where all the animals face one way, though. So the threshold must also clear the real non-matching pairs,
whether they are named, provisional or two boxes of one photo. docs/no-labels.md says how the margins were measured.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.model.likeness import log_odds_of, probability_of
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.training.budget import RULE_OF_THREE, Cut
from resight.training.feature_sets import FeatureSets
from resight.training.split import FOLDS, SPLIT_SEED, Split
from resight.training.synthetic import mirror_images

#: Fewer animals, or fewer real non-matching pairs, show too little of how alike two strangers can be.
MIN_ANIMALS = 12
MIN_NON_MATCHES = 200
#: Each fold has so many photos mirrored, and so many pairs made with them.
MIRRORS_PER_FOLD = 25
PAIRS_PER_FOLD = 300
#: Of each kind of decoy, only this fraction of the budget may pass the threshold.
BUDGET_FRACTION = 1 / 3
#: The threshold is then raised by this much in log-odds, divided by the root of the number of animals. Few animals
#: seldom include a pair of look-alikes.
MARGIN = 4.0


@dataclass(frozen=True)
class Decoys:
    """What a model makes of mirror images."""

    uncalibrated: dict[str, Floats]  # in each view, out-of-fold probabilities of shape (pairs, classes)
    animals: int  # how many the study has


def has_enough_for_decoys(split: Split) -> bool:
    """Whether the study is large enough for a budget to be estimated."""
    non_matches = (split.pairs["label"] == "negative").sum()
    return bool(split.population.animal_count >= MIN_ANIMALS and non_matches >= MIN_NON_MATCHES)


def mirror_pair_table(split: Split, feature_sets: FeatureSets, cache: Cache) -> pd.DataFrame:
    """The `fold` and the features of non-matching evaluation pairs in which one photo is mirrored."""
    non_matches = split.pairs[split.pairs["label"] != "positive"]
    animal = split.population.animal
    strangers = non_matches[animal[non_matches["i"]] != animal[non_matches["j"]]]
    both_ways = pd.concat([strangers, strangers.rename(columns={"i": "j", "j": "i"})])
    shuffled = both_ways.sample(frac=1, random_state=SPLIT_SEED)

    chosen = []
    for fold in range(FOLDS):
        of_fold = shuffled[split.fold[shuffled["i"]] == fold]
        mirrored = of_fold["i"].unique()[:MIRRORS_PER_FOLD]
        chosen.append(of_fold[of_fold["i"].isin(mirrored)].head(PAIRS_PER_FOLD).assign(fold=fold))
    rows = pd.concat(chosen, ignore_index=True)

    annotations = split.population.annotations
    originals = rows["i"].unique()
    mirrors = mirror_images([annotations[i] for i in originals], feature_sets.final.extractor, cache)
    mirror_of = dict(zip(originals, mirrors, strict=True))
    pairs = [(mirror_of[i], annotations[j]) for i, j in zip(rows["i"], rows["j"], strict=True)]
    return feature_sets.compute_out_of_fold(pairs, rows["fold"].to_numpy(), cache).assign(fold=rows["fold"])


def decoy_cut(of_non_matches: Floats, of_mirrors: Floats, animals: int, budget: float) -> Cut:
    """Return the cut at the `p_positive` above which at most `budget` of non-matches are estimated to fall.

    The arrays have the `p_positive` of the real non-matching pairs and of the mirror pairs. The decision is off if all
    of those together are too few to show so small a rate.
    """
    pairs_needed = int(np.ceil(RULE_OF_THREE / budget)) if budget else 0
    if not budget or len(of_non_matches) + len(of_mirrors) < pairs_needed:
        return Cut(None, len(of_non_matches), pairs_needed)

    def highest_allowed(scores: Floats) -> float:
        return float(np.sort(scores)[::-1][int(BUDGET_FRACTION * budget * len(scores))])

    highest = max(highest_allowed(of_non_matches), highest_allowed(of_mirrors))
    threshold = probability_of(log_odds_of(highest) + MARGIN / np.sqrt(animals))
    errors = int((of_non_matches > threshold).sum())
    return Cut(threshold, len(of_non_matches), pairs_needed, errors)
