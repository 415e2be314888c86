import json

import pytest
from format_examples import DETECTIONS, read_as, rows, write
from helpers import stand_ins

from resight import read_annotations

#: The example's confident animals, in the pixels of a photo of 400 × 300.
ONLY_BOX = (100, 150, 200, 75)
LEFT_BOX = (0, 0, 200, 300)
RIGHT_BOX = (200, 0, 200, 300)


@pytest.fixture
def detections():
    stand_ins("in/pond/a.png", "in/pond/b.png", "in/road/a.png")
    return write("md.json", DETECTIONS)


def test_each_confident_animal_is_an_annotation_and_the_rest_is_noted(detections):
    dataset = read_as("megadetector", detections, images="in")

    assert rows(dataset, "bbox", "folder") == [(ONLY_BOX, "pond"), (LEFT_BOX, "pond"), (RIGHT_BOX, "pond")]
    assert [note.partition(",")[0] for note in dataset.notes] == [
        "2 file(s) in md.json are videos",
        "1 detection(s) in md.json are not of animals",
        "1 detection(s) in md.json have a confidence below 0.5",
        "1 photo(s) have no confident animal",
    ]


def test_the_users_confidence_outranks_the_files(detections):
    assert len(read_annotations(detections, images="in", confidence=0.2)) == 4


def test_a_name_goes_to_a_box_only_if_it_is_the_photos_only_one(detections):
    write("in/table.csv", "path,identity,encounter\npond/a.png,Al,1\npond/b.png,Bo,2\nroad/a.png,Cy,3")

    dataset = read_as("table", "in/table.csv", boxes=detections)

    assert rows(dataset, "image_id", "identity", "encounter", "bbox", "identity_in_photo") == [
        ("pond/a.png", "Al", "1", ONLY_BOX, ""),
        ("pond/b.png#1", None, None, LEFT_BOX, "Bo"),
        ("pond/b.png#2", None, None, RIGHT_BOX, "Bo"),
        ("road/a.png", "Cy", "3", None, ""),
    ]


def test_one_box_gets_neither_of_two_names_and_a_given_box_stays(detections):
    write("in/pond/table.csv", "path,identity,bbox\na.png,Al,\na.png,Di,\nb.png,Bo,1 2 30 40")

    dataset = read_as("table", "in/pond/table.csv", boxes=detections)

    assert rows(dataset, "identity", "bbox") == [(None, ONLY_BOX), ("Bo", (1, 2, 30, 40))]


def test_a_photo_does_not_get_the_box_of_its_namesake_in_another_folder():
    stand_ins("pond/a.png", "lake/a.png")
    only_pond = write("md.json", DETECTIONS | {"images": DETECTIONS["images"][:1]})

    table = read_annotations("lake", boxes=only_pond)

    assert list(table["bbox"]) == [None]


def test_the_detectors_paths_may_be_those_of_another_computer():
    stand_ins("pond/a.png", "lake/a.png")
    write("md.json", json.dumps(DETECTIONS).replace('"file": "', '"file": "D:/survey/'))

    table = read_annotations(".", boxes="md.json")

    assert list(table["bbox"]) == [None, ONLY_BOX]
