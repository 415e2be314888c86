"""`resight.open_catalogue`, and the searches that look beyond near copies. The photo "3b" is the second of animal 3."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import individuals, save, survey, texture
from PIL import Image

import resight
from resight.catalogue import searching
from resight.catalogue.searcher import Depth
from resight.runtime.workers import computing


@pytest.fixture(autouse=True)
def in_one_process():
    with computing(workers=1):
        yield


@pytest.fixture
def catalogue():
    return resight.open_catalogue("cat")


@pytest.fixture
def add(catalogue, linking):
    """Adds a `survey` of these rows, and returns their listing."""

    def run(*rows, model=linking, **columns):
        return catalogue.add(survey("photos/t.csv", *rows, **columns), model=resight.load(model))

    return run


def review(catalogue):
    """Answer every question from the image ids, and return the questions' kinds."""
    kinds = []
    while question := catalogue.next_question(by="Jo"):
        same = next((each for each in question.candidates if each[0] == question.subject[0]), None)
        catalogue.answer(question, same=same, by="Jo")
        kinds.append(question.kind)
    return kinds


def test_a_program_reviews_a_catalogue_and_puts_it_right(catalogue, add, stored):
    assert list(add("1a", "1b", "2a", "3a", model=stored)["status"]) == ["review"] * 4
    assert set(review(catalogue)) == {"placing"}
    table = catalogue.table()
    assert list(table["image_id"]) == ["1a", "1b", "2a", "3a"]
    assert list(pd.factorize(table["individual"])[0]) == [0, 0, 1, 2]

    catalogue.rename("1b", "Ada")
    assert catalogue.merge(table["individual"][2], "Ada", by="Mo") == "Ada"
    assert individuals("cat")["Ada"] == "1a 1b 2a"
    catalogue.split("1a", by="Jo")
    assert individuals("cat")["Ada"] == "1b 2a"
    catalogue.undo()
    catalogue.undo(by="Mo")
    assert individuals("cat")["Ada"] == "1a 1b"
    assert len(individuals("cat")) == 3


def test_mistakes_are_named_and_change_nothing(catalogue, add, stored):
    with pytest.raises(resight.InputError, match="no catalogue in"):
        catalogue.table()
    add("1a", "1b", "2a", model=stored)
    question = catalogue.next_question()
    catalogue.answer(question, same=question.candidates[0])
    before = Path("cat/catalogue.db").read_bytes()
    for mistake, cause in [
        (lambda: catalogue.answer(question, same="9z"), "not among"),
        (lambda: catalogue.answer(question, same=None), "changed meanwhile"),
        (lambda: catalogue.merge("1a", "1b"), "one animal already"),
        (lambda: catalogue.merge("1a", "Nobody"), "No individual is called"),
        (lambda: catalogue.split(["1a", "2a"]), "some of one animal's photos"),
        (lambda: catalogue.split([]), "image ids"),
        (lambda: catalogue.undo(by="Stranger"), "nothing to undo"),
        (lambda: resight.open_catalogue("photos"), "other things"),
    ]:
        with pytest.raises(resight.InputError, match=cause):
            mistake()
    assert Path("cat/catalogue.db").read_bytes() == before


def test_two_reviewers_get_questions_on_different_animals(catalogue, add, stored):
    add("1a", "1b", "2a", "2b", model=stored)
    first = catalogue.next_question(by="Jo")
    second = catalogue.next_question(by="Mo")

    assert first.subject[0] != second.subject[0]
    assert catalogue.next_question(by="Jo") == first
    catalogue.answer(first, same=first.candidates[0], by="Jo")
    catalogue.answer(second, same=second.candidates[0], by="Mo")
    assert len(catalogue.store.state().animals) == 2


def test_a_wrong_merge_is_verified_asked_about_and_warned_of(catalogue, add, cli):
    add("1a", "1b", "2a", "2b", time=["2024-05-01", "2024-06-01"] * 2)
    catalogue.merge("1a", "2a")
    question = catalogue.next_question()
    written = cli("histories", "cat", "--occasion", "month", "-o", "h.inp")

    assert (question.kind, {question.subject, *question.candidates}) == ("second_look", {"1b", "2b"})
    assert written.code == 0
    assert "1 on answers or links that other photos contradict" in written.out
    assert "counted twice" in written.out
    catalogue.answer(question, same=None)
    assert individuals("cat") == {"R-0001": "1a 1b", "R-0002": "2a 2b"}


def test_a_neighbours_names_join_at_once_and_are_questioned(catalogue, add):
    add("1a", "1b", "2a", identity=["Ada", "Ada", "Bo"])
    add("3a", "3b", "2b", identity=["Ada", "Ada", "Cy"])
    assert individuals("cat") == {"Ada": "1a 1b 3a 3b", "Bo": "2a", "Cy": "2b"}
    assert review(catalogue) == ["name_claim"] * 2
    assert individuals("cat") == {"Ada": "1a 1b", "Bo": "2a 2b", "R-0001": "3a 3b"}


@pytest.mark.slow
def test_near_copies_do_not_hide_the_animal_that_they_show(catalogue, add):
    add("1f", "2a", "3a", identity=["Ada", "Bo", "Cy"])
    Path("frames").mkdir()
    rng = np.random.default_rng(0)
    for frame in range(25):
        top, left = frame % 5, frame // 5
        noisy = texture(1, (200, 300))[top : top + 190, left : left + 240] + rng.normal(0, 2, (190, 240))
        save(f"frames/{frame}.png", noisy.clip(0, 255).astype(np.uint8))

    assert set(catalogue.add("frames")["individual"]) == {"Ada"}


def test_what_a_first_search_missed_is_found_by_looking_again(catalogue, add, monkeypatch):
    add("1a", "2a")
    monkeypatch.setattr(searching, "Depth", lambda: Depth(verified=0))
    add("1b")

    assert review(catalogue) == ["merging"]
    assert individuals("cat") == {"R-0001": "1a 1b", "R-0002": "2a"}


@pytest.mark.parametrize("has_budget", [True, False])
def test_a_resized_copy_is_known_for_one_and_is_no_sighting(catalogue, add, cli, stored, linking, has_budget):
    model = linking if has_budget else stored
    add("1a", "1b", identity=["Ada", "Ada"], time=["2024-05-01", "2024-06-01"], model=model)
    Image.open("photos/1a.png").resize((200, 160), Image.Resampling.LANCZOS).save("small.jpg", quality=70)
    Path("t.csv").write_text("path,time\nsmall.jpg,2024-07-01")

    added = cli("identify", "t.csv", "--catalogue", "cat", "--workers", 1)
    cli("histories", "cat", "--occasion", "month", "-o", "h.csv")

    assert "'small.jpg' are copies" in added.out
    assert individuals("cat") == {"Ada": "1a 1b small.jpg"}
    assert list(pd.read_csv("h.csv", dtype=str)["ch"]) == ["11"]


def test_two_species_that_were_merged_by_mistake_get_a_second_look(identify):
    identify("1a", "2a", species=["lynx", "puma"])
    catalogue = resight.open_catalogue("cat")

    catalogue.merge("1a", "2a")

    assert catalogue.next_question().kind == "second_look"
