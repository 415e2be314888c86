from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import pytest
from helpers import save, texture
from hypothesis import given
from hypothesis import strategies as st

from resight.data.annotation import Annotation
from resight.data.rows import read_row
from resight.features.feature_set import FeatureSet, compute_features
from resight.features.keypoints import measure_verified_matches, summarise
from resight.features.matching.geometry import verify_geometry
from resight.features.matching.nearest import Frames, match
from resight.features.metadata import GLOBAL_NAMES, global_features
from resight.features.pairs import in_order
from resight.runtime.cache import Cache
from resight.runtime.workers import computed
from resight.vision.description import Description, Extractor

THESIS = (0.625, 0.8)


def described(descriptors, xy=None, weight=1.0, scale=2.0):
    n, copies = descriptors.shape[:2]
    xy = np.zeros((n, 2)) if xy is None else xy
    size = np.array([400.0, 300.0])
    return Description(size, np.ones(1), xy, np.full(n, scale), np.full(n, weight), np.zeros((n, copies)), descriptors)


def warped(path, seed, degrees=0.0, zoom=1.0):
    matrix = cv2.getRotationMatrix2D((199.5, 149.5), degrees, zoom)
    return read_row({"path": save(path, cv2.warpAffine(texture(seed), matrix, (400, 300), borderValue=128))})


@pytest.mark.parametrize(("thresholds", "count"), [((0.8,), 70), (THESIS, 131), ((0.6, 0.8, 1.0), 192)])
def test_there_are_9_plus_61_names_per_threshold(thresholds, count):
    assert len(set(FeatureSet.standard(Extractor(), thresholds).names)) == count


@given(st.integers(0, 1000), st.integers(2, 600), st.integers(2, 40), st.integers(1, 3))
def test_matching_agrees_with_brute_force(seed, n, m, copies):
    rng = np.random.default_rng(seed)
    a, b = (rng.integers(0, 60, (count, copies, 128), np.uint8) for count in (n, m))
    distance = np.linalg.norm(a[:, None, :1].astype(float) - b, axis=3).min(axis=2) / 512 / np.sqrt(2)
    matches = match(described(a), described(b))
    i, j = matches["i"], matches["j"]
    mutual = {
        (row, column) for row, column in enumerate(distance.argmin(axis=1)) if distance[:, column].argmin() == row
    }
    assert set(zip(i, j, strict=True)) == mutual
    np.testing.assert_allclose(matches["distance"], distance[i, j], rtol=1e-5)
    second = np.minimum(np.sort(distance, axis=1)[i, 1], np.sort(distance, axis=0)[1, j])
    np.testing.assert_allclose(matches["normaliser"], second, rtol=1e-5)


def test_each_geometric_error_is_measured_in_its_own_unit():
    source = np.random.default_rng(0).uniform(0, 300, (40, 2))
    turn, zoom = 0.5, 1.5
    target = zoom * source @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]] + [20, -10]
    scales, turns = np.array([np.full(40, 2.0), np.full(40, 2 * zoom)]), np.full(40, turn)
    scales[1, :2] *= [1.2, 1.5]
    turns[2:4] += [0.3 - 2 * np.pi, 2.0]
    target[4] += 200
    errors = verify_geometry(Frames(np.array([source, target]), scales, turns, 500))
    expected = np.tile([0.0, 1, 0], (40, 1))
    expected[0, 1], expected[2, 2], expected[[1, 3, 4]] = 1.2, 0.3, np.nan
    np.testing.assert_allclose(errors, expected, atol=1e-4)


def test_measurements_and_groups_have_their_known_values():
    """Eight orthogonal descriptors meet copies that are 50 or 250 away, so their ratios are known."""
    a = np.zeros((8, 1, 128), np.uint8)
    a[range(8), 0, range(8)] = 150
    b = a.copy()
    b[:, 0, 100] = [50] * 5 + [250] * 3
    xy = np.random.default_rng(0).uniform(20, 200, (8, 2))
    a, b = described(a, xy, weight=0.25), described(b, 1.5 * xy, scale=3.0)
    strict, loose = measure_verified_matches(a, b, match(a, b), (0.625, 1.0))
    assert (len(strict), len(loose)) == (5, 5)  # the other three are nearer to a stranger than is distinctive
    unit, ratio = 512 * np.sqrt(2), 50 / np.sqrt(2 * 150**2 + 50**2)
    normaliser = 50 / ratio / unit
    appearance = [0.5, 50 / unit, normaliser, normaliser / 2, 1 - ratio, (1 - ratio) / 2, 0, 1, 0]
    np.testing.assert_allclose(
        strict[0], [*appearance, *xy[0] / [400, 300], *1.5 * xy[0] / [400, 300], 2, 3], atol=1e-5
    )
    assert [len(group) for group in measure_verified_matches(a, b, match(a, b), (ratio - 0.01, ratio + 0.01))] == [0, 5]


def test_statistics_with_and_without_correspondences():
    group = np.tile([[1.0], [2], [3], [10]], 15)
    np.testing.assert_allclose(summarise(group), [4, *np.repeat([16, 4, np.sqrt(12.5), 2.5], 15)])
    np.testing.assert_equal(summarise(group[:0]), [0] * 16 + [np.nan] * 45)


@pytest.mark.parametrize(("orientation", "degrees"), [("upright", 0), ("tilted", 18), ("any", 110)])
def test_a_known_warp_is_recovered(tmp_path, orientation, degrees):
    a, b = warped(tmp_path / "a.png", 0), warped(tmp_path / "b.png", 0, degrees, 1.25)
    row = compute_features([(a, b)], FeatureSet.standard(Extractor(orientation, keypoints=500), THESIS), Cache()).iloc[
        0
    ]
    med = {
        name: row[f"med({name}[ratio<0.625])"]
        for name in ("scale1", "scale2", "sver_err_xy", "sver_err_scale", "sver_err_ori")
    }
    assert 50 < row["len(matches[ratio<0.625])"] < row["len(matches[ratio<0.8])"]
    assert med["scale2"] / med["scale1"] == pytest.approx(1.25 if in_order(a, b)[0] is a else 0.8, rel=0.05)
    assert med["sver_err_xy"] < 0.002
    assert med["sver_err_scale"] < 1.05
    assert med["sver_err_ori"] < 0.1


def test_upright_keypoints_match_neither_a_turned_copy_nor_a_stranger(tmp_path):
    a, turned, stranger = (
        warped(tmp_path / "a.png", 0),
        warped(tmp_path / "b.png", 0, 110),
        warped(tmp_path / "c.png", 1),
    )
    rows = compute_features([(a, turned), (a, stranger)], FeatureSet.standard(Extractor(), THESIS), Cache())
    assert (rows["len(matches[ratio<0.625])"] == 0).all()


def test_new_ratio_thresholds_repeat_no_description_or_matching(tmp_path):
    pair, cache = (warped(tmp_path / "a.png", 0), warped(tmp_path / "b.png", 0, 3)), Cache(tmp_path)
    compute_features([pair], FeatureSet.standard(Extractor(), THESIS), cache)
    before = computed.copy()
    compute_features([pair[::-1]], FeatureSet.standard(Extractor(), (0.9,)), cache)
    assert computed - before == {"features": 1}


def test_global_features_have_their_units_and_keep_unknowns_unknown():
    noon = datetime(2024, 1, 1, 12)
    a = Annotation(None, viewpoint="right", quality=5, time=noon, place=(0, 179.5))
    b = Annotation(
        None,
        viewpoint="backright",
        quality=2,
        time=noon.replace(tzinfo=timezone(timedelta(hours=-2))),
        place=(0, -179.5),
    )
    assert (
        global_features(a, b)
        == global_features(b, a)
        == pytest.approx([1, 8, 1, 2, 5, 3, 2, 111.195, 55.598], abs=0.001)
    )
    partial = dict(zip(GLOBAL_NAMES, global_features(Annotation(None), a), strict=True))
    assert {name: value for name, value in partial.items() if not np.isnan(value)} == {
        "global(view_min)": 1,
        "global(qual_min)": 5,
    }
    assert np.isfinite(global_features(a, Annotation(None, time=noon, place=(1, 1)))[-1])
