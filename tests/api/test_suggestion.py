import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.text_draws import as_texts, draw_counts

COLUMNS = ["width", "depth", "mass"]


def sites():
    """`old` has 300 labels, `new` has 6 and `bare` none. Each has 100 rows more. One row in 8 is "yes"."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(606, 3)).round(3), columns=COLUMNS)
    truth = np.where(np.arange(606) % 8 == 4, "yes", "no")
    frame["width"] = (frame.width + 2.5 * (truth == "yes")).round(3)
    frame["colour"] = rng.choice(["red", "blue"], 606)
    frame["task"] = np.repeat(["old", "new", "old", "new", "bare"], [300, 6, 100, 100, 100])
    frame["id"] = [f"r{at}" for at in range(606)]
    return frame.assign(label=np.where(np.arange(606) < 306, truth, "")), truth


SITES, TRUTH = sites()


def upload(api, frame):
    return {"dataset_id": api.call("/datasets", content=frame.to_csv(index=False).encode())["dataset_id"]}


@pytest.fixture(scope="module")
def dataset(api):
    return upload(api, SITES)


@pytest.fixture(scope="module", params=["linear", "paper"])
def model(api, dataset, request):
    return {"model_id": api.call("/fit-semi-supervised", dataset | {"method": request.param})["model_id"]}


@pytest.mark.parametrize("own", [True, False], ids=["own rows", "rows sent"])
def test_a_batch_is_of_unlabelled_rows_and_goes_to_the_tasks_that_need_it(api, model, dataset, own):
    request = model | ({} if own else dataset)
    reply = api.call("/suggest-labels", request | {"count": 30})
    picked = SITES.iloc[reply["rows"]]
    assert (reply["ids"], reply["row_tasks"]) == (picked.id.tolist(), picked.task.tolist())
    assert picked.id.nunique() == 30
    assert (picked.label == "").all()
    counts = picked.task.value_counts()
    assert min(counts["new"], counts["bare"]) > counts.get("old", 0)
    assert sorted(api.call("/suggest-labels", request | {"count": 999})["rows"]) == list(range(306, 606))


def test_picks_in_a_task_with_no_label_find_its_rare_class(api, dataset):
    model = {"model_id": api.call("/fit-semi-supervised", dataset | {"method": "linear"})["model_id"]}
    reply = api.call("/suggest-labels", model | {"task": "bare", "count": 12})
    assert set(reply["row_tasks"]) == {"bare"}
    assert (TRUTH[reply["rows"]] == "yes").sum() >= 3


def test_rows_sent_as_records_may_be_of_a_new_task(api, model):
    rows = {"records": SITES[[*COLUMNS, "colour"]][:50].to_dict("records"), "count": 5}
    reply = api.call("/suggest-labels", model | rows | {"task": "later", "unknown_task": "borrow"})
    assert (reply["row_tasks"], reply["ids"]) == (["later"] * 5, None)


@pytest.mark.parametrize(
    "ids", [SITES.id, "@" + SITES.id, 1000 + SITES.index, None], ids=["text", "@", "int", "row"]
)
def test_the_csv_is_filled_in_and_merged(api, refused, ids):
    dataset = upload(api, SITES.drop(columns="id") if ids is None else SITES.assign(id=ids))
    fit = api.call("/fit-semi-supervised", dataset | {"method": "linear"})
    assert "however the labelled ones were picked" in fit["tasks"][0]["speaks_for"]
    request = {"model_id": fit["model_id"], "count": 40}
    rows = api.call("/suggest-labels", request)["rows"]
    sheet = pd.read_csv(
        io.StringIO(api.post("/suggest-labels", json=request, headers={"accept": "text/csv"}).text)
    )
    assert list(sheet) == ["row" if ids is None else "id", "dataset_id", "task", "label"]

    def merged(*parts, **fields):
        return api.call("/datasets/merge", {"dataset_ids": [one["dataset_id"] for one in parts]} | fields)

    filled = upload(api, sheet.assign(label=[*TRUTH[rows[:-1]], ""]))
    by_hand = merged(dataset, labels=[{"row": row, "label": TRUTH[row]} for row in rows[:-1]])
    assert (merged(dataset, filled)["dataset_id"], by_hand["n_unlabeled"]) == (by_hand["dataset_id"], 261)
    assert merged(dataset, upload(api, sheet))["n_unlabeled"] == 300
    others = upload(api, SITES[:300])["dataset_id"]
    refused("/datasets/merge", {"dataset_ids": [others, filled["dataset_id"]]}, "dataset_ids[1], entry 1")


def test_positions_in_a_pool_never_label_the_rows_of_another_data_set(api, refused):
    rows = SITES.drop(columns="id")
    old, pool, sheet = (
        upload(api, frame)["dataset_id"]
        for frame in (rows[:306], rows[306:], pd.DataFrame({"row": [0, 1], "label": TRUTH[306:308]}))
    )
    refused("/datasets/merge", {"dataset_ids": [old, pool, sheet]}, "more than one data set")
    merged = api.call("/datasets/merge", {"dataset_ids": [pool, sheet, old]})
    assert merged["n_unlabeled"] == 298


@pytest.mark.parametrize("count", [1, 30])
def test_a_suggested_sheet_finds_its_pool_anywhere_in_a_merge_and_labels_no_other(api, refused, count):
    rows = SITES.drop(columns="id")
    old, pool, other = (upload(api, frame)["dataset_id"] for frame in (rows[:306], rows[306:], rows[1:]))
    model_id = api.call("/fit-semi-supervised", {"dataset_id": old, "method": "linear"})["model_id"]
    ask = {"model_id": model_id, "dataset_id": pool, "count": count, "unknown_task": "borrow"}
    sheet = pd.read_csv(
        io.StringIO(api.post("/suggest-labels", json=ask, headers={"accept": "text/csv"}).text)
    )
    filled = upload(api, sheet.assign(label=TRUTH[306 + sheet.row]))["dataset_id"]
    labels = [{"row": 306 + row, "label": TRUTH[306 + row]} for row in sheet.row]
    by_hand = api.call("/datasets/merge", {"dataset_ids": [old, pool], "labels": labels})
    assert (
        api.call("/datasets/merge", {"dataset_ids": [old, pool, filled]})["dataset_id"]
        == by_hand["dataset_id"]
    )
    refused("/datasets/merge", {"dataset_ids": [other, filled]}, f"counts in the data set '{pool}'")


def sheet_of(api, request):
    text = api.post("/suggest-labels", json={"count": 9} | request, headers={"accept": "text/csv"}).text
    return pd.read_csv(io.StringIO(text))  # which drops the zeros before an id, as a spreadsheet does


def merge_of(*parts, **fields):
    return {"dataset_ids": [part["dataset_id"] for part in parts]} | fields


@pytest.mark.parametrize("key", ["row", "id"])
def test_a_sheet_may_come_back_as_a_labeller_saves_it(api, refused, key):
    rows = SITES.assign(id=[f"{at:05}" for at in range(606)])
    dataset = upload(api, rows if key == "id" else rows.drop(columns="id"))
    model = {"model_id": api.call("/fit-semi-supervised", dataset | {"method": "linear"})["model_id"]}
    sheet = sheet_of(api, model)
    sheet["label"] = TRUTH[sheet[key]]
    labels = [{"row": row, "label": TRUTH[row]} for row in sheet[key]]
    right = api.call("/datasets/merge", merge_of(dataset, labels=labels))["dataset_id"]
    for saved in (
        sheet.assign(notes=["unsure", *[""] * 8]),
        sheet.rename(columns=str.title).assign(Label=sheet.label.str.upper()),
        sheet.reset_index().rename(columns={"index": ""}),
        sheet.join(SITES[COLUMNS], on=key),
        sheet[:1].join(SITES[COLUMNS], on=key),
    ):
        merge = merge_of(dataset, upload(api, saved), labels=labels[len(saved) :])
        assert api.call("/datasets/merge", merge)["dataset_id"] == right
    typo = upload(api, sheet.assign(label=["yse", *sheet.label[1:]]))
    refused("/datasets/merge", merge_of(dataset, typo), "entry 1: its label 'yse' is not among")
    meant = api.call("/datasets/merge", merge_of(dataset, typo, labels=[labels[0] | {"label": "yse"}]))
    assert len(meant["class_counts"]) == 3


def test_a_sheet_of_rows_or_labels_that_no_data_set_holds_is_not_merged(api, refused):
    rows = SITES.drop(columns=["id", "label"])
    dataset, labels = upload(api, rows), [label or None for label in SITES.label]
    fit = api.call("/fit-semi-supervised", dataset | {"method": "linear", "labels": labels})
    model = {"model_id": fit["model_id"]}
    assert min(api.call("/suggest-labels", model | dataset | {"count": 200})["rows"]) >= 306
    for pool in ({}, dataset, {"records": rows[400:450].to_dict("records")}):
        filled = upload(api, sheet_of(api, model | pool).assign(label="yes"))
        refused("/datasets/merge", merge_of(dataset, filled), "no data set holds")


def test_a_task_picks_among_its_own_rows_where_those_sent_have_tasks(api, model, dataset):
    reply = api.call("/suggest-labels", model | dataset | {"task": "new", "count": 999})
    assert sorted(reply["rows"]) == list(range(406, 506))


def test_a_sheet_of_labels_is_of_no_use_alone(api, refused):
    sheet = upload(api, SITES[["id", "label"]][:20])
    refused("/datasets/merge", {"dataset_ids": [sheet["dataset_id"]]}, "only labels")
    refused("/fit-supervised", sheet, "no feature columns")
    refused("/cluster", sheet | {"method": {"name": "kmeans", "n_clusters": 2}}, "no feature columns")


def test_of_copies_of_a_text_one_is_picked(api):
    counts, labels = draw_counts(100, width=300, lean=1)
    texts = np.array(as_texts(counts))
    frame = pd.DataFrame(
        {"review": [*texts[:60], *texts[60:].repeat(3)], "label": [*labels[:60], *[""] * 120]}
    )
    dataset = upload(api, frame)
    model = {"model_id": api.call("/fit-semi-supervised", dataset | {"method": "linear"})["model_id"]}
    for rows in ({}, dataset):
        assert frame.review[api.call("/suggest-labels", model | rows | {"count": 20})["rows"]].nunique() == 20


def test_what_cannot_be_picked_from_is_refused(api, refused, model):
    refused("/suggest-labels", {"model_id": "example", "count": 1}, "no unlabelled row")
    refused("/suggest-labels", model | upload(api, SITES[:300]) | {"count": 1}, "no unlabelled row")
    refused("/suggest-labels", model | {"count": 1, "task": "other"}, "unknown task")
    refused("/suggest-labels", model | {"count": 1, "row_tasks": ["new"]}, "dataset_id")
    refused("/suggest-labels", model | {"count": 0}, "count")


def test_a_model_of_the_first_format_picks_among_its_own_rows(api, server):
    model_id = "b22ae13f5a6c7e1a2baf6a5881dad42d"
    stored = Path(__file__).parents[1] / f"storage/stored/format-1/models/default/{model_id}.npz"
    folder = server.log.parent / "data/store/models/default"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(stored, folder)
    unlabeled = api.get(f"/models/{model_id}/labels").json()["rows"]
    assert sorted(api.call("/suggest-labels", {"model_id": model_id, "count": 99})["rows"]) == unlabeled
