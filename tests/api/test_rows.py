"""Every route takes the same rows, and they mean what the same cells in a file mean."""

import numpy as np
import pytest

N = 40
X = [None if row % 7 == 0 else row % 2 + row / 50 for row in range(N)]
COLOUR = [None if row % 9 == 0 else ["red", "green", "blue"][row % 3] for row in range(N)]
LABELS, TASKS = ["no", "yes"] * (N // 2), ["b"] * 24 + ["a"] * 16


def cells(part=slice(None)):
    return {"features": [[x] for x in X[part]], "categories": [{"name": "colour", "values": COLOUR[part]}]}


ROWS = cells() | {"columns": ["x"]}


@pytest.fixture(scope="module")
def stored(api):
    lines = (
        ",".join("" if cell is None else str(cell) for cell in row)
        for row in zip(X, COLOUR, LABELS, TASKS, strict=True)
    )
    text = "\n".join(["x,colour,label,task", *lines])
    return {"dataset_id": api.call("/datasets?missing=fill&categorical=colour", content=text)["dataset_id"]}


def test_a_fit_on_nulls_and_categories_is_that_on_the_file(api, stored):
    by_task = [
        {"name": name, "labels": LABELS[part], **cells(part)}
        for name, part in (("b", slice(24)), ("a", slice(24, None)))
    ]
    fits = [stored, ROWS | {"labels": LABELS, "row_tasks": TASKS}, {"tasks": by_task, "columns": ["x"]}]
    models = [{"model_id": api.call("/fit-supervised", fit)["model_id"]} for fit in fits]
    expected, *others = (api.call("/predict", model | ROWS | {"row_tasks": TASKS}) for model in models)
    for reply in others:
        assert reply["probabilities"] == pytest.approx(np.array(expected["probabilities"]))
    sent = api.call("/evaluate", models[0] | ROWS | {"labels": LABELS, "row_tasks": TASKS})
    assert sent == api.call("/evaluate", models[0] | stored)


@pytest.mark.parametrize(
    ("route", "method"),
    [("/cluster", {"name": "kmeans", "n_clusters": 2}), ("/reduce", {"name": "pca", "n_components": 2})],
)
def test_so_are_a_clustering_and_a_reduction(api, stored, route, method):
    assert api.call(route, ROWS | {"method": method}) == api.call(route, stored | {"method": method})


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
    ],
)
def test_rows_that_do_not_fit_together_are_refused(refused, body, words):
    refused("/fit-supervised", body, words)
