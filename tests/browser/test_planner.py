"""The view that plans with no data."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.browser.shared import assert_marked, field, press

PANELS = ("#risks", "#plan", "#curve", "#map")


@pytest.fixture
def page(page, server):
    page.goto(f"{server.url}/#")  # which starts afresh without loading the page again
    expect(first_risk(page)).to_have_text("11.8%")
    settled(page)
    return page


def settled(page, state="current", panels=PANELS):
    for panel in panels:
        expect(page.locator(panel)).to_have_attribute("data-state", state)


def first_risk(page):
    return page.locator("#risks td").nth(1)


def test_it_opens_on_the_readmes_case_in_rows_and_labels(page):
    expect(page.locator("#sentence")).to_have_text(
        re.compile(r"On “new”.* 11\.8% of future rows wrong.* 24\.5%")
    )
    expect(field(page, "Unlabelled rows of task 1")).to_have_value("100")
    expect(field(page, "Labelled rows of task 2")).to_have_value("200")
    expect(page.locator("#planner-view .intro")).to_contain_text("A task is")
    for term in page.locator("#risks th").all_text_contents()[1:]:
        expect(page.locator("#risks dl")).to_contain_text(term, ignore_case=True)
    assert not re.search(r"\b(alpha|eta|snr|swap|Figure)\b", page.locator("body").inner_text())


def test_each_preset_fills_every_panel(page):
    for preset, risk, has_boundary in [
        ("No labels at all", "which class is which", True),
        ("Labels elsewhere", "36.5%", True),
        ("A rare class", "%", False),
        ("A new task", "11.8%", False),
    ]:
        press(page, preset)
        settled(page)
        expect(first_risk(page)).to_contain_text(risk)
        expect(page.locator("#plan .verdict")).to_contain_text("That costs")
        expect(page.locator(".now:visible, #curve path.now")).to_have_count(3)  # and one in a legend
        assert ("no method beats guessing" in page.locator("#map").inner_text()) == has_boundary


def test_each_pair_has_a_similarity_and_a_contradiction_says_what_to_change(page, api):
    press(page, "Add a task")
    for pair, value in (("1 and 2", "-80"), ("1 and 3", "-80"), ("2 and 3", "-80")):
        field(page, f"Similarity of tasks {pair}").fill(value)
    assert_marked(page, "Similarity of tasks 2 and 3", "from 28% to 100%")  # 0.64 - 0.36 and 0.64 + 0.36
    settled(page, "blocked")
    expect(first_risk(page)).to_be_visible()
    field(page, "Similarity of tasks 2 and 3").fill("28")
    settled(page)
    tasks = [{"snr": 4, "labeled": n, "unlabeled": u} for n, u in ((0, 100), (200, 0), (100, 0))]
    matrix = [[1, -0.8, -0.8], [-0.8, 1, 0.28], [-0.8, 0.28, 1]]
    reply = api.call("/bayes-risk", {"dimension": 1000, "tasks": tasks, "correlation_matrix": matrix})
    expect(first_risk(page)).to_have_text(f"{reply['tasks'][0]['risk']:.1%}")


def test_a_wrong_field_is_marked_in_the_pages_words_and_the_results_stay(page):
    for label, wrong, words, blocked in [
        ("Signal to noise of task 1", "", "Enter a number from", PANELS),
        ("Labelled rows of task 2", "1.5", "whole number", PANELS),
        ("Name of task 2", "", "Give this task a name", PANELS),
        ("Name of task 2", " New", "Another task has this name", PANELS),
        ("Target error", "500", "0.001% to 99%", ["#plan"]),
        ("The curve runs to", "-5", "more than 0%", ["#curve", "#map"]),
    ]:
        right = field(page, label).input_value()
        field(page, label).fill(wrong)
        assert_marked(page, label, words)
        settled(page, "blocked", blocked)
        settled(page, "current", [panel for panel in PANELS if panel not in blocked])
        expect(page.locator(".result:visible")).to_have_count(4)
        field(page, label).fill(right)
        expect(page.locator("[aria-invalid=true]")).to_have_count(0)
    field(page, "Columns").fill("0")
    press(page, "Show it")
    expect(field(page, "Columns")).to_be_focused()


def test_it_takes_wrong_labels_uneven_classes_and_more_classes(page, api):
    press(page, "A rare class")
    task = {"snr": 3, "labeled": 300, "unlabeled": 1000, "label_noise": 0.05}

    def assert_shows(task, **more):
        [expected] = api.call("/bayes-risk", {"dimension": 1000, "tasks": [task], **more})["tasks"]
        expect(first_risk(page)).to_contain_text(f"{expected['risk']:.1%}")

    assert_shows(task | {"positive_share": 0.1})
    page.get_by_text("A known midpoint").click()
    page.get_by_label("The midpoint").check()
    assert_shows(task | {"positive_share": 0.1}, center_known=True)
    field(page, "Classes").fill("4")
    assert_marked(page, "Share of the positive class of task 1", "equal size")
    field(page, "Share of the positive class of task 1").fill("50")
    assert_shows(task, n_classes=4)
    field(page, "Wrong labels of task 1").fill("75")
    assert_marked(page, "Wrong labels of task 1", "less than 75%")


def test_back_undoes_a_preset_and_a_double_click_removes_one_task(page):
    press(page, "Add a task")
    field(page, "Name of task 3").fill("third")
    press(page, "No labels at all")
    page.go_back()
    expect(field(page, "Name of task 3")).to_have_value("third")
    page.get_by_role("button", name="Remove task 2").dblclick()
    expect(page.locator("#risks td:first-child")).to_have_text(["new", "third"])
    expect(field(page, "Similarity of tasks 1 and 2")).to_have_value("50")
    page.go_back()
    expect(page.locator("#risks td:first-child")).to_have_text(["new", "old", "third"])


def test_the_cheapest_way_follows_the_prices_and_a_met_or_hopeless_target_is_a_sentence(page):
    verdict = page.locator("#plan .verdict")
    field(page, "Price, new unlabelled row").fill("0.01")
    expect(verdict).to_contain_text(re.compile(r"add [\d,]+ unlabelled rows"))
    field(page, "Price, new labelled row").fill("0.001")
    expect(verdict).to_contain_text(re.compile(r"add [\d,]+ labelled rows"))
    for target, words in (("20", "meets the target of 20% already"), ("1", "Its floor is 2.3%")):
        field(page, "Target error").fill(target)
        expect(verdict).to_contain_text(words)
        expect(page.locator("#plan table")).to_have_count(0)


def test_old_numbers_are_marked_while_a_reply_hangs_and_a_proxys_error_is_plain(page):
    hung = []
    page.route("**/bayes-risk", lambda route: hung.append(route))
    field(page, "Labelled rows of task 1").fill("50")
    expect(page.locator("#out-of-date")).to_be_visible()
    expect(page.locator("#sentence")).to_have_css("opacity", "0.4")
    page.route("**/bayes-risk", lambda route: route.fulfill(status=502, body="<html>Bad Gateway</html>"))
    field(page, "Labelled rows of task 1").fill("60")
    expect(page.locator("#risks .status")).to_contain_text("The server is down or busy (status 502).")
    expect(first_risk(page)).to_have_text("11.8%")
    page.unroute_all()
    press(page, "Try again")
    settled(page)
    expect(first_risk(page)).not_to_have_text("11.8%")


def test_a_slider_moves_by_keyboard_and_the_link_is_copied_restores_it_and_says_when_it_is_broken(page):
    field(page, "Similarity of tasks 1 and 2, slider").press("End")
    expect(field(page, "Similarity of tasks 1 and 2")).to_have_value("100")
    page.get_by_role("button", name="Add a task").press("Enter")
    page.keyboard.press("Control+A")
    page.keyboard.type("third")
    expect(page.locator("#risks tbody tr").nth(2)).to_contain_text("third")
    shown = page.locator("#risks tbody").text_content()
    page.get_by_role("button", name="Copy a link").press("Enter")
    expect(page.locator("#share")).to_contain_text("Copied.")
    link = page.evaluate("navigator.clipboard.readText()")
    field(page, "Target error").fill("8")
    page.evaluate("window.held = navigator.clipboard; Object.defineProperty(navigator, 'clipboard', {}) && 0")
    press(page, "Copy a link")  # as over plain HTTP
    assert page.evaluate("held.readText()") == page.url != link
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#risks tbody")).to_have_text(shown)
    expect(page.locator("#broken-link")).to_be_hidden()
    page.goto(link[:-20])
    expect(page.locator("#broken-link")).to_be_visible()


def test_a_name_stays_text_on_the_page_and_in_the_curl_line(page):
    name = "<img src=x onerror=alert(1)><script>alert(1)</script> it's $(echo no)"
    field(page, "Name of task 1").fill(name)
    for place in ("#risks tbody", "#similarities", "#curve .legend"):
        expect(page.locator(place)).to_contain_text(name)
    for place in ("#sentence", "#plan tbody", "#map .result"):
        expect(page.locator(place)).to_contain_text(name[:28])
    assert page.locator("main script, main img").count() == 0
    reply = json.loads(subprocess.check_output(["sh", "-c", page.locator("#risks pre").text_content()]))
    assert reply["tasks"][0]["name"] == name
    expect(first_risk(page)).to_contain_text(f"{reply['tasks'][0]['risk']:.1%}")


def test_a_chart_marks_the_present_case_reads_out_and_explains_its_gaps(page):
    expect(page.locator("#curve .legend")).to_contain_text("Your own case, at 70%")
    for key in ("ArrowRight", "ArrowLeft"):
        page.locator("#curve .chart").press(key)
    expect(page.locator("#curve output")).to_contain_text("Similarity 70%: “new” 11.8%")
    page.locator("#map .chart .now").hover()
    expect(page.locator("#map output")).to_have_text(
        "Similarity 70%, Labelled rows of “old” 200: “new” 11.8%"
    )
    press(page, "Add a task")
    field(page, "The curve runs from").fill("-100")
    settled(page)
    for chart in ("#curve", "#map"):
        expect(page.locator(chart)).to_contain_text("Impossible: the similarities would contradict")
        expect(page.locator(chart)).to_contain_text("Your own case is not marked")
    page.locator("#curve .chart").press("ArrowRight")
    expect(page.locator("#curve output")).to_have_text("Similarity -98%: impossible")


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (360, 700)])
def test_the_answer_stays_in_view_and_the_page_fits(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    press(page, "Add a task")
    field(page, "Name of task 1").fill("w" * 200)
    settled(page)
    for place in (field(page, "Classes"), page.locator("#link")):
        place.focus()
        expect(place).to_be_in_viewport()
        expect(page.locator("#sentence")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_it_asks_for_a_key_keeps_it_for_the_tab_and_out_of_the_link(page, keyed):
    page.goto(keyed.url)
    assert_marked(page, "API key", "needs a key")
    expect(field(page, "API key")).to_be_focused()
    field(page, "API key").fill("wrong ключ")
    assert_marked(page, "API key", "does not know this key")
    field(page, "API key").fill("a-key")
    expect(first_risk(page)).to_contain_text("%")
    page.reload()
    expect(first_risk(page)).to_contain_text("%")
    press(page, "Copy a link")
    assert "a-key" not in page.url + page.content()
