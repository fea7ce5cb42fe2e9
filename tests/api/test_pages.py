"""The explorer and /docs, in a real browser."""

import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, server):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url)
    )
    page.goto(server.url)
    yield page
    page.close()
    assert faults == []


def first_risk(page):
    return page.locator("#risks td").nth(1)


def test_each_preset_fills_every_panel(page):
    for figure, risk, has_boundary in [
        ("Figure 2", "11.", False),
        ("Figure 3", "36.5%", True),
        ("Figure 1", "", True),
    ]:
        page.get_by_role("button", name=figure).click()
        expect(first_risk(page)).to_contain_text(risk or "up to a swap")
        expect(page.locator("#plan tbody tr")).to_have_count(6)
        expect(page.locator("#curve .legend span")).to_have_count(2)
        expect(page.locator("#map")).to_contain_text(
            "Phase boundary:" if has_boundary else "No phase boundary"
        )


def test_a_slider_moves_by_keyboard_and_the_link_restores_it(page):
    page.get_by_label("correlation of all tasks, slider").focus()
    page.keyboard.press("PageDown")
    page.keyboard.press("PageDown")
    expect(first_risk(page)).to_contain_text("50.0%")
    page.get_by_role("button", name="Add a task").press("Enter")
    page.keyboard.press("Control+A")
    page.keyboard.type("third")
    expect(page.locator("#risks tbody tr").nth(2)).to_contain_text("third")
    shown, link = (
        page.locator("#risks tbody").text_content(),
        page.locator("#link").evaluate("link => link.href"),
    )
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#risks tbody")).to_have_text(shown)


def test_a_name_stays_text_on_the_page_and_in_the_curl_line(page):
    name = "<script>alert(1)</script><img src=x onerror=alert(1)> it's $(echo no)"
    page.get_by_label("name of task 1").fill(name)
    for panel in ("#risks tbody", "#plan tbody", "#curve .legend", "#map .chart"):
        expect(page.locator(panel)).to_contain_text(name)
    assert page.locator("main script, main img").count() == 0
    reply = json.loads(subprocess.check_output(["sh", "-c", page.locator("#risks pre").text_content()]))
    assert reply["tasks"][0]["name"] == name
    expect(first_risk(page)).to_contain_text(f"{reply['tasks'][0]['risk']:.1%}")


def test_the_apis_errors_are_shown_in_place(page):
    page.get_by_label("eta of task 2", exact=True).fill("2")
    expect(page.locator("#risks .error")).to_contain_text("tasks[1].eta")
    expect(page.locator("#risks table")).to_be_hidden()
    page.get_by_role("button", name="Remove task 2").click()
    expect(page.locator(".error:visible")).to_have_count(0)


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("#map image")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_asks_for_a_key_and_keeps_it_out_of_the_link(page, keyed):
    page.goto(keyed.url)
    page.get_by_label("API key").fill("a-key")
    expect(first_risk(page)).to_contain_text("%")
    assert "a-key" not in page.url + page.content()


def test_docs_work_offline(page, server):
    page.goto(f"{server.url}/docs")
    page.locator(".opblock-summary", has_text=re.compile(r"/bayes-risk(?!.?/)")).first.click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("risk_alone")
