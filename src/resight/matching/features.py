"""The one path from pairs of annotations to feature vectors, for training, commands and the service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache as once
from functools import partial

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.matching.consensus import keypoint_links
from resight.matching.correspondences import Matches, match
from resight.matching.deep import DEEP_NAMES, measure_deep
from resight.matching.full import FULL_NAMES, full_features
from resight.matching.geometry import MIN_INLIERS
from resight.matching.local import local_names, measure_groups, summarise
from resight.matching.metadata import GLOBAL_NAMES, global_features
from resight.matching.pairs import Pair, each_pair, in_order
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.backbone import Backbone
from resight.vision.description import Description, Extractor, describe
from resight.vision.lore import Lore
from resight.vision.pattern import TURNS, pattern_of

#: Measured with the features but not given to the forests: whether either chip has nothing to
#: describe (1 or 0), and how alike the backgrounds are (0 to 1).
CONTEXT = ("blank", "scenery")


@dataclass(frozen=True)
class Features:
    """What decides a feature vector. `lore` adds the features of `full`, and `backbone` those of `deep`."""

    extractor: Extractor
    ratio_thresholds: tuple[float, ...]
    lore: Lore | None = None
    backbone: Backbone | None = None

    @property
    def kind(self) -> str:
        return "deep" if self.backbone else "full" if self.lore else "thesis"

    @property
    def light(self) -> "Features":
        """Without the backbone, which is too large to send to workers."""
        return replace(self, backbone=None)

    @property
    def names(self) -> list[str]:
        added = FULL_NAMES * bool(self.lore) + DEEP_NAMES * bool(self.backbone)
        return [*GLOBAL_NAMES, *local_names(self.ratio_thresholds), *added]


def measure_pairs(pairs: Sequence[Pair], features: Features, cache: Cache) -> pd.DataFrame:
    """A row of `CONTEXT` and `features.names` for each pair, whichever way round it is given."""
    describe_all((annotation for pair in pairs for annotation in pair), features.extractor, cache, features.lore)
    parts = [
        np.array([global_features(*in_order(*pair)) for pair in pairs]),
        each_pair(partial(measure_pair, features.light, cache, cache), pairs, "Comparing pairs", 64),
    ]
    if features.backbone:
        parts.append(measure_deep(pairs, features.extractor, features.backbone, cache))
    columns = [*GLOBAL_NAMES, *CONTEXT, *features.names[len(GLOBAL_NAMES) :]]
    return pd.DataFrame(np.hstack(parts, dtype=np.float32).reshape(len(pairs), len(columns)), columns=columns)


def describe_all(
    annotations: Iterable[Annotation], extractor: Extractor, cache: Cache, lore: Lore | None = None
) -> None:
    """Fill the cache with each description once, before workers would race to compute them."""
    distinct = {annotation.key: annotation for annotation in annotations}
    run_all(partial(_describe, extractor, lore, cache), list(distinct.values()), "Describing photos", extractor.batch)


def is_blank(a: Description, b: Description) -> bool:
    return min(len(a.xy), len(b.xy)) < MIN_INLIERS


def matched(
    pair: Pair, extractor: Extractor, cache: Cache, kept: Cache | None = None
) -> tuple[Description, Description, Matches]:
    """An ordered pair's descriptions, and their reciprocal matches."""
    a, b = (describe(annotation, extractor, cache) for annotation in pair)
    return a, b, (kept or cache).fetch("matches", extractor.key(*pair), lambda: {"matches": match(a, b)})["matches"]


def _describe(extractor: Extractor, lore: Lore | None, cache: Cache, annotation: Annotation) -> None:
    describe(annotation, extractor, cache)
    if lore:
        pattern_of(annotation, extractor, lore, cache)


def measure_pair(features: Features, cache: Cache, kept: Cache, pair: Pair) -> Floats:
    """`CONTEXT`, then the features of keypoints and of patterns. Each kind is `kept` under its own settings."""
    extractor, lore = features.extractor, features.lore
    keypoints = once(partial(matched, pair, extractor, cache, kept))

    def thesis() -> Arrays:
        a, b, matches = keypoints()
        context = [is_blank(a, b), (a.scenery * b.scenery).sum()]
        groups = measure_groups(a, b, matches, features.ratio_thresholds)
        return {"vector": np.concatenate([context, *map(summarise, groups)]).astype(np.float32)}

    def full(lore: Lore) -> Arrays:
        a, b = (pattern_of(annotation, extractor, lore, cache) for annotation in pair)
        return {"vector": full_features(a, b, keypoint_links(*keypoints()), TURNS[extractor.orientation], lore)}

    parts = [kept.fetch("features", digest(extractor.key(*pair), features.ratio_thresholds, CONTEXT), thesis)]
    if lore:
        parts.append(kept.fetch("features", digest(extractor.key(*pair), lore, FULL_NAMES), partial(full, lore)))
    return np.concatenate([part["vector"] for part in parts])
