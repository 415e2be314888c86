"""Letting the feature groups learn: once for each fold without that fold, and once from all the folds.

What a group learns is part of the model. So a fold's pairs are described by a feature set that never saw its animals,
or the out-of-fold scores would be too good. A faint leak remains: a fold's labels shape the features of the other
folds, on which its own forest is fitted.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.features.feature_set import FeatureSet, compute_features
from resight.features.group import FeatureGroup
from resight.features.pairs import Pair
from resight.runtime.arrays import Indices
from resight.runtime.cache import Cache
from resight.training.pattern_models import fit_pattern_models
from resight.training.split import FOLDS, Split
from resight.vision.description import Extractor
from resight.vision.pattern_model import PatternModel


@dataclass(frozen=True)
class FeatureSets:
    """The feature set that a model ships with, and the one that stands in for it on each fold."""

    final: FeatureSet
    by_fold: tuple[FeatureSet, ...]  # the k-th has learned nothing from fold k

    def compute_out_of_fold(self, pairs: Sequence[Pair], folds: Indices, cache: Cache) -> pd.DataFrame:
        """A row of `compute_features` for each pair, by the feature set of the fold that it is in."""
        parts = []
        for feature_set in dict.fromkeys(self.by_fold):  # they are all equal if no group learns anything
            its_folds = [fold for fold in range(FOLDS) if self.by_fold[fold] == feature_set]
            rows = np.flatnonzero(np.isin(folds, its_folds))
            parts.append(compute_features([pairs[row] for row in rows.tolist()], feature_set, cache).set_axis(rows))
        return pd.concat(parts).sort_index()


@dataclass(frozen=True)
class _TrainingPhotos:
    """See `features.group.TrainingPhotos`."""

    annotations: Sequence[Annotation]
    animal: Indices
    extractor: Extractor
    cache: Cache
    fit_pattern_model: Callable[[], PatternModel]


def fit_feature_sets(
    split: Split, extractor: Extractor, groups: Sequence[FeatureGroup[Any]], cache: Cache
) -> FeatureSets:
    """The feature sets of these groups, after each has learned from the split's photos."""
    population = split.population
    pattern_models = functools.cache(lambda: fit_pattern_models(split, extractor, cache))

    def fit_without(held_out: int) -> FeatureSet:
        members = np.flatnonzero(split.fold != held_out)
        photos = _TrainingPhotos(
            annotations=[population.annotations[member] for member in members],
            animal=population.animal[members],
            extractor=extractor,
            cache=cache,
            fit_pattern_model=lambda: pattern_models()[held_out],
        )
        return FeatureSet(extractor, tuple(group.learn(photos) for group in groups))

    by_fold = tuple(fit_without(fold) for fold in range(FOLDS))
    return FeatureSets(final=fit_without(FOLDS), by_fold=by_fold)  # no fold has that number, so none is left out
