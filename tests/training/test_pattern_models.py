from dataclasses import replace

import numpy as np
import pytest

from resight.data.reading import read_data
from resight.runtime.cache import Cache
from resight.training.labels import read_population
from resight.training.pattern_models import fit_pattern_models
from resight.training.split import split_animals


def with_photos_swapped(split, fold):
    """Return the split with that fold's photos passed on by one place, so that its labels are wrong."""
    original = split.population.annotations
    swapped = list(original)
    members = np.flatnonzero(split.fold == fold)
    for member, neighbour in zip(members, np.roll(members, 1), strict=True):
        swapped[member] = original[neighbour]
    return replace(split, population=replace(split.population, annotations=swapped), fingerprint="swapped")


@pytest.mark.slow
def test_a_folds_pattern_model_learns_nothing_from_that_fold(verifier, herd):
    feature_set = verifier.model.features
    split = split_animals(read_population(read_data(herd.table), [herd.pairs], 1.0))

    models = fit_pattern_models(split, feature_set.extractor, Cache.default())
    after_swap = fit_pattern_models(with_photos_swapped(split, fold=0), feature_set.extractor, Cache.default())

    unchanged = [before == after for before, after in zip(models, after_swap, strict=True)]
    assert unchanged == [True, False, False, False]
    assert models[-1] == feature_set.pattern_model
