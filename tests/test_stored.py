"""Files that were written by extractor 1 and format 1. They never change: see docs/development.md."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from helpers import ROOT

import resight
from resight.matching.features import measure_pairs
from resight.runtime.cache import Cache
from resight.verifier import as_annotation

STORED = ROOT / "tests" / "stored"
PAIR = (
    {"path": STORED / "a.jpg", "viewpoint": "left", "quality": 4},
    {"path": STORED / "b.jpg", "bbox": [5, 5, 380, 310], "theta": 0.1},
)


def vector(orientation):
    features = resight.load(STORED / "format-1.resight").model.features
    extractor = replace(features.extractor, orientation=orientation, chip_size=450, keypoints=1500)
    features = replace(features, extractor=extractor, ratio_thresholds=(0.85, 1.0))
    return measure_pairs([tuple(map(as_annotation, PAIR))], features, Cache()).iloc[0]


@pytest.fixture
def expected():
    return json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("orientation", ["upright", "tilted", "any"])
def test_the_extractor_computes_what_it_did(expected, orientation):
    measured = vector(orientation)
    assert list(measured.index) == expected["names"]
    # Processors round OpenCV's filters differently, which can move a keypoint or two.
    np.testing.assert_allclose(measured, np.array(expected[orientation], float), rtol=0.02, atol=0.002)


def test_a_stored_verifier_opens_whole_and_decides_as_it_did(expected):
    verifier = resight.load(STORED / "format-1.resight")
    assert asdict(verifier.verify(*PAIR)) == pytest.approx(expected["verdict"], abs=0.02)
    assert verifier.card["thresholds"] == expected["thresholds"]
    assert set(verifier.model.record) == {"seen", "pairs", "p_positive", "decision"}
