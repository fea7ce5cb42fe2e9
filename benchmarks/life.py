"""The routes of a model's life on a table, texts or sparse rows, small and large, through each way."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.clock import open_bench
from benchmarks.text_draws import as_texts, draw_counts
from mtbayes import MultitaskClassifier

SIZES = [(500, 2), (20_000, 100)]  # rows, and aliases
CSV, SVG = "text/csv", "image/svg+xml"


def draw_table(n_rows, rng):
    """Sixteen numbers and four categories, with an id, two tasks, and a label for one row in five."""
    numbers, codes = rng.normal(size=(n_rows, 16)).round(4), rng.integers(8, size=(n_rows, 4))
    score = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + (codes[:, 0] < 3) + rng.normal(size=n_rows)
    columns = {f"x{at}": column for at, column in enumerate(numbers.T)}
    columns |= {f"c{at}": np.array(list("abcdefgh"))[column] for at, column in enumerate(codes.T)}
    table = pl.DataFrame(columns | {"id": np.arange(n_rows), "task": rng.choice(["north", "south"], n_rows)})
    return table, np.where(np.arange(n_rows) % 5, None, np.where(score > 0, "yes", "no"))


def served(bench, estimator, path):
    """The field that names the estimator's model, once the server has it too."""
    estimator.save(path)
    return {"model_id": bench.api.call("/models", content=path.read_bytes())["model_id"]}


def uploaded(bench, table):
    return {"dataset_id": bench.api.call("/datasets", content=table.write_csv().encode())["dataset_id"]}


def every_way(bench, operation, body, python=None, **formats):
    ways = {"JSON": bench.request(f"/{operation}", body), "job": bench.job(operation, body)}
    ways |= {way: bench.request(f"/{operation}", body, accept=accept) for way, accept in formats.items()}
    return ways | ({"Python": python} if python else {})


def data_sets(bench, table, size):
    yield from bench.rows(
        "/datasets, table",
        size,
        {
            "CSV": bench.request("/datasets", file := table.write_csv().encode()),
            "job": bench.job("datasets", file),
        },
        "`polars.read_csv`",
        partial(pl.read_csv, file),
    )
    halves = [uploaded(bench, half)["dataset_id"] for half in table.iter_slices(len(table) // 2)]
    labels = [{"id": at, "label": "yes"} for at in range(1, len(table), 50)]
    ways = every_way(bench, "datasets/merge", {"dataset_ids": halves, "labels": labels})
    yield from bench.rows("/datasets/merge", size, ways)
    some = "&".join(f"rows={at}" for at in range(0, len(table) // 2, 50))
    ways = {"JSON": bench.request(f"/datasets/{halves[0]}/rows?{some}")}
    yield from bench.rows("/datasets/{id}/rows", size, ways)


def predictions(bench, estimator, model, table):
    """The ways to predict the rows of a frame."""
    file, path = table.write_csv().encode(), f"predict/file?model_id={model['model_id']}"
    return {
        "records": bench.request("/predict", model | {"records": table.to_dicts()}),
        "data set": bench.request("/predict", model | uploaded(bench, table)),
        "CSV file": bench.request(f"/{path}", file),
        "job": bench.job(path, file),
        "Python": partial(estimator.predict_proba, table),
    }


def questions(bench, estimator, model, labelled, size):
    stored = model | uploaded(bench, labelled)
    yield from bench.rows("/evaluate, table", size, every_way(bench, "evaluate", stored, CSV=CSV, SVG=SVG))
    task = {"task": "north"}
    for operation, method, fields, formats in (
        ("learning-curve", estimator.learning_curve, task | {"label_counts": [100, 1000]}, {"SVG": SVG}),
        ("plan", estimator.plan, task | {"target_risk": 0.3}, {}),
        ("suggest-labels", estimator.suggest_labels, {"count": 20}, {"CSV": CSV}),
    ):
        ways = every_way(bench, operation, model | fields, partial(method, **fields), **formats)
        yield from bench.rows(f"/{operation}, of a model", size, ways)
    of_rows = partial(estimator.suggest_labels, labelled.drop("label"), count=20)
    ways = every_way(bench, "suggest-labels", stored | {"count": 20}, of_rows)
    yield from bench.rows("/suggest-labels, of new rows", size, ways)
    ways = {"JSON": bench.request(f"/models/{model['model_id']}/importance"), "Python": estimator.importance}
    yield from bench.rows("/models/{id}/importance", size, ways)


def model_files(bench, estimator, model, path, size):
    ways = {
        "npz": bench.request(f"/models/{model['model_id']}/file"),
        "Python": partial(estimator.save, path),
    }
    yield from bench.rows("/models/{id}/file", size, ways)
    ways = {"npz": bench.request("/models", file := path.read_bytes()), "job": bench.job("models", file)}
    yield from bench.rows("POST /models", size, ways | {"Python": partial(MultitaskClassifier.load, path)})


def aliases(bench, model, row, count):
    for at in range(count):
        bench.api.put(f"/aliases/a{at}", json=model).raise_for_status()
    put, delete = (
        bench.request("/aliases/b", model, method="PUT"),
        bench.request("/aliases/b", method="DELETE"),
    )
    ways = {"PUT": put, "GET": bench.request("/aliases/b"), "PUT and DELETE": lambda: (put(), delete())}
    yield from bench.rows("/aliases/{name}", size := f"{count} aliases", ways)
    yield from bench.rows("/aliases", size, {"GET": bench.request("/aliases")})
    ways = {"one record": bench.request("/predict", {"model_id": "a0", "records": [row]})}
    yield from bench.rows("/predict, by alias", size, ways)


def words(bench, n_rows, path):
    """The models learn from a tenth of the rows, since only their predictions are timed."""
    counts, labels = draw_counts(n_rows)
    table, few = pl.DataFrame({"text": as_texts(counts).tolist()}), slice(max(n_rows // 10, 200))
    estimator = MultitaskClassifier().fit(table[few], labels[few])
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(table["text"][few], labels[few])
    yield from bench.rows(
        "/predict, text",
        f"{n_rows:,} x 30 words",
        predictions(bench, estimator, served(bench, estimator, path), table),
        "TF-IDF of words, logistic",
        partial(peer.predict_proba, table["text"].to_list()),
    )
    estimator = MultitaskClassifier().fit(counts[few], labels[few])
    sparse = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr}
    body = served(bench, estimator, path) | {"sparse": sparse}
    ways = every_way(bench, "predict", body, partial(estimator.predict_proba, counts))
    yield from bench.rows("/predict, sparse", f"{n_rows:,} x {counts.shape[1]:,}", ways)


def life(peer_environment, rng):
    with open_bench() as bench, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        for n_rows, n_aliases in SIZES:
            (table, labels), size = draw_table(n_rows, rng), f"{n_rows:,} x 20"
            labelled, estimator = table.with_columns(label=pl.Series(labels.tolist())), MultitaskClassifier()
            model = served(bench, estimator.fit(table, labels), path)
            yield from data_sets(bench, labelled, size)
            yield from bench.rows("/predict, table", size, predictions(bench, estimator, model, table))
            yield from questions(bench, estimator, model, labelled, size)
            yield from model_files(bench, estimator, model, path, size)
            yield from aliases(bench, model, table.row(0, named=True), n_aliases)
            yield from words(bench, n_rows, path)
