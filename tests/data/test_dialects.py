"""What other tools mean by their columns: Wildbook, COCO, MegaDetector, EcoAssist and wildlife-datasets."""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import stand_ins
from hypothesis import given, settings
from hypothesis import strategies as st

from resight import read_annotations
from resight.data.cells import parse_box, parse_spine
from resight.data.reading import read_data
from resight.data.table import write_annotations


@pytest.fixture(autouse=True)
def photos():
    stand_ins("a.png", "b.png", "c.png", "d.png")


def read_dataset(content, **options):
    """Read text or a JSON object as a file, and check that its clean table reads back the same."""
    Path("data").write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    dataset = read_data("data", **options).report_or_raise()
    write_annotations(dataset.table, Path("clean.csv"))
    pd.testing.assert_frame_equal(read_annotations("clean.csv"), dataset.table)
    return dataset


def read_wildbook(headers, *lines):
    """Read a Wildbook export. `headers` are separated by spaces, and leave out the prefix `Encounter.`."""
    full_headers = [name if name.startswith("Annotation") else f"Encounter.{name}" for name in headers.split()]
    return read_dataset("\n".join([",".join(full_headers), *lines]))


def values(dataset, *columns):
    """A tuple of these columns for each row."""
    return [tuple(row) for row in dataset.table[list(columns)].to_numpy()]


def has_note(dataset, start):
    """Whether one of the notes starts so."""
    return any(note.startswith(start) for note in dataset.notes)


# Wildbook


def test_wildbooks_padded_milliseconds_count_only_where_no_year_is_given():
    dataset = read_wildbook(
        "mediaAsset0 year month day dateInMilliseconds",
        "a.png,2019,-1,0,1546300800000",
        "b.png,2019,3,,1551398400000",
        "c.png,0,-1,0,1717165800000",
        "d.png,2019,1,1,1546300800000",
    )
    assert list(dataset.table["time"]) == [None, None, datetime(2024, 5, 31, 14, 30, tzinfo=UTC), datetime(2019, 1, 1)]
    assert has_note(dataset, "2 row(s) give only a part of their date")


def test_wildbooks_milliseconds_do_not_complete_a_year_that_has_no_month_column():
    dataset = read_wildbook("mediaAsset0 year dateInMilliseconds", "a.png,2019,1546300800000")
    assert list(dataset.table["time"]) == [None]


def test_a_name_in_two_species_is_two_animals_and_a_vaguer_species_agrees():
    dataset = read_wildbook(
        "mediaAsset0 individualID genus specificEpithet",
        "a.png,F01,Panthera,pardus",
        "b.png,F01,Acinonyx,jubatus",
        "c.png,F01,panthera,",
        "d.png,F01,,",
        "a.png,M02,Panthera,pardus",
        "b.png,M02,,",
        "c.png,M02,panthera,Pardus fusca",
    )
    leopard = "F01 (Panthera pardus)"
    assert list(dataset.table["identity"]) == [leopard, "F01 (Acinonyx jubatus)", leopard, None, "M02", "M02", "M02"]
    assert has_note(dataset, "1 name(s) are used with several species")
    assert has_note(dataset, "1 row(s) do not say which animal")


def test_a_photo_named_twice_in_a_wildbook_row_is_one_annotation():
    dataset = read_wildbook(
        "mediaAsset0 mediaAsset1 mediaAsset1.keywords mediaAsset2", "a.png,A.PNG,Left,b.png", "c.png,c.png,,"
    )
    assert values(dataset, "image_id", "viewpoint") == [("a.png", "left"), ("b.png", None), ("c.png", None)]
    assert has_note(dataset, "2 photo(s) are named again")


def test_of_a_photos_boxes_in_one_row_the_one_to_match_against_is_kept():
    dataset = read_wildbook(
        "mediaAsset0 Annotation0.bbox Annotation0.theta Annotation0.MatchAgainst "
        "mediaAsset1 Annotation1.bbox Annotation1.MatchAgainst",
        "a.png,0 0 400 300,0.5,false,a.png,10 20 30 40,true",
    )
    assert values(dataset, "bbox", "theta") == [((10, 20, 30, 40), None)]


@pytest.mark.parametrize(
    ("headers", "cells", "viewpoints"),
    [
        ("keyword0", "Left", ["left", None]),
        ("keyword0 keyword1", "Left,Right Side", ["left", "right"]),
        ("keyword1 keyword2", "scar,Right", [None, "right"]),
        ("keyword00 keyword01", "L,R", ["left", "right"]),
        ("mediaAsset0.viewpoint mediaAsset1.Viewpoint", "left,front right", ["left", "frontright"]),
        ("mediaAsset0.viewpoint keyword0 mediaAsset1.flank", "left,Right,Right", ["left", "right"]),
        ("keyword0 mediaAsset0.keywords", "Left,Right", [None, None]),
    ],
)
def test_wildbooks_keywords_give_each_photo_its_viewpoint(headers, cells, viewpoints):
    dataset = read_wildbook(f"mediaAsset0 mediaAsset1 {headers}", f"a.png,b.png,{cells}")
    assert list(dataset.table["viewpoint"]) == viewpoints
    sides_conflict = viewpoints == [None, None]
    assert has_note(dataset, "1 photo(s) have keywords for several sides") == sides_conflict


# Species and parts


def coco(*annotations):
    """A COCO document. Each annotation is given as a name and a category, and is on a photo of its own."""
    return {
        "categories": [{"id": name, "name": name} for name in {category for _, category in annotations}],
        "images": [{"id": number, "file_name": f"{name}.png"} for number, name in enumerate("abcd")],
        "annotations": [
            {"id": number, "image_id": number, "name": name, "category_id": category}
            for number, (name, category) in enumerate(annotations)
        ],
    }


def test_a_coco_category_with_a_plus_is_a_part_of_the_same_animal():
    document = coco(("T1", "turtle_green"), ("T1", "turtle_green+head"))
    dataset = read_dataset(document)
    assert values(dataset, "identity", "species", "part") == [
        ("T1", "turtle_green", "body"),
        ("T1", "turtle_green", "head"),
    ]
    assert "--where part=head" in dataset.notes[0]
    assert has_note(dataset, "2 photo(s) have no annotation")
    assert values(read_dataset(document, where={"part": "head"}), "image_id") == [("1",)]


@pytest.mark.parametrize(
    "content",
    [
        coco(("F01", "leopard"), ("F01", "leopard+head"), ("F01", "cheetah")),
        "image_id,identity,path,species\n1,F01,a.png,leopard\n2,F01,b.png,leopard+head\n3,F01,c.png,cheetah",
        "name,species,file_name,theta,x,y,w,h\n"
        "F01,leopard,a.png,0,0,0,9,9\nF01,leopard+head,b.png,0,0,0,9,9\nF01,cheetah,c.png,0,0,0,9,9",
    ],
    ids=["coco", "wildlife-datasets", "miewid"],
)
def test_species_separate_names_and_parts_do_not(content):
    assert list(read_dataset(content).table["identity"]) == ["F01 (leopard)", "F01 (leopard)", "F01 (cheetah)"]


# Boxes in other tools' tables


def test_ecoassists_table_gives_the_time_of_capture_the_box_and_the_species():
    dataset = read_dataset(
        "absolute_path,relative_path,data_type,label,bbox_left,bbox_top,bbox_right,bbox_bottom,"
        "file_height,file_width,DateTimeOriginal,DateTime\n"
        "D:/x,a.png,img,tiger,10,20,110,70,300,400,31/05/2024 14:30:00,30/06/2024 09:00:00\n"
        "D:/x,b.png,img,animal,10,20,110,70,300,400,NA,30/06/2024 09:00:00\n"
        "D:/x,b.png,img,person,10,20,110,70,300,400,NA,30/06/2024 09:00:00"
    )
    assert values(dataset, "time", "bbox", "species") == [
        (datetime(2024, 5, 31, 14, 30), (10, 20, 100, 50), "tiger"),
        (None, (10, 20, 100, 50), None),
    ]
    assert has_note(dataset, "1 detection(s) are of people")


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("left,top,right,bottom", "10,20,110,70"),
        ("bbox_xmin,bbox_ymin,bbox_xmax,bbox_ymax", "10,20,110,70"),
        ("width,height,box_x1,box_y1,box_x2,box_y2", "400,300,10,20,110,70"),
        ("bbox_left,bbox_top,bbox_width,bbox_height", "10,20,100,50"),
        ("bbox_x,bbox_y,bbox_width,bbox_height", "10,20,100,50"),
    ],
)
def test_a_box_is_read_from_four_columns(headers, cells):
    assert values(read_dataset(f"file,{headers}\na.png,{cells}"), "bbox") == [((10, 20, 100, 50),)]


def test_ndd20s_orientation_is_no_viewpoint_and_its_outline_gives_the_box():
    outline = np.array([10.0, 20, 110, 25, 60, 70] * 20)
    nested = [outline.tolist()]
    cut_short = np.tile(outline, 10)  # NumPy prints only the ends of so long an array
    too_few_points = np.array([1.0, 2, 3, 4])
    outlines = [outline, nested, cut_short, too_few_points]
    table = pd.DataFrame({"image_id": range(4), "identity": 1, "path": [f"{name}.png" for name in "abcd"]})
    text = table.assign(orientation=["above", "below"] * 2, segmentation=outlines).to_csv(index=False)
    dataset = read_dataset(text)
    assert values(dataset, "viewpoint", "bbox") == [(None, (10, 20, 100, 50))] * 2 + [(None, None)] * 2
    assert has_note(dataset, "4 row(s) have the orientation above or below")
    assert has_note(dataset, "2 row(s) have no box, and a segmentation")
    assert len(read_dataset(text, where={"orientation": "below"}).table) == 2


def test_an_orientation_that_also_names_a_side_is_the_viewpoint():
    assert values(read_dataset("path,orientation\na.png,above\nb.png,left"), "viewpoint") == [("up",), ("left",)]


def test_a_box_outranks_an_outline():
    dataset = read_dataset("image_id,identity,path,bbox,segmentation\n1,x,a.png,1 2 30 40,[10 20 110 25 60 70]")
    assert values(dataset, "bbox") == [((1, 2, 30, 40),)]


@settings(max_examples=30, derandomize=True)
@given(
    st.lists(st.integers(2, 5000), min_size=4, max_size=4),
    st.sampled_from([np.int64, np.int32, np.uint16, np.float32, np.float64]),
    st.sampled_from([list, tuple, np.array]),
    st.sampled_from([str, repr]),
)
def test_a_box_is_read_however_numpy_prints_it(numbers, number_type, container, printed):
    box = container([number_type(number) for number in numbers])
    assert parse_box(printed(box)) == tuple(numbers)


def test_a_spine_is_read_as_numpy_prints_its_numbers():
    assert parse_spine(str([[np.int64(2), np.float64(5.5)], [np.int64(18), np.int64(5)]])) == ((2, 5.5), (18, 5))


# MegaDetector's classifications

TIGER = "0"
CHITAL = "1"
ANY_ANIMAL = "2"


def detected(file, *classifications):
    """A photo in MegaDetector's output, with a detection for each list of classes and their confidences."""
    detections = [
        {"category": "1", "conf": 0.9, "bbox": [0.5 * position, 0, 0.5, 1], "classifications": classes}
        for position, classes in enumerate(classifications)
    ]
    return {"file": file, "detections": detections}


CLASSIFIED = {
    "info": {"format_version": "1.6", "classifier_metadata": {"typical_classification_threshold": 0.5}},
    "classification_categories": {TIGER: "tiger", CHITAL: "chital", ANY_ANIMAL: "animal"},
    "images": [
        detected("a.png", [(TIGER, 0.9), (CHITAL, 0.1)]),
        detected("b.png", [(CHITAL, 0.8)], [(TIGER, 0.7)]),
        detected("c.png", [(TIGER, 0.3)]),
        detected("d.png", [(ANY_ANIMAL, 0.9)], None),
    ],
}


def test_megadetectors_classifications_are_the_species():
    dataset = read_dataset(CLASSIFIED)
    assert list(dataset.table["species"]) == ["tiger", "chital", "tiger", None, None, None]
    assert has_note(dataset, "3 detection(s) in data were not classified")
    assert values(read_dataset(CLASSIFIED, where={"species": "tiger"}), "image_id") == [("a.png",), ("b.png#2",)]


def test_classifications_come_with_the_boxes_where_the_table_cannot_tell():
    Path("md.json").write_text(json.dumps(CLASSIFIED))
    tigers = read_annotations(".", boxes="md.json", where={"species": "tiger"})
    assert list(tigers["bbox"]) == [(0, 0, 200, 300), (200, 0, 200, 300)]
    dataset = read_dataset("path,species\na.png,Bengal tiger\nb.png,Bengal tiger\nc.png,leopard", boxes="md.json")
    assert list(dataset.table["species"]) == ["Bengal tiger", "chital", "tiger", "leopard"]
