"""Costs of misses, and the measures that go with them."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import calibration, metrics

COSTS = [{"label": "churn", "cost": 5}]


def customers(n_rows, seed, separation=1.5):
    rng = np.random.default_rng(seed)
    churns = rng.random(n_rows) < 0.15
    features = rng.normal(size=(n_rows, 6))
    features[:, 0] += separation * churns
    return {"features": features, "labels": np.where(churns, "churn", "stay")}


NEW = customers(4000, seed=1)
CHURNS = NEW["labels"] == "churn"


def fit(api, rows, **fields):
    return api.call("/fit-supervised", {"dataset_id": api.upload(**rows), "method": "linear"} | fields)


@pytest.fixture(scope="module")
def scoring(api):
    model_id = fit(api, customers(1500, seed=0), miss_costs=COSTS)["model_id"]
    return {"model_id": model_id, "dataset_id": api.upload(**NEW)}


@pytest.fixture(scope="module")
def chances(api, scoring):
    return np.array(api.call("/predict", scoring)["probabilities"])[:, 0]


@pytest.mark.parametrize(("override", "cost"), [(None, 5), ([], 1), ([{"label": "churn", "cost": 2}], 2)])
def test_evaluate_decides_by_the_stored_costs_or_by_those_given(api, scoring, chances, override, cost):
    [task] = api.call("/evaluate", scoring | {"miss_costs": override})["tasks"]
    named = chances > 1 / (1 + cost)
    assert task["cost"] == pytest.approx(np.mean(cost * (CHURNS & ~named) + (named & ~CHURNS)))
    assert task["baseline_error"] == pytest.approx(CHURNS.mean())
    assert task["baseline_cost"] == pytest.approx(min(cost * CHURNS.mean(), 1 - CHURNS.mean()))
    assert task["classes"][0] == {
        "label": "churn",
        "recall": pytest.approx(metrics.recall_score(CHURNS, named)),
        "precision": pytest.approx(metrics.precision_score(CHURNS, named)),
    }


@pytest.mark.parametrize("positive", [None, "stay"])
def test_the_curves_are_scikit_learns(api, scoring, positive):
    reply = api.call("/evaluate", scoring | {"positive": positive})
    assert reply["positive"] == (positive or "churn")
    truth = NEW["labels"] == reply["positive"]
    scores = np.array(api.call("/predict", scoring)["probabilities"])[:, int(positive == "stay")]
    ours, bins = (pd.DataFrame(reply["tasks"][0][curve]) for curve in ("thresholds", "calibration"))
    precision, recall, thresholds = metrics.precision_recall_curve(truth, scores)
    at = np.searchsorted(thresholds, ours.threshold)
    np.testing.assert_allclose([ours.precision, ours.recall], [precision[at], recall[at]])
    assert (len(ours), ours.recall[0]) == (101, 1)
    np.testing.assert_allclose(
        [bins.observed, bins.probability], calibration.calibration_curve(truth, scores, n_bins=10)
    )


def test_the_csv_holds_the_measures_and_the_curve(api, scoring):
    [task] = api.call("/evaluate", scoring)["tasks"]
    table = pd.read_csv(io.StringIO(api.post("/evaluate", json=scoring, headers={"accept": "text/csv"}).text))
    assert table.label[:3].tolist() == ["churn", "stay", "churn"]
    assert table.threshold[:2].isna().all()
    points = [*task["classes"], *task["thresholds"]]
    np.testing.assert_allclose(table.recall, [point["recall"] for point in points])
    np.testing.assert_allclose(table.cost, [point.get("cost", task["cost"]) for point in points])


@pytest.mark.parametrize("classes", [["<b>$a$", "b"], ["<b>$a$", "b", "c"], [False, True]])
def test_in_the_picture_names_stay_text_even_if_a_class_has_no_row(api, classes):
    labels = classes * 6
    rows = {"features": [[at % len(classes) + at / 99] for at in range(len(labels))], "labels": labels}
    model_id = api.call("/fit-supervised", rows | {"method": "linear"})["model_id"]
    request = {"model_id": model_id, "features": [[1]], "labels": classes[1:2]}
    picture = api.post("/evaluate", json=request, headers={"accept": "image/svg+xml"})
    text = "".join(ElementTree.fromstring(picture.content).itertext())
    assert all(word in text for word in (str(classes[0]), "recall", "precision", "calibration"))
    table = api.post("/evaluate", json=request, headers={"accept": "text/csv"}).text
    assert len(table.splitlines()) == 1 + len(classes)


@pytest.mark.parametrize("costs", [None, COSTS])
@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_a_fit_expects_what_new_rows_then_show(api, method, costs):
    reply = fit(api, customers(3000, seed=2), method=method, miss_costs=costs)
    model, [expected] = {"model_id": reply["model_id"]}, reply["tasks"]
    [seen] = api.call("/evaluate", model | {"dataset_id": api.upload(**customers(30_000, seed=3))})["tasks"]
    for name in ("error", "cost", "auc"):
        assert expected[f"expected_{name}"] == pytest.approx(seen[name], abs=0.025)
    for ours, theirs in zip(expected["classes"], seen["classes"], strict=True):
        assert ours["label"] == theirs["label"]
        assert ours["expected_recall"] == pytest.approx(theirs["recall"], abs=0.05)
        assert ours["expected_precision"] == pytest.approx(theirs["precision"], abs=0.05)
    assert expected["baseline_error"] == pytest.approx(0.15, abs=0.015)
    assert expected["note"] is None
    assert (expected["expected_cost"] == pytest.approx(expected["expected_error"])) == (costs is None)
    [today] = api.call("/learning-curve", model | {"label_counts": [3000]})["points"]
    assert today["expected_error"] == pytest.approx(expected["expected_error"])


def test_a_note_says_when_the_model_barely_beats_the_baseline_which_costs_can_change(api):
    rows = customers(1500, seed=0, separation=0.8)
    [plain], [priced] = (fit(api, rows, miss_costs=costs)["tasks"] for costs in (None, COSTS))
    assert "barely beats the baseline" in plain["note"]
    assert plain["classes"][0]["expected_recall"] < 0.15 < 0.5 < priced["classes"][0]["expected_recall"]
    assert priced["note"] is None
    assert priced["expected_auc"] == plain["expected_auc"]
    assert "like the labelled ones" in plain["speaks_for"]


def test_costs_and_a_positive_class_must_name_the_models_classes(refused, scoring):
    for costs in ([{"label": "left", "cost": 2}], [{"label": None, "cost": 2}], COSTS * 2):
        refused("/evaluate", scoring | {"miss_costs": costs}, f"miss_costs[{len(costs) - 1}].label", "churn")
    refused("/evaluate", scoring | {"miss_costs": [{"label": "churn", "cost": 0}]}, "miss_costs[0].cost")
    refused("/evaluate", scoring | {"positive": "left"}, "positive", "churn")
    rows = {"features": [[0], [1]], "labels": [0, 1]}
    refused("/fit-supervised", rows | {"miss_costs": COSTS}, "miss_costs[0].label")
