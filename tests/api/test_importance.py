"""Importance, on tables where the columns that matter were planted."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from benchmarks.text_draws import as_texts, draw_counts


def fitted(api, table, method="linear", route="/fit-supervised"):
    dataset_id = api.call("/datasets", content=table.to_csv(index=False).encode())["dataset_id"]
    return api.call(route, {"dataset_id": dataset_id, "method": method})["model_id"]


def importance(api, model_id):
    reply = api.get(f"/models/{model_id}/importance").raise_for_status().json()
    return {
        task["name"]: {one["name"]: one["importance"] for one in task["columns"]} for task in reply["tasks"]
    }


def noise(n_rows, columns):
    return pd.DataFrame(
        np.random.default_rng(0).normal(size=(n_rows, len(columns))).round(3), columns=list(columns)
    )


@pytest.mark.parametrize("method", ["linear", "paper"])
def test_a_column_that_matters_in_one_task_is_shown_so_and_a_category_is_one_column(api, method):
    table = noise(800, "abcde").assign(task=["north", "south"] * 400)
    table["kind"] = np.array(["x", "y", "z"])[np.arange(800) % 3]
    table["label"] = table.a + (table.task == "south") * 1.5 * table.b + 2 * (table.kind == "x") > 0.7
    found = importance(api, fitted(api, table, method))
    assert set(list(found["north"])[:2]) == {"a", "kind"}
    assert set(list(found["south"])[:3]) == {"a", "b", "kind"}
    assert found["north"]["b"] < found["south"]["b"] / 10


def test_an_interaction_counts_and_what_is_learnt_by_heart_does_not(api):
    table = noise(300, "abcd")
    table["label"] = (table.a * table.b > 0) ^ (np.arange(300) % 5 == 0)
    [found] = importance(api, fitted(api, table, "adaptive")).values()
    assert min(found["a"], found["b"]) > 0.1
    assert max(found["c"], found["d"]) < 0.02


def test_the_rise_is_that_of_the_true_model(api):
    table, rng = noise(3000, "ab"), np.random.default_rng(1)
    table["label"] = 2 * table.a + rng.logistic(size=3000) > 0
    sign = 2 * table.label - 1
    rise = np.mean(
        np.logaddexp(0, -2 * sign * rng.permutation(table.a)) - np.logaddexp(0, -2 * sign * table.a)
    )
    [found] = importance(api, fitted(api, table)).values()
    assert found == pytest.approx({"a": rise, "b": 0}, abs=0.05)


def test_text_is_one_column_and_a_task_with_no_label_has_none(api):
    counts, labels = draw_counts(260, lean=1.0)
    table = noise(260, "a").assign(note=as_texts(counts), task=["old"] * 250 + ["new"] * 10)
    table["label"] = np.where(table.task == "old", np.array(["no", "yes"])[labels], "")
    found = importance(api, fitted(api, table, route="/fit-semi-supervised"))
    assert (list(found["old"]), found["new"]) == (["note", "a"], {})


def test_sparse_columns_are_named_and_only_the_leading_ones_are_measured(api):
    counts = draw_counts(400, width=800, lean=0)[0]
    parts = {name: getattr(counts, name).tolist() for name in ("data", "indices", "indptr")}
    sparse = parts | {"columns": [f"word{at}" for at in range(800)]}
    fit = api.call("/fit-supervised", {"sparse": sparse, "labels": (counts[:, 2].toarray() > 0).tolist()})
    [found] = importance(api, fit["model_id"]).values()
    assert next(iter(found)) == "word2"
    assert len(found) < 200


def test_the_picture_keeps_names_as_text(api):
    table = noise(60, ["<b>$x$", "y"])
    model_id = fitted(api, table.assign(label=table.y > 0))
    picture = api.get(f"/models/{model_id}/importance", headers={"Accept": "image/svg+xml"})
    assert "<b>$x$" in ElementTree.fromstring(picture.content).itertext()


def test_too_few_labels_are_refused(api):
    reply = api.get(f"/models/{fitted(api, noise(5, 'ab').assign(label=[0, 0, 0, 1, 1]))}/importance")
    assert (reply.status_code, "3 labels or more" in reply.text) == (422, True)
