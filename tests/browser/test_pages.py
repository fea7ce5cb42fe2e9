"""/docs, and how the pages are served."""

from playwright.sync_api import expect


def test_docs_work_offline_start_with_the_usual_path_and_link_back(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator(".info li strong")).to_have_text(["Upload", "Fit", "Predict"])
    assert page.get_by_role("link", name="the explorer").evaluate("link => link.href") == f"{server.url}/"


def test_a_browser_asks_again_for_the_explorers_files(api):
    for path in ("/", "/explorer/file/view.js"):
        assert api.get(path).headers["cache-control"] == "no-cache"
