import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import newt_on_tray, save, stand_ins, texture
from PIL import Image

from resight.data.reading import read_data
from resight.evaluation.caveats import divided_animals
from resight.runtime.cache import Cache
from resight.training.labels import read_population
from resight.training.table_warnings import table_warnings


def warnings_of(dataset):
    return table_warnings(dataset.table, dataset.annotations, Cache())


def read_csv_text(text):
    Path("t.csv").write_text(text)
    return read_data("t.csv").report_or_raise()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("identity,time,lat,lon\na,x,2024-05-01 09:00,1,30\nb,x,2024-05-01 09:10,2,30", "two distant places"),
        ("identity,time,lat,lon\na,x,2024-05-01 09:00,1,30\nb,y,2024-05-01 09:10,2,30", None),
        ("identity,time,lat,lon\na,x,2024-05-01,1,30\nb,x,2024-05-01,2,30", None),
        ("identity\na,x\ncopy,x", "in training and in a catalogue: 'a.png / copy.png'"),
        ("identity\na,x\na,y", "several names: 'x / y'"),
        ("identity,bbox\na,x,0 0 9 9\na,x,50 0 9 9", "two boxes of one photo"),
        ("identity,bbox\na,x,0 0 9 9\na,y,50 0 9 9", None),
        ("identity\na,Z 12\nb,z12", "spelt in several ways"),
        ('identity\na,F1\nb,"F1, M2"', "list several animals, but count as one more animal"),
        ("time\na,2000-01-03\nb,2024-05-01", "check the camera's clock: 'a.png (2000-01-03)'"),
        ("identity,species\na,x,newt\nb,x,toad", "several species"),
        ("identity,species\na,x,newt\nb,x,Newt", None),
        ("time\na,2024-05-01 09:00\nb,2024-05-01 09:00+03:00", "no zone, though others do, and count as UTC: 'a.png'"),
    ],
)
def test_each_contradiction_gets_one_warning_and_its_innocent_twin_none(text, expected):
    """Each row of `text` starts with its photo's name, and the header leaves that column out."""
    stand_ins("a.png", "b.png")
    shutil.copy("a.png", "copy.png")
    header, *rows = text.splitlines()
    lines = [f"path,{header}", *(row.replace(",", ".png,", 1) for row in rows)]

    warnings = warnings_of(read_csv_text("\n".join(lines)))

    if expected is None:
        assert warnings == []
    else:
        assert len(warnings) == 1
        assert expected in warnings[0]


def test_a_row_whose_photo_is_lost_is_still_checked_by_its_name():
    stand_ins("a.png", "b.png")
    dataset = read_csv_text("path,identity\na.png,Z 12\nb.png,z12")

    for annotations in ({"a.png": dataset.annotations["a.png"]}, {}):
        (warning,) = table_warnings(dataset.table, annotations, Cache())
        assert "spelt in several ways" in warning


def test_whole_scenes_are_told_from_crops_and_trays():
    scene = read_data(save("scene.png", texture(0, (600, 800))))
    crop = read_data(save("crop.png", texture(0, (410, 800))))
    tray = read_data(save("tray.png", newt_on_tray(0, 0, 1)[0][:675]))

    assert "whole scenes" in warnings_of(scene)[0]
    assert warnings_of(crop) == []
    assert warnings_of(tray) == []


def test_a_copy_is_no_recapture_even_with_other_metadata():
    stand_ins("a.png", "b.png", "c.png")
    Image.open("a.png").save("copy.png", dpi=(9, 9))
    Path("pairs.csv").write_text("a,b,label\na.png,copy.png,positive")
    dataset = read_csv_text("path,identity,encounter\na.png,x,1\nb.png,x,1\ncopy.png,x,2\nc.png,x,3")

    population = read_population(dataset, [Path("pairs.csv")], 1)

    pairs = population.pairs(*np.triu_indices(4, 1))
    paired_ids = population.ids[pairs[["i", "j"]].to_numpy()]
    assert len(paired_ids) == 3
    assert all("c.png" in pair for pair in paired_ids)
    assert len(population.explicit) == 0


@pytest.mark.parametrize(
    ("sides", "sides_given", "divided"), [("LLRR", False, 1), ("LLLR", False, 0), ("LLRR", True, 0)]
)
def test_an_animal_whose_photos_fall_into_unexplained_groups_is_counted(sides, sides_given, divided):
    side_of = {f"{k}.png": side for k, side in enumerate(sides)}
    stand_ins(*side_of)
    rows = [f"{name},x,{side if sides_given else ''}" for name, side in side_of.items()]
    population = read_population(read_csv_text("\n".join(["path,identity,side", *rows])), [], 1)
    scores = [(a, b, 0.9 if side_of[a] == side_of[b] else 0.2) for a, b in combinations(side_of, 2)]
    positives = pd.DataFrame(scores, columns=["a", "b", "p_positive"])

    assert divided_animals(population, positives) == (divided, not sides_given)
