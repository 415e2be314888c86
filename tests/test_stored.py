"""A stored verifier file of each format gives what it gave when it was written. The files never change."""

import json
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from helpers import STORED, standard_features

import resight
from resight.features.alignment import ALIGNMENT_NAMES
from resight.features.feature_set import compute_features
from resight.features.stages import STAGES, compute_stage_features
from resight.runtime.cache import Cache
from resight.verifier import as_annotation
from resight.vision.description import posed_extractor
from resight.vision.preparation import POSES
from resight.vision.texture import textures

# Without Intel's kernels, as on Arm, OpenCV resizes a little differently, which moves some keypoints.
SLACK = 1 if cv2.ipp.useIPP() else 15
PAIR = (
    {"path": STORED / "a.jpg", "viewpoint": "left", "quality": 4},
    {"path": STORED / "b.jpg", "bbox": [5, 5, 380, 310], "theta": 0.1},
)


def read_expected(name):
    return json.loads((STORED / name).read_text())


def as_pair(subjects):
    return tuple(as_annotation(subject) for subject in subjects)


def thesis_features(orientation):
    features = resight.load(STORED / "format-1.resight").model.features
    extractor = replace(features.extractor, orientation=orientation, chip_size=450, keypoints=1500)
    features = standard_features(extractor, (0.85, 1.0))
    return compute_features([as_pair(PAIR)], features, Cache()).iloc[0]


@pytest.mark.parametrize("orientation", ["upright", "tilted", "any"])
def test_the_extractor_computes_what_it_did(orientation):
    expected = read_expected("expected.json")
    computed = thesis_features(orientation)[expected["names"]]
    np.testing.assert_allclose(computed, np.array(expected[orientation], float), rtol=0.02 * SLACK, atol=0.002 * SLACK)


def test_a_stored_verifier_opens_whole_and_decides_as_it_did():
    expected = read_expected("expected.json")
    verifier = resight.load(STORED / "format-1.resight")
    assert asdict(verifier.verify(*PAIR)) == pytest.approx(expected["verdict"] | {"stage": "full"}, abs=0.02)
    assert verifier.card["thresholds"] == expected["thresholds"]
    assert set(verifier.model.record) == {"seen", "pairs", "p_positive", "decision"}


def alignment_features(pose):
    features = resight.load(STORED / "format-2.resight").model.features
    pair = PAIR if pose == "box" else (STORED / "tray-a.jpg", STORED / "tray-b.jpg")
    features = replace(features, extractor=posed_extractor(pose))
    return compute_features([as_pair(pair)], features, Cache()).iloc[0][ALIGNMENT_NAMES].astype(float)


@pytest.mark.parametrize("pose", POSES)
def test_a_stored_pattern_model_gives_the_features_that_it_did(pose):
    stored = read_expected("expected-2.json")[pose]
    assert alignment_features(pose).to_dict() == pytest.approx(stored, rel=0.02 * SLACK, abs=0.01 * SLACK)


def test_a_verifier_with_a_pattern_model_decides_as_it_did():
    stored = read_expected("expected-2.json")["verdict"] | {"stage": "full"}
    assert asdict(resight.load(STORED / "format-2.resight").verify(*PAIR)) == pytest.approx(stored, abs=0.02)


def test_a_stored_cascade_computes_and_decides_as_it_did(cascading):
    stored = read_expected("expected-3.json")
    pairs = {"same": PAIR, "different": (PAIR[0], STORED / "tray-a.jpg")}
    for name, pair in pairs.items():
        assert asdict(cascading.verify(*pair, cascade=True)) == pytest.approx(stored[name], abs=0.02)
    for stage in STAGES:
        computed = compute_stage_features(stage, [as_pair(PAIR)], cascading.model.features, Cache()).iloc[0]
        np.testing.assert_allclose(computed, np.array(stored[stage], float), rtol=0.02 * SLACK, atol=0.01 * SLACK)


def test_a_boosted_verifier_with_guards_decides_and_sees_sides_and_textures_as_it_did():
    stored = read_expected("expected-4.json")
    verifier = resight.load(STORED / "format-4.resight")
    model = verifier.model
    pair = as_pair(PAIR)
    distances = model.familiarity.distances(textures(pair, model.features.extractor, Cache()))

    assert asdict(verifier.verify(*PAIR)) == pytest.approx(stored["verdict"], abs=0.02)
    np.testing.assert_allclose(model.sides.log_odds(pair, Cache()), stored["log_odds_of_left"], rtol=0.02 * SLACK)
    np.testing.assert_allclose(distances, stored["texture_distances"], rtol=0.02 * SLACK)
