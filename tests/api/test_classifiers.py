import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

from benchmarks.harness import npy_bytes


def draw(n_rows, seed=0):
    """Two tasks with the same two classes, well apart."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(4), columns=["width", "depth", "mass"])
    frame["label"] = np.where(np.arange(n_rows) % 2, "yes", "no")
    frame["width"] = (frame.width + 3 * (frame.label == "yes")).round(4)
    frame["task"] = rng.choice(["Évry", "Lyon"], n_rows)
    frame["id"] = [f"row{at}" for at in range(n_rows)]
    return frame


TRAIN, TEST = draw(200), draw(60, seed=1)
COLUMNS = ["width", "depth", "mass"]
ROWS = TEST[COLUMNS].to_numpy().tolist()


def as_csv(frame, **options):
    return frame.to_csv(**{"index": False} | options).encode()


def fit_file(api, data, route="/fit-supervised", **options):
    return api.call(route, {"dataset_id": api.call("/datasets", content=data, params=options)["dataset_id"]})


def one_task(labels, **fields):
    features = [
        [position % len(set(labels)) * 5 + position / 50, position % 7] for position in range(len(labels))
    ]
    return {"tasks": [{"features": features, "labels": labels}], **fields}


@pytest.fixture(scope="module")
def model(api):
    return {"model_id": fit_file(api, as_csv(TRAIN))["model_id"]}


@pytest.fixture(scope="module")
def expected(api, model):
    return api.call("/predict/file", content=as_csv(TEST), params=model)


def test_a_file_goes_through_upload_fit_and_predict(expected):
    assert expected["classes"] == ["no", "yes"]
    assert expected["ids"] == TEST.id.tolist()
    assert (expected["labels"] == TEST.label).mean() > 0.85


def test_every_way_of_sending_rows_gives_the_same_predictions(api, model, expected):
    tasks = {"row_tasks": TEST.task.tolist()}
    reordered = TEST[TEST.columns[::-1]].rename(columns=str.upper).assign(remark="free text")
    replies = [
        api.call("/predict", model | tasks | {"features": ROWS}),
        api.call(
            "/predict", model | tasks | {"features": [row[::-1] for row in ROWS], "columns": COLUMNS[::-1]}
        ),
        api.call(
            "/predict", model | {"dataset_id": api.call("/datasets", content=as_csv(TEST))["dataset_id"]}
        ),
        api.call("/predict/file", content=as_csv(reordered, sep=";", decimal=",", index=True), params=model),
    ]
    for reply in replies:
        np.testing.assert_allclose(reply["probabilities"], expected["probabilities"], atol=1e-12)
    lyon = (TEST.task == "Lyon").to_numpy()
    array = api.call(
        "/predict/file", content=npy_bytes(np.array(ROWS)[lyon]), params=model | {"task": "Lyon"}
    )
    np.testing.assert_allclose(array["probabilities"], np.array(expected["probabilities"])[lyon], atol=1e-12)


def test_a_large_json_matrix_is_read_like_the_same_array(api, model):
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    body = json.dumps({"features": rows.tolist(), **model, "task": "Lyon"}, indent=1).encode()
    from_file = api.call("/predict/file", content=npy_bytes(rows), params=model | {"task": "Lyon"})
    assert api.call("/predict", content=body) == from_file


def test_predictions_as_csv_keep_text_from_running_as_a_formula(api, model, expected):
    rows = TEST.assign(id=["=1+1", 'a,"b"', "-5", *TEST.id[3:]])
    reply = api.post("/predict/file", content=as_csv(rows), params=model, headers={"accept": "text/csv"})
    table = list(csv.DictReader(io.StringIO(reply.text)))
    assert [row["id"] for row in table[:3]] == ["'=1+1", 'a,"b"', "-5"]
    assert [float(row["probability_yes"]) for row in table] == [row[1] for row in expected["probabilities"]]


def test_evaluate_agrees_with_scikit_learn(api, model, expected):
    test_id = api.call("/datasets", content=as_csv(TEST))["dataset_id"]
    reports = api.call("/evaluate", model | {"dataset_id": test_id})["tasks"]
    assert {report["name"] for report in reports} == {"Évry", "Lyon"}
    for report in reports:
        mine = (TEST.task == report["name"]).to_numpy()
        truth, guess = TEST.label[mine], np.array(expected["labels"])[mine]
        assert report["confusion"] == metrics.confusion_matrix(truth, guess).tolist()
        assert report["log_loss"] == pytest.approx(
            metrics.log_loss(truth, np.array(expected["probabilities"])[mine])
        )


@pytest.mark.parametrize(("method", "tolerance"), [("paper", 1e-12), ("linear", 1e-5)])
def test_exported_weights_reproduce_the_predictions(api, method, tolerance):
    dataset = api.call("/datasets", content=as_csv(TRAIN))
    fit = api.call("/fit-supervised", {"dataset_id": dataset["dataset_id"], "method": method})
    export = api.get(f"/models/{fit['model_id']}/weights").json()
    arrays = {array["name"]: np.reshape(array["values"], array["shape"]) for array in export["arrays"]}
    task, rows = export["tasks"].index("Lyon"), [*ROWS, [-9999, 9999, 0]]
    reply = api.call("/predict", {"model_id": fit["model_id"], "task": "Lyon", "features": rows})
    cells = np.clip(rows, export["lower_bounds"], export["upper_bounds"])
    by_hand = softmax(cells @ arrays["weights"][task].T + arrays["intercepts"][task], axis=1)
    np.testing.assert_allclose(reply["probabilities"], by_hand, atol=tolerance)


def test_a_curved_model_names_its_learners_and_says_how_to_get_weights(api):
    x = np.random.default_rng(0).normal(size=(300, 2))
    fit = api.call("/fit-supervised", {"dataset_id": api.upload(features=x, labels=x[:, 0] * x[:, 1] > 0)})
    learners = fit["tasks"][0]["learners"]
    assert learners[0]["name"] in ("trees", "kernel")
    assert sum(one["share"] for one in learners) == pytest.approx(1)
    refusal = api.get(f"/models/{fit['model_id']}/weights")
    assert refusal.status_code == 422
    assert '"method": "linear"' in refusal.json()["detail"]


def test_a_task_with_labels_of_one_class_gets_a_note(api):
    fit = fit_file(api, as_csv(TRAIN[(TRAIN.task != "Lyon") | (TRAIN.label == "yes")]))
    notes = {task["name"]: task["note"] for task in fit["tasks"]}
    assert "no label of 'no'" in notes.pop("Lyon")
    assert not any(notes.values())


@pytest.mark.parametrize("classes", [["b", "a"], [10, 9], [True, False], [1, -1], ["1", "0"], [3, 1, 2]])
def test_labels_keep_their_type(api, classes):
    request = one_task(classes * 12)
    fit = api.call("/fit-supervised", request)
    labels = api.call("/predict", {"model_id": fit["model_id"], "features": request["tasks"][0]["features"]})[
        "labels"
    ]
    assert json.dumps([fit["classes"], labels]) == json.dumps([sorted(classes), classes * 12])


@pytest.mark.parametrize("labels", [[0, 1, -1], ["a", "b", "NA"], ["a", "b", "?"]])
def test_what_looks_like_no_label_must_be_explained(api, refused, labels):
    refused("/fit-semi-supervised", one_task(labels * 10), "unlabeled", "classes")
    as_none = api.call("/fit-semi-supervised", one_task(labels * 10, unlabeled=labels[2]))
    assert (as_none["classes"], as_none["tasks"][0]["n_unlabeled"]) == (labels[:2], 10)
    assert api.call("/fit-supervised", one_task(labels * 10, classes=labels))["classes"] == sorted(labels)


def test_inferred_labels_are_kept_with_the_model(api):
    hidden = TRAIN.index >= 30
    fit = fit_file(api, as_csv(TRAIN.assign(label=TRAIN.label.mask(hidden))), "/fit-semi-supervised")
    inferred = api.get(f"/models/{fit['model_id']}/labels").json()
    assert (inferred["ids"], inferred["tasks"]) == (TRAIN.id[hidden].tolist(), TRAIN.task[hidden].tolist())
    assert (inferred["labels"] == TRAIN.label[hidden]).mean() > 0.85


def test_with_every_row_labelled_both_fits_agree(api, model, expected):
    fit = fit_file(api, as_csv(TRAIN), "/fit-semi-supervised")
    model = {"model_id": fit["model_id"]}
    assert api.call("/predict/file", content=as_csv(TEST), params=model) == expected | model


def test_fill_values_and_categories_are_applied_alike_at_predict_time(api):
    train = TRAIN.assign(colour=np.where(TRAIN.label == "yes", "red", "blue")).drop(columns="task")
    train.loc[::5, "colour"], train.loc[::7, "width"] = "green", np.nan
    dataset = api.call("/datasets?missing=fill&categorical=colour", content=as_csv(train))["dataset_id"]
    model = {"model_id": api.call("/fit-supervised", {"dataset_id": dataset, "method": "linear"})["model_id"]}
    median = train.width.median()
    file = f"colour,mass,depth,width\nred,0,0,\nRed,0,0,{median}\npurple,0,0,{median}\nblue,0,0,NA\n"
    red, spelt_out, new, blue = np.array(
        api.call("/predict/file", content=file.encode(), params=model)["probabilities"]
    )[:, 1]
    assert red == pytest.approx(spelt_out)
    assert blue < new < red
    rows = {"features": [[None, 0, 0]], "categories": [{"name": "colour", "values": ["red"]}]}
    assert api.call("/predict", model | rows)["probabilities"][0][1] == pytest.approx(red)


def test_a_sample_is_fitted_near_its_bayes_risk(api):
    tasks = [
        {"name": "a", "sigma": 0.5, "alpha": 0.2, "eta": 1},
        {"name": "b", "sigma": 2, "alpha": 3, "eta": 1},
    ]
    specification = {"tasks": tasks, "correlation": 0.8, "dimension": 600}
    drawn = api.call("/sample", {"specification": specification, "test_rows": 5000})
    given = [{"name": "b", "sigma": 2}, {"name": "a", "sigma": 0.5}]
    fit = api.call("/fit-supervised", {"dataset_id": drawn["dataset_id"], "tasks": given, "correlation": 0.8})
    scores = api.call("/evaluate", {"model_id": fit["model_id"], "dataset_id": drawn["test_dataset_id"]})
    assert fit["method"] == "paper"
    assert [task["error"] for task in scores["tasks"]] == pytest.approx([0.357, 0.0707], abs=0.02)
    posted_back = api.call("/bayes-risk", fit["specification"])["tasks"]
    assert [task["risk"] for task in posted_back] == pytest.approx(
        [task["bayes_risk"] for task in fit["tasks"]]
    )


def test_simulate_measures_the_formula(api):
    specification = {"tasks": [{"snr": 2, "alpha": 1, "eta": 0.1}], "dimension": 400}
    [task] = api.call("/simulate", {"specification": specification, "trials": 12})["tasks"]
    assert task["risk"] == pytest.approx(api.call("/bayes-risk", specification)["tasks"][0]["risk"])
    assert 0 < task["standard_error"] < 0.01
    assert task["measured_error"] == pytest.approx(task["risk"], abs=0.015)


def test_a_cached_fit_whose_model_was_deleted_is_a_miss(api):
    request = one_task(["p", "q"] * 9, seed=77)
    first, second = (api.post("/fit-supervised", json=request) for _ in range(2))
    path = f"/models/{first.json()['model_id']}"
    assert api.get(path).json()["fit"] == first.json()
    assert first.json()["model_id"] in [one["model_id"] for one in api.get("/models").json()["models"]]
    assert [api.delete(path).status_code, api.delete(path).status_code, api.get(path).status_code] == [
        204,
        404,
        404,
    ]
    third = api.post("/fit-supervised", json=request)
    assert [reply.headers["x-cache"] for reply in (first, second, third)] == ["miss", "hit", "miss"]
    assert (third.content, api.get(path).status_code) == (first.content, 200)


MANY = b"[1.25,2.5,3.75]," * 20_000


@pytest.mark.parametrize(
    ("features", "words"),
    [
        (b"[[1,2,3],[1,2]]", ["features", "row 1 has 2 values"]),
        (b"[[1,2],[3,4,5,6],[7,8,9]]", ["row 1 has 4 values"]),
        (b"[%b[1,2]]" % MANY, ["row 20000 has 2 values"]),
        (b"[%b[1,NaN,3]]" % MANY, ["row 20000, column 1"]),
        (b"[[1,2,1e999]]", ["row 0, column 2"]),
        (b"[[1,2,1e200]]", ["row 0, column 2"]),
        (b"[[1,true,3]]", ["row 0, column 1"]),
        (b'[[1,"2",3],[1,2,3]]', ["row 0, column 1"]),
        (b"[[1,[2],3]]", ["row 0, column 1"]),
        (b"[[1,2,3],4]", ["features", "list of rows"]),
        (b"[1,2,3]", ["features", "list of rows"]),
        (b"[]", ["features", "at least one row"]),
        (b"[[]]", ["features", "at least one column"]),
        (b"[[1,2]]", ["2 columns", "needs 3"]),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_rows_name_the_cell(refused, model, features, words):
    body = b'{"features": %b, "task": "Lyon", "model_id": "%b"}' % (features, model["model_id"].encode())
    refused("/predict", body, *words)


def test_unknown_names_are_refused(refused, model):
    rows = {"features": ROWS}
    refused("/predict", model | rows, "task: needed", "Lyon")
    refused(
        "/predict", model | rows | {"task": "Nice"}, "unknown task 'Nice'", "Lyon", 'unknown_task: "borrow"'
    )
    refused("/predict", model | rows | {"task": "Lyon", "columns": ["width", "depth", "x"]}, "'mass'")
    refused("/predict/file", as_csv(TEST.drop(columns="mass")), "'mass'", params=model)
    refused("/datasets", as_csv(TEST), "lable", params={"lable": "x"})
    for model_id in ("0" * 32, "../datasets/x"):
        refused("/predict", rows | {"model_id": model_id}, "model_id", status=404)


@pytest.mark.parametrize(
    ("route", "body", "word"),
    [
        ("/fit-supervised", one_task(["a", "b", None] * 4), "/fit-semi-supervised"),
        ("/fit-supervised", one_task(["a"] * 4), "two classes"),
        ("/fit-supervised", one_task(["a", 1] * 4), "tasks[0].labels"),
        ("/fit-supervised", one_task([0.5, 1] * 4), "tasks[0].labels"),
        ("/fit-supervised", one_task(["a", "b", "c"] * 4, classes=["a", "b"]), "row 2"),
        ("/fit-supervised", one_task(["a", "b", "c"] * 4, center_known="yes"), "center_known"),
        ("/fit-supervised", {"tasks": [{"features": [[1], [2]], "labels": [1]}]}, "1 values for 2 rows"),
        ("/fit-supervised", {"tasks": [{"features": [[1]]}, {"features": [[1, 2]]}]}, "tasks[1].features"),
        (
            "/fit-supervised",
            {"tasks": [{"features": [[1]]}, {"features": [[1], ["a"]]}]},
            "tasks[1].features: row 1",
        ),
        ("/fit-semi-supervised", one_task([None] * 8), "unsupervised"),
    ],
)
def test_a_refused_fit_stores_nothing(api, refused, route, body, word):
    before = api.get("/models").json()
    refused(route, body, word)
    assert api.get("/models").json() == before
