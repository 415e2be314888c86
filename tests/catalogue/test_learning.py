"""When a catalogue that was given no model learns. The teacher here hands back a stored model."""

from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from helpers import individuals, survey

import resight
from resight.catalogue.catalogue import Catalogue
from resight.catalogue.identifying import identify
from resight.catalogue.store import CatalogueStore
from resight.data.reading import read_data
from resight.runtime.workers import computing
from resight.web.review.app import create_review


class Teacher:
    def __init__(self, model):
        self.model = model
        self.lessons = []

    def __call__(self, catalogue):
        self.lessons.append(len(catalogue.state().active))
        return self.model


@pytest.fixture(autouse=True)
def few_are_enough(monkeypatch):
    monkeypatch.setattr("resight.catalogue.learning.MIN_ANNOTATIONS", 4)


@pytest.fixture
def teacher(linking):
    return Teacher(resight.load(linking).model)


def add(teacher, *rows, verifier=None, folder="cat"):
    dataset = read_data(survey("photos/t.csv", *rows)) if rows else None
    with computing(workers=1):
        return identify(CatalogueStore(Path(folder)), dataset, verifier, default_verifier=lambda: None, teacher=teacher)


def test_with_too_few_photos_and_no_model_everything_goes_to_review_in_a_useful_order(cli):
    done = cli("identify", survey("photos/t.csv", "1a", "2a", "1b"), "--catalogue", "cat", "--workers", 1)

    assert "too few matches to learn" in done.out
    assert individuals("cat") == {"": "1a 2a 1b"}
    question = resight.open_catalogue("cat").next_question()
    assert (question.subject, question.candidates) == ("1a", ["1b", "2a"])
    assert not Path("mlruns").exists()


def test_it_learns_again_only_once_the_photos_have_grown_by_half(teacher):
    add(teacher, "1a", "2a", "3a")
    add(teacher, "1b")
    add(teacher, "2b")
    add(teacher)
    result = add(teacher, "3b")

    assert teacher.lessons == [4, 6]
    assert result.summary.self_taught
    assert sorted(individuals("cat").values()) == ["1a 1b", "2a 2b", "3a 3b"]


def test_a_given_model_is_never_replaced_even_if_another_catalogue_taught_it(teacher):
    add(teacher, "1a", "2a", "3a", "4a", folder="other")
    other = CatalogueStore(Path("other"))
    add(teacher, "1a", verifier=other.verifier(other.state().model))

    result = add(teacher, *(f"{animal}b" for animal in range(1, 8)))

    assert teacher.lessons == [4]
    assert not result.summary.self_taught


def test_a_lost_self_taught_model_is_learned_again(teacher):
    add(teacher, "1a", "2a", "3a", "4a")
    catalogue = CatalogueStore(Path("cat"))
    catalogue.model_file(catalogue.state().model.key).unlink()

    add(teacher)

    assert catalogue.has_model(catalogue.state().model)


def test_a_review_learns_in_the_background_and_goes_on_with_the_new_model(teacher):
    add(None, "1a", "1b", "2a", "2b")
    app = create_review(Catalogue(CatalogueStore(Path("cat")), teacher), "me")
    client = TestClient(app, "http://localhost")

    assert client.get("/progress").json()["learning"]
    app.state.learning.finish()
    progress = client.get("/progress").json()

    assert (progress["learning"], progress["unsearched"], progress["budget_holds"]) == (False, 0, True)
    assert sorted(individuals("cat").values()) == ["1a 1b", "2a 2b"]


def test_a_failure_to_learn_is_shown_once_and_the_review_goes_on():
    attempts = []

    def failing(catalogue):
        attempts.append(catalogue)
        raise resight.InputError("The disk is full.")

    add(None, "1a", "1b", "2a", "2b")
    app = create_review(Catalogue(CatalogueStore(Path("cat")), failing), "me")
    client = TestClient(app, "http://localhost")
    client.get("/progress")
    app.state.learning.finish()

    progress = client.get("/progress").json()

    assert progress["learning_problem"] == "The disk is full."
    assert progress["question"]
    assert len(attempts) == 1


def test_named_animals_that_are_too_few_to_train_on_leave_a_model_that_ranks(cli):
    table = survey("photos/t.csv", "1a", "1b", "2a", "2b", identity=["x", "x", "y", "y"])

    result = cli("identify", table, "--catalogue", "cat", "--workers", 1, "--json").json

    assert result["model_version"] == "a self-taught model (4 photos, 2 confirmed animals)"
    assert not result["budget_holds"]
