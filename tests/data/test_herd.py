from dataclasses import replace

import pandas as pd

from resight import read_annotations
from resight.data.herd.scene import Shot, photograph


def test_a_photo_depends_on_its_seed_alone():
    shot = Shot(0, "spotted", 1, "left", 0, 0)
    jpegs = [photograph(each)["jpeg"].tobytes() for each in (shot, replace(shot, seed=1), shot)]
    assert jpegs[0] == jpegs[2] != jpegs[1]


def test_the_herd_has_every_kind_of_case(herd):
    table, pairs = read_annotations(herd.table), pd.read_csv(herd.pairs)
    assert set(table["species"]) == {"striped", "spotted"}
    assert set(table["viewpoint"]) == {"left", "right", None}
    assert table["encounter"].duplicated().any()
    assert all(0.4 < table[column].notna().mean() < 1 for column in ("time", "latitude"))
    assert pairs["photobomb"].any()
    assert (pairs["label"] == "incomparable").any()
