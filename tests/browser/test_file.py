"""The view for the user's own file."""

import csv
import io
import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.shared import assert_marked, field, press

COLUMN, LABEL, CELL, TASK = (
    "<img src=x onerror=alert(1)>, &a=b",
    "=1+<b>",
    "<script>alert(1)</script>",
    "w" * 200,
)


def table(rows, encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(encoding)


def small(label=lambda row: ["no", "yes"][row % 2]):
    return table([["x", "code", "label"], *([row % 2 + row / 99, row % 3, label(row)] for row in range(24))])


@pytest.fixture
def page(page, server):
    page.goto(f"{server.url}/#file")
    if page.evaluate("sessionStorage.length"):
        page.evaluate("sessionStorage.clear()")
        page.reload()
    return page


def choose(page, content, name="mine.csv", place="#file-input"):
    page.set_input_files(place, {"name": name, "mimeType": "text/csv", "buffer": content})


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))


def fitted(page):
    """The reply of the fit that is on screen."""
    expect(page.locator("#predicting")).to_be_visible()
    return json.loads(page.evaluate("sessionStorage.getItem('mtbayes-file')"))["fitted"]["reply"]


def tab_to(page, control, *keys):
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return [page.keyboard.press(key) for key in keys]
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {control}")


def test_the_sample_goes_to_findings_new_labels_and_a_refit_by_keyboard_alone(page, api):
    tab_to(page, page.locator("#try-sample"), "Enter")
    expect(page.locator("#to-fit")).to_contain_text("“outcome” from 430 labelled rows")
    tab_to(page, page.locator("#fit"), "Enter")
    expect(page.locator("#findings h2")).to_be_focused()
    model = fitted(page)
    new, asked = model["tasks"][2], {"model_id": model["model_id"], "task": "Riverside"}
    expect(page.locator("#headline")).to_contain_text(
        f"“Riverside”, expect the model to get about {new['expected_error']:.0%} wrong"
    )
    expect(page.locator("#quality")).to_contain_text(f"Guessing{new['baseline_error']:.0%}")
    expect(page.locator("#borrowing")).to_contain_text(f"Alone{new['expected_error_alone']:.0%}")
    tab_to(page, page.locator("#more-labels .chart"), "ArrowRight")
    expect(page.locator("#more-labels output")).to_contain_text("Labelled rows 20: about")
    tab_to(page, page.locator("#goal input"), "3", "0")
    rows = api.call("/plan", asked | {"target_risk": 0.3})["options"][0]["n_rows"]
    expect(page.locator("#goal-answer")).to_contain_text(f"About {rows:,} more" if rows else "there already")

    suggested = api.call("/suggest-labels", asked | {"count": 10})["ids"]
    expect(page.locator(".row h3")).to_have_text([f"{name}Riverside" for name in suggested])
    tab_to(page, page.locator(".row input:checked").first, "ArrowLeft")
    tab_to(page, page.locator("#refit"), "Enter")
    expect(page.locator("#headline")).to_contain_text("Before your 1 new label")
    assert fitted(page)["tasks"][2]["n_labeled"] == new["n_labeled"] + 1
    tab_to(page, page.locator("#task-list input:checked"), "ArrowDown")
    expect(page.locator("#headline")).to_contain_text("“Harbour”")
    expect(page.locator("#drivers")).to_contain_text("It leans most on “visits per month”")

    page.reload()
    [saved] = downloaded(page, "Download your 1 label")
    assert (saved["member"], saved["outcome"]) == (suggested[0], "stayed")


def test_hostile_text_stays_text_from_the_upload_to_the_download_and_fits_a_phone(page, api):
    page.set_viewport_size({"width": 360, "height": 700})
    rows = [
        [
            f"<i>{row}",
            [TASK, "__proto__"][row < 30],
            row % 2 + row / 99,
            CELL,
            [LABEL, "no"][row % 2] * (row < 56),
        ]
        for row in range(60)
    ]
    content = table([["id", "task", COLUMN, "__proto__", "<u>answer"], *rows])
    choose(page, content, name="<s>mine.csv")
    expect(page.locator("#to-fit")).to_contain_text("First choose the label")
    press(page, "<u>answer")
    field(page, f"Read {COLUMN} as").select_option("Number")
    expect(page.locator("#column-types")).to_contain_text("You chose this.")
    press(page, "Fit the model")
    press(page, "For another file")
    choose(
        page,
        table([["task", COLUMN, "__proto__"], [TASK, -900, CELL], [CELL, 900, CELL]]),
        place="#new-file-input",
    )
    for place, text in [
        ("#column-types", CELL),
        ("#drivers", COLUMN),
        ("#quality", LABEL),
        ("#suggested", CELL),
        ("#predictions table", LABEL),
        ("#predictions", "is far from its usual values"),
    ]:
        expect(page.locator(place)).to_contain_text(text)
    assert page.locator("#file-view :is(script, img, b, i, u, s)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    press(page, "For every row")
    expect(page.locator("#predictions")).to_contain_text("60 rows")
    saved = downloaded(page, "Download the predictions")
    assert [(row["id"], row["label"]) for row in saved[:2]] == [("<i>0", f"'{LABEL}"), ("<i>1", "no")]
    direct = api.call("/predict/file", content=content, params={"model_id": fitted(page)["model_id"]})
    assert [float(row["probability_no"]) for row in saved] == pytest.approx(
        [p for _, p in direct["probabilities"]]
    )


def test_a_file_that_reads_two_ways_is_asked_about_and_a_wrong_correction_is_undone(page):
    rows = [[f"0{1 + row % 9}/02/2026", row / 4 if row != 5 else "low", "café", row % 2] for row in range(24)]
    choose(page, table([["opened", "size", "kind", "label"], *rows], "cp1252"))
    press(page, "in Western Europe")
    expect(page.locator("#reading .notice")).to_contain_text("Row 7, column 'size' is not a number")
    assert "=" not in page.locator("#reading .notice").inner_text()
    press(page, "1 February")
    press(page, "Leave it out")
    expect(page.locator("#column-types .cell")).to_contain_text(["2026-02-01", "2026-02-02", "café"])
    field(page, "Read kind as").select_option("Date")
    expect(page.locator("#reading .notice")).to_contain_text("is not a date")
    expect(page.locator("#fit")).to_be_disabled()
    press(page, "Undo my changes")
    expect(field(page, "Read kind as").locator(":checked")).to_have_text("Category")
    field(page, "Label").select_option("Choose a column")
    expect(page.locator("#to-fit")).to_contain_text("First choose the label")


def test_a_doubtful_label_is_asked_about_and_new_costs_put_the_findings_out_of_date(page):
    choose(page, small(lambda row: "NA" if row > 19 else ["no", "yes"][row % 2]))
    press(page, "Fit the model")
    press(page, "The label is not known")
    expect(page.locator("#to-fit")).to_contain_text("20 labelled rows and 4 without")
    press(page, "Fit the model")
    expect(page.locator("#suggested .row")).to_have_count(4)
    page.locator(".row").first.get_by_label("yes").check()
    page.evaluate("() => { window.confirm = (words) => !(window.asked = words); }")
    choose(page, small(), name="another.csv")
    assert "You have labelled 1 row here" in page.evaluate("window.asked")
    page.get_by_text("Are some mistakes worse").click()
    field(page, "Missing a true “yes”").fill("0")
    assert_marked(page, "Missing a true “yes”", "above 0")
    field(page, "Missing a true “yes”").fill("5")
    expect(page.locator("#stale")).to_be_visible()
    expect(page.locator("#predicting")).to_be_hidden()
    with page.expect_request("**/jobs") as job:
        press(page, "Fit the model")
    assert job.value.post_data_json["request"]["miss_costs"] == [{"label": "yes", "cost": 5}]
    expect(page.locator("#headline")).to_contain_text("At your costs")


def test_a_fit_shows_its_progress_is_cancelled_and_outlives_a_proxys_error(page):
    choose(page, small())
    job = {"job_id": "0" * 32, "status": "running", "progress": 0.3}
    page.route(re.compile("/jobs"), lambda route: route.fulfill(json=job))
    press(page, "Fit the model")
    expect(page.locator("#fitting progress")).to_have_attribute("value", "0.3")
    with page.expect_request(lambda sent: sent.method == "DELETE" and sent.url.endswith(job["job_id"])):
        press(page, "Cancel")
    page.route(re.compile("/jobs"), lambda route: route.fulfill(status=502, body="<html>Bad Gateway</html>"))
    press(page, "Fit the model")
    expect(page.locator("#fitting .notice")).to_contain_text("The server is down or busy (status 502).")
    page.unroute_all()
    press(page, "Try again")
    expect(page.locator("#suggested")).to_contain_text("Every row has a label")


def test_a_dropped_file_waits_for_the_key(page, keyed):
    page.goto(f"{keyed.url}/#file")
    carried = (
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'a.csv')); return data; }"
    )
    page.dispatch_event(
        "#drop-zone", "drop", {"dataTransfer": page.evaluate_handle(carried, small().decode())}
    )
    assert_marked(page, "API key", "needs a key")
    field(page, "API key").fill("b-key")
    expect(page.locator("#chosen")).to_contain_text("a.csv has 24 rows and 3 columns")


def test_each_view_keeps_its_work_while_the_other_is_shown(page):
    choose(page, small())
    page.locator("#to-planner").click()
    field(page, "Name of task 1").fill("mine")
    page.locator("#to-file").click()
    expect(page.locator("#chosen")).to_contain_text("mine.csv has 24 rows")
    page.locator("#to-planner").click()
    expect(field(page, "Name of task 1")).to_have_value("mine")
    page.go_back()
    expect(page.locator("#chosen")).to_be_visible()
    page.go_back()
    expect(field(page, "Name of task 1")).to_have_value("mine")


def test_rows_that_are_left_out_are_named(page):
    choose(page, small() + b"Source: our survey,,\r\n")
    expect(page.locator("#chosen")).to_contain_text("has 24 rows")
    expect(page.locator("#chosen")).to_contain_text("totals: row 26 of the file")


def test_a_row_with_an_empty_id_is_shown_by_its_number(page):
    rows = ([f"r{row}" if row != 1 else "", row % 2 + row / 99, ["no", "yes"][row % 2]] for row in range(24))
    choose(page, table([["id", "x", "label"], *rows]))
    page.click("#fit")
    press(page, "For every row of this file")
    expect(page.locator("#predictions tbody td:first-child").nth(1)).to_have_text("2")
