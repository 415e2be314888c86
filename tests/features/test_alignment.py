from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import bend, save, texture

from resight.data.rows import read_row
from resight.features.alignment import ALIGNMENT_NAMES, UNSURE_MARGINS
from resight.features.feature_set import compute_features
from resight.runtime.cache import Cache


@pytest.fixture
def feature_set(verifier):
    return verifier.model.features


def compare(feature_set, picture, others):
    """Return the features of `picture` against each of the other pictures, a row for each."""
    annotation = read_row({"path": save(Path("picture.png"), picture)})
    pairs = [(annotation, read_row({"path": save(Path(f"{k}.png"), other)})) for k, other in enumerate(others)]
    return compute_features(pairs, feature_set, Cache())


def test_agreement_and_disagreement_follow_how_much_of_the_pattern_is_the_same(feature_set):
    same = texture(0)
    different = texture(1)
    half_same = np.hstack([same[:, :200], different[:, 200:]])

    features = compare(feature_set, same, [bend(same), bend(half_same), bend(different)])

    whole, half, none = features["aligned(strong)"]
    assert whole > 1.3 * half > 5 * none
    whole, half, none = features["aligned(unlike)"]
    assert whole < 0.03
    assert 0.2 < half < none


def test_a_known_zoom_is_recovered(feature_set):
    zoomed = cv2.warpAffine(texture(0), cv2.getRotationMatrix2D((200, 150), 0, 1.3), (400, 300))

    features = compare(feature_set, texture(0), [zoomed]).iloc[0]

    assert features["warp(zoom)"] == pytest.approx(np.log(1.3), abs=0.05)
    assert features["warp(stretch)"] < 0.05


@pytest.mark.parametrize(("orientation", "quarter_turns"), [("either_end", 2), ("any", 1), ("any", 3)])
def test_a_turned_pattern_matches_only_where_the_orientation_allows(feature_set, orientation, quarter_turns):
    turning_set = replace(feature_set, extractor=replace(feature_set.extractor, orientation=orientation))
    turned = np.rot90(texture(0), quarter_turns)

    turning = compare(turning_set, texture(0), [turned]).iloc[0]
    upright = compare(feature_set, texture(0), [turned]).iloc[0]

    assert turning["aligned(strong)"] > 10 * upright["aligned(strong)"]


@pytest.mark.parametrize("shape", [(16, 16), (20, 3000), (900, 17), (300, 400)])
def test_oddly_shaped_and_blank_chips_give_finite_features(feature_set, shape):
    odd = texture(2, shape)
    blank = np.full(shape, 90, np.uint8)

    of_odd = compare(feature_set, odd, [texture(0), blank, odd])
    of_blank = compare(feature_set, blank, [blank])

    assert np.isfinite(of_odd[ALIGNMENT_NAMES].to_numpy()).all()
    assert np.isfinite(of_blank[ALIGNMENT_NAMES].to_numpy()).all()


def test_the_second_look_follows_folds_that_the_warp_cannot(feature_set, monkeypatch):
    monkeypatch.setattr("resight.features.alignment.UNSURE_MARGINS", (0, np.inf))
    y, x = np.indices((300, 400), np.float32)
    folded = cv2.remap(texture(0), x + 6 * np.sin(y / 14), y + 6 * np.sin(x / 16), cv2.INTER_LINEAR)

    same, different = compare(feature_set, texture(0), [folded, texture(1)]).to_dict("records")

    assert same["realigned(level0)"] > 1.2 * same["aligned(level0)"]
    assert different["realigned(level0)"] < same["aligned(level0)"] / 3


def test_a_sure_pair_gets_no_second_look(feature_set):
    features = compare(feature_set, texture(0), [bend(texture(0))]).iloc[0]

    assert features["aligned(margin)"] > UNSURE_MARGINS[1]
    assert features["realigned(margin)"] == features["aligned(margin)"]
