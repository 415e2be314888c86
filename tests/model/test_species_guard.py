"""The guard against other species: a model of the striped herd is shown spotted coats."""

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import save, texture

import resight
from resight.model.guards.reasons import UNFAMILIAR
from resight.training.familiarity import familiarity_of
from resight.vision.chip import Chip
from resight.vision.texture import USUAL_SPREAD, describe_texture


def spotted(seed):
    """Return a yellow coat with dark spots that are unique to the seed."""
    return np.where(texture(seed, (200, 300))[..., None] < 70, [40, 30, 10], [230, 180, 70]).astype(np.uint8)


@pytest.fixture
def cats():
    """Two photos of one spotted coat, and one of another."""
    return save("a.png", spotted(1)[:, :280]), save("b.png", spotted(1)[:, 20:]), save("c.png", spotted(2))


def test_a_model_decides_nothing_about_another_species_and_says_why(verifier, cats):
    a, b, c = cats
    for pair in ((a, b), (a, c)):
        verdict = verifier.verify(*pair)
        unguarded = verifier.for_any_species().verify(*pair)

        assert (verdict.decision, verdict.reason) == ("review", UNFAMILIAR)
        assert unguarded.reason != UNFAMILIAR
        assert verdict.p_positive == unguarded.p_positive
    assert verifier.verify(a, c, cascade=True).reason == UNFAMILIAR
    assert "A guard made this decision" in str(verifier.verify(a, c).explain())


def test_its_own_species_is_decided_and_a_blank_photo_stays_incomparable(verifier, herd):
    blank = save("blank.png", np.full((200, 300), 90, np.uint8))

    assert verifier.verify(herd.a, herd.b).decision == "positive"
    assert verifier.verify(blank, blank).decision == "incomparable"


def test_the_commands_say_so_and_can_turn_the_guard_off(verifier, cats, cli):
    verifier.save("model.resight")
    pd.DataFrame({"path": cats}).to_csv("cats.csv", index=False)
    score = ["score", "cats.csv", "-o", "scores.csv", "--model", "model.resight"]
    verify = ["verify", *cats[:2], "--model", "model.resight"]

    assert "3 went to review because they are unlike" in cli(*score).out
    assert cli(*score, "--any-species", "--json").json["unfamiliar"] == 0
    assert UNFAMILIAR in cli(*verify).out
    assert UNFAMILIAR not in cli(*verify, "--any-species").out


def test_a_model_of_an_earlier_release_has_no_such_guard(stored, cats):
    assert resight.load(stored).verify(*cats[:2]).reason != UNFAMILIAR


def test_a_texture_hardly_depends_on_the_side_or_the_size_of_a_photo():
    def texture_of(pixels):
        return describe_texture(Chip(np.ascontiguousarray(pixels), np.ones(pixels.shape[:2], np.float32)))

    coat = spotted(1)
    for altered in (coat[:, ::-1], cv2.resize(coat, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)):
        assert (abs(texture_of(altered) - texture_of(coat)) < USUAL_SPREAD).all()


def test_a_distance_does_not_depend_on_the_other_photos_and_knows_two_species():
    rng = np.random.default_rng(0)
    species = rng.choice([0, 30], (300, 1)) * USUAL_SPREAD
    textures = species + rng.normal(0, USUAL_SPREAD, (300, len(USUAL_SPREAD)))
    familiarity = familiarity_of(textures[:200])

    together = familiarity.distances(textures[200:])
    alone = [familiarity.distances(texture[None])[0] for texture in textures[200:]]
    stranger = familiarity.distances(10 * USUAL_SPREAD[None] * (-1) ** np.arange(len(USUAL_SPREAD)))

    assert together.tolist() == alone
    assert stranger[0] > 3 * together.max()
