"""These tests use the pages in a real browser."""

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.shared import CHROMIUM


@pytest.fixture(scope="module")
def tab():
    """One for all the tests of a file, with a list of what went wrong in it."""
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=CHROMIUM), []
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.set_default_timeout(20_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        own = ("http://127.0.0.1:", "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        yield page, faults


@pytest.fixture
def page(tab):
    page, faults = tab
    faults.clear()
    page.set_viewport_size({"width": 1280, "height": 800})
    yield page
    page.unroute_all()
    assert faults == []
