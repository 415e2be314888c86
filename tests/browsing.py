"""Serving the catalogue's app, and using it in a browser."""

import os
from contextlib import contextmanager

from helpers import command, free_port, server
from playwright.sync_api import expect


@contextmanager
def serving(folder, port=None, key="", flag="--catalogue"):
    """Runs Jo's `resight review` until the block ends, and gives its address."""
    port = port or free_port()
    arguments = command("resight", "review", flag, folder, "--port", port, "--by", "Jo")
    with server(arguments, f"http://:{key}@127.0.0.1:{port}/", env=os.environ | {"RESIGHT_API_KEY": key}):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def reviewing(page, port=None):
    """Serves the catalogue `cat`, with the browser on its first question."""
    with serving("cat", port) as address:
        page.goto(address)
        page.wait_for_selector("#asking:not([hidden])")
        yield address


def saving(page, action):
    """Do something on the page, and wait until that is saved."""
    with page.expect_response(lambda response: response.request.method == "POST") as saved:
        action()
    assert saved.value.ok
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, key):
    saving(page, lambda: page.keyboard.press(key))
