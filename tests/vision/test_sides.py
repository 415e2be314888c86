"""Left and right, on the synthetic herd, whose table has the true sides."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import save, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import expit

import resight
from resight.data.annotation import Annotation
from resight.data.photos import open_photo
from resight.model.guards.reasons import MAYBE_OPPOSITE_SIDES, OPPOSITE_SIDES
from resight.model.guards.sides import guard_sides
from resight.runtime.cache import Cache
from resight.verifier import as_annotation
from resight.vision.reading import read_dataset
from resight.vision.side_description import describe_asymmetry
from resight.vision.side_filling import with_inferred_sides
from resight.vision.side_walks import Walk, along_walks
from resight.vision.sides import opposition

LOG_ODDS = st.floats(-20, 20)
OTHER_SIDE = {"left": "right", "right": "left"}


@pytest.fixture
def flanks(herd):
    """The herd's rows that show a flank."""
    table = resight.read_annotations(herd.table)
    return table[table["viewpoint"].isin(OTHER_SIDE)].reset_index(drop=True)


def inferred(rows, viewpoints=None):
    """The dataset of these rows with only the given viewpoints, as a machine without the network fills it in."""
    return with_inferred_sides(read_dataset(rows[["path", "bbox"]].assign(viewpoint=viewpoints)), use_network=False)


def test_sides_are_learned_with_no_labels_up_to_a_swap(flanks):
    dataset = inferred(flanks)
    sides = dataset.table["viewpoint"]

    assert max((sides == flanks["viewpoint"]).mean(), (sides == flanks["viewpoint"].map(OTHER_SIDE)).mean()) > 0.9
    assert "may be swapped" in dataset.notes[-1]


@pytest.mark.parametrize("names", [{"left": "left", "right": "right"}, OTHER_SIDE])
def test_a_few_given_sides_tell_which_is_which_and_are_kept(flanks, names):
    truth = flanks["viewpoint"].map(names)
    is_given = flanks.index % 10 == 0

    dataset = inferred(flanks, truth.where(is_given))

    assert (dataset.table["viewpoint"] == truth).mean() > 0.9
    assert (dataset.table["viewpoint"] == truth)[is_given].all()
    assert (dataset.table["inferred_side"][is_given] == "").all()
    assert "swapped" not in dataset.notes[-1]


@pytest.mark.parametrize(("count", "cause"), [(3, "at least 16"), (30, "from the side")])
def test_a_few_photos_or_those_of_bellies_get_no_side(count, cause):
    paths = [save(f"{seed}.png", texture(seed, (120, 160))) for seed in range(count)]

    dataset = read_dataset(pd.DataFrame({"path": paths}), sides="auto")

    assert dataset.table["viewpoint"].isna().all()
    assert cause in dataset.notes[-1]


def test_a_mirror_image_has_the_opposite_asymmetry(herd):
    mirrored = save(Path("mirrored.png"), np.asarray(Image.open(herd.a))[:, ::-1])
    one, other = (describe_asymmetry(Annotation(open_photo(path)), Cache())["sideways"] for path in (herd.a, mirrored))

    assert one.astype(float) @ other.astype(float) < -0.95


def test_opposite_sides_are_not_called_negative_although_no_viewpoint_is_given(verifier, flanks):
    rows = flanks.head(14)
    annotations = read_dataset(rows[["path", "bbox"]]).annotations.values()
    pairs = list(combinations(annotations, 2))
    is_opposite = np.array([a != b for a, b in combinations(rows["viewpoint"], 2)])

    guarded = verifier.verify_pairs(pairs)
    unguarded = resight.Verifier(replace(verifier.model, sides=None)).verify_pairs(pairs)

    assert (unguarded["decision"][is_opposite] == "negative").any()
    assert not (guarded["decision"][is_opposite] == "negative").any()
    assert (guarded["decision"] == unguarded["decision"])[~is_opposite].mean() > 0.9
    assert guarded["p_positive"].equals(unguarded["p_positive"])

    # A side model that could not show that it keeps the budget leaves such pairs to a person.
    unsure = replace(verifier.model.sides, opposite_above=np.array(np.inf))
    reasons = set(resight.Verifier(replace(verifier.model, sides=unsure)).verify_pairs(pairs)["reason"])
    assert MAYBE_OPPOSITE_SIDES in reasons
    assert OPPOSITE_SIDES not in reasons


@pytest.mark.parametrize(
    ("species", "decision"), [("Lynx", "incomparable"), (None, "incomparable"), ("puma", "negative")]
)
def test_given_opposite_sides_are_incomparable_unless_they_are_of_two_species(photo, species, decision):
    left = as_annotation({"path": photo, "viewpoint": "left", "species": "lynx"})
    right = as_annotation({"path": photo, "viewpoint": "right", "species": species})
    verdicts = pd.DataFrame({"decision": ["negative"], "reason": [""]})

    assert guard_sides(verdicts, [(left, right)], None, Cache())["decision"][0] == decision


def test_a_stored_model_names_the_side_of_a_single_photo(verifier, flanks):
    verifier.save("model.resight")
    sides = resight.load("model.resight").model.sides
    row = flanks.head(1)

    assert read_dataset(row[["path", "bbox"]], sides, sides="auto").table["viewpoint"][0] == row["viewpoint"][0]


@given(LOG_ODDS, LOG_ODDS)
def test_opposition_is_the_chance_that_exactly_one_photo_shows_a_left(a, b):
    expected = expit(a) * expit(-b) + expit(-a) * expit(b)

    assert expit(opposition(np.array(a), np.array(b))) == pytest.approx(expected, abs=1e-9)


def test_a_frame_speaks_for_the_others_of_its_walk_but_cannot_overrule_a_sure_one():
    walk = Walk(places=np.arange(3), persistence=np.array([0.9, 0.9]), heading=np.zeros(3))

    assert (along_walks(np.array([5.0, 0, 0, 0]), [walk]) > 1).tolist() == [True, True, True, False]
    assert along_walks(np.array([50.0, -10, 50]), [walk])[1] < 0
