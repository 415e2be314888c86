"""Which verifiers a catalogue takes for the model that it already has."""

import shutil
from pathlib import Path

import pytest
from helpers import STORED

import resight
from resight.catalogue.adopting import adopt_model
from resight.catalogue.store import CatalogueStore, model_key

RELEASE = STORED / "b1d552b"


@pytest.fixture
def released():
    """A copy of the first release's catalogue, as `cat`."""
    return CatalogueStore(Path(shutil.copytree(RELEASE / "catalogue", "cat")))


def test_a_catalogue_of_the_release_keeps_its_scores_when_given_its_own_model_again(released, cli):
    before = released.state()
    model = RELEASE / "model.resight"
    assert model_key(resight.load(model)) != before.model.key  # the file format has changed since

    done = cli("identify", "--catalogue", "cat", "--model", model, "--workers", 1)

    assert done.code == 0
    assert "Searching" not in done.err
    assert before.scores
    assert released.state() == before


def test_another_model_drops_the_scores_and_keeps_the_events(released, stored):
    before = released.state()
    other = resight.load(stored)

    adopt_model(released, other)

    after = CatalogueStore(released.folder).state()
    assert after.model.key == model_key(other)
    assert not list(after.scores)
    assert after.unsearched == set(after.active)
    assert after.history == before.history
