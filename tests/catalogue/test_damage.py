"""A catalogue with a file that is deleted, emptied or changed either works, or says what is lost and how to go on."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import STORED, individuals, save, survey
from PIL import Image

from resight.catalogue import backups
from resight.catalogue.background import search_unless_locked
from resight.catalogue.catalogue import Catalogue
from resight.catalogue.events import Event, EventKind
from resight.catalogue.linking import link_automatically
from resight.catalogue.lookup import Reader
from resight.catalogue.store import CatalogueStore
from resight.catalogue.tables import read_labelled
from resight.cli.main import main
from resight.data.photos import open_photo
from resight.data.table import annotations_of
from resight.runtime.errors import InputError, ResightError
from resight.web.review.app import create_review

DATABASE = Path("cat/catalogue.db")
MIRROR = Path("cat/backups/catalogue-latest.db")
INDIVIDUALS = {"Ada": "1a 1b", "Bo": "2a"}


def state():
    return CatalogueStore(Path("cat")).state()


def answer(catalogue, kind=EventKind.INCOMPARABLE):
    """Save Josephine's answer on the first and the third photo."""
    with catalogue.transaction("Josephine") as transaction:
        transaction.append([Event(kind, 1, 3)])
        link_automatically(transaction)


def contents(folder="cat"):
    """The bytes of each file below the folder."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def delete(path):
    path.unlink()


def empty(path):
    path.write_bytes(b"")


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def change_a_byte(path):
    """In a database it is a digit of a date, so that every row still parses."""
    content = bytearray(path.read_bytes() or b" ")
    content[content.index(b"2024-05") if path.suffix == ".db" else len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGES = [delete, empty, halve, change_a_byte]


@pytest.fixture(scope="module")
def original(tmp_path_factory, linking):
    """A folder with three photos, a mask and their catalogue, whose latest change is an answer."""
    folder = tmp_path_factory.mktemp("original")
    columns = {"identity": ["Ada", "", "Bo"], "time": ["2024-05-01", "2024-06-01", "2024-05-02"]}
    table = survey(folder / "photos/t.csv", "1a", "1b", "2a", mask=["", "", "mask.png"], **columns)
    save(folder / "photos/mask.png", np.full((200, 250), 255, np.uint8))
    arguments = ["identify", str(table), "--catalogue", str(folder / "cat"), "--model", str(linking), "--workers=1"]
    assert main(arguments) == 0
    answer(CatalogueStore(folder / "cat"), EventKind.NEGATIVE)
    (folder / "cat/.lock").touch()
    return folder


@pytest.fixture
def cat(original):
    """A copy of that catalogue, as `cat`. Gives the state that it must keep."""
    shutil.copytree(original / "cat", "cat")
    return state()


@pytest.fixture
def add(cli):
    """Runs `identify` on the catalogue `cat`."""
    return lambda *arguments: cli("identify", *arguments, "--catalogue", "cat", "--workers", 1)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_database_is_refused_and_repair_brings_back_the_latest_answer(cat, cli, add, original, damage):
    damage(DATABASE)
    before = contents()
    refused = add(original / "photos/t.csv")
    assert refused.code == 2
    assert "--repair" in refused.err
    checked = cli("check", "cat", "--json")
    assert checked.code == 2
    assert [fault["part"] for fault in checked.json["faults"]] == ["database"]
    assert contents() == before

    assert cli("check", "cat", "--repair").code == 0
    assert state().history == cat.history
    assert state().history[-1].by == "Josephine"
    kept = [path.read_bytes() for path in Path("cat/backups").glob("damaged-*/catalogue.db")]
    assert kept == ([] if damage is delete else [before[DATABASE]])


def test_a_changed_byte_anywhere_in_the_database_is_noticed_or_changes_nothing(cat):
    sound = DATABASE.read_bytes()
    rng = random.Random(0)
    noticed = 0
    used = [offset for offset, byte in enumerate(sound) if byte]
    for offset in [*range(16, 64), *rng.sample(used, 150)]:
        content = bytearray(sound)
        content[offset] ^= 1 << rng.randrange(8)
        DATABASE.write_bytes(content)
        try:
            assert state() == cat
        except InputError as error:
            noticed += "--repair" in str(error)
    assert noticed > 140


def test_an_older_database_in_its_place_does_not_overwrite_the_mirror(cat, cli, add):
    shutil.copy(max(Path("cat/backups").glob("catalogue-0*.db")), DATABASE)
    assert "lacks changes" in add().err
    assert cli("check", "cat", "--repair").code == 0
    assert state().history == cat.history


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_next_answer_renews_a_mirror_that_was_damaged_during_a_review(cat, cli, damage):
    catalogue = CatalogueStore(Path("cat"))
    answer(catalogue)
    damage(MIRROR)
    assert cli("check", "cat").code == 2
    answer(catalogue)
    answered = state().history
    delete(DATABASE)
    assert cli("check", "cat", "--repair").code == 0
    assert state().history == answered


def test_a_database_damaged_during_a_review_takes_no_answer_and_is_never_copied(cat):
    catalogue = CatalogueStore(Path("cat"))
    answer(catalogue)
    change_a_byte(DATABASE)
    before = contents()
    with pytest.raises(InputError, match="annotations are not as they were written"):
        answer(catalogue)
    catalogue.take_snapshot()
    assert contents() == before


def test_snapshots_rotate_and_serve_when_the_mirror_is_lost_too(cat, cli, monkeypatch):
    monkeypatch.setattr(backups, "SNAPSHOT_EVERY", 2)
    catalogue = CatalogueStore(Path("cat"))
    while catalogue.state().revision < 11:
        answer(catalogue)
    assert list(catalogue.backups.snapshots()) == [10, 8, 6]
    for path in (DATABASE, MIRROR, catalogue.backups.snapshots()[10]):
        change_a_byte(path)
    repaired = cli("check", "cat", "--repair")
    assert repaired.code == 0
    assert "any change after" in repaired.out
    assert state().revision == 8


def test_with_no_sound_copy_repair_leaves_the_database_alone(cat, cli):
    for path in Path("cat").rglob("*.db"):
        halve(path)
    before = contents()
    repaired = cli("check", "cat", "--repair")
    assert repaired.code == 2
    assert "no sound copy" in repaired.out
    assert contents() == before


def test_work_goes_on_around_a_lost_photo_and_adding_it_again_compares_it(identify, add, cli, monkeypatch):
    identify("1a", "2a", time=["2024-05-01", "2024-06-01"])
    state().entries[1].photo.source.unlink()
    shutil.rmtree("cat/index")
    monkeypatch.setenv("RESIGHT_CACHE", "emptied")
    added = add(survey("later/t.csv", "1b", "2b", time=["2024-07-01"] * 2))
    assert added.code == 0
    assert "missing or damaged for 1 annotation(s): '1a'" in added.out
    assert individuals("cat") == {"R-0001": "1a", "R-0002": "2a 2b", "R-0003": "1b"}
    assert cli("histories", "cat", "--occasion", "month", "-o", "h.csv").code == 0
    assert list(pd.read_csv("h.csv", dtype=str)["ch"]) == ["100", "011", "001"]

    Image.open("photos/1a.png").save("same pixels.tif")
    assert "1 open questions" in add("same pixels.tif").out
    assert cli("check", "cat").code == 0
    assert len(state().entries) == 4


def test_a_redrawn_box_on_a_lost_photo_does_not_wait_for_ever(cat):
    cat.entries[2].photo.source.unlink()
    catalogue = CatalogueStore(Path("cat"))
    with catalogue.transaction() as transaction:
        transaction.append([Event(EventKind.BOX, 2, value="[0, 0, 200, 160]")])
        link_automatically(transaction)
    search_unless_locked(catalogue, {2})
    assert state().unsearched == set()
    assert state().passed_over == {2}


def test_repair_finds_originals_that_have_moved(identify, cli):
    identify("1a")
    photo = state().entries[1].photo.source
    halve(photo)
    shutil.move("photos", "moved")
    assert "it is the photo of '1a'" in cli("check", "cat", "--repair").out
    assert cli("check", "cat", "--repair", "--images", "moved").code == 0
    assert photo.read_bytes() == Path("moved/1a.png").read_bytes()


def test_giving_the_model_again_restores_its_file_and_keeps_the_scores(cat, add, cli, linking):
    change_a_byte(next(Path("cat/models").iterdir()))
    assert "--model MODEL" in cli("check", "cat").out
    assert add("--model", linking).code == 0
    assert cli("check", "cat").code == 0
    assert state() == cat


def test_check_refuses_options_that_do_not_fit_what_it_is_given(cat, cli, original):
    assert "is no catalogue" in cli("check", original / "photos", "--repair").err
    assert "-o" in cli("check", "cat", "-o", "out.csv").err


def test_a_catalogue_of_the_release_is_read_without_a_write_and_gains_its_copies(cli, add):
    shutil.copytree(STORED / "b1d552b/catalogue", "cat")
    before = contents()
    released = state()
    assert cli("check", "cat").code == 0
    cli("histories", "cat", "--occasion", "year", "--unreviewed", "skip", "--undated", "skip", "-o", "h.csv")
    assert contents() == before
    assert Path("h.csv").exists()

    assert add("-o", "out.csv").code == 0
    expected = json.loads((STORED / "b1d552b/expected.json").read_text())["individuals"]
    listed = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert listed[["image_id", "individual", "status"]].to_dict("records") == expected
    empty(DATABASE)
    assert cli("check", "cat", "--repair").code == 0
    assert state() == released


def test_a_row_that_an_earlier_release_wrote_and_that_no_longer_parses_is_named(add):
    Path("cat").mkdir()
    DATABASE.write_bytes((STORED / "catalogue-1.db").read_bytes().replace(b'{"image_id"', b'["image_id"', 1))
    refused = add()
    assert refused.code == 2
    assert "a row cannot be read" in refused.err
    assert "no copies" in refused.err


def test_a_change_by_an_earlier_release_is_no_damage(cat, cli, add):
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.execute("INSERT INTO acts VALUES (?, '')", (cat.revision + 1,))
        db.execute("INSERT INTO decisions VALUES ('exclude', 2, 0, '', 'person', NULL, ?, '', '')", (cat.revision + 1,))
    assert cli("check", "cat").code == 0
    assert add().code == 0
    delete(DATABASE)
    assert cli("check", "cat", "--repair").code == 0
    assert individuals("cat") == {"Ada": "1a", "Bo": "2a"}


def everyday_work(cli, add):
    """What each command does with the catalogue. Gives the errors that they report."""
    results = [
        cli("histories", "cat", "--occasion", "month", "-o", "h.csv"),
        add(survey("later/t.csv", "3a", time=["2024-05-03"])),
    ]
    if results[0].code == 0:
        assert list(pd.read_csv("h.csv", dtype=str)["ch"]) == ["11", "10"]
    errors = [result.err for result in results if result.code]
    assert {result.code for result in results} <= {0, 2}

    def review():
        catalogue = CatalogueStore(Path("cat"))
        catalogue.state()
        assert (
            TestClient(create_review(Catalogue(catalogue), "Jo"), "http://127.0.0.1").get("/progress").status_code
            == 200
        )
        answer(catalogue)

    def train():
        assert len(annotations_of(read_labelled("cat").report_or_raise().table)) >= 1

    def serve():
        survey("query/t.csv", "1c")
        query = open_photo(Path("query/1c.png"))
        assert Reader(CatalogueStore(Path("cat"))).look_up(query, {}, []).individual == "Ada"

    for work in (serve, train, review):
        try:
            work()
        except ResightError as error:
            errors.append(str(error))
    return errors


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES)
def test_every_file_may_be_damaged(original, linking, cli, add, monkeypatch, damage):
    files = sorted(path.relative_to(original) for path in contents(original / "cat"))
    assert {path.parts[1] for path in files} == {".lock", "backups", "catalogue.db", "index", "models", "photos"}
    history = CatalogueStore(original / "cat").state().history
    for number, path in enumerate(files):
        monkeypatch.setenv("RESIGHT_CACHE", f"cache {number}")
        for works_first in (False, True):
            with suppress(FileNotFoundError):
                shutil.rmtree("cat")
            shutil.copytree(original / "cat", "cat")
            damage(path)
            if works_first:
                errors = everyday_work(cli, add)
                advice = {"catalogue.db": "--repair", "models": "--model MODEL"}.get(path.parts[1])
                assert bool(errors) == bool(advice), (path, errors)
                assert all(advice in error for error in errors), (path, errors)
            elif path.name != ".lock" and damage is not delete:
                checked = cli("check", "cat")
                assert checked.code == 2, path
                assert os.fspath(path) in checked.out, path

            if path.parts[1] == "models":
                assert add("--model", linking).code == 0
            assert cli("check", "cat", "--repair").code == 0, path
            assert state().history[: len(history)] == history, path
            assert individuals("cat").items() >= INDIVIDUALS.items(), path
