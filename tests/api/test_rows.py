"""Every route takes the same rows, and they mean what the same cells in a file mean."""

import json

import numpy as np
import pytest
from scipy import sparse

from tests.tables.files import written

N = 40
X = [None if row % 7 == 0 else row % 2 + row / 50 for row in range(N)]
COLOUR = [None if row % 9 == 0 else ["red", "green", "blue"][row % 3] for row in range(N)]
LABELS, TASKS = ["no", "yes"] * (N // 2), ["b"] * 24 + ["a"] * 16


def cells(part=slice(None)):
    return {"features": [[x] for x in X[part]], "categories": [{"name": "colour", "values": COLOUR[part]}]}


ROWS = cells() | {"columns": ["x"]}
RECORDS = [
    dict(zip(("x", "colour", "label", "task"), row, strict=True))
    for row in zip(X, COLOUR, LABELS, TASKS, strict=True)
]
LINEAR = {"method": "linear"}


@pytest.fixture(scope="module")
def stored(api):
    lines = (
        ",".join("" if cell is None else str(cell) for cell in row)
        for row in zip(X, COLOUR, LABELS, TASKS, strict=True)
    )
    text = "\n".join(["x,colour,label,task", *lines])
    return {"dataset_id": api.call("/datasets", content=text)["dataset_id"]}


def test_a_fit_on_nulls_and_categories_is_that_on_the_file(api, stored):
    by_task = [
        {"name": name, "labels": LABELS[part], **cells(part)}
        for name, part in (("b", slice(24)), ("a", slice(24, None)))
    ]
    fits = [
        stored,
        ROWS | {"labels": LABELS, "row_tasks": TASKS},
        {"tasks": by_task, "columns": ["x"]},
        {"records": RECORDS},
        {"tasks": [{"name": "b", "records": RECORDS[:24]}, {"name": "a", "records": RECORDS[24:]}]},
    ]
    models = [{"model_id": api.call("/fit-supervised", fit | LINEAR)["model_id"]} for fit in fits]
    expected, *others = (api.call("/predict", model | ROWS | {"row_tasks": TASKS}) for model in models)
    for reply in others:
        assert reply["probabilities"] == pytest.approx(np.array(expected["probabilities"]))
    sent = api.call("/evaluate", models[0] | ROWS | {"labels": LABELS, "row_tasks": TASKS})
    assert sent == api.call("/evaluate", models[0] | stored)
    assert sent == api.call("/evaluate", models[0] | {"records": RECORDS})


@pytest.mark.parametrize(
    ("route", "method"),
    [("/cluster", {"name": "kmeans", "n_clusters": 2}), ("/reduce", {"name": "pca", "n_components": 2})],
)
def test_so_are_a_clustering_and_a_reduction(api, stored, route, method):
    expected = api.call(route, stored | {"method": method})
    for rows in (ROWS, {"records": RECORDS}):
        assert api.call(route, rows | {"method": method}) == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (ROWS | {"labels": LABELS[1:]}, "labels has 39 values for 40 rows"),
        (ROWS | {"labels": LABELS, "row_tasks": [" ", *TASKS[1:]]}, "row_tasks[0] is empty"),
        (ROWS | {"tasks": [cells()]}, "not in two of them"),
        ({"tasks": [cells()], "labels": LABELS}, "labels: it goes with features"),
        ({"tasks": [cells(), {"features": [[1]]}]}, "tasks[1].categories"),
        (ROWS | {"categories": ROWS["categories"] * 2}, "Two columns are named 'colour'"),
        ({}, "features or dataset_id"),
        (ROWS | {"records": RECORDS}, "not both"),
        ({"records": [{"x": 1}, {"x": 2}, {"x": "3 or so"}]}, "records: Row 2, column 'x'"),
        ({"sparse": {"data": [1], "indices": [0], "indptr": [0, 2]}}, "indptr must rise"),
        ({"sparse": {"data": [1], "indices": [3], "indptr": [0, 1], "n_columns": 3}}, "below"),
        (
            {"records": [{"x": x, "c": c, "churned": y} for x, c, y in zip(X, COLOUR, LABELS, strict=True)]},
            "are 'churned', 'c'",
        ),
    ],
)
def test_rows_that_do_not_fit_together_are_refused(refused, body, words):
    refused("/fit-supervised", body, words)


@pytest.fixture(scope="module")
def model(api, stored):
    return {"model_id": api.call("/fit-supervised", stored | LINEAR)["model_id"]}


def test_a_fit_on_records_says_which_columns_it_left_out(api):
    records = [{"order_id": f"A{row}", "x": row % 7, "label": row % 2} for row in range(30)]
    reply = api.call("/fit-supervised", {"records": records} | LINEAR)
    assert (reply["ignored_columns"], reply["n_features"]) == (["order_id"], 1)


def test_an_upload_says_how_each_column_was_read(api):
    text = "n,price,note\n" + "".join(
        f"{row},{'?' if row < 2 else '1.250'},a few words on {row}\n" for row in range(N)
    )
    reply = api.call("/datasets?thousands=.", files={"file": ("t.csv", text)})
    found = [(one["name"], one["type"], one["n_missing"]) for one in reply["column_types"]]
    assert found == [("n", "ignored", 0), ("price", "number", 2), ("note", "text", 0)]
    assert reply["dataset_id"] == api.call("/datasets", content=text.replace("1.250", "1250"))["dataset_id"]


@pytest.mark.parametrize("text", ["x,label\n1,a\n2,b\n", "1,2\n3,4\n5,6\n", '{"x": 1}\n{"x": 2}\n'])
def test_a_file_that_lost_its_line_ends_is_told_what_to_send(refused, model, text):
    for path in ("/datasets", f"/predict/file?task=a&model_id={model['model_id']}"):
        refused(path, text.replace("\n", "").encode(), "--data-binary")


def test_drift_reaches_those_who_ask_for_csv(api, model):
    request = model | {"task": "a", "records": [{"x": 1, "colour": "red"}]}
    assert api.call("/predict", request)["warnings"] == []
    reply = api.post(
        "/predict/file",
        params=model | {"task": "a"},
        content="x,colour\n120,red\n",
        headers={"Accept": "text/csv"},
    )
    [warning] = json.loads(reply.headers["x-warnings"])
    assert "'x'" in warning


def test_costs_change_the_labels_and_not_the_probabilities(api, model):
    request = model | {"records": RECORDS}
    plain = api.call("/predict", request)
    costly = api.call("/predict", request | {"miss_costs": [{"label": "yes", "cost": 9}]})
    assert costly["probabilities"] == plain["probabilities"]
    assert (
        costly["labels"] == ["yes" if p > 0.1 else "no" for _, p in plain["probabilities"]] != plain["labels"]
    )
    assert (
        api.call("/predict/file", params=model | {"miss_costs": "yes:9"}, content=json.dumps(RECORDS))
        == costly
    )


def test_a_new_task_borrows_only_when_asked(api, refused, model):
    request = model | {"records": [record | {"task": "c"} for record in RECORDS[:20]] + RECORDS[20:]}
    refused("/predict", request, "unknown task")
    reply = api.call("/predict", request | {"unknown_task": "borrow"})
    assert reply["probabilities"][20:] == pytest.approx(
        np.array(api.call("/predict", model | {"records": RECORDS[20:]})["probabilities"])
    )
    assert np.mean(np.array(reply["labels"]) == LABELS) > 0.8
    assert ["'c'" in warning for warning in reply["warnings"]] == [True]
    assert [
        task["name"] for task in api.call("/evaluate", request | {"unknown_task": "borrow"})["tasks"]
    ] == ["b", "a", "c"]


def test_sparse_rows_mean_what_the_dense_ones_do(api):
    matrix = sparse.csr_array(
        np.random.default_rng(0).poisson(0.3 + np.outer(np.arange(N) % 2, np.arange(8) < 3))
    )
    sent = {"sparse": {name: getattr(matrix, name).tolist() for name in ("data", "indices", "indptr")}}
    uploaded = {
        "dataset_id": api.call("/datasets", content=written(sparse.save_npz, matrix=matrix))["dataset_id"]
    }
    forms, replies = [{"features": matrix.toarray().tolist()}, sent, uploaded], []
    for at, rows in enumerate(forms):
        fit = api.call("/fit-supervised", rows | {"labels": LABELS, "row_tasks": TASKS} | LINEAR)
        request = forms[at - 1] | {"model_id": fit["model_id"], "row_tasks": TASKS}
        replies.append(api.call("/predict", request)["probabilities"])
    assert np.array(replies[1:]) == pytest.approx(np.array([replies[0]] * 2), abs=1e-3)
