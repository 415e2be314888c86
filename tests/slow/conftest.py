import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that no core waits for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_first_screen.py")


@pytest.fixture
def page():
    """A page in Chromium. The test fails if a script does, or if the page asks another host for anything."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        opened, faults = playwright.chromium.launch(executable_path=chromium).new_page(), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on(
            "request",
            lambda request: urlsplit(request.url).hostname in ("127.0.0.1", None) or faults.append(request.url),
        )
        opened.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield opened
        assert not faults
