"""The app beyond its questions: adding photos, several reviewers, individuals and results."""

import io
import threading
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import individuals, survey

import resight
from resight.catalogue.catalogue import Catalogue
from resight.catalogue.store import CatalogueStore
from resight.web.review import individuals as listing
from resight.web.review.app import create_review
from resight.web.review.session import REMEMBERED_STATES

SHEET = b"station,latitude,longitude,start,end\nford,45.03125,9.04562,2024-05-01,2024-05-04\n"
BATCH = "0123abcd"


class Browser:
    """One person's requests, as their page would send them."""

    def __init__(self, client, name):
        self.client = client
        self.me = {"by": name, "browser": name}

    def get(self, path, **fields):
        return self.client.get(path, params=self.me | fields)

    def question(self):
        return self.get("/progress").json()["question"]

    def post(self, path, **fields):
        """Act on the present revision and question."""
        progress = self.get("/progress").json()
        subject = progress["question"] and progress["question"]["id"]
        return self.client.post(path, json=self.me | {"revision": progress["revision"], "subject": subject} | fields)

    def upload(self, part, name, content):
        headers = {"content-type": "application/octet-stream"}
        return self.client.post(f"/uploads/{BATCH}/{part}", params={"name": name}, content=content, headers=headers)

    def add(self, **choices):
        """Add what was uploaded, and return the job once it has ended."""
        self.client.post(f"/add/{BATCH}", json=self.me | choices).raise_for_status()
        self.client.app.state.job.finish()
        return self.get("/progress").json()["job"]


@pytest.fixture
def client(linking):
    catalogue = Catalogue(CatalogueStore(Path("cat")), default_verifier=lambda: resight.load(linking))
    return TestClient(create_review(catalogue, "root"), "http://127.0.0.1:8000")


@pytest.fixture
def jo(client):
    return Browser(client, "Jo")


@pytest.fixture
def al(client):
    return Browser(client, "Al")


def upload_photos(browser, *paths):
    """Upload a photo under each of these paths, such as `card/Ada/1a.png`."""
    survey("made/t.csv", *(Path(path).stem for path in paths))
    for path in paths:
        assert browser.upload("photos", path, Path("made", Path(path).name).read_bytes()).status_code == 200


def test_an_empty_folder_shows_every_view_and_is_left_empty(jo):
    for path in ("/progress", "/animals", "/easy", "/recent", "/set-aside"):
        assert jo.get(path).status_code == 200
    assert jo.get("/results").status_code == jo.post(f"/add/{BATCH}").status_code == 422
    assert not Path("cat").exists()


def test_folders_of_named_animals_are_added_and_the_uploads_are_deleted(jo):
    upload_photos(jo, "card/Ada/1a.png", "card/Ada/1b.png", "card/Bo/2a.png")
    jo.upload("photos", "card/Bo/broken.png", b"no photo")

    job = jo.add(folders="individuals")

    assert "3 had a name already" in job["outcome"]
    assert [(each["name"], each["count"]) for each in jo.get("/animals").json()["animals"]] == [("Ada", 2), ("Bo", 1)]
    assert "broken.png" in " ".join(job["warnings"])
    assert ".incoming" not in " ".join(job["warnings"])
    assert not any(Path("cat/.incoming").iterdir())


def test_a_station_sheet_can_come_later_and_a_faulty_one_is_named_as_its_owner_knows_it(identify, jo):
    identify("1a", "2a", station="ford", time=["2024-05-02", "2024-05-03"])
    jo.upload("sheet", "stations.csv", SHEET.replace(b"45.03125", b"945"))

    problem = jo.add()["problem"]
    jo.upload("sheet", "stations.csv", SHEET)
    jo.add()

    assert "stations.csv" in problem
    assert ".incoming" not in problem
    assert jo.get("/results").json()["station_days"] == 4
    assert jo.get("/animals/1").json()["visits"][0]["place"] == [45.03125, 9.04562]


@pytest.mark.parametrize("name", ["../a.png", "/a.png", "a/../../b.png", "C:\\a.png", ""])
def test_an_upload_stays_in_its_folder(jo, name):
    assert jo.upload("photos", name, b"x").status_code == 422
    assert not list(Path().rglob("*.png"))


def test_an_uploaded_table_cannot_add_the_servers_own_photos(jo):
    survey("private/t.csv", "1a")
    upload_photos(jo, "2a.png")
    jo.upload("table", "t.csv", f"path\n{Path('private/1a.png').resolve()}\n2a.png".encode())

    assert "not among the files that were uploaded" in " ".join(jo.add()["warnings"])
    assert len(CatalogueStore(Path("cat")).state().entries) == 1


def test_answers_are_saved_while_photos_are_being_added(identify, stored, jo, monkeypatch):
    identify("1a", "1b", model=stored)
    upload_photos(jo, "2a.png")
    searching, go = threading.Event(), threading.Event()
    verify = resight.Verifier.verify_pairs

    def held(*arguments, **options):
        searching.set()
        go.wait()
        return verify(*arguments, **options)

    monkeypatch.setattr(resight.Verifier, "verify_pairs", held)
    jo.post(f"/add/{BATCH}")
    assert searching.wait(60)
    answered = jo.post("/answer", word="same", background=True)
    again = jo.post(f"/add/{BATCH}")
    go.set()
    jo.client.app.state.job.finish()

    assert answered.json()["job"]["running"]
    assert "Wait until that is done" in again.text
    assert CatalogueStore(Path("cat")).state().are_joined(1, 2)


def test_each_reviewer_has_their_own_questions_name_undo_and_redo(identify, stored, jo, al):
    identify("1a", "1b", "2a", "2b", identity=["Ada", "", "Bo", ""], model=stored)
    jos = jo.question()["id"]
    assert {jos, al.question()["id"]} == {2, 4}
    jo.post("/answer", word="same")
    al.post("/answer", word="same")

    undone = jo.post("/undo").json()

    assert (undone["redo"], undone["question"]["id"], undone["questions"]) == ("The same animal", jos, 1)
    assert [action["by"] for action in al.get("/recent").json()["actions"]] == ["Al"]
    jo.post("/redo")
    assert individuals("cat") == {"Ada": "1a 1b", "Bo": "2a 2b"}


def test_a_question_can_be_answered_however_much_others_did_while_it_was_on_the_screen(identify, stored, jo, al):
    identify("1a", "1b", "2a", identity=["Ada", "", "Bo"], model=stored)
    shown = jo.get("/progress").json()
    for number in range(REMEMBERED_STATES + 1):
        al.post("/traits", photo=3, traits={"age": str(number)})
        assert "question" not in jo.get("/glance").json()

    answer = jo.me | {"revision": shown["revision"], "subject": 2, "word": "same"}

    assert jo.client.post("/answer", json=answer).status_code == 200


def test_a_skipped_animal_comes_last_and_one_that_cannot_be_identified_is_set_aside(identify, stored, jo):
    identify("1a", "2a", "3a", model=stored)
    first = jo.question()["id"]

    jo.post("/skip")
    second = jo.question()
    jo.post("/exclude", photos=second["members"], reason="cannot be identified")

    assert second["id"] != first != jo.question()["id"]
    (group,) = jo.get("/set-aside").json()["groups"]
    assert (group["reason"], group["photos"][0]["id"]) == ("cannot be identified", second["id"])


def test_easy_matches_are_confirmed_and_undone_together(identify, stored, jo):
    identify("1a", "2a", "3a", "1b", "2b", "3b", identity=["Ada", "Bo", "Cy", "", "", ""], model=stored)
    matches = jo.get("/easy").json()["matches"]

    jo.post("/confirm", questions=[match for match in matches if match["name"] != "Cy"])

    assert individuals("cat") == {"Ada": "1a 1b", "Bo": "2a 2b", "Cy": "3a", "": "3b"}
    assert jo.post("/undo").json()["redo"] == "Confirmed 2 matches"
    assert individuals("cat")[""] == "1b 2b 3b"


@pytest.mark.parametrize(
    ("path", "fields", "after"),
    [
        ("/merge", {"photo": 3, "to": 1}, {"Ada": "1a 1b 2a"}),
        ("/move", {"photos": [2], "to": 3}, {"Ada": "1a", "Bo": "1b 2a"}),
        ("/rename", {"photo": 1, "name": " Zed "}, {"Zed": "1a 1b", "Bo": "2a"}),
    ],
)
def test_merging_moving_and_renaming_can_be_undone_and_redone(identify, jo, path, fields, after):
    identify("1a", "1b", "2a", identity=["Ada", "Ada", "Bo"])
    before = individuals("cat")

    for action, expected in [(path, after), ("/undo", before), ("/redo", after)]:
        assert jo.post(action, **fields).status_code == 200
        assert individuals("cat") == expected


@pytest.mark.parametrize("kind", ["positive", "negative"])
def test_either_half_of_a_move_takes_back_all_of_it(identify, jo, kind):
    identify("1a", "1b", "1c", "2a")
    before = individuals("cat")
    jo.post("/move", photos=[2], to=4)
    (half,) = (each for each in jo.get("/animals/2").json()["decisions"] if (each["kind"], each["by"]) == (kind, "Jo"))

    jo.post("/revoke", decision=half["id"])

    assert individuals("cat") == before


def test_traits_and_sides_reach_the_results_and_can_be_undone(identify, jo):
    identify("1a", "2a", identity=["Ada", "Bo"], sex=["", "male"], time="2024-05-01")

    jo.post("/traits", photo=1, traits={"sex": "female", "notes": "torn ear"})
    jo.post("/rename", photo=1, name="Zed")
    jo.post("/side", photo=1, side="left")

    table = resight.read_annotations("cat")
    assert list(table["sex"]) == ["female", "male"]
    assert table["viewpoint"][0] == "left"
    assert "torn ear" in jo.get("/results/survey.html").text
    for _ in range(3):
        jo.post("/undo")
    animal = jo.get("/animals/1").json()
    assert (animal["traits"]["sex"], animal["best"][0]["side"]) == ("", None)


def test_individuals_are_sorted_paged_and_found_by_name_or_photo(identify, jo, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    identify("1a", "2a", "3a", "3b", identity=["cat 10", "Cat 9", "Ada", "Ada"])

    def names(**asked):
        return [animal["name"] for animal in jo.get("/animals", **asked).json()["animals"]]

    assert [names(page=page) for page in (1, 2, 9)] == [["Ada", "Cat 9"], ["cat 10"], ["cat 10"]]
    assert [names(find=text) for text in ("ADA ", "2a", "visit")] == [["Ada"], ["Cat 9"], []]


def test_the_evidence_is_markings_that_correspond_and_the_map_that_aligns_them(identify, jo):
    identify("1a", "1f")  # the second is cropped 30 pixels of 250 further right

    evidence = jo.get("/evidence/1/2").json()

    shifts = [first[0] - second[0] for first, second in evidence["matches"]]
    assert pd.Series(shifts).median() == pytest.approx(0.12, abs=0.01)
    assert evidence["second_to_first"] == [pytest.approx(row, abs=0.02) for row in ([1, 0, 0.12], [0, 1, 0])]


def test_every_result_downloads_and_places_stay_out_if_asked(identify, jo):
    Path("s.csv").write_bytes(SHEET)
    times = ["2024-05-02", "2024-05-03", "2024-05-03"]
    identify("1a", "1b", "2a", station="ford", time=times, flags=["--stations", "s.csv"])

    def members(name, **choices):
        with zipfile.ZipFile(io.BytesIO(jo.get(f"/results/{name}", **choices).content)) as archive:
            return {member: archive.read(member) for member in archive.namelist()}

    assert b"1 R-0001 2 ford" in members("secr.zip")["captures.txt"]
    assert b"0110" in members("histories.zip")["histories.inp"]
    assert len(pd.read_csv(io.BytesIO(jo.get("/results/photos.csv").content))) == 3
    for name in ("histories.zip", "catalogue.zip"):
        assert b"45.03" in b"".join(members(name).values())
        assert b"45.03" not in b"".join(members(name, places="coarse").values())
