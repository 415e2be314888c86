"""The app's questions and corrections, in a real browser."""

from pathlib import Path

import pytest
from browsing import press, reviewing, saving, serving
from helpers import command, drag, free_port, individuals, server
from playwright.sync_api import expect

from resight.catalogue.store import CatalogueStore

pytestmark = pytest.mark.slow

TICKS = "#animal .tile input"


def test_a_review_by_keys_and_then_corrections(identify, stored, page):
    identify("1a", "1b", "2a", "3a", identity=["<b>Ada", "", "", ""], model=stored)
    with reviewing(page):
        expect(page.locator("#left")).to_contain_text("3 questions left")
        expect(page.locator(".title").last).to_have_text("Is it <b>Ada?")
        page.locator(".viewer").first.dblclick()
        assert "scale(3)" in page.locator(".stage").last.get_attribute("style")
        page.keyboard.press("e")
        expect(page.locator(".marks i").last).to_be_attached(timeout=60_000)
        expect(page.locator("[data-word=same]")).to_be_in_viewport()
        page.keyboard.press("a")
        expect(page.locator(".stage img").last).not_to_have_css("transform", "matrix(1, 0, 0, 1, 0, 0)")

        for key in "dcp":
            press(page, key)
            press(page, "u")
        said = [event.kind for event in CatalogueStore(Path("cat")).state().history if event.by == "Jo"]
        assert said == ["negative", "undo", "incomparable", "undo", "photobomb", "undo"]
        page.keyboard.press("2")
        expect(page.locator(".title").last).to_have_text("Is it this unnamed animal?")
        page.keyboard.press("ArrowLeft")
        for key in "snn":
            press(page, key)
        expect(page.locator("#done")).to_be_visible()
        assert sorted(individuals("cat").values()) == ["1a 1b", "2a", "3a"]

        page.click("nav >> text=Individuals")
        page.fill("#find", "ada")
        expect(page.locator("#found")).to_have_text("1 found")
        page.locator("#animals .tile").click()
        page.locator(TICKS).last.check()
        page.click("#redraw")
        page.wait_for_function("() => document.querySelector('#boxing img').naturalWidth > 0")
        drag(page, "#boxing .boxable", (0.1, 0.1), (0.9, 0.9))
        saving(page, lambda: page.click("#keep-box"))
        assert CatalogueStore(Path("cat")).state().entries[2].annotation.box == pytest.approx((25, 20, 200, 160), abs=2)
        for action, left in (("#exclude", "1a"), ("li:has-text('Excluded') button", "1a 1b"), ("#split", "1a")):
            page.locator(TICKS).last.check()
            saving(page, page.locator(action).click)
            assert individuals("cat")["<b>Ada"] == left


def test_a_burst_is_asked_about_whole_and_undone_and_a_frame_that_was_set_aside_is_restored(identify, stored, page):
    times = [f"2024-05-01 {clock}" for clock in ("12:00:00", "12:00:05", "12:00:10", "15:00:00")]
    columns = {"station": "A", "time": times, "set_aside": ["", "", "<b>blurred", ""], "identity": ["", "", "", "Ada"]}
    identify("1a", "1b", "1c", "1d", model=stored, **columns)
    with reviewing(page):
        expect(page.locator("#left")).to_contain_text("1 question left, on 2 unplaced photos")
        page.click("text=Set aside (1)")
        expect(page.locator("#aside summary")).to_have_text("<b>blurred: 1")
        saving(page, lambda: page.click("#aside .restore"))
        expect(page.locator("#left")).to_contain_text("1 question left, on 3 unplaced photos")
        expect(page.locator("#searching")).to_be_hidden(timeout=60_000)

        page.click("nav >> text=Questions")
        expect(page.locator("#question .burst").first).to_contain_text("all 3 frames")
        saving(page, page.locator(".exclude-burst").first.click)
        assert individuals("cat") == {"Ada": "1d"}
        press(page, "u")
        press(page, "s")
        assert individuals("cat") == {"Ada": "1a 1b 1d 1c"}

        page.evaluate("location.hash = '#animal/1'")
        expect(page.locator("#animal .tile", has_text="burst 1")).to_have_count(3)
        saving(page, lambda: page.click("li:has-text('A burst of 3') button"))
        expect(page.locator("#left")).to_contain_text("on 2 unplaced photos")


def actions_by_jo():
    """The kind of the first event of each action."""
    kinds = {}
    for event in CatalogueStore(Path("cat")).state().history:
        if event.by == "Jo":
            kinds.setdefault(event.transaction, event.kind)
    return list(kinds.values())


def twice(page, gesture):
    """Make the gesture twice, a tenth of a second apart."""
    saving(page, lambda: (gesture(), page.wait_for_timeout(100), gesture()))


def click_at(page, selector):
    """A click on the place where the element is now."""
    page.locator(selector).first.scroll_into_view_if_needed()
    box = page.locator(selector).first.bounding_box()
    return lambda: page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_one_gesture_is_one_action_on_what_is_shown(identify, stored, page):
    names = ["Ada", "Bo", "Cy", *[""] * 6]
    identify("1a", "2a", "3a", "1b", "2b", "3b", "4a", "5a", "6a", identity=names, model=stored)
    with reviewing(page):
        page.keyboard.press("3")
        third = page.locator("#question .label").last.text_content()
        page.locator(".title").last.click()
        expect(page.locator("#animal")).to_be_visible()
        for back in (page.go_back, page.reload):
            back()
            expect(page.locator(".candidate.current kbd")).to_have_text("3")
            expect(page.locator("#question .label").last).to_have_text(third)

        page.keyboard.press("1")
        twice(page, lambda: page.keyboard.press("s"))
        twice(page, click_at(page, "[data-word=none]"))
        page.keyboard.press("Space")
        twice(page, click_at(page, "#question .exclude"))
        twice(page, lambda: page.keyboard.press("u"))
        page.locator("[data-word=different]").focus()
        saving(page, lambda: page.keyboard.down("Enter"))
        page.keyboard.down("Enter")  # the key is held
        page.keyboard.up("Enter")
        press(page, "d")
        assert actions_by_jo() == ["positive", "negative", "exclude", "undo", "negative", "negative"]

        page.evaluate("location.hash = '#animal/1'")
        expect(page.locator("#animal")).to_be_visible()
        twice(page, click_at(page, "#animal li button"))
        assert actions_by_jo()[6:] == ["revoke"]
        expect(page.locator("#error")).to_be_hidden()


def test_an_exclusion_during_a_split_is_kept(identify, page):
    identify("1a", "1b", "1c")
    with reviewing(page) as address:
        page.goto(f"{address}/#animal/1")
        page.locator(TICKS).nth(2).check()
        held = []
        page.route("**/split", lambda route: held.append(route))
        page.click("#split")
        expect(page.locator("#saving")).to_be_visible()
        page.locator(TICKS).nth(1).check()
        page.click("#exclude")
        held[0].continue_()
        expect(page.locator("#left")).to_contain_text("2 individuals", timeout=60_000)
        expect(page.locator("#error")).to_be_hidden()
    assert individuals("cat") == {"R-0001": "1a", "R-0002": "1c"}


def test_the_search_after_a_split_shows_until_it_ends(identify, page):
    identify("1a", "1b", "1c")
    with reviewing(page) as address:
        page.goto(f"{address}/#animal/1")
        page.locator(TICKS).nth(2).check()
        held = []  # the page's question whether the search has ended, which it soon has
        page.route("**/progress?*", lambda route: held.append(route), times=1)
        with page.expect_request("**/progress?*"):
            page.click("#split")
        expect(page.locator("#searching")).to_have_text("Searching for 1 photo")
        held[0].continue_()
        expect(page.locator("#left")).to_contain_text("2 individuals", timeout=60_000)
        expect(page.locator("#searching")).to_be_hidden()


def test_a_second_catalogue_on_the_port_shows_its_own_photos_and_takes_no_stale_answer(identify, stored, page):
    identify("2a", "2b", model=stored)
    Path("cat").rename("second")
    identify("1a", "1b", model=stored)
    port = free_port()
    picture = page.locator(".viewer").first
    with reviewing(page, port):
        first = picture.screenshot()
    with serving("second", port):
        page.keyboard.press("s")
        expect(page.locator("#error")).to_contain_text("another catalogue")
        expect(page.locator("#question")).to_be_hidden()
        page.reload()
        expect(page.locator("#question .label").first).to_contain_text("2")
        assert picture.screenshot() != first
    assert not CatalogueStore(Path("second")).state().history


def test_another_page_cannot_answer(identify, stored, page):
    identify("1a", "1b", model=stored)
    before = Path("cat/catalogue.db").read_bytes()
    port = free_port()
    other = f"http://127.0.0.1:{port}"
    with server(command("http.server", "-b", "127.0.0.1", port), other), reviewing(page) as address:
        page.goto(other)
        body = {"revision": CatalogueStore(Path("cat")).state().revision, "photos": [1]}
        script = (
            "([to, body]) => fetch(to, {method: 'POST', mode: 'no-cors', body: JSON.stringify(body)}).catch(String)"
        )
        with page.expect_response(f"{address}/exclude") as refused:
            page.evaluate(script, [f"{address}/exclude", body])
        assert refused.value.status == 403
    assert Path("cat/catalogue.db").read_bytes() == before
