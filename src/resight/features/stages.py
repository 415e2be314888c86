"""The features of the cascade's stages: cheap views of a pair that tell whether its full features are worth having.

The first stage, the signature, matches nothing: it compares metadata and the overall appearance of the two chips. The
others are rough matches, which use a part of the keypoints and of the dense probes. Features that need a pattern model
are NaN for a model that has none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from resight.features.alignment import APPEARANCE, appearance_features, commonness_range
from resight.features.feature_set import FeatureSet, is_blank
from resight.features.matching.correspondences import Correspondences, agreement, join, keypoint_correspondences
from resight.features.matching.dense import likely_turns, look_up
from resight.features.matching.nearest import match
from resight.features.metadata import GLOBAL_NAMES, global_features
from resight.features.pairs import Pair, for_each_pair_of_chips, in_order
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.vision.description import describe
from resight.vision.pattern import TURNS, Pattern, pattern_of


@dataclass(frozen=True)
class RoughMatch:
    """How much of the full matching a stage does."""

    keypoint_fraction: float  # the best keypoints that are matched
    levels: tuple[int, ...]  # of the dense pattern, whose probes are looked up. Level 0 is the finest and costliest
    level_span: int  # how many levels away from its own a probe may match


SIGNATURE = "signature"
ROUGH_MATCHES = {
    "coarse": RoughMatch(keypoint_fraction=0.2, levels=(1, 2, 3), level_span=0),
    "close": RoughMatch(keypoint_fraction=0.5, levels=(0, 1, 2, 3), level_span=1),
}
STAGES = (SIGNATURE, *ROUGH_MATCHES)

#: A rough match keeps so many correspondences of each kind. Their agreement costs the square of the number.
MAX_CORRESPONDENCES = 80
#: Each batch is about a quarter of a second of work.
SIGNATURES_PER_BATCH = 4096
ROUGH_MATCHES_PER_BATCH = 256

_PATTERN_NAMES = [*APPEARANCE, "common_min", "common_max"]
SIGNATURE_NAMES = [*GLOBAL_NAMES, "blank", *_PATTERN_NAMES]
ROUGH_NAMES = ["keypoint_weight", "keypoint_consensus", "dense_weight", "dense_consensus", "consensus", "support"]


def stage_feature_names(stage: str) -> list[str]:
    """What a stage's forests see: the signature and, for a rough match, its own features too."""
    return SIGNATURE_NAMES if stage == SIGNATURE else [*SIGNATURE_NAMES, *ROUGH_NAMES]


def compute_stage_features(stage: str, pairs: Sequence[Pair], feature_set: FeatureSet, cache: Cache) -> pd.DataFrame:
    """A row for each pair, of `SIGNATURE_NAMES` for the signature and of `ROUGH_NAMES` for another stage."""
    compute = partial(compute_stage_in_worker, stage, feature_set.for_workers(), cache)
    label = f"Stage: {stage}"
    if stage != SIGNATURE:
        return pd.DataFrame(for_each_pair_of_chips(compute, pairs, label, ROUGH_MATCHES_PER_BATCH), columns=ROUGH_NAMES)
    of_metadata = [global_features(*in_order(*pair)) for pair in pairs]
    of_pixels = for_each_pair_of_chips(compute, pairs, label, SIGNATURES_PER_BATCH)
    return pd.DataFrame(np.hstack([of_metadata, of_pixels], dtype=np.float32), columns=SIGNATURE_NAMES)


def compute_stage_in_worker(stage: str, feature_set: FeatureSet, cache: Cache, pair: Pair) -> Floats:
    """The features of a stage that come from the pixels, for one ordered pair."""
    extractor = feature_set.extractor
    pattern_model = feature_set.pattern_model
    a, b = (describe(annotation, extractor, cache) for annotation in pair)
    patterns = [pattern_of(annotation, extractor, pattern_model, cache) for annotation in pair] if pattern_model else []
    if stage == SIGNATURE:
        return np.array([is_blank(a) or is_blank(b), *_signature(patterns)], np.float32)

    rough = ROUGH_MATCHES[stage]
    matches = match(a, b, round(rough.keypoint_fraction * extractor.budget))
    sparse = keypoint_correspondences(a, b, matches).strongest(MAX_CORRESPONDENCES)
    dense = _rough_dense(patterns, sparse, TURNS[extractor.orientation], rough) if patterns else None
    return np.array(_consensus_features(sparse, dense), np.float32)


def _signature(patterns: Sequence[Pattern]) -> list[float]:
    if not patterns:
        return [np.nan] * len(_PATTERN_NAMES)
    a, b = patterns
    return [*appearance_features(a, b), *commonness_range(a, b)]


def _rough_dense(
    patterns: Sequence[Pattern], sparse: Correspondences, turns: tuple[int, ...], rough: RoughMatch
) -> Correspondences:
    """The best dense matches from the first pattern to the second, at the turns that the keypoints favour."""
    a, b = patterns
    by_turn = [look_up(a, b, k, turns[k], rough.levels, rough.level_span) for k in likely_turns(turns, sparse)]
    return join(*by_turn).strongest(MAX_CORRESPONDENCES)


def _consensus_features(sparse: Correspondences, dense: Correspondences | None) -> list[float]:
    """The values of `ROUGH_NAMES`: how strong the correspondences are, and how well they agree with each other."""
    both = sparse if dense is None else join(sparse, dense)
    weighted_agreement = agreement(both) * both.weight * both.weight[:, None]
    count = len(sparse.weight)
    of_sparse = [sparse.weight.sum(), weighted_agreement[:count, :count].sum()]
    of_dense = [np.nan, np.nan] if dense is None else [dense.weight.sum(), weighted_agreement[count:, count:].sum()]
    support = weighted_agreement.sum(axis=1)
    return [*of_sparse, *of_dense, support.sum(), support.max(initial=0)]
