"""A model that only ranks: it has no forests to fit, and so needs no labels and no matches. It decides nothing.

A catalogue starts with one, and keeps one for as long as its photos are too few to learn from.
"""

import numpy as np

from resight.features.alignment import AlignmentFeatures
from resight.features.feature_set import FeatureSet
from resight.features.keypoints import KeypointFeatures
from resight.features.metadata import MetadataFeatures
from resight.model.calibration import Calibration
from resight.model.decision import Thresholds
from resight.model.forest import LEAF, Forest
from resight.model.model import Model
from resight.runtime.arrays import Floats
from resight.vision.description import Extractor
from resight.vision.pattern_model import PatternModel

#: The one feature that ranks, with and without a pattern model, and a value of it that few strangers reach.
BY_MARKINGS = ("aligned(level0)", 1.0)
BY_KEYPOINTS = ("sum(weighted_ratio_score[ratio<0.9])", 3.0)
#: The depth of a rising tree, which has two to this power of steps.
DEPTH = 12


def ranking_model(extractor: Extractor, pattern_model: PatternModel | None = None) -> Model:
    """Return a model whose `p_positive` rises with one feature, and which sends every pair to review."""
    if pattern_model:
        features = FeatureSet(extractor, (MetadataFeatures(), AlignmentFeatures(pattern_model)))
        name, even_at = BY_MARKINGS
    else:
        features = FeatureSet(extractor, (MetadataFeatures(), KeypointFeatures((0.9,))))
        name, even_at = BY_KEYPOINTS
    return Model(
        features=features,
        feature_names=(name,),
        match_state=rising_tree(0, even_at),
        photobomb=_tree(0, np.zeros(0), np.array([[1.0, 0.0]])),
        calibration=Calibration(has_incomparable=False),
        thresholds=Thresholds(accept=None, reject=None, veto=None),
    )


def rising_tree(column: int, even_at: float) -> Forest:
    """Return a match-state tree whose `p_positive` is x / (x + `even_at`), in fine steps, for the feature x there."""
    steps = 2**DEPTH
    # Level by level, each split halves its parent's range of probabilities.
    splits = np.concatenate([(np.arange(2**level) + 0.5) / 2**level for level in range(DEPTH)])
    p_positive = (np.arange(steps) + 0.5) / steps
    leaves = np.column_stack([p_positive, 1 - p_positive, np.zeros(steps)])
    return _tree(column, even_at * splits / (1 - splits), leaves)


def _tree(column: int, thresholds: Floats, leaves: Floats) -> Forest:
    """Return a full tree on one feature, from its thresholds level by level and its leaves from left to right."""
    nodes = np.arange(len(thresholds) + len(leaves), dtype=np.int32)
    return Forest(
        roots=nodes[:1],
        feature=np.where(nodes < len(thresholds), column, LEAF).astype(np.int32),
        threshold=np.append(thresholds, np.zeros(len(leaves))),
        nan_goes_left=np.ones(len(nodes), bool),
        children=np.column_stack([2 * nodes + 1, 2 * nodes + 2]),
        leaf_values=np.vstack([np.zeros((len(thresholds), leaves.shape[1])), leaves]),
    )
