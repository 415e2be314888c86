from pathlib import Path

import numpy as np
import pytest
from helpers import newt_on_tray, save, standard_features

from resight.data.rows import read_row
from resight.features.feature_set import compute_features
from resight.runtime.cache import Cache
from resight.vision.description import posed_extractor
from resight.vision.preparation import prepare, suited_pose


def newt(seed, heading, curl, **columns):
    """Return the annotation of a new photo of a newt on a tray. The seed decides its spots."""
    pixels, _ = newt_on_tray(seed, heading, curl)
    return read_row({"path": save(Path(f"{seed}-{heading}.png"), pixels), **columns})


def straightened(annotation):
    return prepare(annotation, 450, "straight", Cache())


def thickness_at_ends(chip):
    """Return how much of the chip's left third the animal fills, and how much of its right third."""
    left, _, right = np.array_split(chip.mask, 3, axis=1)
    return left.mean(), right.mean()


@pytest.mark.parametrize(("heading", "curl"), [(0, 0), (1.5, 1.5), (3, -2), (4.4, 1)])
def test_a_bent_animal_on_a_tray_comes_out_alone_straight_and_head_first(heading, curl):
    chip = straightened(newt(0, heading, curl))

    height, width = chip.mask.shape
    trunk = chip.mask[:, width // 10 : width // 2]
    midline = np.arange(height) @ trunk / trunk.sum(axis=0)
    assert width > 2.5 * height
    assert abs(midline / height - 0.5).max() < 0.08

    head, tail = thickness_at_ends(chip)
    assert head > 1.2 * tail

    _, green, blue = chip.pixels.transpose(2, 0, 1)
    is_tray = blue > 180
    is_ruler = (green > 180) & (blue < 120)
    assert is_tray.mean() < 0.03
    assert is_ruler.sum() < 20


def test_straightened_animals_match_however_they_lay_and_the_ruler_matches_nothing():
    animal = newt(0, heading=0.3, curl=1.5)
    same = newt(0, heading=2.5, curl=-1.5)
    other = newt(1, heading=2.5, curl=-1.5)
    feature_set = standard_features(posed_extractor("straight"), (0.8,))

    features = compute_features([(animal, same), (animal, other)], feature_set, Cache())

    same_score, other_score = features["sum(ratio_score[ratio<0.8])"]
    assert same_score > 3 * other_score


def test_the_users_spine_outranks_the_traced_one():
    _, spine = newt_on_tray(0, 1, 1)
    box = [100, 20, 700, 560]

    head, tail = thickness_at_ends(straightened(newt(0, 1, 1, spine=str(spine), bbox=box)))
    reversed_ends = thickness_at_ends(straightened(newt(0, 1, 1, spine=str(spine[::-1]), bbox=box)))

    assert head > 2 * tail
    np.testing.assert_allclose(reversed_ends, [tail, head], atol=0.03)


def test_a_long_animal_on_a_plain_backdrop_suits_straightening():
    assert suited_pose([newt(0, 1, 1)], Cache()) == "straight"


def test_a_cluttered_photo_stays_as_it_is_boxed(photo):
    cluttered = read_row({"path": photo})

    boxed = prepare(cluttered, 300, "box", Cache())
    posed = prepare(cluttered, 300, "straight", Cache())

    assert suited_pose([cluttered], Cache()) == "box"
    np.testing.assert_array_equal(posed.pixels, boxed.pixels)


@pytest.mark.parametrize("pose", ["body", "straight"])
@pytest.mark.parametrize("speck_side", [0, 3, 9, 12])
def test_an_empty_tray_still_gives_a_chip(pose, speck_side):
    tray = np.full((300, 400, 3), 200, np.uint8)
    tray[100 : 100 + speck_side, 100 : 100 + speck_side] = 0
    annotation = read_row({"path": save(Path("tray.png"), tray)})

    chip = prepare(annotation, 450, pose, Cache())

    assert min(chip.pixels.shape[:2]) >= 16
