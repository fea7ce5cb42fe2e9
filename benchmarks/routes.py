"""The routes that take a specification or an array, small and large, through each way of calling them.

"Python" is the public library. "core" is the numerical function alone, where the library has no such call.
"""

import io
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn import cluster, decomposition, linear_model, metrics, semi_supervised

from benchmarks import peers
from benchmarks.clock import open_bench
from benchmarks.harness import npy_bytes, npz_bytes
from benchmarks.targets import sweep_request
from mtbayes import MultitaskClassifier, bayes_risk
from mtbayes.theory.correlation import uniform_correlation
from mtbayes.unsupervised.kmeans import fit_kmeans
from mtbayes.unsupervised.pca import fit_pca

SHAPES = [(500, 20), (20_000, 300)]


def every_way(bench, operation, options, inline, dataset_id, **in_process):
    stored = options | {"dataset_id": dataset_id}
    return {
        "JSON": bench.request(f"/{operation}", options | inline),
        "data set": bench.request(f"/{operation}", stored),
        "job": bench.job(operation, stored),
        **in_process,
    }


def theory(bench):
    for n_tasks in (2, 20):
        specification = {"tasks": [{"snr": 1.5, "alpha": 1, "eta": 0.1}] * n_tasks, "correlation": 0.5}
        arrays = (*(np.full(n_tasks, value) for value in (1.5, 1, 0.1)), uniform_correlation(0.5, n_tasks))
        ways = {
            "JSON": bench.request("/bayes-risk", specification),
            "job": bench.job("bayes-risk", specification),
            "Python": partial(bayes_risk, *arrays),
        }
        size = f"{n_tasks} tasks"
        yield from bench.rows(
            "/bayes-risk",
            size,
            ways,
            "`fsolve`, with each task alone",
            partial(peers.risks_by_fsolve, *arrays),
        )
        yield from bench.rows(
            "/phase-threshold", size, {"JSON": bench.request("/phase-threshold", specification)}
        )
        plan = {"specification": specification, "task": "task_1", "target_risk": 0.13}
        yield from bench.rows("/plan", size, {"JSON": bench.request("/plan", plan)})
    for steps in (30, 1000):
        types = {"JSON": "application/json", "CSV": "text/csv", "SVG": "image/svg+xml"}
        ways = {
            way: bench.request("/sweep", sweep_request(steps), accept=accept) for way, accept in types.items()
        }
        yield from bench.rows("/sweep", f"{steps:,} x {steps:,}", ways)
    for dimension in (100, 1000):
        drawn = {"specification": {"tasks": [{"snr": 2, "alpha": 2, "eta": 0.1}], "dimension": dimension}}
        yield from bench.rows("/sample", f"D = {dimension:,}", {"JSON": bench.request("/sample", drawn)})
        ways = {"JSON": bench.request("/simulate", drawn), "job": bench.job("simulate", drawn)}
        yield from bench.rows("/simulate", f"D = {dimension:,}, 10 trials", ways)


def files(bench, features, labels, size):
    frame = pl.from_numpy(features).with_columns(label=labels)
    bodies = {"npz": npz_bytes(X=features, y=labels)}
    for way, write in (("Parquet", frame.write_parquet), ("Arrow", frame.write_ipc)):
        write(buffer := io.BytesIO())
        bodies[way] = buffer.getvalue()
    yield from bench.rows(
        "/datasets", size, {way: bench.request("/datasets", body) for way, body in bodies.items()}
    )
    table = pd.DataFrame(features[:2000]).add_prefix("x")
    table.to_excel(buffer := io.BytesIO(), index=False)
    ways = {"xlsx": bench.request("/datasets", buffer.getvalue())}
    yield from bench.rows(
        "/datasets",
        f"{len(table):,} x {table.shape[1]}",
        ways,
        "`pandas.read_excel`",
        partial(pd.read_excel, buffer),
    )


def classifiers(bench, features, labels, size):
    api, tasks = bench.api, np.arange(len(labels)) * 2 // len(labels)
    estimator, with_tasks = MultitaskClassifier(task=-1, unlabeled=-1), np.column_stack([features, tasks])
    few = np.where(np.arange(len(labels)) % 10 == 0, labels, -1)
    logistic = linear_model.LogisticRegressionCV(
        Cs=np.logspace(-3, 2, 6), cv=3, scoring="neg_log_loss", max_iter=200
    )
    self_training = semi_supervised.SelfTrainingClassifier(linear_model.LogisticRegression())
    for operation, known, peer in (
        ("fit-supervised", labels, logistic),
        ("fit-semi-supervised", few, self_training),
    ):
        dataset_id = api.upload(features=features, labels=np.where(known < 0, np.nan, known), tasks=tasks)
        inline = {"tasks": [{"features": features[tasks == t], "labels": known[tasks == t]} for t in (0, 1)]}
        options, fit = {"unlabeled": -1}, partial(estimator.fit, with_tasks, known)
        ways = every_way(bench, operation, options, inline, dataset_id, Python=fit)
        by_paper = options | {"dataset_id": dataset_id, "method": "paper"}
        ways["data set, paper's method"] = bench.request(f"/{operation}", by_paper)
        beside = f"`{type(peer).__name__}`", partial(peer.fit, features, known)
        yield from bench.rows(f"/{operation}", size, ways, *beside)

    model_id = api.call("/fit-semi-supervised", {"dataset_id": dataset_id})["model_id"]
    model, predict = {"model_id": model_id, "task": "0"}, partial(estimator.predict_proba, with_tasks)
    ways = every_way(bench, "predict", model, {"features": features}, dataset_id, Python=predict)
    ways["npy file"] = bench.request(f"/predict/file?model_id={model_id}&task=0", npy_bytes(features))
    yield from bench.rows("/predict", size, ways)

    def scores():
        guess, probabilities = logistic.predict(features), logistic.predict_proba(features)[:, 1]
        return (
            metrics.confusion_matrix(labels, guess),
            metrics.roc_auc_score(labels, probabilities),
            metrics.log_loss(labels, probabilities),
        )

    test = model | {"dataset_id": api.upload(features=features, labels=labels)}
    yield from bench.rows(
        "/evaluate", size, {"data set": bench.request("/evaluate", test)}, "`sklearn.metrics`", scores
    )
    if len(features) == SHAPES[-1][0]:
        # Only a linear model is sure to have /weights.
        linear = api.call("/fit-semi-supervised", {"dataset_id": dataset_id, "method": "linear"})
        for path in ("/models", "/models/{id}", "/models/{id}/weights", "/models/{id}/labels", "/datasets"):
            way = {"GET": bench.request(path.format(id=linear["model_id"]))}
            yield from bench.rows(path, f"after a fit on {size}", way)


def unsupervised(bench, features, labels, size):
    api, inline = bench.api, {"features": features}
    dataset_id = api.upload(features=features)
    kmeans, pca = (
        {"method": {"name": "kmeans", "n_clusters": 4}},
        {"method": {"name": "pca", "n_components": 5}},
    )
    ways = every_way(bench, "cluster", kmeans, inline, dataset_id, core=partial(fit_kmeans, features, 4))
    yield from bench.rows(
        "/cluster, k-means",
        size,
        ways,
        "`KMeans`, 10 starts",
        partial(cluster.KMeans(4, n_init=10).fit, features),
    )
    ways = every_way(bench, "reduce", pca, inline, dataset_id, core=partial(fit_pca, features, 5))
    yield from bench.rows(
        "/reduce, PCA", size, ways, "`PCA`", partial(decomposition.PCA(5).fit_transform, features)
    )
    saved = {"model_id": api.call("/reduce", pca | {"dataset_id": dataset_id, "save": True})["model_id"]}
    yield from bench.rows(
        "/transform",
        size,
        {"data set": bench.request("/transform", saved | {"dataset_id": dataset_id})},
    )


def routes(peer_environment, rng):
    warnings.simplefilter("ignore")  # the peers' deprecation and convergence warnings
    with open_bench() as bench:
        yield from theory(bench)
        for n_rows, width in SHAPES:
            labels = rng.integers(2, size=n_rows)
            mixing = np.eye(width) + rng.normal(size=(width, width)) / np.sqrt(2 * width)
            features = (
                rng.normal(size=(n_rows, width))
                + np.outer(labels, rng.normal(size=width)) * 3 / np.sqrt(width)
            ) @ mixing
            for section in (files, classifiers, unsupervised):
                yield from section(bench, features, labels, f"{n_rows:,} x {width}")
