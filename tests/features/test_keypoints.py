from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save, standard_features, texture

from resight.data.rows import read_row
from resight.features.feature_set import compute_features
from resight.features.keypoints import MEASUREMENTS, measure_verified_matches, summarise
from resight.features.matching.nearest import match
from resight.features.pairs import in_order
from resight.runtime.cache import Cache
from resight.vision.description import Description, Extractor

THESIS_THRESHOLDS = (0.625, 0.8)
CHIP_SIZE = np.array([400.0, 300.0])
#: In `known_pair`, a distinctive match is this far from its partner, and that far from any other descriptor.
MATCH_DISTANCE = 50
STRANGER_DISTANCE = np.sqrt(2 * 150**2 + MATCH_DISTANCE**2)
KNOWN_RATIO = MATCH_DISTANCE / STRANGER_DISTANCE


def description(descriptors, xy, weight, scale):
    count = len(xy)
    return Description(
        size=CHIP_SIZE,
        scenery=np.ones(1),
        xy=xy,
        scales=np.full(count, scale),
        weights=np.full(count, weight),
        angles=np.zeros((count, 1)),
        descriptors=descriptors,
    )


def known_pair():
    """Return two descriptions of eight keypoints, the second zoomed by 1.5. Only the first five match distinctively."""
    orthogonal = (150 * np.eye(8, 128)).astype(np.uint8)[:, None]
    disturbed = orthogonal.copy()
    disturbed[:5, 0, 100] = MATCH_DISTANCE
    disturbed[5:, 0, 100] = 250  # farther from their partners than a stranger is
    xy = np.random.default_rng(0).uniform(20, 200, (8, 2))
    return description(orthogonal, xy, weight=0.25, scale=2.0), description(disturbed, 1.5 * xy, weight=1.0, scale=3.0)


def textured_photo(name, seed, degrees=0.0, zoom=1.0):
    """Return the annotation of a new photo of a texture, turned and zoomed about its centre."""
    matrix = cv2.getRotationMatrix2D((199.5, 149.5), degrees, zoom)
    pixels = cv2.warpAffine(texture(seed), matrix, (400, 300), borderValue=128)
    return read_row({"path": save(Path(f"{name}.png"), pixels)})


def test_a_verified_match_has_its_known_measurements():
    a, b = known_pair()
    orthogonal_distance = 512 * np.sqrt(2)
    normaliser = STRANGER_DISTANCE / orthogonal_distance
    x, y = a.xy[0] / CHIP_SIZE

    strict, loose = measure_verified_matches(a, b, match(a, b), (0.625, 1.0))

    assert len(strict) == len(loose) == 5
    expected = {
        "fgweight": 0.5,
        "match_dist": MATCH_DISTANCE / orthogonal_distance,
        "norm_dist": normaliser,
        "weighted_norm_dist": 0.5 * normaliser,
        "ratio_score": 1 - KNOWN_RATIO,
        "weighted_ratio_score": 0.5 * (1 - KNOWN_RATIO),
        "sver_err_xy": 0,
        "sver_err_scale": 1,
        "sver_err_ori": 0,
        "norm_x1": x,
        "norm_y1": y,
        "norm_x2": 1.5 * x,
        "norm_y2": 1.5 * y,
        "scale1": 2,
        "scale2": 3,
    }
    assert dict(zip(MEASUREMENTS, strict[0], strict=True)) == pytest.approx(expected, abs=1e-5)


def test_a_threshold_admits_only_the_matches_with_a_lower_ratio():
    a, b = known_pair()

    too_strict, just_enough = measure_verified_matches(a, b, match(a, b), (KNOWN_RATIO - 0.01, KNOWN_RATIO + 0.01))

    assert len(too_strict) == 0
    assert len(just_enough) == 5


def test_the_summary_is_the_count_and_then_sums_means_deviations_and_medians():
    measurements = np.tile([[1.0], [2], [3], [10]], 15)

    np.testing.assert_allclose(summarise(measurements), [4, *np.repeat([16, 4, np.sqrt(12.5), 2.5], 15)])


def test_without_matches_the_count_and_sums_are_zero_and_the_rest_unknown():
    np.testing.assert_equal(summarise(np.zeros((0, 15))), [0] * 16 + [np.nan] * 45)


@pytest.mark.parametrize(("orientation", "degrees"), [("upright", 0), ("tilted", 18), ("any", 110)])
def test_a_known_turn_and_zoom_are_recovered(orientation, degrees):
    original = textured_photo("original", seed=0)
    zoomed = textured_photo("zoomed", seed=0, degrees=degrees, zoom=1.25)
    feature_set = standard_features(Extractor(orientation, keypoints=500), THESIS_THRESHOLDS)

    features = compute_features([(original, zoomed)], feature_set, Cache()).iloc[0]

    median = {name: features[f"med({name}[ratio<0.625])"] for name in MEASUREMENTS}
    first, _ = in_order(original, zoomed)
    expected_zoom = 1.25 if first is original else 1 / 1.25
    assert 50 < features["len(matches[ratio<0.625])"] < features["len(matches[ratio<0.8])"]
    assert median["scale2"] / median["scale1"] == pytest.approx(expected_zoom, rel=0.05)
    assert median["sver_err_xy"] < 0.002
    assert median["sver_err_scale"] < 1.05
    assert median["sver_err_ori"] < 0.1


def test_upright_keypoints_match_neither_a_turned_copy_nor_a_stranger():
    original = textured_photo("original", seed=0)
    turned = textured_photo("turned", seed=0, degrees=110)
    stranger = textured_photo("stranger", seed=1)
    feature_set = standard_features(Extractor(), THESIS_THRESHOLDS)

    features = compute_features([(original, turned), (original, stranger)], feature_set, Cache())

    assert features["len(matches[ratio<0.625])"].tolist() == [0, 0]
