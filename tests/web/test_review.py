"""The review page's routes, on catalogues of synthetic photos. The photo "3b" is the second of animal 3."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from filelock import FileLock
from helpers import individuals, save, survey, texture

import resight
from resight.catalogue import background
from resight.catalogue.catalogue import Catalogue
from resight.catalogue.store import CatalogueStore
from resight.catalogue.tables import read_labelled
from resight.training.labels import read_population
from resight.web.review.app import create_review
from resight.web.service import create_app
from resight.web.settings import Settings


@pytest.fixture
def page():
    """A client of Jo's review of the catalogue `cat`."""
    return TestClient(create_review(Catalogue(CatalogueStore(Path("cat"))), "Jo"), "http://127.0.0.1:8000")


def post(page, path, **fields):
    """Send an action as the page would, on the present revision and question unless `fields` say otherwise."""
    progress = page.get("/progress").json()
    subject = progress["question"] and progress["question"]["id"]
    return page.post(path, json={"revision": progress["revision"], "subject": subject, **fields})


def test_answers_are_saved_signed_undone_and_learned_from(identify, stored, page):
    identify("1a", "1b", "2a", "3a", model=stored)
    post(page, "/answer", word="same")
    post(page, "/answer", word="none")
    assert individuals("cat") == {"R-0001": "1a 1b", "": "2a 3a"}
    assert {(event["source"], event["by"]) for event in page.get("/animals/1").json()["decisions"]} == {
        ("person", "Jo")
    }
    population = read_population(read_labelled("cat"), [], 1)
    named = dict(zip(population.ids, population.named, strict=True))
    assert named == {"1a": True, "1b": True, "2a": False, "3a": False}
    assert sorted(population.explicit["label"]) == ["negative", "negative", "positive"]
    assert post(page, "/undo").json()["individuals"] == 0


def test_splitting_excluding_restoring_and_redrawing(identify, page):
    identify("1a", "1b", "1c")
    post(page, "/split", photos=[3])
    post(page, "/exclude", photos=[2])
    assert individuals("cat") == {"R-0001": "1a", "R-0002": "1c"}
    post(page, "/revoke", decision=page.get("/animals/2").json()["decisions"][0]["id"])
    assert post(page, "/box", photo=2, box=[0, 0, 0.8, 0.8]).json()["unsearched"] == 0
    assert CatalogueStore(Path("cat")).state().entries[2].annotation.box == (0, 0, 200, 160)
    assert individuals("cat") == {"R-0001": "1a 1b", "R-0002": "1c"}


def test_a_misnamed_photo_finds_its_animal_once_split_off_and_undo_takes_both_back(identify, page):
    identify("1a", "2a", "2b", identity=["Ada", "Bo", "Ada"])
    post(page, "/split", photos=[3])
    assert individuals("cat") == {"Ada": "1a", "Bo": "2a 2b"}
    assert post(page, "/undo").json()["questions"] == 0
    assert individuals("cat") == {"Ada": "1a 2b", "Bo": "2a"}


def test_bad_and_stale_actions_change_nothing(identify, stored, page):
    identify("1a", "1b", model=stored)
    before = Path("cat/catalogue.db").read_bytes()
    refused = [
        post(page, "/answer", word="same", revision=0),
        post(page, "/answer", word="same", candidate=5),
        post(page, "/answer", word="same", subject=9),
        post(page, "/undo"),
        post(page, "/revoke", decision=9),
        post(page, "/split", photos=[1]),
        post(page, "/box", photo=1, box=[0, 0, 0, 1]),
        post(page, "/exclude", photos=[9]),
    ]
    assert [response.status_code for response in refused] == [409, *[422] * 6, 404]
    assert Path("cat/catalogue.db").read_bytes() == before


def test_a_box_that_is_moved_to_a_second_animal_joins_that_and_the_first_stays_whole(identify, page):
    Path("photos").mkdir()
    save("photos/two.png", np.hstack([texture(seed, (200, 300))[:, 18:268] for seed in (1, 2)]))
    paths = ["two.png", "1b.png", "1c.png", "2a.png"]
    identify("1a", "1b", "1c", "2a", path=paths, bbox=["[0, 0, 250, 200]", "", "", ""])
    post(page, "/box", photo=1, box=[0.05, 0.1, 0.4, 0.8])
    assert individuals("cat") == {"R-0001": "1a 1b 1c", "R-0002": "2a"}
    assert post(page, "/box", photo=1, box=[0.5, 0, 0.5, 1]).json()["questions"] == 0
    assert individuals("cat") == {"R-0001": "1b 1c", "R-0002": "1a 2a"}
    post(page, "/undo")
    assert individuals("cat") == {"R-0001": "1a 1b 1c", "R-0002": "2a"}


@pytest.fixture
def searches(monkeypatch):
    """Holds each background search at its start until `go` is set. `asked` lists what each was for."""
    held = SimpleNamespace(begun=threading.Event(), go=threading.Event(), asked=[])
    search = background.search_unless_locked

    def when_released(catalogue, asked):
        held.asked.append(asked)
        held.begun.set()
        held.go.wait()
        search(catalogue, asked)

    monkeypatch.setattr(background, "search_unless_locked", when_released)
    yield held
    held.go.set()


def test_work_goes_on_during_a_search_and_every_box_is_searched(identify, page, searches):
    identify("1a", "1b", "1c", "1d")
    assert post(page, "/box", photo=1, box=[0.1, 0.1, 0.8, 0.8], background=True).json()["searching"]
    searches.begun.wait()
    seen = post(page, "/box", photo=2, box=[0.1, 0.1, 0.8, 0.8], background=True).json()
    assert seen["unsearched"] == 2
    searches.go.set()
    page.app.state.search.finish()
    assert searches.asked == [{1}, {2}]
    after = post(page, "/exclude", photos=[4], revision=seen["revision"]).json()
    assert after["unsearched"] == 0
    assert individuals("cat") == {"R-0001": "1a 1b 1c"}


def test_a_search_that_cannot_run_is_not_tried_over_and_over(identify, page, searches):
    identify("1a", "1b")
    searches.go.set()
    with FileLock("cat/.lock"):
        assert post(page, "/split", photos=[2]).json()["unsearched"] == 1
        assert not page.get("/progress").json()["searching"]
    assert searches.asked == [{2}]


def test_an_answer_outlasts_a_search_unless_that_brings_an_unseen_candidate(identify, stored, page, searches):
    identify("1a", "1b", "2a", "2b", identity=["Ada", "Ada", "Ada", ""], model=stored)
    seen = post(page, "/split", photos=[3], background=True).json()
    late = {"revision": seen["revision"], "subject": 4}
    searches.go.set()
    assert post(page, "/answer", word="none", **late).status_code == 409
    assert post(page, "/answer", word="different", **late).status_code == 200
    said = CatalogueStore(Path("cat")).state().history[-1]
    assert said.kind == "negative"
    assert said.a == 4
    assert said.b in (1, 2)


def test_an_action_that_is_sent_twice_is_saved_once(identify, stored, page):
    identify("1a", "1b", "2a", "2b", model=stored)
    for path, fields in [
        ("/answer", {"word": "same"}),
        ("/answer", {"word": "different"}),
        ("/undo", {}),
        ("/revoke", {"decision": 1}),
        ("/exclude", {"photos": [1]}),
    ]:
        seen = page.get("/progress").json()
        body = {"revision": seen["revision"], "subject": seen["question"]["id"], **fields}
        assert [page.post(path, json=body).status_code for _ in range(2)] == [200, 409], path


def test_an_answer_is_on_the_pair_that_was_shown(identify, stored, page):
    identify("1a", "1b", "2a", identity=["Ada", "Ada", ""], model=stored)
    assert post(page, "/answer", word="photobomb", shown=[1, 2]).status_code == 422
    other = page.get("/progress").json()["question"]["candidates"][0]["other"]["photos"][1]["id"]
    post(page, "/answer", word="photobomb", shown=[3, other])
    assert CatalogueStore(Path("cat")).state().history[-1][:3] == ("photobomb", 3, other)


def test_another_catalogue_has_other_addresses_and_refuses_the_first_ones_page(identify, stored, page):
    identify("1a", "1b", model=stored)
    first = page.get("/progress").json()
    old = [photo["look"] for k in (1, 2) for photo in page.get(f"/animals/{k}").json()["photos"]]
    assert "max-age" in page.get(f"/pictures/chip/1?{old[0]}").headers["cache-control"]
    assert page.get("/pictures/chip/1").headers["cache-control"] == "no-store"

    Path("cat").rename("first")
    identify("2a", "2b", model=stored)
    page = TestClient(create_review(Catalogue(CatalogueStore(Path("cat"))), "Jo"), "http://127.0.0.1:8000")
    stale = [f"/pictures/{kind}/1?{old[0]}" for kind in ("thumb", "chip", "photo")]
    for address in [*stale, f"/evidence/1/2?content={old[0]}-{old[1]}"]:
        assert page.get(address).status_code == 404
    assert page.get("/progress").json()["revision"] == first["revision"]
    assert post(page, "/answer", word="same", catalogue=first["catalogue"]).status_code == 409
    assert not CatalogueStore(Path("cat")).state().history


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"spoilt")])
def test_a_lost_photo_has_a_placeholder_that_is_not_cached(identify, stored, page, spoil):
    identify("1a", "1b", model=stored)
    spoil(CatalogueStore(Path("cat")).state().entries[1].photo.source)
    key = page.get("/animals/1").json()["photos"][0]["look"]
    for address in (f"/pictures/thumb/1?{key}", f"/pictures/photo/1?{key}", "/evidence/1/2"):
        shown = page.get(address)
        assert "This photo is lost" in shown.text
        assert shown.headers["cache-control"] == "no-store"
    assert "is lost" in post(page, "/box", photo=1, box=[0, 0, 0.5, 0.5]).json()["detail"]
    assert post(page, "/answer", word="unsure").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://elsewhere.example"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"host": "rebound.example:8000", "origin": "http://rebound.example:8000"},
        {"content-type": "text/plain"},
    ],
)
def test_other_pages_cannot_post(page, headers):
    assert page.post("/undo", json={"revision": 1}, headers=headers).status_code == 403


def test_a_body_that_is_too_large_or_of_unknown_length_is_told_so(page):
    too_large = page.post("/undo", json={"revision": 1, "padding": "x" * 1_000_000})
    chunked = page.post("/undo", content=iter([b"{}"]), headers={"content-type": "application/json"})

    assert (too_large.status_code, chunked.status_code) == (413, 411)


def test_other_pages_cannot_show_the_photos(page):
    assert page.get("/pictures/chip/1", headers={"sec-fetch-site": "cross-site"}).status_code == 403
    assert page.get("/", headers={"sec-fetch-site": "cross-site"}).status_code == 200


@pytest.mark.slow
def test_the_service_identifies_without_writing_and_follows_the_catalogue(identify, stored):
    identify("1a", "2a", identity=["Ada", "Bo"], site=["north", "north"])
    survey("asked/t.csv", "1a", "1b", "3a", "3b")
    files = {path: path.read_bytes() for path in Path("cat").rglob("*") if path.is_file()}
    with TestClient(create_app(stored, Settings(workers=1, catalogue=Path("cat").absolute()))) as client:

        def ask(name, **fields):
            return client.post("/identify", files={"query": Path(f"asked/{name}.png").read_bytes()}, data=fields).json()

        found = ask("1b")
        assert found["status"] == "matched"
        assert found["individual"] == "Ada"
        assert [candidate["individual"] for candidate in found["candidates"]] == ["Ada", "Bo"]
        assert (
            found["candidates"][0]["p_positive"]
            == resight.load(stored).verify("asked/1b.png", "asked/1a.png").p_positive
        )
        assert [ask(name)["status"] for name in ("1a", "3a")] == ["matched", "new"]
        assert ask("1b", meta_query='{"site": "south"}', same="site")["candidates"] == []
        assert "no column 'site'" in ask("1b", same="site")["detail"]
        assert files == {path: path.read_bytes() for path in Path("cat").rglob("*") if path.is_file()}
        identify("3a")
        assert ask("3b")["individual"] == "R-0001"


@pytest.mark.slow
def test_a_broken_catalogue_is_the_services_fault_and_its_paths_go_only_to_the_log(identify, stored, caplog):
    identify("1a")
    survey("asked/t.csv", "1b")
    folder = Path("cat").absolute()
    query = {"query": Path("asked/1b.png").read_bytes()}

    with TestClient(create_app(stored, Settings(workers=1, catalogue=folder))) as client:
        next((folder / "models").iterdir()).unlink()
        lost_model = client.post("/identify", files=query)
        bad_request = client.post("/identify", files=query, data={"same": "site"})
        (folder / "catalogue.db").write_bytes(b"")
        damaged_database = client.post("/identify", files=query)

    assert bad_request.status_code == 422
    for response in (lost_model, damaged_database):
        assert response.status_code == 503
        assert str(folder) not in response.text
    logged = [message for message in caplog.messages if message.startswith("Cannot serve /identify")]
    assert [str(folder) in message for message in logged] == [True, True]
