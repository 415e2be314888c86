"""Fitting the pattern models of a split: the step of training between the split and the pair table.

A pattern model learns from labelled pairs, so a fold must not be described with one that has seen it. This module
fits one per fold, without that fold, and a final one on all folds. It chooses the photos and caches the results.
`pattern_samples` and `pattern_encoder` do the fitting itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache as memoised
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.features.feature_set import describe_keypoints
from resight.features.group import KeypointMatching
from resight.features.pairs import Pair, in_order
from resight.runtime.arrays import Arrays, Mask
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.training.labels import Population
from resight.training.pattern_encoder import PhotoSamples, fit_encoder, sample_photo
from resight.training.pattern_samples import PairSamples, fit_markings, sample_pair
from resight.training.split import FOLDS, SPLIT_SEED, Split
from resight.vision.description import Extractor, describe
from resight.vision.pattern_model import PatternModel

#: Part of the cache keys of fitted pattern models. Raise it when the same split would give another model.
CACHE_VERSION = 4
#: The fold that each model leaves out. No fold has the last number.
HELD_OUT = range(FOLDS + 1)
#: The most positive pairs that a fold gives samples from. Each costs two chips and a match, for a small network.
PAIRS_PER_FOLD = 100
#: The pairs of a batch share their chips, which are all held in memory.
PAIRS_PER_BATCH = 25
#: The photos that give the reference descriptors. More would estimate commonness better, and slow every description.
REFERENCE_PHOTOS = 96
#: The most of them that show one animal. A pattern can only tell its own animal among them if that is a small share.
REFERENCES_PER_ANIMAL = 8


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


def fit_pattern_model(
    population: Population, matches: Sequence[Pair], extractor: Extractor, cache: Cache
) -> PatternModel:
    """Return one pattern model of a whole population, from pairs that are likely to match. Some of them may not."""
    pairs = sorted((matches[k] for k in _least_alike(matches, extractor, cache)), key=lambda pair: pair[0].key)
    photos = _reference_photos(population, np.ones(len(population.ids), bool))

    def fit() -> Arrays:
        partial_model = fit_markings(_sample_in_batches(pairs, extractor, cache))
        return _with_references([partial_model], [photos], population, extractor, cache)[0].arrays()

    used = [*chain.from_iterable(pairs), *(population.annotations[photo] for photo in photos)]
    return PatternModel(**cache.fetch("pattern models", digest(CACHE_VERSION, extractor.key(*used)), fit))


def _fit_all(split: Split, extractor: Extractor, cache: Cache) -> list[PatternModel]:
    """Fit the models together, since they learn from largely the same photos."""
    describe_keypoints(split.population.annotations, extractor, cache)
    samples: list[list[PairSamples]] = [[] for _ in HELD_OUT]
    for fold in range(FOLDS):
        fold_samples = _sample_in_batches(_training_pairs(split, fold, extractor, cache), extractor, cache)
        for held_out in HELD_OUT:
            if held_out != fold:
                samples[held_out] += fold_samples
    partial_models = run_all(fit_markings, samples, "Fitting the networks that find markings", batch=1)
    photos_by_model = [_reference_photos(split.population, split.fold != held_out) for held_out in HELD_OUT]
    return _with_references(partial_models, photos_by_model, split.population, extractor, cache)


def _with_references(
    partial_models: Sequence[PatternModel],
    photos_by_model: Sequence[Sequence[int]],
    population: Population,
    extractor: Extractor,
    cache: Cache,
) -> list[PatternModel]:
    """Complete each model from its reference photos. A photo that serves several models is read once."""
    models_by_photo: dict[int, list[PatternModel]] = defaultdict(list)
    for model, photos in zip(partial_models, photos_by_model, strict=True):
        for photo in photos:
            models_by_photo[photo].append(model)

    tasks = [(population.annotations[photo], models) for photo, models in models_by_photo.items()]
    sampled = run_all(partial(_sample_photo, extractor, cache), tasks, "Collecting reference descriptors")
    descriptors = dict(zip(models_by_photo, sampled, strict=True))
    fits = [
        (model, [descriptors[photo][model] for photo in photos])
        for model, photos in zip(partial_models, photos_by_model, strict=True)
    ]
    return run_all(_fit_encoder, fits, "Learning the descriptors", batch=1)


def _fit_encoder(task: tuple[PatternModel, Sequence[PhotoSamples]]) -> PatternModel:
    return fit_encoder(*task)


def _sample_in_batches(pairs: Sequence[Pair], extractor: Extractor, cache: Cache) -> list[PairSamples]:
    """Return the samples of these pairs. A worker takes several at once, as neighbours share photos."""
    batches = [pairs[start : start + PAIRS_PER_BATCH] for start in range(0, len(pairs), PAIRS_PER_BATCH)]
    by_batch = run_all(partial(_sample_pairs, extractor, cache), batches, "Learning the markings", batch=1)
    return list(chain.from_iterable(by_batch))


def _training_pairs(split: Split, fold: int, extractor: Extractor, cache: Cache) -> list[Pair]:
    """Return random positive pairs of a fold, animal by animal."""
    annotations = split.population.annotations
    is_positive = split.pairs["label"] == "positive"
    is_in_fold = split.fold[split.pairs["i"]] == fold
    positives = split.pairs[is_positive & is_in_fold]
    pairs = [in_order(annotations[i], annotations[j]) for i, j in zip(positives["i"], positives["j"], strict=True)]
    animals = split.population.animal[positives["i"]]
    return [pairs[k] for k in sorted(_least_alike(pairs, extractor, cache), key=lambda k: animals[k])]


def _least_alike(pairs: Sequence[Pair], extractor: Extractor, cache: Cache) -> list[int]:
    """Return the places of up to `PAIRS_PER_FOLD` random pairs, from the half whose backgrounds differ most.

    In the others the scenery matches too, and the network would take it for markings.
    """
    similarities = [describe(a, extractor, cache).scenery @ describe(b, extractor, cache).scenery for a, b in pairs]
    # Rounding keeps the last bits of a dot product, which vary between machines, from changing the order.
    least_alike_first = np.argsort(np.round(similarities, 4), kind="stable")
    unlike_half = least_alike_first[: (len(pairs) + 1) // 2]
    return np.random.default_rng(SPLIT_SEED).permutation(unlike_half)[:PAIRS_PER_FOLD].tolist()


def _reference_photos(population: Population, allowed: Mask) -> list[int]:
    """Return the indices of random photos among the `allowed`. Every animal gives one before any gives a second.

    All the models draw in the same order, so that they share most of their photos.
    """
    shuffled = np.random.default_rng(SPLIT_SEED).permutation(len(allowed))
    shuffled = shuffled[allowed[shuffled]]
    rank_within_animal = pd.Series(shuffled).groupby(population.animal[shuffled]).cumcount().to_numpy()
    count = min(REFERENCE_PHOTOS, np.count_nonzero(rank_within_animal < REFERENCES_PER_ANIMAL))
    return shuffled[np.argsort(rank_within_animal, kind="stable")[:count]].tolist()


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
) -> dict[PatternModel, PhotoSamples]:
    """Return the descriptors that one photo gives to each of several models."""
    annotation, models = task
    chip = extractor.chip(annotation, cache)
    return {model: sample_photo(chip, model, _content_seeded(annotation)) for model in models}


def _content_seeded(*annotations: Annotation) -> np.random.Generator:
    """Return a generator that depends only on the annotations, so that it does not matter which worker draws."""
    return np.random.default_rng([int(annotation.key, 16) for annotation in annotations])
