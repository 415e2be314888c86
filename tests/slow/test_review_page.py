"""`resight review`, in a real browser."""

from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import command, drag, free_port, individuals, server
from playwright.sync_api import expect

from resight.catalogue.store import Catalogue

pytestmark = pytest.mark.slow


@contextmanager
def reviewing(page):
    address = f"http://127.0.0.1:{(port := free_port())}"
    with server(
        command("resight", "review", "--catalogue", "cat", "--port", port, "--by", "Jo"), f"{address}/progress"
    ):
        page.goto(address)
        page.wait_for_selector("#asking:not([hidden])")
        yield address


def saving(page, action):
    with page.expect_response(lambda response: response.request.method == "POST") as saved:
        action()
    assert saved.value.ok
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, key):
    saving(page, lambda: page.keyboard.press(key))


def test_a_review_by_keys_and_then_corrections(identify, stored, page):
    identify("1a", "1b", "2a", "3a", identity=["<b>Ada", "", "", ""], model=stored)
    with reviewing(page):
        expect(page.locator("#left")).to_contain_text("3 questions left")
        expect(page.locator("#note")).to_contain_text("no error budget")
        expect(page.locator(".title").last).to_have_text("Is it <b>Ada?")
        page.locator(".viewer").first.dblclick()
        assert "scale(3)" in page.locator(".viewer img").first.get_attribute("style")
        page.keyboard.press("e")
        page.wait_for_function("() => document.querySelector('#evidence').naturalWidth > 0", timeout=60_000)

        for key in "dcp":
            press(page, key)
            press(page, "u")
        said = [each.kind for each in Catalogue(Path("cat")).state().history if each.by == "Jo"]
        assert said == ["negative", "undo", "incomparable", "undo", "photobomb", "undo"]
        page.keyboard.press("2")
        expect(page.locator(".title").last).to_have_text("Is it this unnamed animal?")
        page.keyboard.press("ArrowLeft")
        for key in "snn":
            press(page, key)
        expect(page.locator("#done")).to_be_visible()
        assert sorted(individuals("cat").values()) == ["1a 1b", "2a", "3a"]

        page.click("text=Individuals")
        page.fill("#find", "ada")
        page.locator("#animals .tile:visible").click()
        page.locator("#animal input").last.check()
        page.click("#redraw")
        page.wait_for_function("() => document.querySelector('#boxing img').naturalWidth > 0")
        drag(page, "#boxing .boxable", (0.1, 0.1), (0.9, 0.9))
        saving(page, lambda: page.click("#keep-box"))
        assert Catalogue(Path("cat")).state().entries[2].annotation.box == pytest.approx((25, 20, 200, 160), abs=2)
        for action, left in (("#exclude", "1a"), ("tr:has-text('is excluded') button", "1a 1b"), ("#split", "1a")):
            page.locator("#animal input").last.check()
            saving(page, page.locator(action).click)
            assert individuals("cat")["<b>Ada"] == left


def test_another_page_cannot_answer(identify, stored, page):
    identify("1a", "1b", model=stored)
    before = Path("cat/catalogue.db").read_bytes()
    other = f"http://127.0.0.1:{(port := free_port())}"
    with server(command("http.server", "-b", "127.0.0.1", port), other), reviewing(page) as address:
        page.goto(other)
        body = {"revision": Catalogue(Path("cat")).state().revision, "photos": [1]}
        script = (
            "([to, body]) => fetch(to, {method: 'POST', mode: 'no-cors', body: JSON.stringify(body)}).catch(String)"
        )
        with page.expect_response(f"{address}/exclude") as refused:
            page.evaluate(script, [f"{address}/exclude", body])
        assert refused.value.status == 403
    assert Path("cat/catalogue.db").read_bytes() == before
