"""The one path from pairs of annotations to feature vectors, for training, commands and the service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache as once
from functools import partial

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.features.alignment import FULL_NAMES, full_features
from resight.features.deep import DEEP_NAMES, measure_deep
from resight.features.local import local_names, measure_groups, summarise
from resight.features.matching.correspondences import keypoint_correspondences
from resight.features.matching.geometry import MIN_INLIERS
from resight.features.matching.nearest import Matches, match
from resight.features.metadata import GLOBAL_NAMES, global_features
from resight.features.pairs import Pair, each_pair, in_order
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.backbone import Backbone
from resight.vision.description import Description, Extractor, describe
from resight.vision.pattern import TURNS, pattern_of
from resight.vision.pattern_model import PatternModel

#: Measured with the features but not given to the forests: whether either chip has nothing to
#: describe (1 or 0), and how alike the backgrounds are (0 to 1).
CONTEXT = ("blank", "scenery")


@dataclass(frozen=True)
class FeatureSet:
    """What decides a feature vector. `pattern_model` adds the features of `full`, and `backbone` those of `deep`."""

    extractor: Extractor
    ratio_thresholds: tuple[float, ...]
    pattern_model: PatternModel | None = None
    backbone: Backbone | None = None

    @property
    def kind(self) -> str:
        return "deep" if self.backbone else "full" if self.pattern_model else "thesis"

    @property
    def light(self) -> "FeatureSet":
        """Without the backbone, which is too large to send to workers."""
        return replace(self, backbone=None)

    @property
    def names(self) -> list[str]:
        added = FULL_NAMES * bool(self.pattern_model) + DEEP_NAMES * bool(self.backbone)
        return [*GLOBAL_NAMES, *local_names(self.ratio_thresholds), *added]


def compute_features(pairs: Sequence[Pair], features: FeatureSet, cache: Cache) -> pd.DataFrame:
    """A row of `CONTEXT` and `features.names` for each pair, whichever way round it is given."""
    describe_all(
        (annotation for pair in pairs for annotation in pair), features.extractor, cache, features.pattern_model
    )
    parts = [
        np.array([global_features(*in_order(*pair)) for pair in pairs]),
        each_pair(partial(measure_pair, features.light, cache, cache), pairs, "Comparing pairs", 64),
    ]
    if features.backbone:
        parts.append(measure_deep(pairs, features.extractor, features.backbone, cache))
    columns = [*GLOBAL_NAMES, *CONTEXT, *features.names[len(GLOBAL_NAMES) :]]
    return pd.DataFrame(np.hstack(parts, dtype=np.float32).reshape(len(pairs), len(columns)), columns=columns)


def describe_all(
    annotations: Iterable[Annotation], extractor: Extractor, cache: Cache, pattern_model: PatternModel | None = None
) -> None:
    """Fill the cache with each description once, before workers would race to compute them."""
    distinct = {annotation.key: annotation for annotation in annotations}
    run_all(
        partial(_describe, extractor, pattern_model, cache),
        list(distinct.values()),
        "Describing photos",
        extractor.batch,
    )


def is_blank(a: Description, b: Description) -> bool:
    return min(len(a.xy), len(b.xy)) < MIN_INLIERS


def matched(
    pair: Pair, extractor: Extractor, cache: Cache, kept: Cache | None = None
) -> tuple[Description, Description, Matches]:
    """An ordered pair's descriptions, and their reciprocal matches."""
    a, b = (describe(annotation, extractor, cache) for annotation in pair)
    return a, b, (kept or cache).fetch("matches", extractor.key(*pair), lambda: {"matches": match(a, b)})["matches"]


def _describe(extractor: Extractor, pattern_model: PatternModel | None, cache: Cache, annotation: Annotation) -> None:
    describe(annotation, extractor, cache)
    if pattern_model:
        pattern_of(annotation, extractor, pattern_model, cache)


def measure_pair(features: FeatureSet, cache: Cache, kept: Cache, pair: Pair) -> Floats:
    """`CONTEXT`, then the features of keypoints and of patterns. Each kind is `kept` under its own settings."""
    extractor, pattern_model = features.extractor, features.pattern_model
    keypoints = once(partial(matched, pair, extractor, cache, kept))

    def thesis() -> Arrays:
        a, b, matches = keypoints()
        context = [is_blank(a, b), (a.scenery * b.scenery).sum()]
        groups = measure_groups(a, b, matches, features.ratio_thresholds)
        return {"vector": np.concatenate([context, *map(summarise, groups)]).astype(np.float32)}

    def full(pattern_model: PatternModel) -> Arrays:
        a, b = (pattern_of(annotation, extractor, pattern_model, cache) for annotation in pair)
        return {
            "vector": full_features(
                a, b, keypoint_correspondences(*keypoints()), TURNS[extractor.orientation], pattern_model
            )
        }

    parts = [kept.fetch("features", digest(extractor.key(*pair), features.ratio_thresholds, CONTEXT), thesis)]
    if pattern_model:
        parts.append(
            kept.fetch(
                "features", digest(extractor.key(*pair), pattern_model, FULL_NAMES), partial(full, pattern_model)
            )
        )
    return np.concatenate([part["vector"] for part in parts])
