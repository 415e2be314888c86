from dataclasses import replace
from pathlib import Path

import pytest
from helpers import bend, save, standard_features, texture

from resight.data.rows import read_row
from resight.features.feature_set import compute_features
from resight.features.pairs import in_order
from resight.runtime.cache import Cache
from resight.runtime.workers import computed
from resight.vision.description import Extractor


@pytest.fixture
def pair():
    a = read_row({"path": save(Path("a.png"), texture(0))})
    b = read_row({"path": save(Path("b.png"), bend(texture(0)))})
    return a, b


@pytest.mark.parametrize(("thresholds", "count"), [((0.8,), 70), ((0.625, 0.8), 131), ((0.6, 0.8, 1.0), 192)])
def test_the_thesis_has_9_features_and_61_more_per_threshold(thresholds, count):
    names = standard_features(Extractor(), thresholds).names

    assert len(set(names)) == count


def test_new_ratio_thresholds_repeat_no_description_or_matching_in_either_order(pair, tmp_path):
    a, b = pair
    cache = Cache(tmp_path)
    compute_features([(a, b)], standard_features(Extractor(), (0.625, 0.8)), cache)
    before = computed.copy()

    compute_features([(b, a)], standard_features(Extractor(), (0.9,)), cache)

    assert computed - before == {"features": 1}


def test_new_ratio_thresholds_repeat_no_alignment(pair, verifier, tmp_path):
    trained = verifier.model.features
    cache = Cache(tmp_path)
    compute_features([pair], trained, cache)
    before = computed.copy()

    metadata, keypoints, alignment = trained.groups
    with_new_ratio = (metadata, replace(keypoints, ratio_thresholds=(0.7,)), alignment)
    compute_features([pair], replace(trained, groups=with_new_ratio), cache)

    assert computed - before == {"features": 1}


def test_two_annotations_of_the_same_pixels_still_have_one_order(photo):
    sharp = read_row({"path": photo, "quality": 5})
    blurred = read_row({"path": photo, "quality": 1})

    assert in_order(sharp, blurred) == in_order(blurred, sharp)
