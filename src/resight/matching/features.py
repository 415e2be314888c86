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
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.backbone import Backbone
from resight.vision.description import Description, Extractor, describe
from resight.vision.lore import Lore
from resight.vision.pattern import TURNS, pattern_of

Pair = tuple[Annotation, Annotation]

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
    def names(self) -> list[str]:
        added = FULL_NAMES * bool(self.lore) + DEEP_NAMES * bool(self.backbone)
        return [*GLOBAL_NAMES, *local_names(self.ratio_thresholds), *added]


def measure_pairs(pairs: Sequence[Pair], features: Features, cache: Cache) -> pd.DataFrame:
    """A row of `CONTEXT` and `features.names` for each pair, whichever way round it is given."""
    describe_all((annotation for pair in pairs for annotation in pair), features.extractor, cache, features.lore)
    ordered = [in_order(*pair) for pair in pairs]
    distinct = dict(sorted({(a.key, b.key): (a, b) for a, b in ordered}.items()))  # so a batch needs few descriptions
    measure = partial(_measure, replace(features, backbone=None), cache)
    parts = [run_all(measure, list(distinct.values()), "Comparing pairs", 64)]
    if features.backbone:
        parts.append(measure_deep(list(distinct.values()), features.extractor, features.backbone, cache))
    visual = dict(zip(distinct, map(np.concatenate, zip(*parts, strict=True)), strict=True))
    columns = [*GLOBAL_NAMES, *CONTEXT, *features.names[len(GLOBAL_NAMES) :]]
    rows = np.empty((len(pairs), len(columns)), np.float32)
    for row, (a, b) in zip(rows, ordered, strict=True):
        row[: len(GLOBAL_NAMES)], row[len(GLOBAL_NAMES) :] = global_features(a, b), visual[a.key, b.key]
    return pd.DataFrame(rows, columns=columns)


def describe_all(
    annotations: Iterable[Annotation], extractor: Extractor, cache: Cache, lore: Lore | None = None
) -> None:
    """Fill the cache with each description once, before workers would race to compute them."""
    distinct = {annotation.key: annotation for annotation in annotations}
    run_all(partial(_describe, extractor, lore, cache), list(distinct.values()), "Describing photos")


def in_order(a: Annotation, b: Annotation) -> Pair:
    """The pair in the order of its content, which is the order that its features are measured in."""
    return (a, b) if a.key <= b.key else (b, a)


def matched(pair: Pair, extractor: Extractor, cache: Cache) -> tuple[Description, Description, Matches]:
    """An ordered pair's descriptions, and their reciprocal matches."""
    a, b = (describe(annotation, extractor, cache) for annotation in pair)
    return a, b, cache.fetch("matches", extractor.key(*pair), lambda: {"matches": match(a, b)})["matches"]


def _describe(extractor: Extractor, lore: Lore | None, cache: Cache, annotation: Annotation) -> None:
    describe(annotation, extractor, cache)
    if lore:
        pattern_of(annotation, extractor, lore, cache)


def _measure(features: Features, cache: Cache, pair: Pair) -> Floats:
    """`CONTEXT`, then the features of keypoints and of patterns. Each kind is cached under its own settings."""
    extractor, lore = features.extractor, features.lore
    keypoints = once(partial(matched, pair, extractor, cache))

    def thesis() -> Arrays:
        a, b, matches = keypoints()
        context = [min(len(a.xy), len(b.xy)) < MIN_INLIERS, (a.scenery * b.scenery).sum()]
        groups = measure_groups(a, b, matches, features.ratio_thresholds)
        return {"vector": np.concatenate([context, *map(summarise, groups)]).astype(np.float32)}

    def full(lore: Lore) -> Arrays:
        a, b = (pattern_of(annotation, extractor, lore, cache) for annotation in pair)
        return {"vector": full_features(a, b, keypoint_links(*keypoints()), TURNS[extractor.orientation], lore)}

    parts = [cache.fetch("features", digest(extractor.key(*pair), features.ratio_thresholds, CONTEXT), thesis)]
    if lore:
        parts.append(cache.fetch("features", digest(extractor.key(*pair), lore, FULL_NAMES), partial(full, lore)))
    return np.concatenate([part["vector"] for part in parts])
