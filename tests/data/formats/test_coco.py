from datetime import UTC, datetime
from pathlib import Path

import pytest
from format_examples import COCO, read_as, rows, write
from helpers import stand_ins

from resight.data.reading import read_data
from resight.training.labels import read_population


@pytest.fixture
def export():
    """The COCO file of an export in which a training photo and a test photo have the same name."""
    stand_ins("export/images/train2020/a.png", "export/images/train2020/b.png", "export/images/test2020/a.png")
    return write("export/annotations/instances_train2020.json", COCO)


def test_wbias_annotations_and_reviews_are_read(export):
    dataset = read_as("coco", export)

    assert rows(dataset, "image_id", "identity", "bbox", "theta", "viewpoint", "species", "latitude", "time") == [
        ("7", "007", (-3, 20.5, 100, 50), 0.5, "upright", "zebra", -1, datetime(2015, 3, 1, 14, 53, 46)),
        ("8", None, (0, 0, 90, 50), None, None, "zebra", None, None),
        ("9", None, (200, 0, 90, 50), None, None, "giraffe", None, None),
    ]
    assert dataset.reviews.to_numpy().tolist() == [["7", "8", "positive", None], ["8", "9", "negative", None]]


def test_a_positive_review_joins_two_annotations_into_one_animal(export):
    population = read_population(read_as("coco", "export"), [], 1)

    animal = dict(zip(population.ids, population.animal, strict=True))
    assert animal["7"] == animal["8"] != animal["9"]


def test_check_writes_the_reviews_as_a_pair_file(export, cli):
    result = cli("check", export, "-o", "out.csv", "--json")

    assert result.json["written"] == ["out.csv", "out.pairs.csv"]
    pairs = read_data("out.csv").pairs(Path("out.pairs.csv"), labelled=True)
    assert pairs.equals(read_data(export).reviews)


def test_a_photo_that_was_resized_since_the_export_is_noted(export):
    stand_ins("export/images/train2020/a.png", size=(200, 150))

    dataset = read_as("coco", export)

    assert any("not of the size" in note for note in dataset.notes)


def test_wildbooks_individual_numbers_tell_namesakes_apart():
    stand_ins("coco/images/a.png")
    names_and_numbers = [("Bo", [0]), ("Bo", [0]), ("Bo", [1]), ("Al", [2]), (None, [])]
    document = {
        "info": {"individual_id_mapping": {}},
        "images": [{"id": 1, "file_name": "a.png", "date_captured": "2024-05-31T10:00:00Z", "gps_lat_captured": None}],
        "annotations": [
            {"id": index, "image_id": 1, "name": name, "individual_ids": numbers, "encounter_id": f"e{index}"}
            for index, (name, numbers) in enumerate(names_and_numbers)
        ],
    }

    dataset = read_as("coco", write("coco/annotations/instances.json", document))

    assert list(dataset.table["identity"]) == ["Bo (0)", "Bo (0)", "Bo (1)", "Al", None]
    assert rows(dataset, "encounter", "time")[0] == ("e0", datetime(2024, 5, 31, 10, tzinfo=UTC))


def test_a_box_may_have_its_numbers_in_quotes():
    stand_ins("a.png")
    document = {
        "images": [{"id": "1", "file_name": "a.png"}],
        "annotations": [{"id": "7", "image_id": "1", "bbox": ["3", "20.5", "100", "50"]}],
    }

    dataset = read_as("coco", write("coco.json", document))

    assert rows(dataset, "bbox") == [((3, 20.5, 100, 50),)]
