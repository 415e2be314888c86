"""Choosing how to pose the animals and orient their keypoints, by trying each way on a few training pairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from resight.features.feature_set import FeatureSet, compute_features
from resight.features.keypoints import KeypointFeatures
from resight.runtime.arrays import Floats, Mask
from resight.runtime.cache import Cache
from resight.training.split import FOLDS, SPLIT_SEED, Split
from resight.vision.description import Extractor
from resight.vision.preparation import suited_pose

#: The orientations that may suit each pose. The first stands unless another is clearly better.
ORIENTATIONS_OF_POSE = {"box": ("upright", "tilted", "any"), "body": ("upright", "any"), "straight": ("either_end",)}
#: Each photo is described once for every option, so the pairs that are tried stay among few photos.
PHOTOS_PER_FOLD = 26
NEGATIVES_PER_FOLD = 50
#: Options are compared by this one feature, which needs no forest.
RATIO = 0.9
FEATURE = f"sum(weighted_ratio_score[ratio<{RATIO}])"
#: Another option must beat the first by this much AUC, and by two standard errors more.
MIN_GAIN = 0.005


class Choice(NamedTuple):
    """A chosen extractor."""

    extractor: Extractor
    stable: bool  # whether it would have been chosen with any one fold left out, too


def choose_extractor(split: Split, wanted: Extractor, cache: Cache) -> Choice:
    """The `wanted` extractor, with a pose and an orientation in place of each `auto`."""
    options = _options(split, wanted, cache)
    if len(options) == 1:
        return Choice(options[0], stable=True)

    tried = _pairs_to_try(split)
    annotations = split.population.annotations
    pairs = [(annotations[i], annotations[j]) for i, j in zip(tried["i"], tried["j"], strict=True)]
    feature_sets = [FeatureSet(option, (KeypointFeatures((RATIO,)),)) for option in options]
    scores = np.array([compute_features(pairs, feature_set, cache)[FEATURE] for feature_set in feature_sets])
    positive = (tried["label"] == "positive").to_numpy()
    best = clearly_best(scores, positive)

    folds = split.fold[tried["i"]]
    without_each_fold = [clearly_best(scores[:, folds != fold], positive[folds != fold]) for fold in range(FOLDS)]
    return Choice(options[best], stable=set(without_each_fold) == {best})


def clearly_best(scores: Floats, positive: Mask) -> int:
    """The row of `scores`, shape (options, pairs), that has the best AUC, if it clearly beats row 0. Otherwise 0."""
    # For each option and positive pair: the fraction of the other pairs that it outscores, less a half.
    outscored = np.sign(scores[:, positive, None] - scores[:, None, ~positive]).mean(axis=2) / 2
    gains = outscored - outscored[0]
    auc_gain = gains.mean(axis=1)
    standard_error = gains.std(axis=1) / np.sqrt(gains.shape[1])
    is_clear = auc_gain > MIN_GAIN + 2 * standard_error
    return int(np.argmax(np.where(is_clear, auc_gain, 0)))


def _options(split: Split, wanted: Extractor, cache: Cache) -> list[Extractor]:
    """The extractors to try, the likeliest first. The plain box is always among the poses of `auto`."""
    poses = [wanted.pose]
    if wanted.pose == "auto":
        poses = list(dict.fromkeys([suited_pose(split.population.annotations, cache), "box"]))
    options = []
    for pose in poses:
        orientations = ORIENTATIONS_OF_POSE[pose] if wanted.orientation == "auto" else (wanted.orientation,)
        options += [replace(wanted, pose=pose, orientation=orientation) for orientation in orientations]
    return options


def _pairs_to_try(split: Split) -> pd.DataFrame:
    """Evaluation pairs of each fold: the positives among a few of its photos, and negatives that reuse those photos."""
    shuffled = split.pairs.sample(frac=1, random_state=SPLIT_SEED)
    chosen = []
    for _, pairs in shuffled.groupby(split.fold[shuffled["i"]]):
        positives = pairs.loc[pairs["label"] == "positive", ["i", "j"]].to_numpy()
        photos = pd.unique(positives.ravel())[:PHOTOS_PER_FOLD]
        new_photos = (~pairs[["i", "j"]].isin(photos)).sum(axis=1)
        cheapest_first = pairs.assign(new_photos=new_photos).sort_values("new_photos", kind="stable")
        chosen.append(cheapest_first.query("label == 'positive' and new_photos == 0"))
        chosen.append(cheapest_first.query("label == 'negative'").head(NEGATIVES_PER_FOLD))
    return pd.concat(chosen)
