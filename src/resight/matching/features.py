"""The one path from pairs of annotations to feature vectors, for training, commands and the service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.matching.correspondences import match
from resight.matching.geometry import MIN_INLIERS
from resight.matching.local import local_names, measure_groups, summarise
from resight.matching.metadata import GLOBAL_NAMES, global_features
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.description import Description, Extractor, describe

Pair = tuple[Annotation, Annotation]

#: Measured with the features but not given to the forests: whether either chip has nothing to
#: describe (1 or 0), and how alike the backgrounds are (0 to 1).
CONTEXT = ("blank", "scenery")


@dataclass(frozen=True)
class Features:
    """The settings that decide a feature vector."""

    extractor: Extractor
    ratio_thresholds: tuple[float, ...]
    kind: str = "thesis"

    @property
    def names(self) -> list[str]:
        return [*GLOBAL_NAMES, *local_names(self.ratio_thresholds)]


def measure_pairs(pairs: Sequence[Pair], features: Features, cache: Cache) -> pd.DataFrame:
    """A row of `features.names` and `CONTEXT` for each pair, whichever way round it is given."""
    describe_all((annotation for pair in pairs for annotation in pair), features.extractor, cache)
    ordered = [in_order(*pair) for pair in pairs]
    distinct = {(a.key, b.key): (a, b) for a, b in ordered}
    keys = sorted(distinct)  # so that a batch needs few descriptions
    measured = run_all(partial(_measure, features, cache), [distinct[key] for key in keys], "Comparing pairs", 64)
    visual = dict(zip(keys, measured, strict=True))
    columns = [*features.names, *CONTEXT]
    rows = np.empty((len(pairs), len(columns)), np.float32)
    for row, (a, b) in zip(rows, ordered, strict=True):
        row[: len(GLOBAL_NAMES)], row[len(GLOBAL_NAMES) :] = global_features(a, b), visual[a.key, b.key]
    return pd.DataFrame(rows, columns=columns)


def describe_all(annotations: Iterable[Annotation], extractor: Extractor, cache: Cache) -> None:
    """Fill the cache with each description once, before workers would race to compute them."""
    distinct = {annotation.key: annotation for annotation in annotations}
    run_all(partial(_describe, extractor, cache), list(distinct.values()), "Describing photos")


def in_order(a: Annotation, b: Annotation) -> Pair:
    """The pair in the order of its content, which is the order that its features are measured in."""
    return (a, b) if a.key <= b.key else (b, a)


def correspondences(pair: Pair, features: Features, cache: Cache) -> tuple[Description, Description, list[Floats]]:
    """An ordered pair's descriptions, and its measured correspondences at each ratio threshold."""
    a, b = (describe(annotation, features.extractor, cache) for annotation in pair)
    matches = cache.fetch("matches", features.extractor.key(*pair), lambda: {"matches": match(a, b)})["matches"]
    return a, b, measure_groups(a, b, matches, features.ratio_thresholds)


def _describe(extractor: Extractor, cache: Cache, annotation: Annotation) -> None:
    describe(annotation, extractor, cache)


def _measure(features: Features, cache: Cache, pair: Pair) -> Floats:
    def compute() -> Arrays:
        a, b, groups = correspondences(pair, features, cache)
        context = [min(len(a.xy), len(b.xy)) < MIN_INLIERS, (a.scenery * b.scenery).sum()]
        return {"vector": np.concatenate([*map(summarise, groups), context]).astype(np.float32)}

    return cache.fetch("features", digest(features, pair[0].key, pair[1].key), compute)["vector"]
