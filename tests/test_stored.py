"""Files that were written by extractor 1, in each format. They never change: see docs/development.md."""

import json
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from helpers import ROOT

import resight
from resight.features.alignment import ALIGNMENT_NAMES
from resight.features.feature_set import FeatureSet, compute_features
from resight.features.stages import STAGES, compute_stage_features
from resight.runtime.cache import Cache
from resight.verifier import as_annotation
from resight.vision.description import posed_extractor
from resight.vision.preparation import POSES

STORED = ROOT / "tests" / "stored"
# Without Intel's kernels, as on Arm, OpenCV resizes a little differently, which moves some keypoints.
SLACK = 1 if cv2.ipp.useIPP() else 15
PAIR = (
    {"path": STORED / "a.jpg", "viewpoint": "left", "quality": 4},
    {"path": STORED / "b.jpg", "bbox": [5, 5, 380, 310], "theta": 0.1},
)


def vector(orientation):
    features = resight.load(STORED / "format-1.resight").model.features
    extractor = replace(features.extractor, orientation=orientation, chip_size=450, keypoints=1500)
    features = FeatureSet.standard(extractor, (0.85, 1.0))
    return compute_features([tuple(map(as_annotation, PAIR))], features, Cache()).iloc[0]


@pytest.fixture
def expected():
    return json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("orientation", ["upright", "tilted", "any"])
def test_the_extractor_computes_what_it_did(expected, orientation):
    measured = vector(orientation)[expected["names"]]
    np.testing.assert_allclose(measured, np.array(expected[orientation], float), rtol=0.02 * SLACK, atol=0.002 * SLACK)


def test_a_stored_verifier_opens_whole_and_decides_as_it_did(expected):
    verifier = resight.load(STORED / "format-1.resight")
    assert asdict(verifier.verify(*PAIR)) == pytest.approx(expected["verdict"] | {"stage": "full"}, abs=0.02)
    assert verifier.card["thresholds"] == expected["thresholds"]
    assert set(verifier.model.record) == {"seen", "pairs", "p_positive", "decision"}


def full_vector(pose):
    features = resight.load(STORED / "format-2.resight").model.features
    pair = PAIR if pose == "box" else (STORED / "tray-a.jpg", STORED / "tray-b.jpg")
    features = replace(features, extractor=posed_extractor(pose))
    return compute_features([tuple(map(as_annotation, pair))], features, Cache()).iloc[0][ALIGNMENT_NAMES].astype(float)


@pytest.mark.parametrize("pose", POSES)
def test_a_stored_lore_gives_the_features_that_it_did(pose):
    stored = json.loads((STORED / "expected-2.json").read_text())[pose]
    assert full_vector(pose).to_dict() == pytest.approx(stored, rel=0.02 * SLACK, abs=0.01 * SLACK)


def test_a_verifier_with_a_lore_decides_as_it_did():
    stored = json.loads((STORED / "expected-2.json").read_text())["verdict"] | {"stage": "full"}
    assert asdict(resight.load(STORED / "format-2.resight").verify(*PAIR)) == pytest.approx(stored, abs=0.02)


def test_a_stored_cascade_sees_and_decides_as_it_did(cascading):
    stored = json.loads((STORED / "expected-3.json").read_text())
    pairs = {"same": PAIR, "different": (PAIR[0], STORED / "tray-a.jpg")}
    for name, pair in pairs.items():
        assert asdict(cascading.verify(*pair, cascade=True)) == pytest.approx(stored[name], abs=0.02)
    for stage in STAGES:
        seen = compute_stage_features(stage, [tuple(map(as_annotation, PAIR))], cascading.model.features, Cache()).iloc[
            0
        ]
        np.testing.assert_allclose(seen, np.array(stored[stage], float), rtol=0.02 * SLACK, atol=0.01 * SLACK)
