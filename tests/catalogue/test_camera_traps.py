"""`identify` on the frames of camera traps. The photo "3b" is the second of animal 3."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import STORED, individuals, save, texture
from states import bursts

import resight
from resight.catalogue.cameras import camera_codes
from resight.catalogue.records import Caveat, Entry, Score, SearchResults
from resight.catalogue.store import CatalogueStore
from resight.catalogue.tables import as_dataset
from resight.data.photos import open_photo
from resight.web.review.app import create_review


def state():
    return CatalogueStore(Path("cat")).state()


def at(*seconds):
    """The columns of frames that one station took so many seconds after noon."""
    return {"station": "A", "time": pd.Timestamp("2024-05-01 12:00") + pd.to_timedelta(seconds, "s")}


def format_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_a_later_card_adds_the_other_flank_and_adding_it_again_changes_nothing(identify):
    identify("1a", "1b", "1c", "1d", "1e", **at(0, 1, 2, 3, 4), viewpoint="left")
    assert len(state().best_frames(1)) == 4

    done = identify("2a", "3a", **at(2, 900), viewpoint="right", flags=["--json"], table="card/t.csv")
    assert individuals("cat") == {"R-0001": "1a 1b 1c 1d 1e 2a", "R-0002": "3a"}
    assert done.json["bursts"] == 1
    assert pd.read_csv("out.csv", dtype=str)["burst"].fillna("").tolist() == ["1", ""]

    revision = state().revision
    identify("2a", "3a", **at(2, 900), viewpoint="right", table="card/t.csv")
    assert state().revision == revision

    identify("2a", **at(7200), viewpoint="right", table="card/t.csv")  # its clock was wrong
    assert individuals("cat")["R-0001"] == "1a 1b 1c 1d 1e"


def test_a_burst_splits_where_a_second_animal_follows(identify):
    identify("1a", "1b", "2a", "2b", **at(0, 5, 10, 15))
    assert individuals("cat") == {"R-0001": "1a 1b", "R-0002": "2a 2b"}
    assert bursts(state())[4] == [3, 4]


def test_facing_cameras_in_one_folder_are_told_apart_by_their_backgrounds():
    entries = []
    for number, scene in enumerate([1, 2, 1]):
        pixels = np.kron(texture(scene, (30, 40)), np.ones((10, 10), np.uint8))
        left = 50 + 60 * number
        pixels[100:200, left : left + 150] = texture(9, (100, 150))
        path = save(Path(f"{number}.png"), pixels)
        cells = {"path": str(path), "bbox": str([left, 100, 150, 100])}
        entries.append(Entry(number, 1, open_photo(path), None, cells))
    assert camera_codes(entries) == [0, 1, 0]


def test_what_is_set_aside_is_listed_kept_as_effort_and_restored_by_page_or_listing(identify, cli):
    reasons = ["", "blurred", "cut off", "empty"]
    done = identify("1a", "1b", "2a", "3a", **at(0, 5, 900, 9000), set_aside=reasons)
    assert "3 set aside" in done.out
    assert pd.read_csv("out.csv")["set_aside"].fillna("").tolist() == reasons
    dataset = as_dataset(state(), {}, excluded=True)
    assert (len(dataset.table), dataset.set_aside["set_aside"].tolist()) == (1, reasons[1:])

    page = TestClient(create_review(resight.open_catalogue("cat"), "Jo"), "http://127.0.0.1:8000")
    listed = page.get("/set-aside").json()
    assert [group["reason"] for group in listed["groups"]] == reasons[1:]
    page.post("/restore", json={"revision": listed["revision"], "photos": [2]}).raise_for_status()
    assert bursts(state())[2] == [1, 2]

    pd.read_csv("out.csv").replace("cut off", "").to_csv("edited.csv", index=False)  # it still calls 1b blurred
    assert cli("identify", "edited.csv", "--catalogue", "cat", "--workers", 1).code == 0
    assert state().set_aside == {4: "empty"}
    assert individuals("cat")["R-0002"] == "2a"


def test_a_catalogue_may_start_with_a_card_of_empty_frames(identify):
    assert identify("3a", **at(0), set_aside="empty").code == 0
    assert identify("1a", **at(5)).code == 0
    assert individuals("cat")["R-0001"] == "1a"


def test_a_released_catalogue_moves_to_format_2_only_with_a_change_that_needs_it(cli):
    shutil.copytree(STORED / "b1d552b" / "catalogue", "cat")
    catalogue = CatalogueStore(Path("cat"))
    before = catalogue.state()
    guarded = Score("a", "b", 0.9, False, Caveat.UNFAMILIAR | Caveat.SCENERY)
    with catalogue.transaction() as transaction:
        transaction.add_results(SearchResults(scores=[Score("a", "c", 0.9, True)]))
    with pytest.raises(KeyboardInterrupt), catalogue.transaction() as transaction:
        transaction.add_results(SearchResults(scores=[guarded]))
        raise KeyboardInterrupt
    assert format_of(catalogue.database) == 1

    with catalogue.transaction() as transaction:
        transaction.add_results(SearchResults(scores=[guarded]))
    assert format_of(catalogue.database) == format_of(catalogue.backups.mirror) == 2
    after = state()
    assert (after.added, after.history) == (before.added, before.history)
    assert set(after.scores) == {*before.scores, Score("a", "c", 0.9, True), guarded}
    assert cli("check", "cat").code == 0


def test_a_header_that_an_earlier_release_stored_still_names_the_station(identify):
    identify("1a", time="2024-05-01 12:00:00")
    with CatalogueStore(Path("cat")).transaction() as transaction:
        [entry] = transaction.state.added
        transaction.put_entries([Entry(1, entry.transaction, entry.photo, None, {**entry.cells, "Station": "A"})])
    identify("1b", **at(5))
    assert bursts(state())[1] == [1, 2]
    assert as_dataset(state(), {}).table["station"].tolist() == ["A", "A"]
