"""What release b1d552b wrote from a small synthetic herd gives the same results today."""

import json
import shutil

import pandas as pd
import pytest
from helpers import STORED

import resight

RELEASE = STORED / "b1d552b"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
PROBABILITIES = ["p_positive", "p_negative", "p_incomparable", "p_photobomb"]
#: Another processor moves a few keypoints. tests/slow/test_release.py compares exactly, on one machine.
TOLERANCE = 0.05


@pytest.fixture
def catalogue():
    return shutil.copytree(RELEASE / "catalogue", "cat")


def list_individuals(cli):
    """Run `identify` with no new photos. Return how the command went, and the individual and status of each photo."""
    done = cli("identify", "--catalogue", "cat", "-o", "out.csv", "--workers", 1, "--json")
    listed = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    return done, listed[["image_id", "individual", "status"]].to_dict("records")


@pytest.mark.parametrize(("stored", "cascade"), [("verdicts", False), ("cascade_verdicts", True)])
def test_its_model_gives_the_same_verdicts(stored, cascade):
    expected = pd.DataFrame(EXPECTED[stored])[:11]  # the first photo against each of the others
    table = resight.read_annotations(RELEASE / "annotations.csv")
    verdicts = resight.load(RELEASE / "model.resight").score(table, expected, cascade=cascade)
    pd.testing.assert_frame_equal(verdicts[PROBABILITIES], expected[PROBABILITIES], atol=TOLERANCE)
    assert (verdicts["decision"] == expected["decision"]).sum() >= len(expected) - 1
    assert set(verdicts["model_version"]) == {"herd:1"}


def test_its_catalogue_has_the_same_individuals_and_needs_no_new_search(cli, catalogue):
    done, individuals = list_individuals(cli)
    assert individuals == EXPECTED["individuals"]
    assert {name: done.json[name] for name in EXPECTED["summary"]} == EXPECTED["summary"]
    assert "Searching" not in done.err


def test_its_catalogue_knows_its_photos_when_they_are_added_again(cli, catalogue):
    table = pd.read_csv(RELEASE / "annotations.csv", dtype=str)
    table[["path", "bbox"]].to_csv("again.csv", index=False)
    assert cli("identify", "again.csv", "--images", RELEASE, "--catalogue", "cat", "--workers", 1).code == 0
    _, individuals = list_individuals(cli)
    assert individuals == EXPECTED["individuals"]


def test_its_service_log_gives_the_same_drift_result(cli):
    done = cli("drift", RELEASE / "service.jsonl", "--model", RELEASE / "model.resight", "--json")
    added_since = {"unfamiliar": 0, "other_species": False, "error_rates": [], "sample_unlabelled": 0}
    assert done.json == EXPECTED["drift"] | added_since
