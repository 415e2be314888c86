"""The app from an empty folder to the report, its individuals, and two people at once, in a real browser."""

from pathlib import Path

import pytest
from browsing import press, reviewing, saving, serving
from helpers import individuals, save, texture
from PIL import ExifTags, Image
from playwright.sync_api import expect

from resight import Verdict
from resight.catalogue.store import CatalogueStore
from resight.data.rows import read_row
from resight.web.feedback.store import FeedbackStore

pytestmark = pytest.mark.slow

TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
SHEET = "station,latitude,longitude,start,end\nford,45.00,9,2024-05-01,2024-05-04\npass,45.02,9,2024-05-01,2024-05-04"


def write_card():
    """Write the folder `card`, in which one animal passes two stations on two days."""
    for day, station in enumerate(["ford", "pass"], start=2):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"2024:05:0{day} 10:00:00"}
        Path("card", station).mkdir(parents=True)
        save(f"card/{station}/IMG_1.jpg", texture(1, (200, 330))[:, 20 * day :][:, :250], exif=exif)
    Path("stations.csv").write_text(SHEET)


def test_from_an_empty_folder_to_the_report(page):
    write_card()
    with serving("cat") as address:
        page.goto(address)
        page.set_input_files("#folder", "card")
        page.set_input_files("#sheet", "stations.csv")
        page.select_option("[name=folders]", "stations")
        with page.expect_response("**/add/*"):
            page.click("#add form > button")
        page.reload()
        expect(page.locator("#job-outcome")).to_contain_text("2 need your answer", timeout=120_000)

        page.click("#job a")
        expect(page.locator("#apart")).to_have_text("24 hours apart, 2.2 km away")
        press(page, "s")
        press(page, "n")
        page.click("text=See the results")
        expect(page.locator(".figures div").first).to_have_text("1animals seen")
        with page.expect_download() as download:
            page.click("text=Files for secr")
        assert download.value.suggested_filename == "secr.zip"
        with page.expect_popup() as report:
            page.click("text=Open the report")
        expect(report.value.locator("body")).to_contain_text("2 station(s) worked for 8 station-days")
        assert report.value.evaluate("[...document.images].every((image) => image.naturalWidth)")


def test_two_people_share_a_server_with_its_key(identify, stored, new_page):
    identify("1a", "1b", "2a", "2b", identity=["Ada", "", "Bo", ""], model=stored)
    with_key = {"http_credentials": {"username": "", "password": "open sesame"}}
    jo, al, stranger = new_page(**with_key), new_page(**with_key, **TABLET), new_page()
    with serving("cat", key="open sesame") as address:
        assert stranger.request.get(f"{address}/pictures/chip/1").status == 401
        jo.goto(address)
        expect(jo.locator("#me")).to_have_text("Jo")
        al.goto(address)
        al.fill("#typing input", "<i>Al")
        al.keyboard.press("Enter")
        expect(al.locator("#me")).to_have_text("<i>Al")
        asked = [page.locator(".title").last.text_content() for page in (jo, al)]
        assert sorted(asked) == ["Is it Ada?", "Is it Bo?"]

        press(jo, "s")
        expect(al.locator("#skip")).to_be_in_viewport(ratio=1)
        saving(al, lambda: al.tap("[data-word=same]"))
        press(jo, "u")

        expect(jo.locator("#said")).to_have_text("Undone: The same animal")
        expect(jo.locator(".title").last).to_have_text(asked[0])
        press(jo, "y")
        al.tap("nav >> text=Recent")
        expect(al.locator("#recent small")).to_contain_text(["Jo", "<i>Al"])
    assert individuals("cat") == {"Ada": "1a 1b", "Bo": "2a 2b"}


def test_the_services_pairs_are_answered_by_keys_without_its_verdict(page):
    store = FeedbackStore(Path("kept"))
    store.create()
    photos = [read_row({"path": save(f"{seed}.png", texture(seed)), "viewpoint": "left"}) for seed in range(3)]
    for k in (1, 2):
        store.keep(str(k), (photos[0], photos[k]), Verdict(1, 0, 0, 0, "positive", "", "full", "m:1"), True, 1e9)
    with serving("kept", flag="--feedback") as address:
        page.goto(address)
        page.wait_for_function(
            "() => [...document.images].every((picture) => picture.naturalWidth) && document.images.length"
        )
        for key in "sud":
            press(page, key)
        page.keyboard.press("p")
        press(page, "c")

        expect(page.locator("#done")).to_be_visible()
    assert {pair.id: pair[2:] for pair in store.labelled()} == {"2": ("negative", None), "1": ("incomparable", True)}


def test_easy_matches_are_confirmed_in_a_grid_and_the_doubted_one_is_asked_alone(identify, stored, page):
    identify("1a", "2a", "3a", "1b", "2b", "3b", identity=["Ada", "Bo", "Cy", "", "", ""], model=stored)
    with reviewing(page):
        page.click("text=Confirm many at once")
        page.click("text=Both are Cy")
        press(page, "s")

        expect(page.locator(".title").last).to_have_text("Is it Cy?")
        assert individuals("cat") == {"Ada": "1a 1b", "Bo": "2a 2b", "Cy": "3a", "": "3b"}
        press(page, "l")
        expect(page.locator(".side .left").first).to_have_attribute("aria-pressed", "true")
        assert CatalogueStore(Path("cat")).state().entries[6].annotation.viewpoint == "left"
        press(page, "x")
        expect(page.locator("#to-aside")).to_have_text("Set aside (1)")


def test_an_individual_is_described_renamed_moved_from_and_merged_and_each_is_undone(identify, page):
    identify("1a", "1b", "2a", "3a", identity=["Ada", "Ada", "Bo", "Cy"], station="ford", time="2024-05-01")
    before = individuals("cat")
    with serving("cat") as address:
        page.goto(f"{address}/#animal/1")
        expect(page.locator("#places")).to_contain_text("ford")
        page.fill("[name=notes]", "<b>torn ear, sulks")  # whose letters are no keys here
        saving(page, lambda: page.click("#traits button"))
        page.click("#rename")
        page.fill("#typing input", "Zed")
        press(page, "Enter")
        page.locator("#animal .tile input").last.check()
        page.click("#move")
        saving(page, lambda: page.click("#picking .tile:has-text('Bo')"))
        page.click("#merge")
        page.fill("#picking input", "cy")
        expect(page.locator("#picking .tile")).to_have_count(1)
        saving(page, lambda: page.click("#picking .tile"))

        assert sorted(individuals("cat").values()) == ["1a 3a", "1b 2a"]
        page.reload()
        expect(page.locator("[name=notes]")).to_have_value("<b>torn ear, sulks")
        for _ in range(4):
            press(page, "u")
        expect(page.locator("[name=notes]")).to_have_value("")
    assert individuals("cat") == before
