import shutil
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


def table(text):
    Path("t.csv").write_text(text)
    return read_data("t.csv").settled()


@pytest.mark.parametrize(
    ("text", "doubt"),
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
def test_contradictions(text, doubt):
    stand_ins("a.png", "b.png")
    shutil.copy("a.png", "copy.png")
    header, *rows = text.splitlines()
    found = warnings_of(table("\n".join([f"path,{header}", *(row.replace(",", ".png,", 1) for row in rows)])))
    assert [doubt in each for each in found] == [True] * bool(doubt)


def test_whole_scenes_are_told_from_crops_and_trays():
    photos = {"scene": texture(0, (600, 800)), "crop": texture(0, (410, 800)), "tray": newt_on_tray(0, 0, 1)[0][:675]}
    warned = {name: warnings_of(read_data(save(f"{name}.png", each))) for name, each in photos.items()}
    assert [name for name, found in warned.items() if found] == ["scene"]
    assert "whole scenes" in warned["scene"][0]


def test_a_copy_is_no_recapture_even_with_other_metadata():
    stand_ins("a.png", "b.png", "c.png")
    Image.open("a.png").save("copy.png", dpi=(9, 9))
    Path("pairs.csv").write_text("a,b,label\na.png,copy.png,positive")
    rows = table("path,identity,encounter\na.png,x,1\nb.png,x,1\ncopy.png,x,2\nc.png,x,3")
    population = read_population(rows, [Path("pairs.csv")], 1)
    pairs = population.ids[population.pairs(*np.triu_indices(4, 1))[["i", "j"]].to_numpy()]
    assert (len(pairs), len(population.explicit)) == (3, 0)
    assert all("c.png" in pair for pair in pairs)


@pytest.mark.parametrize(("sides", "given", "divided"), [("LLRR", False, 1), ("LLLR", False, 0), ("LLRR", True, 0)])
def test_groups_that_never_match(sides, given, divided):
    stand_ins(*(names := [f"{k}.png" for k in range(4)]))
    rows = table("path,identity,side\n" + "".join(f"{k}.png,x,{side * given}\n" for k, side in enumerate(sides)))
    scores = [(names[i], names[j], 0.9 if sides[i] == sides[j] else 0.2) for i, j in np.array(np.triu_indices(4, 1)).T]
    positives = pd.DataFrame(scores, columns=["a", "b", "p_positive"])
    assert divided_animals(read_population(rows, [], 1), positives) == (divided, not given)
