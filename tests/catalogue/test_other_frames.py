"""A catalogue keeps scenery out of a new model's descriptions, by the other frames of each station."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from helpers import bend, individuals, save, texture

import resight
from resight.catalogue.other_frames import FramedAnnotations
from resight.catalogue.store import CatalogueStore

ROCKS = texture(100, (180, 240))


@pytest.fixture
def new_model(linking):
    """The file of the stored model, with the setting that training now turns on."""
    model = resight.load(linking).model
    features = replace(model.features, extractor=replace(model.features.extractor, background=True))
    resight.Verifier(replace(model, features=features)).save("new.resight")
    return "new.resight"


def card(animal_by_day):
    """Write a frame of station A for each day, of that animal or else set aside as empty, and return their table."""
    rows = []
    for day, animal in animal_by_day.items():
        pixels = ROCKS - ROCKS // (10 + day)
        if animal:
            pixels[40:140, 20 + 9 * day : 150 + 9 * day] = bend(texture(animal, (100, 130)), reach=5 * day)
        save(Path(f"{day}.png"), pixels)
        rows.append((f"day{day}", f"{day}.png", "A", f"2024-05-0{day} 12:00", "" if animal else "empty"))
    pd.DataFrame(rows, columns=["image_id", "path", "station", "time", "set_aside"]).to_csv("card.csv", index=False)
    return "card.csv"


def add(cli, table, model):
    assert cli("identify", table, "--model", model, "--catalogue", "cat", "--workers", 1).code == 0
    return CatalogueStore(Path("cat"))


def framed(catalogue):
    state = catalogue.state()
    extractor = catalogue.verifier(state.model).model.features.extractor
    annotations = FramedAnnotations(state, extractor, catalogue.cache)
    return {entry.image_id: annotations.of(entry) for entry in state.active.values()}


def test_a_new_model_tells_animals_apart_in_whole_frames_as_cards_come_and_photos_are_lost(cli, new_model):
    catalogue = add(cli, card({1: None, 2: 1, 3: 2}), new_model)
    assert individuals("cat") == {"": "day1", "R-0001": "day2", "R-0002": "day3"}
    before = framed(catalogue)
    assert len(before["day2"].other_frames) == 2

    catalogue = add(cli, card({4: 1}), new_model)
    assert individuals("cat") == {"": "day1", "R-0001": "day2 day4", "R-0002": "day3"}
    assert framed(catalogue)["day2"] == before["day2"]

    catalogue.state().entries[3].photo.source.unlink()  # the empty frame, which was stored after the animals
    catalogue = add(cli, card({5: 2}), new_model)
    assert individuals("cat") == {"": "day1", "R-0001": "day2 day4", "R-0002": "day3 day5"}


def test_a_stored_model_gets_no_frames_and_leaves_a_match_on_scenery_to_review(cli, linking):
    catalogue = add(cli, card({1: None, 2: 1, 3: 2}), linking)
    assert not any(annotation.other_frames for annotation in framed(catalogue).values())
    assert catalogue.state().unplaced
