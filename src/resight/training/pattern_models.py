"""Fitting the pattern models of a split: the step of training between the split and the pair table.

A pattern model learns from labelled pairs, so a fold must not be described with one that has seen it. This module
fits one per fold, without that fold, and a final one on all folds. It chooses the photos and caches the results.
`pattern_samples` does the fitting itself.
"""

from collections.abc import Sequence
from functools import cache as memoised
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.features.feature_set import describe_keypoints
from resight.features.group import KeypointMatching
from resight.features.pairs import Pair, in_order
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.training.pattern_samples import PairSamples, fit_markings, fit_references, sample_descriptors, sample_pair
from resight.training.split import FOLDS, SPLIT_SEED, Split
from resight.vision.description import Extractor, describe
from resight.vision.pattern_model import PatternModel

#: Part of the cache keys of fitted pattern models. Raise it when the same split would give another model.
CACHE_VERSION = 2
#: The most positive pairs that a fold gives samples from. Each costs two chips and a match, for a small network.
PAIRS_PER_FOLD = 100
#: The photos that give the reference descriptors. More would estimate commonness better, and slow every description.
REFERENCE_PHOTOS = 96


def fit_pattern_models(split: Split, extractor: Extractor, cache: Cache) -> list[PatternModel]:
    """Return `FOLDS` + 1 pattern models, from the cache where it has them.

    The k-th has seen neither the photos nor the labels of fold k. The last has seen every fold.
    """

    @memoised
    def samples_by_fold() -> list[list[PairSamples]]:
        """All the models share these samples, and none is taken if all the models are cached."""
        describe_keypoints(split.population.annotations, extractor, cache)
        return [_sample_fold(split, fold, extractor, cache) for fold in range(FOLDS)]

    def fit_without(held_out: int) -> Arrays:
        samples = []
        for fold, fold_samples in enumerate(samples_by_fold()):
            if fold != held_out:
                samples += fold_samples
        return _fit(samples, _reference_photos(split, held_out), extractor, cache).arrays()

    models = []
    for held_out in range(FOLDS + 1):  # no fold has the last number
        key = digest(CACHE_VERSION, split.fingerprint, extractor, held_out)
        models.append(PatternModel(**cache.fetch("pattern models", key, partial(fit_without, held_out))))
    return models


def _fit(
    samples: Sequence[PairSamples], reference_photos: Sequence[Annotation], extractor: Extractor, cache: Cache
) -> PatternModel:
    partial_model = fit_markings(samples)
    sample_photo = partial(_sample_photo, extractor, partial_model, cache)
    descriptors = run_all(sample_photo, reference_photos, "Collecting reference descriptors")
    return fit_references(partial_model, descriptors)


def _sample_fold(split: Split, fold: int, extractor: Extractor, cache: Cache) -> list[PairSamples]:
    pairs = _training_pairs(split, fold, extractor, cache)
    return run_all(partial(_sample_pair, extractor, cache), pairs, "Learning the markings")


def _training_pairs(split: Split, fold: int, extractor: Extractor, cache: Cache) -> list[Pair]:
    """Return random positive pairs of a fold, from the half whose backgrounds differ most.

    In the others the scenery matches too, and the network would take it for markings.
    """
    annotations = split.population.annotations
    is_positive = split.pairs["label"] == "positive"
    is_in_fold = split.fold[split.pairs["i"]] == fold
    positives = split.pairs[is_positive & is_in_fold]
    pairs = [in_order(annotations[i], annotations[j]) for i, j in zip(positives["i"], positives["j"], strict=True)]

    similarities = [describe(a, extractor, cache).scenery @ describe(b, extractor, cache).scenery for a, b in pairs]
    # Rounding keeps the last bits of a dot product, which vary between machines, from changing the order.
    least_alike_first = np.argsort(np.round(similarities, 4), kind="stable")
    unlike_half = least_alike_first[: (len(pairs) + 1) // 2]
    chosen = np.random.default_rng(SPLIT_SEED).permutation(unlike_half)[:PAIRS_PER_FOLD]
    return [pairs[k] for k in chosen]


def _reference_photos(split: Split, held_out: int) -> list[Annotation]:
    """Return random photos from outside the held-out fold. Every animal gives one before any gives a second."""
    population = split.population
    shuffled = np.random.default_rng(SPLIT_SEED).permutation(np.flatnonzero(split.fold != held_out))
    rank_within_animal = pd.Series(shuffled).groupby(population.animal[shuffled]).cumcount().to_numpy()
    chosen = shuffled[np.argsort(rank_within_animal, kind="stable")[:REFERENCE_PHOTOS]]
    return [population.annotations[k] for k in chosen]


def _sample_pair(extractor: Extractor, cache: Cache, pair: Pair) -> PairSamples:
    chips = [extractor.chip(annotation, cache) for annotation in pair]
    matching = KeypointMatching(pair, extractor, cache, cache)
    return sample_pair(chips, matching.correspondences, _content_seeded(*pair))


def _sample_photo(
    extractor: Extractor, pattern_model: PatternModel, cache: Cache, annotation: Annotation
) -> NDArray[np.uint8]:
    return sample_descriptors(extractor.chip(annotation, cache), pattern_model, _content_seeded(annotation))


def _content_seeded(*annotations: Annotation) -> np.random.Generator:
    """Return a generator that depends only on the annotations, so that it does not matter which worker draws."""
    return np.random.default_rng([int(annotation.key, 16) for annotation in annotations])
