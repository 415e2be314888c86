"""Choosing how to pose animals and orient keypoints, by trying each way on a few training pairs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from resight.features.feature_set import FeatureSet, compute_features
from resight.runtime.arrays import Floats, Mask
from resight.runtime.cache import Cache
from resight.training.split import FOLDS, SPLIT_SEED, Split
from resight.vision.description import Extractor
from resight.vision.preparation import suited_pose

PHOTOS_PER_FOLD = 26
NEGATIVES_PER_FOLD = 50
RATIO = 0.9
#: The orientations that may suit each pose. The first stands unless another is clearly better.
TRIED = {"box": ("upright", "tilted", "any"), "body": ("upright", "any"), "straight": ("either_end",)}


def choose_extractor(split: Split, wanted: Extractor, cache: Cache) -> tuple[Extractor, bool]:
    """`wanted` with each `auto` settled, and whether that stays the choice with any one fold left out."""
    annotations = split.population.annotations
    pose = suited_pose(annotations, cache) if wanted.pose == "auto" else wanted.pose
    poses = [pose, "box"] if wanted.pose == "auto" and pose != "box" else [pose]
    options = [
        replace(wanted, pose=pose, orientation=orientation)
        for pose in poses
        for orientation in (TRIED[pose] if wanted.orientation == "auto" else [wanted.orientation])
    ]
    if len(options) == 1:
        return options[0], True
    pairs = _probe(split)
    probe = [(annotations[i], annotations[j]) for i, j in zip(pairs["i"], pairs["j"], strict=True)]
    column = f"sum(weighted_ratio_score[ratio<{RATIO}])"
    scores = np.array([compute_features(probe, FeatureSet(option, (RATIO,)), cache)[column] for option in options])
    positive, fold = (pairs["label"] == "positive").to_numpy(), split.fold[pairs["i"]]
    choice = clearly_best(scores, positive)
    stable = all(clearly_best(scores[:, fold != k], positive[fold != k]) == choice for k in range(FOLDS))
    return options[choice], stable


def clearly_best(scores: Floats, positive: Mask) -> int:
    """The row of `scores` (ways, pairs) with the best AUC, if it beats row 0 by two standard errors; else 0."""
    beaten = np.sign(scores[:, positive, None] - scores[:, None, ~positive]).mean(axis=2) / 2
    gains = beaten - beaten[0]
    clear = gains.mean(axis=1) > 0.005 + 2 * gains.std(axis=1) / np.sqrt(gains.shape[1])
    return int(np.argmax(gains.mean(axis=1) * clear))


def _probe(split: Split) -> pd.DataFrame:
    """Evaluation pairs among a few photos, since each photo is described once per orientation."""
    chosen = []
    for _, pairs in split.pairs.sample(frac=1, random_state=SPLIT_SEED).groupby(
        lambda row: split.fold[split.pairs["i"][row]]
    ):
        photos = pd.unique(pairs.loc[pairs["label"] == "positive", ["i", "j"]].to_numpy().ravel())[:PHOTOS_PER_FOLD]
        pairs = pairs.assign(outside=2 - pairs[["i", "j"]].isin(photos).sum(axis=1)).sort_values(
            "outside", kind="stable"
        )
        chosen.append(pairs[(pairs["label"] == "positive") & (pairs["outside"] == 0)])
        chosen.append(pairs[pairs["label"] == "negative"].head(NEGATIVES_PER_FOLD))
    return pd.concat(chosen)
