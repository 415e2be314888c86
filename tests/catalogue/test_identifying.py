"""`resight identify`, from tables of synthetic photos to individuals. The photo "3b" is the second of animal 3."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from helpers import STORED, individuals, save, stand_ins, texture
from PIL import ExifTags, Image

import resight
from resight.catalogue.corrections import split
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.labels import confirmed_identities
from resight.catalogue.linking import link_automatically
from resight.catalogue.store import CatalogueStore


def contents(folder):
    """A hash of each file below the folder."""
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in Path(folder).rglob("*") if path.is_file()}


def listed():
    """The first three columns of the latest output."""
    return pd.read_csv("out.csv").iloc[:, :3].to_numpy().tolist()


def state(folder="cat"):
    return CatalogueStore(Path(folder)).state()


@pytest.fixture
def give_back(cli):
    """Gives the latest output back to `identify`, with new names for some image ids."""

    def run(**names):
        table = pd.read_csv("out.csv", dtype=str).set_index("image_id")
        for image_id, name in names.items():
            table.loc[image_id, "individual"] = name
        table.to_csv("edited.csv")
        assert cli("identify", "edited.csv", "--catalogue", "cat", "--workers", 1).code == 0

    return run


def test_seeds_name_their_matches_and_adding_again_changes_nothing(identify):
    identify("1a", "2a", identity=["Ada", "R-0001"])
    assert "2 matched, 1 new, 0 review" in identify("1b", "3a", "3b").out
    rows = [["1b", "Ada", "matched"], ["3a", "R-0002", "new"], ["3b", "R-0002", "matched"]]
    assert listed() == rows
    before = contents("cat")
    identify("1b", "3a", "3b")
    assert contents("cat") == before
    assert listed() == rows
    links = state().events_of(EventKind.POSITIVE)
    assert [(link.source, link.by) for link in links] == [(Source.MODEL, "stored:1")] * 2


def test_the_output_given_back_hits_the_same_annotations_and_states_only_its_edits(identify, give_back, cli):
    identify("1a", "1b", "2a", bbox=["[10.5, 5, 220, 180]", "", "[0, 0, 200, 160]"])
    identify("3a", image_id=["1a"], table="later/t.csv")
    with CatalogueStore(Path("cat")).transaction() as transaction:
        transaction.append([Event(EventKind.BOX, 3, value="[5, 5, 230, 190]")])
        link_automatically(transaction)
    shutil.rmtree("later")
    cli("identify", "--catalogue", "cat", "-o", "out.csv", "--workers", 1)
    assert list(pd.read_csv("out.csv"))[:5] == ["image_id", "individual", "status", "path", "bbox"]
    before = state()
    give_back()
    assert state() == before
    give_back(**{"1a (1)": "Ada", "1b": "Ada"})
    assert individuals("cat") == {"Ada": "1a 1b", "R-0002": "2a", "R-0003": "1a"}
    assert set(confirmed_identities(state()).by_annotation) == {1, 2}


def test_moving_one_row_to_another_individual_does_not_merge_the_two(identify, give_back):
    identify("1a", "1b", "2a")
    give_back(**{"1a": "R-0002"})
    assert individuals("cat") == {"R-0001": "1b", "R-0002": "1a 2a"}


def test_an_old_output_does_not_overrule_a_later_split(identify, give_back):
    identify("1a", "1b", "2a")
    with CatalogueStore(Path("cat")).transaction() as transaction:
        transaction.append(split(transaction.state, {2}))
        link_automatically(transaction)
    give_back(**{"2a": "Bo"})
    assert individuals("cat") == {"R-0001": "1a", "R-0003": "1b", "Bo": "2a"}


def test_names_from_the_table_are_counted_apart_from_the_models_matches(identify, stored):
    columns = {"identity": ["Ada", "Ada", "", ""], "encounter": ["e", "f", "f", "g"], "model": stored}
    printed = identify("1a", "1b", "1c", "2a", **columns).out
    assert "3 named by the table, 0 matched, 0 new, 1 review" in printed
    result = identify("1a", "1b", "1c", "2a", flags=["--json"], **columns).json
    assert result["named"] == 3
    assert result["statuses"] == {"matched": 2, "new": 1, "review": 1}


@pytest.mark.parametrize(
    "columns",
    [{"time": ["2024-05-01"]}, {"latitude": [1.5], "longitude": [36]}, {"quality": [1]}],
    ids=["time", "place", "quality"],
)
def test_scores_are_computed_again_when_a_table_adds_what_the_forest_reads(identify, stored, columns):
    known = {"time": ["2024-05-01", ""], "latitude": [-30, ""], "longitude": [36, ""], "quality": [5, ""]}
    identify("1a", "1b", model=stored, **known)
    assert "Searching" not in identify("1b", model=stored, sex=["F"]).err
    assert "Searching for 2" in identify("1b", model=stored, **columns).err
    now = state()
    pair = now.entries[1].annotation, now.entries[2].annotation
    assert [score.p for score in now.scores] == [resight.load(stored).verify(*pair).p_positive] * 2


def test_photos_are_known_by_content_and_everything_may_move(identify, cli):
    identify("1a", "2a")
    shutil.move("photos/2a.png", "renamed.png")
    shutil.rmtree("photos")
    shutil.move("cat", "moved")
    Path("next").mkdir()
    Image.open("renamed.png").save("next/copy.tif")
    Image.open("renamed.png").crop((10, 0, 250, 200)).save("next/1a.png")
    assert cli("identify", "next", "--catalogue", "moved", "--workers", 1).code == 0
    assert individuals("moved") == {"R-0001": "1a", "R-0002": "2a 1a.png"}


def test_an_encounter_joins_sides_until_a_later_table_corrects_it(identify):
    identify("1a", "2a", "2b", viewpoint=["left", "right", "right"], encounter=["e", "e", "f"])
    assert individuals("cat") == {"R-0001": "1a 2a 2b"}
    identify("1a", encounter=["g"])
    assert sorted(individuals("cat").values()) == ["1a", "2a 2b"]


def test_an_encounters_name_may_recur_in_another_season(identify):
    identify("1a", encounter=["1"], time=["2024-05-01 10:00"])
    assert "continue those of an earlier table" in identify("2a", encounter=["1"], time=["2024-05-01 10:05"]).out
    identify("3a", encounter=["1"], time=["2025-05-01"])
    assert individuals("cat") == {"R-0001": "1a 2a", "R-0002": "3a"}
    identify("4a", "5a", encounter=["2", "2"], time=["2024-05-01", "2025-05-01"])
    assert len(individuals("cat")) == 4


def test_a_corrected_box_is_asked_about_and_is_no_new_animal(identify):
    identify("1a")
    assert "added before with another box" in identify("1a", bbox=["[9, 9, 200, 150]"]).out
    assert individuals("cat") == {"R-0001": "1a", "": "1a"}


def test_a_later_table_may_spell_a_header_otherwise_and_exif_undoes_no_correction(cli, linking):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2001:01:01 00:00:00"
    save("a.jpg", texture(1), exif=exif)
    for table in ("path,time,Sex\na.jpg,2024-05-01,F", "path,sex\na.jpg,M"):
        Path("t.csv").write_text(table)
        cli("identify", "t.csv", "--catalogue", "cat", "--model", linking)
    cli("histories", "cat", "--occasion", "year", "--group", "sex", "-o", "h.csv")
    assert Path("h.csv").read_text() == "individual,ch,Sex,2024\nR-0001,1,M,1\n"


def test_an_encounter_with_two_names_goes_to_review(identify):
    printed = identify("1a", "2a", identity=["Ada", "Bo"], encounter=["e", "e"]).out
    assert "2 individuals, and 1 open questions" in printed
    assert "not one animal each" in printed


def test_same_limits_the_candidates(identify):
    identify("1a", "1b", "1c", Site=["north", "south", "North "], flags=["--same", "site"])
    assert individuals("cat") == {"R-0001": "1a 1c", "R-0002": "1b"}


def test_a_model_with_no_budget_sends_all_to_review_and_a_better_one_decides_again(identify, stored, linking, cli):
    assert "no error budget" in identify("1a", "1b", "2a", model=stored).out
    assert individuals("cat") == {"": "1a 1b 2a"}
    cli("identify", "--catalogue", "cat", "--model", linking, "--workers", 1)
    assert individuals("cat") == {"R-0001": "1a 1b", "R-0002": "2a"}


def test_a_photo_with_no_pattern_is_never_a_new_animal(cli, linking):
    stand_ins("photos/wall.png")
    assert cli("identify", "photos", "--catalogue", "cat", "--model", linking, "--json").json["statuses"]["review"] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"flags": ["--same", "site"]}, "no column 'site'"),
        ({"path": ["1a.png"] * 2, "identity": ["Ada", "Bo"]}, "under two names"),
        ({"table": "cat/t.csv"}, "other things than a catalogue"),
    ],
)
def test_bad_input_makes_no_catalogue(identify, options, cause):
    result = identify("1a", "1b", **options)
    assert result.code == 2
    assert cause in result.err
    assert not Path("cat/catalogue.db").exists()


def test_events_cannot_be_changed_and_a_newer_or_damaged_catalogue_is_named(identify, cli):
    assert "no catalogue in" in cli("identify", "--catalogue", "cat").err
    identify("1a")
    with closing(sqlite3.connect("cat/catalogue.db")) as db:
        with pytest.raises(sqlite3.IntegrityError):
            db.execute("DELETE FROM decisions")
        db.rollback()
        db.execute("PRAGMA user_version = 99")
    assert "newer resight" in identify("1b").err
    Path("cat/catalogue.db").write_text("spoilt" * 99)
    assert "Cannot read" in identify("1b").err


def test_a_catalogue_of_format_1_opens_whole():
    Path("cat").mkdir()
    shutil.copy(STORED / "catalogue-1.db", "cat/catalogue.db")
    opened = state()
    assert individuals("cat") == {"Ada": "1a 1b", "R-0001": "2a 2b", "R-0003": "2c"}
    assert not opened.unsearched
    assert list(opened.scores)
    assert len(opened.active) == 5
    assert len(opened.entries) == 6
    assert opened.entries[2].annotation.box == (0, 0, 200, 160)
