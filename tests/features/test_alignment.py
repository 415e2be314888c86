from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import bend, save, texture

from resight.data.reading import read_data
from resight.data.rows import read_row
from resight.features.alignment import ALIGNMENT_NAMES
from resight.features.feature_set import FeatureSet, compute_features
from resight.features.matching.correspondences import Correspondences, neighbourhood_support
from resight.features.matching.warp import grow_warp
from resight.runtime.cache import Cache
from resight.runtime.workers import computed
from resight.training.labels import read_population
from resight.training.pattern_models import fit_pattern_models
from resight.training.split import split_animals
from resight.vision.gradients import gradient_cells


def measure(features, first, *others, cache=None):
    a, *rest = (read_row({"path": save(Path(f"{k}.png"), pixels)}) for k, pixels in enumerate([first, *others]))
    return [row for _, row in compute_features([(a, b) for b in rest], features, cache or Cache()).iterrows()]


def wave(points):
    return (0.1 + 0.05j) + points * (1.1 + 0.2j) + 0.04j * np.sin(6 * points.real)


def test_a_bend_is_recovered_among_as_many_false_matches():
    rng = np.random.default_rng(0)
    source, elsewhere, probes = rng.uniform(0, 0.8, (3, 200, 2)) @ [1, 1j]
    true = np.arange(200) % 2 == 0
    links = Correspondences(source, np.where(true, wave(source), elsewhere), np.full(200, 1.1 + 0.2j), np.ones(200))
    warp = grow_warp(links)
    assert np.median(abs(warp(probes) - wave(probes))) < 0.004
    assert warp.inliers[true].mean() > 0.9 > 0.05 > warp.inliers[~true].mean()
    assert neighbourhood_support(links)[true].mean() > 10 * neighbourhood_support(links)[~true].mean()


def test_agreement_and_disagreement_follow_how_much_of_the_pattern_is_the_same(verifier):
    half = np.hstack([texture(0)[:, :200], texture(1)[:, 200:]])
    whole, part, none = measure(verifier.model.features, texture(0), *map(bend, (texture(0), half, texture(1))))
    assert whole["aligned(strong)"] > 1.3 * part["aligned(strong)"] > 5 * none["aligned(strong)"]
    assert whole["aligned(unlike)"] < 0.03 < 0.2 < part["aligned(unlike)"] < none["aligned(unlike)"]


def test_a_known_zoom_is_measured(verifier):
    zoomed = cv2.warpAffine(texture(0), cv2.getRotationMatrix2D((200, 150), 0, 1.3), (400, 300))
    (row,) = measure(verifier.model.features, texture(0), zoomed)
    assert row["warp(zoom)"] == pytest.approx(np.log(1.3), abs=0.05)
    assert row["warp(stretch)"] < 0.05


@pytest.mark.parametrize(("orientation", "quarters"), [("either_end", 2), ("any", 1), ("any", 3)])
def test_a_turned_pattern_matches_where_the_orientation_allows(verifier, orientation, quarters):
    upright = verifier.model.features
    free = replace(upright, extractor=replace(upright.extractor, orientation=orientation))
    (found,), (missed,) = (measure(each, texture(0), np.rot90(texture(0), quarters)) for each in (free, upright))
    assert found["aligned(strong)"] > 10 * missed["aligned(strong)"]


@pytest.mark.parametrize("shape", [(16, 16), (20, 3000), (900, 17), (300, 400)])
def test_odd_and_blank_chips_give_finite_features(verifier, shape):
    odd, blank = texture(2, shape), np.full(shape, 90, np.uint8)
    rows = measure(verifier.model.features, odd, texture(0), blank, odd) + measure(
        verifier.model.features, blank, blank
    )
    assert np.isfinite([row[ALIGNMENT_NAMES] for row in rows]).all()


def test_new_ratio_thresholds_repeat_no_alignment(verifier, tmp_path):
    features, cache = verifier.model.features, Cache(tmp_path)
    measure(features, texture(0), texture(1), cache=cache)
    before = computed.copy()
    measure(
        FeatureSet.standard(features.extractor, (0.7,), features.pattern_model), texture(0), texture(1), cache=cache
    )
    assert computed - before == {"photos": 2, "features": 1}  # the files were saved again


def test_a_folds_lore_learns_nothing_from_that_fold(verifier, herd):
    split, extractor = (
        split_animals(read_population(read_data(herd.table), [herd.pairs], 1.0)),
        verifier.model.features.extractor,
    )
    annotations = list(split.population.annotations)
    own = np.flatnonzero(split.fold == 0)
    for k, other in zip(own, np.roll(own, 1), strict=True):
        annotations[k] = split.population.annotations[other]
    mixed = replace(split, population=replace(split.population, annotations=annotations), fingerprint="mixed")
    before, after = (fit_pattern_models(each, extractor, Cache.default()) for each in (split, mixed))
    assert [a == b for a, b in zip(before, after, strict=True)] == [True, False, False, False]
    assert before[-1] == verifier.model.features.pattern_model


def test_gradients_do_not_depend_on_where_arrays_lie_in_memory():
    held, results, grey = [], set(), texture(0, (108, 340))
    for size in range(40):
        held.append(np.empty(100_000 + 16 * size, np.uint8))  # moves what is allocated next
        results.add(gradient_cells(grey, [1])[0].tobytes())
    assert len(results) == 1
