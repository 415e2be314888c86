"""The order of the slow tests, and a browser for those that open a page."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that no core waits for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_first_screen.py")


@pytest.fixture
def new_page():
    """A function that opens a page in Chromium, as another person's browser would. It takes Playwright's options.

    The test fails if a script does, or if a page asks another host for anything.
    """
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    faults = []

    def note_foreign_request(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            faults.append(request.url)

    def note_blocked_content(message):
        if "Content Security" in message.text:
            faults.append(message.text)

    def open_page(**options):
        opened = browser.new_page(**options)
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("request", note_foreign_request)
        opened.on("console", note_blocked_content)
        return opened

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield open_page
        assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
