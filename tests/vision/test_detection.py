"""The detector's steps that need no network. Those that do are in tests/slow/test_detector.py."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save, stand_ins, texture

import resight
from resight.data.annotation import Annotation
from resight.data.formats.detections import DetectedAnimal, as_document
from resight.data.formats.megadetector import with_animals
from resight.data.photos import open_photo
from resight.data.reading import read_data
from resight.runtime.cache import Cache
from resight.vision.detection.boxes import Candidates, one_per_animal
from resight.vision.detection.classes import COCO_ANIMALS, animal_classes
from resight.vision.detection.usability import reason_to_set_aside

BODY = (0.2, 0.2, 0.6, 0.6)
HEAD = (0.5, 0.2, 0.6, 0.3)
NEIGHBOUR = (0.5, 0.3, 0.9, 0.7)
SPECK = (0.9, 0.1, 0.92, 0.12)


def look(*candidates):
    """The candidates of one look, from pairs of a box and its confidence."""
    boxes = np.reshape([box for box, _ in candidates], (-1, 4))
    return Candidates(boxes, np.array([confidence for _, confidence in candidates]))


@pytest.mark.parametrize(
    ("other", "confidence", "is_kept"),
    [
        (BODY, 0.97, False),
        (HEAD, 0.8, False),
        (HEAD, 0.97, True),  # a foal in front of its mother
        (NEIGHBOUR, 0.8, True),
        (NEIGHBOUR, 0.3, False),
        (SPECK, 1.0, False),
    ],
)
def test_a_second_box_stays_only_if_it_is_another_animal(other, confidence, is_kept):
    found = one_per_animal([look((other, confidence), (BODY, 0.99))], min_confidence=0.2)

    np.testing.assert_allclose(found.boxes, [BODY, other] if is_kept else [BODY])


@pytest.mark.parametrize("alone", [(SPECK, 0.9), (BODY, 0.3)])
def test_a_speck_or_a_weak_box_counts_if_it_is_alone(alone):
    assert list(one_per_animal([look(alone)], min_confidence=0.2).confidences) == [alone[1]]


def test_two_looks_average_their_boxes_and_confidences():
    first = look((BODY, 0.5), ((0.7, 0.7, 1, 1), 0.35))
    second = look(((0.24, 0.2, 0.64, 0.6), 0.5))

    found = one_per_animal([first, second], min_confidence=0.2)

    np.testing.assert_allclose(found.boxes, [(0.22, 0.2, 0.62, 0.6)])
    assert list(found.confidences) == [0.5]


def test_no_candidates_or_flat_ones_give_no_animal():
    assert one_per_animal([look()], 0).boxes.shape == (0, 4)
    assert one_per_animal([look(((1, 0.2, 1, 0.6), 0.9))], 0).boxes.shape == (0, 4)


def test_the_animal_classes_are_cocos_or_else_all_but_people_and_vehicles():
    coco = dict(enumerate(["kite", *sorted(COCO_ANIMALS), "teddy bear"]))

    assert animal_classes(coco) == list(range(1, 11))
    assert animal_classes({0: "Person", 1: "lion", 2: "zebra", 3: "vehicle"}) == [1, 2]
    with pytest.raises(ValueError, match="none of its classes"):
        animal_classes({0: "person"})


@pytest.mark.parametrize(
    ("box", "blur", "reason"),
    [
        ((100, 50, 200, 150), (1, 1), ""),
        ((0, 0, 600, 400), (1, 1), ""),  # a tight crop touches every edge
        ((0, 50, 200, 150), (1, 1), ""),  # most of an animal at the edge
        ((100, 345, 130, 55), (1, 1), ""),  # all of one that walks along the bottom
        ((100, 50, 70, 40), (1, 1), "too small"),
        ((540, 50, 60, 200), (1, 1), "cut off"),
        ((100, 0, 300, 40), (1, 1), "cut off"),
        ((100, 50, 200, 150), (3, 3), ""),
        ((100, 50, 200, 150), (41, 41), "blurred"),
        ((100, 50, 200, 150), (41, 1), "blurred"),
    ],
)
def test_only_a_hopeless_animal_is_set_aside(box, blur, reason):
    crisp_coat = np.where(texture(0, (400, 600)) < 128, 40, 210).astype(np.uint8)
    pixels = cv2.GaussianBlur(crisp_coat, blur, 0)
    photo = open_photo(save(Path("p.png"), pixels))

    assert reason_to_set_aside(Annotation(photo, box), Cache()) == reason


def test_a_name_goes_to_the_only_animal_that_can_be_identified_and_the_others_are_listed():
    stand_ins("a.png", "b.png", "c.png")
    Path("table.csv").write_text("path,identity,Set aside\na.png,Al,\nb.png,Bo,\nc.png,Cy,no\n")
    whole = DetectedAnimal([0.25, 0, 0.5, 1], 0.9)
    tail = DetectedAnimal([0, 0, 0.1, 1], 0.8, set_aside="cut off")
    animals = {"a.png": [whole, tail], "b.png": [tail], "c.png": [tail]}

    dataset = read_data("table.csv", lambda listing, _: with_animals(listing, animals, "detector"))

    assert dataset.table[["image_id", "identity", "bbox"]].to_numpy().tolist() == [
        ["a.png", "Al", (100, 0, 200, 300)],
        ["c.png", "Cy", (0, 0, 40, 300)],  # a person has restored it
    ]
    assert dataset.set_aside[["image_id", "identity", "set_aside"]].to_numpy().tolist() == [
        ["a.png#2", None, "cut off"],
        ["b.png", "Bo", "cut off"],
    ]


def test_the_written_boxes_are_read_as_megadetectors_are():
    stand_ins("in/a.png", "in/b.png", "in/c.png")
    animals = {"a.png": [DetectedAnimal([0, 0, 0.1, 1], 0.1, set_aside="cut off")], "b.png": []}
    Path("boxes.json").write_text(json.dumps(as_document(animals, {"c.png": "is empty"}, "ours", 0.1)))

    assert list(resight.read_annotations("in", boxes="boxes.json")["bbox"]) == [(0, 0, 40, 300), None, None]


@pytest.mark.parametrize("words", ["detect in -o boxes.json", "check in --boxes auto"])
def test_without_pytorch_the_message_gives_both_ways_to_get_boxes(cli, monkeypatch, words):
    stand_ins("in/a.png")
    monkeypatch.setitem(sys.modules, "torch", None)

    done = cli(*words.split())

    assert done.code == 2
    assert "[deep]" in done.err
    assert "MegaDetector" in done.err
    assert not Path("boxes.json").exists()


def test_photos_that_have_boxes_need_no_detector(monkeypatch):
    stand_ins("a.png")
    Path("table.csv").write_text("path,bbox\na.png,1 2 30 40\n")
    monkeypatch.setitem(sys.modules, "torch", None)

    assert list(resight.read_annotations("table.csv", boxes="auto")["bbox"]) == [(1, 2, 30, 40)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("detect nowhere -o boxes.json", "nowhere was not found"),
        ("detect empty -o boxes.json", "empty has no photos"),
        ("detect broken.jpg -o boxes.json", "broken.jpg is not a photo"),
        ("detect a.png -o boxes.json --confidence 20", "from 0 to 1"),
        ("verify a.png a.png --detector other", "only with --boxes auto"),
    ],
)
def test_bad_input_is_named_before_any_download(cli, words, cause):
    stand_ins("a.png")
    Path("empty").mkdir()
    Path("broken.jpg").write_text("text")

    done = cli(*words.split())

    assert done.code == 2
    assert cause in done.err
