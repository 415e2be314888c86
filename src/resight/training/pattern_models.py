"""Learning the lore of a split: once for each fold from the other folds' animals, and once from all."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.features.feature_set import describe_keypoints
from resight.features.group import KeypointMatching
from resight.features.pairs import Pair, in_order
from resight.runtime.arrays import Arrays, Indices
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.training.pattern_samples import Lesson, add_bank, learn_markings, sample_descriptors, take_lesson
from resight.training.split import FOLDS, SPLIT_SEED, Split
from resight.vision.description import Extractor, describe
from resight.vision.pattern_model import PatternModel

VERSION = 2  # keys the cache
LESSONS_PER_FOLD = 100
BANK_PHOTOS = 96


def fit_pattern_models(split: Split, extractor: Extractor, cache: Cache) -> list[PatternModel]:
    """The k-th has seen neither the photos nor the labels of fold k. The last has seen every fold."""
    annotations, lessons = split.population.annotations, list[list[Lesson]]()

    def learn(held_out: int) -> Arrays:
        if not lessons:
            describe_keypoints(annotations, extractor, cache)
            teach = partial(_take_lesson, extractor, cache)
            for fold in range(FOLDS):
                lessons.append(run_all(teach, _teachers(split, fold, extractor, cache), "Learning the markings"))
        pattern_model = learn_markings(
            [lesson for fold in range(FOLDS) if fold != held_out for lesson in lessons[fold]]
        )
        photos = [annotations[k] for k in _spread(split, np.flatnonzero(split.fold != held_out))]
        return add_bank(
            pattern_model, run_all(partial(_sample, extractor, pattern_model, cache), photos, "Filling the bank")
        ).arrays()

    keys = (digest(VERSION, split.fingerprint, extractor, held_out) for held_out in range(FOLDS + 1))
    return [
        PatternModel(**cache.fetch("pattern models", key, partial(learn, held_out)))
        for held_out, key in enumerate(keys)
    ]


def _teachers(split: Split, fold: int, extractor: Extractor, cache: Cache) -> list[Pair]:
    """Positive pairs from the half whose backgrounds differ most. The others would teach that scenery matches."""
    annotations, rng = split.population.annotations, np.random.default_rng(SPLIT_SEED)
    positives = split.pairs[(split.pairs["label"] == "positive") & (split.fold[split.pairs["i"]] == fold)]
    pairs = [in_order(annotations[i], annotations[j]) for i, j in zip(positives["i"], positives["j"], strict=True)]
    alike = [describe(a, extractor, cache).scenery @ describe(b, extractor, cache).scenery for a, b in pairs]
    unlike = np.argsort(np.round(alike, 4), kind="stable")[: (len(pairs) + 1) // 2]
    return [pairs[k] for k in rng.permutation(unlike)[:LESSONS_PER_FOLD]]


def _spread(split: Split, members: Indices) -> Indices:
    """`BANK_PHOTOS` of the members, from as many animals as there are."""
    shuffled = np.random.default_rng(SPLIT_SEED).permutation(members)
    turn = pd.Series(shuffled).groupby(split.population.animal[shuffled]).cumcount()
    return shuffled[np.argsort(turn.to_numpy(), kind="stable")[:BANK_PHOTOS]]


def _take_lesson(extractor: Extractor, cache: Cache, pair: Pair) -> Lesson:
    chips = [extractor.chip(annotation, cache) for annotation in pair]
    return take_lesson(chips, KeypointMatching(pair, extractor, cache, cache).correspondences, _seeded(*pair))


def _sample(
    extractor: Extractor, pattern_model: PatternModel, cache: Cache, annotation: Annotation
) -> NDArray[np.uint8]:
    return sample_descriptors(extractor.chip(annotation, cache), pattern_model, _seeded(annotation))


def _seeded(*annotations: Annotation) -> np.random.Generator:
    return np.random.default_rng([int(annotation.key, 16) for annotation in annotations])
