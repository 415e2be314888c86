"""The one path from pairs of annotations to feature vectors, for training, the commands and the service alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from resight.data.annotation import Annotation
from resight.features.alignment import AlignmentFeatures
from resight.features.columns import ColumnFeatures
from resight.features.deep import DeepFeatures
from resight.features.feature_file import FileFeatures
from resight.features.group import FeatureGroup, KeypointMatching
from resight.features.keypoints import KeypointFeatures
from resight.features.matching.geometry import MIN_INLIERS
from resight.features.metadata import MetadataFeatures
from resight.features.pairs import Pair, for_each_pair, for_each_pair_of_chips
from resight.features.source import Untrusted
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import computing, run_all
from resight.vision.backbone import Backbone
from resight.vision.description import Description, Extractor, describe
from resight.vision.pattern_model import PatternModel

Group = TypeVar("Group", bound=FeatureGroup[Any])

#: Every group that a verifier file can name.
GROUP_TYPES: tuple[type[FeatureGroup[Any]], ...] = (
    MetadataFeatures,
    KeypointFeatures,
    AlignmentFeatures,
    DeepFeatures,
    FileFeatures,
    ColumnFeatures,
)

#: Computed with the features, but not given to the forests. `blank` is 1 if either chip has nothing to describe.
#: `scenery` says how alike the colours of the two backgrounds are, from 0 to 1.
CONTEXT = ("blank", "scenery")

PAIRS_PER_BATCH = 64  # about a second of work, which is worth sending to a worker
REMEMBERED_PHOTOS = 1024  # by a group that runs in this process


@dataclass(frozen=True)
class FeatureSet:
    """All that decides a feature vector: how chips are described, and the groups that compare them."""

    extractor: Extractor
    groups: tuple[FeatureGroup[Any], ...]

    @property
    def names(self) -> list[str]:
        """The names of all the features, group by group."""
        return [name for group in self.groups for name in group.names]

    def group(self, group_type: type[Group]) -> Group | None:
        """The group of that type, if there is one."""
        return next((group for group in self.groups if isinstance(group, group_type)), None)

    @property
    def ratio_thresholds(self) -> tuple[float, ...]:
        """Those of the keypoint features."""
        keypoints = self.group(KeypointFeatures)
        return keypoints.ratio_thresholds if keypoints else ()

    @property
    def pattern_model(self) -> PatternModel | None:
        """That of the alignment features, if the set has them."""
        alignment = self.group(AlignmentFeatures)
        return alignment.pattern_model if alignment else None

    @property
    def backbone(self) -> Backbone | None:
        """The network of the deep features, if the set has them."""
        deep = self.group(DeepFeatures)
        return deep.backbone if deep else None

    @property
    def kind(self) -> str:
        """The option of the config group `features` that this set belongs to."""
        if self.backbone:
            return "deep"
        return "full" if self.pattern_model else "thesis"

    @property
    def files(self) -> list[FileFeatures]:
        """The groups that come from the user's feature files."""
        return [group for group in self.groups if isinstance(group, FileFeatures)]

    @property
    def columns(self) -> ColumnFeatures:
        """The group of the user's own columns. It is empty if the set has none."""
        return self.group(ColumnFeatures) or ColumnFeatures(())

    def require_trust(self, model_option: str = "--model MODEL") -> None:
        """Raise `Untrusted` unless every feature file may run. The error quotes `model_option` for `resight trust`."""
        for group in self.files:
            if not group.source.is_trusted:
                raise Untrusted.of(group.file, group.source.sha256, model_option)

    def for_workers(self) -> "FeatureSet":
        """The set with only the groups that run in workers."""
        return replace(self, groups=tuple(group for group in self.groups if group.runs_in_workers))


@dataclass(frozen=True)
class ChipContext:
    """One chip's part of a pair's `CONTEXT`."""

    blank: bool
    scenery: Floats


def compute_features(pairs: Sequence[Pair], feature_set: FeatureSet, cache: Cache) -> pd.DataFrame:
    """A row for each pair, with the columns `CONTEXT` and `feature_set.names`. A pair's order makes no difference."""
    columns = [*CONTEXT, *feature_set.names]
    if not pairs:
        return pd.DataFrame(columns=columns, dtype=np.float32)
    contexts = describe_all((annotation for pair in pairs for annotation in pair), feature_set, cache)
    names = list(CONTEXT)
    pair_contexts = [_pair_context(contexts[a.key_with_frames], contexts[b.key_with_frames]) for a, b in pairs]
    blocks = [np.array(pair_contexts, np.float32)]

    in_workers = feature_set.for_workers()
    compute = partial(compute_in_worker, in_workers, cache, cache)
    names += in_workers.names
    blocks.append(for_each_pair_of_chips(compute, pairs, "Comparing pairs", PAIRS_PER_BATCH))

    for group in feature_set.groups:
        if not group.runs_in_workers:
            names += group.names
            blocks.append(_compute_here(group, pairs, feature_set.extractor, cache))
    return pd.DataFrame(np.hstack(blocks), columns=names)[columns]


def describe_all(annotations: Iterable[Annotation], feature_set: FeatureSet, cache: Cache) -> dict[str, ChipContext]:
    """Put each chip's descriptions in the cache, and return its context under the annotation's `key_with_frames`.

    Doing this first keeps workers from racing to describe the same photo for different pairs.
    """
    feature_set.require_trust()  # even where the cache holds all that a feature file would compute
    distinct = {annotation.key_with_frames: annotation for annotation in annotations}
    describe_one = partial(_describe, feature_set.for_workers(), cache)
    contexts = run_all(describe_one, list(distinct.values()), "Describing photos", feature_set.extractor.batch)
    return dict(zip(distinct, contexts, strict=True))


def describe_keypoints(annotations: Iterable[Annotation], extractor: Extractor, cache: Cache) -> None:
    """Put each chip's keypoints in the cache."""
    describe_all(annotations, FeatureSet(extractor, ()), cache)


def is_blank(description: Description) -> bool:
    """Whether a chip has too few keypoints for any match to be verified."""
    return len(description.xy) < MIN_INLIERS


def compute_in_worker(feature_set: FeatureSet, description_cache: Cache, pair_cache: Cache, pair: Pair) -> Floats:
    """The features of one ordered pair, shape (names,). Each group's are cached apart, under its own settings."""
    extractor = feature_set.extractor
    keypoints = KeypointMatching(pair, extractor, description_cache, pair_cache)
    pair_key = extractor.key(*pair)

    def compute(group: FeatureGroup[Any]) -> Arrays:
        a, b = (group.describe(annotation, extractor, description_cache) for annotation in pair)
        return {"vector": np.asarray(group.measure(a, b, keypoints), np.float32)}

    vectors = []
    for group in feature_set.groups:
        key = digest(pair_key, group, group.version, group.names)
        vectors.append(pair_cache.fetch("features", key, partial(compute, group))["vector"])
    return np.concatenate(vectors)


def _compute_here(group: FeatureGroup[Any], pairs: Sequence[Pair], extractor: Extractor, cache: Cache) -> Floats:
    """One group's features for all the pairs, shape (pairs, names), computed in this process."""

    @lru_cache(REMEMBERED_PHOTOS)
    def described(annotation: Annotation) -> Any:
        return group.describe(annotation, extractor, cache)

    def compute(pair: Pair) -> ArrayLike:
        return group.measure(described(pair[0]), described(pair[1]), KeypointMatching(pair, extractor, cache, cache))

    with computing(workers=1):
        return for_each_pair(compute, pairs, f"Computing {group.kind} features", PAIRS_PER_BATCH)


def _describe(feature_set: FeatureSet, cache: Cache, annotation: Annotation) -> ChipContext:
    description = describe(annotation, feature_set.extractor, cache)
    for group in feature_set.groups:
        group.describe(annotation, feature_set.extractor, cache)
    return ChipContext(is_blank(description), description.scenery)


def _pair_context(a: ChipContext, b: ChipContext) -> tuple[float, float]:
    return a.blank or b.blank, (a.scenery * b.scenery).sum()
