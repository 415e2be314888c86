from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import newt_on_tray, save, texture
from hypothesis import given
from hypothesis import strategies as st

import resight
from resight import InputError
from resight.data.cells import parse_spine
from resight.data.rows import read_row
from resight.data.table import write_annotations
from resight.features.feature_set import FeatureSet, compute_features
from resight.runtime.cache import Cache
from resight.vision.binary import binarise
from resight.vision.chip import Chip
from resight.vision.description import posed_extractor
from resight.vision.preparation import prepare, suited_pose


def newt(seed, heading, curl, **columns):
    return read_row({"path": save(Path(f"{seed}-{heading}.png"), newt_on_tray(seed, heading, curl)[0]), **columns})


def thickness(chip):
    """Of the first and the last third."""
    return [part.mean() for part in np.array_split(chip.mask, 3, axis=1)[::2]]


@pytest.mark.parametrize(("heading", "curl"), [(0, 0), (1.5, 1.5), (3, -2), (4.4, 1)])
def test_a_bent_animal_on_a_tray_comes_out_straight_and_head_first(heading, curl):
    chip = prepare(newt(0, heading, curl), 450, "straight", Cache())
    height, width = chip.mask.shape
    trunk = chip.mask[:, width // 10 : width // 2]
    assert width > 2.5 * height
    assert abs(np.arange(height) @ trunk / trunk.sum(axis=0) / height - 0.5).max() < 0.08
    assert thickness(chip)[0] > 1.2 * thickness(chip)[1]
    assert (chip.pixels[..., 2] > 180).mean() < 0.03  # no tray
    assert (chip.pixels[..., 1] > 180)[chip.pixels[..., 2] < 120].sum() < 20  # no ruler


def test_straightened_animals_match_whatever_their_pose_and_the_ruler_matches_nothing():
    a, same, other = newt(0, 0.3, 1.5), newt(0, 2.5, -1.5), newt(1, 2.5, -1.5)
    rows = compute_features([(a, same), (a, other)], FeatureSet(posed_extractor("straight"), (0.8,)), Cache())
    match, stranger = rows["sum(ratio_score[ratio<0.8])"]
    assert match > 3 * stranger


def test_the_users_spine_outranks_the_traced_one():
    points = newt_on_tray(0, 1, 1)[1]
    forwards, backwards = (
        thickness(prepare(newt(0, 1, 1, spine=str(spine), bbox=[100, 20, 700, 560]), 450, "straight", Cache()))
        for spine in (points, points[::-1])
    )
    assert forwards[0] > 2 * forwards[1]
    np.testing.assert_allclose(backwards, forwards[::-1], atol=0.03)


def test_only_a_plain_backdrop_is_cut_away(photo):
    cluttered = read_row({"path": photo})
    assert (suited_pose([cluttered], Cache()), suited_pose([newt(0, 1, 1)], Cache())) == ("box", "straight")
    as_boxed, posed = (prepare(cluttered, 300, pose, Cache()) for pose in ("box", "straight"))
    np.testing.assert_array_equal(as_boxed.pixels, posed.pixels)


@pytest.mark.parametrize("pose", ["body", "straight"])
@pytest.mark.parametrize("speck", [0, 3, 9, 12])
def test_an_empty_tray_is_no_fault(pose, speck):
    image = np.full((300, 400, 3), 200, np.uint8)
    image[100 : 100 + speck, 100 : 100 + speck] = 0
    assert min(prepare(read_row({"path": save(Path("p.png"), image)}), 450, pose, Cache()).pixels.shape[:2]) >= 16


def test_binarising_ignores_the_light_and_leaves_glare_out():
    grey = texture(0) // 2
    shaded = (grey * np.linspace(0.4, 1.3, 400)).astype(np.uint8)
    cv2.circle(shaded, (200, 150), 4, 255, -1)
    even, uneven = (binarise(Chip(np.dstack([each] * 3), None)) for each in (grey, shaded))
    assert (even == uneven).mean() > 0.93
    assert (uneven[150, 200], 0.5 in even) == (0.5, False)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=2, max_size=9, unique=True))
def test_a_spine_reads_the_same_however_it_is_bracketed(cells):
    points = tuple((10 * x, 10 * y) for x, y in cells)
    spellings = str(points), str([list(point) for point in points]), "; ".join(f"{x} {y}" for x, y in points)
    assert {parse_spine(text) for text in spellings} == {points}


@pytest.mark.parametrize(
    "spine", ["[[1, 2]]", "1 2 3", "250,5 30; 45 280,5", "[[5, 5], [5, 5]]", "head", "[[900, 900], [990, 990]]"]
)
def test_a_bad_spine_is_named(photo, spine):
    with pytest.raises(InputError, match="spine"):
        read_row({"path": photo, "spine": spine})


def test_a_spine_survives_the_clean_table(photo):
    Path("t.csv").write_text(f'path,spine\n{photo},"10 20; 200 90.5"\n')
    write_annotations(resight.read_annotations("t.csv"), Path("clean.csv"))
    assert resight.read_annotations("clean.csv")["spine"].tolist() == [((10, 20), (200, 90.5))]
