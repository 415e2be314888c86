"""Cheap looks at a pair, from which the cascade tells whether its full features are worth computing."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from resight.features.alignment import GROUPS, look
from resight.features.feature_set import FeatureSet, is_blank
from resight.features.matching.correspondences import agreement, join, keypoint_correspondences
from resight.features.matching.dense import likely_turns, look_up
from resight.features.matching.nearest import match
from resight.features.metadata import GLOBAL_NAMES, global_features
from resight.features.pairs import Pair, each_pair, in_order
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.vision.description import describe
from resight.vision.pattern import TURNS, pattern_of

SIGNATURE = "signature"
#: For each rough match: the share of keypoints, the levels of dense probes, and how many levels away those may land.
ROUGH = {"coarse": (0.2, (1, 2, 3), 0), "close": (0.5, (0, 1, 2, 3), 1)}
STAGES = (SIGNATURE, *ROUGH)
LINKS = 80

SIGNATURE_NAMES = [*GLOBAL_NAMES, "blank", *GROUPS["look"], "common_min", "common_max"]
ROUGH_NAMES = ["keypoint_weight", "keypoint_consensus", "dense_weight", "dense_consensus", "consensus", "support"]


def glance_at(stage: str, pairs: Sequence[Pair], features: FeatureSet, cache: Cache) -> Floats:
    """A row of `SIGNATURE_NAMES` or `ROUGH_NAMES` for each pair. What needs a lore is NaN without one."""
    rows = each_pair(
        partial(glance, stage, features.light, cache), pairs, f"Stage: {stage}", 4096 if stage == SIGNATURE else 256
    )
    if stage != SIGNATURE:
        return rows
    return np.hstack([[global_features(*in_order(*pair)) for pair in pairs], rows], dtype=np.float32)


def glance(stage: str, features: FeatureSet, cache: Cache, pair: Pair) -> Floats:
    """For an ordered pair, and without its metadata."""
    extractor, pattern_model = features.extractor, features.pattern_model
    a, b = (describe(annotation, extractor, cache) for annotation in pair)
    patterns = [pattern_of(annotation, extractor, pattern_model, cache) for annotation in pair] if pattern_model else []
    if stage == SIGNATURE:
        seen = [*look(*patterns), *sorted(each.usual for each in patterns)] if pattern_model else [np.nan] * 6
        return np.array([is_blank(a, b), *seen], np.float32)

    share, levels, span = ROUGH[stage]
    keypoints = keypoint_correspondences(a, b, match(a, b, round(share * extractor.budget))).strongest(LINKS)
    links, own = keypoints, len(keypoints.weight)
    if pattern_model:
        turns = TURNS[extractor.orientation]
        tried = (look_up(patterns[0], patterns[1], k, turns[k], levels, span) for k in likely_turns(turns, keypoints))
        links = join(keypoints, join(*tried).strongest(LINKS))
    mutual = agreement(links) * links.weight * links.weight[:, None]
    dense = [links.weight[own:].sum(), mutual[own:, own:].sum()] if pattern_model else [np.nan] * 2
    support = mutual.sum(axis=1)
    return np.array(
        [keypoints.weight.sum(), mutual[:own, :own].sum(), *dense, support.sum(), support.max(initial=0)], np.float32
    )
