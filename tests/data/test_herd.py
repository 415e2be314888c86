from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from resight import InputError, read_annotations
from resight.data.herd.folder import MANIFEST
from resight.data.herd.scene import Shot, photograph
from resight.data.herd.survey import Herd, draw_herd, write_herd
from resight.runtime.cache import Cache

DEMO = Path("demo")
TINY = Herd(animals=1, encounters=2)


def demo_files():
    """The contents of every file in the demo's folder, by relative path."""
    return {path.relative_to(DEMO).as_posix(): path.read_bytes() for path in DEMO.rglob("*") if path.is_file()}


def jpeg_of(shot):
    return photograph(shot)["jpeg"].tobytes()


def test_a_photo_depends_on_its_seed_alone():
    shot = Shot(seed=0, species="spotted", animal=1, side="left", encounter=0, frame=0)

    first = jpeg_of(shot)
    other_seed = jpeg_of(replace(shot, seed=1))
    again = jpeg_of(shot)

    assert first == again != other_seed


def test_the_herd_has_every_kind_of_case(herd):
    table = read_annotations(herd.table)
    pairs = pd.read_csv(herd.pairs)

    assert set(table["species"]) == {"striped", "spotted"}
    assert set(table["viewpoint"]) == {"left", "right", None}
    assert table["encounter"].duplicated().any()
    assert all(0.4 < table[column].notna().mean() < 1 for column in ("time", "latitude"))
    assert pairs["photobomb"].any()
    assert (pairs["label"] == "incomparable").any()


@pytest.mark.parametrize("users_file", ["annotations.csv", "pairs.csv", "a.jpg", "photos/0001.jpg", "photos"])
def test_the_demo_replaces_nothing_of_the_users(cli, users_file):
    (DEMO / users_file).parent.mkdir(parents=True)
    (DEMO / users_file).write_bytes(b"path,identity\nmine.jpg,F1\n")

    result = cli("train", "data.herd.animals=1", "data.herd.encounters=2")

    assert result.code == 2
    assert str(DEMO / users_file) in result.err
    assert "another folder" in result.err
    assert demo_files() == {users_file: b"path,identity\nmine.jpg,F1\n"}


@pytest.mark.parametrize("has_manifest", [True, False])
def test_an_earlier_herd_is_replaced_by_any_other(has_manifest):
    write_herd(Herd(animals=2, encounters=1, seed=7), DEMO, Cache.default())
    (DEMO / "notes.txt").write_bytes(b"mine")
    if not has_manifest:
        (DEMO / MANIFEST).unlink()

    for herd in (Herd(animals=1, encounters=1), TINY, TINY):
        write_herd(herd, DEMO, Cache.default())
        assert draw_herd(herd, Cache.default()).items() <= demo_files().items()
    assert demo_files()["notes.txt"] == b"mine"


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("edited", ["annotations.csv", "b.jpg"])
def test_a_drawn_file_that_was_edited_is_not_replaced(edited, has_manifest):
    write_herd(TINY, DEMO, Cache.default())
    (DEMO / edited).write_bytes(demo_files()[edited] + b"\r\n")
    if not has_manifest:
        (DEMO / MANIFEST).unlink()
    before = demo_files()

    with pytest.raises(InputError, match=f"since: demo.{edited}. Nothing"):
        write_herd(TINY, DEMO, Cache.default())
    assert demo_files() == before


def test_the_table_is_spelled_as_in_the_folders_that_have_no_manifest():
    lines = draw_herd(TINY, Cache.default())["annotations.csv"].split(b"\r\n")
    assert lines[0] == b"image_id,path,identity,species,encounter,viewpoint,quality,time,latitude,longitude,bbox"
    assert lines[1].startswith(b'0000,photos/0000.jpg,striped-00,striped,00-0,left,,,-1.37422,36.78467,"[')
    assert lines[3].startswith(b'0002,photos/0002.jpg,striped-00,striped,00-1,right,3.0,2024-09-01 07:01:20,,,"[')
