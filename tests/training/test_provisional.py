"""Finding animals without labels. Each animal of a `survey` is a texture of its own."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import save, survey, texture
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight.data.reading import read_data
from resight.runtime.cache import Cache
from resight.runtime.workers import computing
from resight.training.labels import population_of
from resight.training.provisional import MAX_RAISE, find_animals, match_threshold
from resight.training.provisional_animals import ProvisionalAnimals, pairs_within, sighting_codes
from resight.training.split import labels_suffice
from resight.vision.description import Extractor

WANTED = Extractor("auto", chip_size=160, keypoints=200, pose="box")


def everyone(*rows, pairs=(), **columns):
    """Return the data set of a survey, and its population with each row alone."""
    dataset = read_data(survey("photos/t.csv", *rows, **columns))
    labels = [pd.DataFrame(pairs, columns=["a", "b", "label", "photobomb"], dtype=object)] if pairs else []
    return dataset, population_of(dataset, labels, 1.0, {row: code for code, row in enumerate(rows)})


def groups(population, animal):
    return sorted(" ".join(sorted(ids)) for _, ids in pd.Series(population.ids).groupby(animal))


def test_what_is_known_is_never_overruled_whatever_the_order_of_the_matches():
    rows = ["1a", "1b", "2a", "3a", "4a", "5a", "6a", "7a"]
    _, population = everyone(
        *rows,
        identity=["x", "x", "y", *[""] * 5],
        species=[*[""] * 6, "newt", "toad"],
        pairs=[("3a", "4a", "negative", None)],
    )
    place = dict(zip(population.ids, itertools.count()))

    @settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
    @given(st.permutations(list(itertools.combinations(range(len(rows)), 2))))
    def check(matches):
        animals = ProvisionalAnimals(population)
        joins = animals.join(matches)
        animal = {row: animals.animal[place[row]] for row in rows}
        assert animal["1a"] == animal["1b"] != animal["2a"]
        assert animal["3a"] != animal["4a"]
        assert animal["6a"] != animal["7a"]
        assert joins == 7 - len(set(animal.values())) >= 3

    check()


def test_two_boxes_of_one_photo_are_two_animals():
    save(Path("p.png"), texture(0))
    boxes = ["[0,0,150,200]", "[200,0,150,200]"]
    pd.DataFrame({"image_id": ["a", "b"], "path": "p.png", "bbox": boxes}).to_csv("t.csv", index=False)
    population = population_of(read_data(Path("t.csv")), [], 1.0, {"a": 0, "b": 1})

    assert ProvisionalAnimals(population).join([(0, 1)]) == 0


def test_encounters_and_bursts_join_photos_but_dates_alone_do_not():
    times = ["2024-05-01 10:00:00", "2024-05-01 10:02:00", "2024-05-01 10:30:00", "2024-05-02", "2024-05-02", "", ""]
    dataset, population = everyone(
        "1a", "1b", "2a", "3a", "4a", "5a", "5b", station="s", time=times, encounter=[*[""] * 5, "e", "e"]
    )
    animals = ProvisionalAnimals(population)

    animals.join(pairs_within(sighting_codes(dataset.table.set_index("image_id").loc[population.ids], population)))

    assert groups(population, animals.animal) == ["1a 1b", "2a", "3a", "4a", "5a 5b"]


def test_lower_ranks_raise_the_threshold_but_one_common_animal_cannot_raise_it_far():
    mirrors = np.linspace(0.2, 1, 48)
    by_mirrors = match_threshold(mirrors, np.zeros(0))

    assert by_mirrors > 2 * mirrors.max()
    assert match_threshold(mirrors, np.full(9, 0.01)) == by_mirrors
    assert match_threshold(mirrors, np.full(9, 0.3)) > by_mirrors
    assert match_threshold(mirrors, np.full(9, 40.0)) == MAX_RAISE * by_mirrors


@pytest.mark.parametrize(("named", "suffices"), [(8, True), (6, True), (5, False), (0, False)])
def test_labels_suffice_while_few_photos_lack_one(named, suffices):
    rows = [f"{animal}{shot}" for animal in range(4) for shot in "ab"]
    identities = [row[0] if place < named else "" for place, row in enumerate(rows)]
    dataset = read_data(survey("t.csv", *rows, identity=identities))

    assert labels_suffice(population_of(dataset, [], 1.0)) == suffices


@pytest.mark.parametrize(("quarter_turns", "orientation"), [(0, "upright"), (1, "any")])
@pytest.mark.slow
def test_the_animals_and_their_orientation_are_found_from_the_photos_alone(quarter_turns, orientation):
    rows = [f"{animal}{shot}" for animal in range(8) for shot in "ad"] + ["8a", "9a"]
    survey("t.csv", *rows)
    for animal in range(8):
        save(Path(f"{animal}d.png"), np.rot90(texture(animal, (200, 300))[:, 40:290], quarter_turns))

    with computing(workers=1):
        found = find_animals(read_data(Path("t.csv")), [], 1.0, WANTED, Cache.default())

    assert found.extractor.orientation == orientation
    assert groups(found.population, found.population.animal) == [*(f"{k}a {k}d" for k in range(8)), "8a", "9a"]
    assert found.population.provisional


@pytest.mark.parametrize("rows", [["1a"], ["1a", "1b"]])
def test_too_few_photos_give_a_clear_error(cli, rows):
    done = cli("train", survey("photos/t.csv", *rows), "features.keypoints=100", "compute.workers=1")

    assert done.code == 2
    assert "Too little to train on" in done.err
    assert "resight identify" in done.err
