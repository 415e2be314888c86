"""Fitting the pattern models of a split: the step of training between the split and the pair table.

A pattern model learns from labelled pairs, so a fold must not be described with one that has seen it. This module
fits one per fold, without that fold, and a final one on all folds. It chooses the photos and caches the results.
`pattern_samples` does the fitting itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache as memoised
from functools import partial
from itertools import chain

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
CACHE_VERSION = 3
#: The fold that each model leaves out. No fold has the last number.
HELD_OUT = range(FOLDS + 1)
#: The most positive pairs that a fold gives samples from. Each costs two chips and a match, for a small network.
PAIRS_PER_FOLD = 100
#: The pairs of a batch share their chips, which are all held in memory.
PAIRS_PER_BATCH = 25
#: The photos that give the reference descriptors. More would estimate commonness better, and slow every description.
REFERENCE_PHOTOS = 96


def fit_pattern_models(split: Split, extractor: Extractor, cache: Cache) -> list[PatternModel]:
    """Return `FOLDS` + 1 pattern models, from the cache where it has them.

    The k-th has seen neither the photos nor the labels of fold k. The last has seen every fold.
    """
    fitted = memoised(partial(_fit_all, split, extractor, cache))  # called only if a model is not in the cache

    def arrays(held_out: int) -> Arrays:
        return fitted()[held_out].arrays()

    models = []
    for held_out in HELD_OUT:
        key = digest(CACHE_VERSION, split.fingerprint, extractor, held_out)
        models.append(PatternModel(**cache.fetch("pattern models", key, partial(arrays, held_out))))
    return models


def _fit_all(split: Split, extractor: Extractor, cache: Cache) -> list[PatternModel]:
    """Fit the models together, since they learn from largely the same photos."""
    describe_keypoints(split.population.annotations, extractor, cache)
    samples: list[list[PairSamples]] = [[] for _ in HELD_OUT]
    for fold in range(FOLDS):
        fold_samples = _sample_fold(split, fold, extractor, cache)
        for held_out in HELD_OUT:
            if held_out != fold:
                samples[held_out] += fold_samples
    partial_models = run_all(fit_markings, samples, "Fitting the networks that find markings", batch=1)
    return _with_references(partial_models, split, extractor, cache)


def _with_references(
    partial_models: Sequence[PatternModel], split: Split, extractor: Extractor, cache: Cache
) -> list[PatternModel]:
    """Complete each model from its reference photos. A photo that serves several models is read once."""
    models_by_photo: dict[int, list[PatternModel]] = defaultdict(list)
    photos_by_model = [_reference_photos(split, held_out) for held_out in HELD_OUT]
    for model, photos in zip(partial_models, photos_by_model, strict=True):
        for photo in photos:
            models_by_photo[photo].append(model)

    tasks = [(split.population.annotations[photo], models) for photo, models in models_by_photo.items()]
    sampled = run_all(partial(_sample_photo, extractor, cache), tasks, "Collecting reference descriptors")
    descriptors = dict(zip(models_by_photo, sampled, strict=True))
    return [
        fit_references(model, [descriptors[photo][model] for photo in photos])
        for model, photos in zip(partial_models, photos_by_model, strict=True)
    ]


def _sample_fold(split: Split, fold: int, extractor: Extractor, cache: Cache) -> list[PairSamples]:
    """Return the samples of a fold's training pairs. A worker takes several at once, as neighbours share photos."""
    pairs = _training_pairs(split, fold, extractor, cache)
    batches = [pairs[start : start + PAIRS_PER_BATCH] for start in range(0, len(pairs), PAIRS_PER_BATCH)]
    by_batch = run_all(partial(_sample_pairs, extractor, cache), batches, "Learning the markings", batch=1)
    return list(chain.from_iterable(by_batch))


def _training_pairs(split: Split, fold: int, extractor: Extractor, cache: Cache) -> list[Pair]:
    """Return random positive pairs of a fold, animal by animal.

    They come from the half whose backgrounds differ most. In the others the scenery matches too, and the network would
    take it for markings.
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
    animals = split.population.animal[positives["i"]]
    return [pairs[k] for k in sorted(chosen, key=lambda k: animals[k])]


def _reference_photos(split: Split, held_out: int) -> list[int]:
    """Return the indices of random photos outside the held-out fold. Every animal gives one before any gives a second.

    All the models draw in the same order, so that they share most of their photos.
    """
    shuffled = np.random.default_rng(SPLIT_SEED).permutation(len(split.fold))
    shuffled = shuffled[split.fold[shuffled] != held_out]
    rank_within_animal = pd.Series(shuffled).groupby(split.population.animal[shuffled]).cumcount().to_numpy()
    return shuffled[np.argsort(rank_within_animal, kind="stable")[:REFERENCE_PHOTOS]].tolist()


def _sample_pairs(extractor: Extractor, cache: Cache, pairs: Sequence[Pair]) -> list[PairSamples]:
    chip_of = memoised(partial(extractor.chip, cache=cache))
    samples = []
    for pair in pairs:
        chips = [chip_of(annotation) for annotation in pair]
        matching = KeypointMatching(pair, extractor, cache, cache)
        samples.append(sample_pair(chips, matching.correspondences, _content_seeded(*pair)))
    return samples


def _sample_photo(
    extractor: Extractor, cache: Cache, task: tuple[Annotation, Sequence[PatternModel]]
) -> dict[PatternModel, NDArray[np.uint8]]:
    """Return the descriptors that one photo gives to each of several models."""
    annotation, models = task
    chip = extractor.chip(annotation, cache)
    return {model: sample_descriptors(chip, model, _content_seeded(annotation)) for model in models}


def _content_seeded(*annotations: Annotation) -> np.random.Generator:
    """Return a generator that depends only on the annotations, so that it does not matter which worker draws."""
    return np.random.default_rng([int(annotation.key, 16) for annotation in annotations])
