"""Every route, small and large, through each way of calling it."""

import io
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn import cluster, decomposition, linear_model, metrics, semi_supervised

from benchmarks import peers
from benchmarks.clock import open_bench, typical_seconds
from benchmarks.harness import npy_bytes, npz_bytes
from benchmarks.targets import sweep_request
from mtbayes.classify.adaptive import fit_adaptive
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.training import TrainingSet
from mtbayes.theory.correlation import uniform_correlation
from mtbayes.theory.problem import Problem
from mtbayes.theory.risk import bayes_risk
from mtbayes.unsupervised.kmeans import fit_kmeans
from mtbayes.unsupervised.pca import fit_pca

SHAPES = [(500, 20), (20_000, 300)]


def rows(bench, work, size, ways, peer=None, peer_work=None):
    theirs = peer and typical_seconds(peer_work)
    for way, call in ways.items():
        ours = (typical_seconds(call), None) if way == "Python" else bench.measure(call)
        yield work, way, size, *ours, peer, theirs, None


def every_way(bench, operation, options, inline, dataset_id, core):
    stored = options | {"dataset_id": dataset_id}
    return {
        "JSON": bench.request(f"/{operation}", options | inline),
        "data set": bench.request(f"/{operation}", stored),
        "job": bench.job(operation, stored),
        "Python": core,
    }


def theory(bench):
    for n_tasks in (2, 20):
        specification = {"tasks": [{"snr": 1.5, "alpha": 1, "eta": 0.1}] * n_tasks, "correlation": 0.5}
        arrays = (*(np.full(n_tasks, value) for value in (1.5, 1, 0.1)), uniform_correlation(0.5, n_tasks))
        ways = {
            "JSON": bench.request("/bayes-risk", specification),
            "job": bench.job("bayes-risk", specification),
            "Python": partial(bayes_risk, Problem.single(*arrays)),
        }
        size = f"{n_tasks} tasks"
        yield from rows(
            bench,
            "/bayes-risk",
            size,
            ways,
            "`fsolve`, with each task alone",
            partial(peers.risks_by_fsolve, *arrays),
        )
        yield from rows(
            bench, "/phase-threshold", size, {"JSON": bench.request("/phase-threshold", specification)}
        )
        plan = {"specification": specification, "task": "task_1", "target_risk": 0.13}
        yield from rows(bench, "/plan", size, {"JSON": bench.request("/plan", plan)})
    for steps in (30, 1000):
        types = {"JSON": "application/json", "CSV": "text/csv", "SVG": "image/svg+xml"}
        ways = {
            way: bench.request("/sweep", sweep_request(steps), accept=accept) for way, accept in types.items()
        }
        yield from rows(bench, "/sweep", f"{steps:,} x {steps:,}", ways)
    for dimension in (100, 1000):
        drawn = {"specification": {"tasks": [{"snr": 2, "alpha": 2, "eta": 0.1}], "dimension": dimension}}
        yield from rows(bench, "/sample", f"D = {dimension:,}", {"JSON": bench.request("/sample", drawn)})
        ways = {"JSON": bench.request("/simulate", drawn), "job": bench.job("simulate", drawn)}
        yield from rows(bench, "/simulate", f"D = {dimension:,}, 10 trials", ways)


def files(bench, features, labels, size):
    frame = pl.from_numpy(features).with_columns(label=labels)
    bodies = {"npz": npz_bytes(X=features, y=labels)}
    for way, write in (("Parquet", frame.write_parquet), ("Arrow", frame.write_ipc)):
        write(buffer := io.BytesIO())
        bodies[way] = buffer.getvalue()
    yield from rows(
        bench, "/datasets", size, {way: bench.request("/datasets", body) for way, body in bodies.items()}
    )
    table = pd.DataFrame(features[:2000]).add_prefix("x")
    table.to_excel(buffer := io.BytesIO(), index=False)
    ways = {"xlsx": bench.request("/datasets", buffer.getvalue())}
    yield from rows(
        bench,
        "/datasets",
        f"{len(table):,} x {table.shape[1]}",
        ways,
        "`pandas.read_excel`",
        partial(pd.read_excel, buffer),
    )


def classifiers(bench, features, labels, size):
    api, tasks = bench.api, np.arange(len(labels)) * 2 // len(labels)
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
        training, options = TrainingSet(features, known, tasks, 2, 2), {"unlabeled": -1}
        beside = (f"`{type(peer).__name__}`", partial(peer.fit, features, known))
        ways = every_way(bench, operation, options, inline, dataset_id, partial(fit_adaptive, training))
        yield from rows(bench, f"/{operation}", size, ways, *beside)
        ways = every_way(
            bench, operation, options | {"method": "paper"}, inline, dataset_id, partial(fit_paper, training)
        )
        yield from rows(bench, f"/{operation}, paper", size, {"data set": ways["data set"]}, *beside)

    model_id = api.call("/fit-semi-supervised", {"dataset_id": dataset_id})["model_id"]
    model, core = {"model_id": model_id, "task": "0"}, fit_adaptive(training).classifier
    ways = every_way(
        bench, "predict", model, {"features": features}, dataset_id, partial(core.probabilities, features, 0)
    )
    ways["npy file"] = bench.request(f"/predict/file?model_id={model_id}&task=0", npy_bytes(features))
    yield from rows(bench, "/predict", size, ways)

    def scores():
        guess, probabilities = logistic.predict(features), logistic.predict_proba(features)[:, 1]
        return (
            metrics.confusion_matrix(labels, guess),
            metrics.roc_auc_score(labels, probabilities),
            metrics.log_loss(labels, probabilities),
        )

    test = model | {"dataset_id": api.upload(features=features, labels=labels)}
    yield from rows(
        bench, "/evaluate", size, {"data set": bench.request("/evaluate", test)}, "`sklearn.metrics`", scores
    )
    for path, body in {
        "/learning-curve": model | {"label_counts": [100, 1000]},
        "/plan": model | {"target_risk": 0.1},
        **dict.fromkeys(
            ["/models", "/models/{id}", "/models/{id}/weights", "/models/{id}/labels", "/datasets"]
        ),
    }.items():
        if len(features) == SHAPES[-1][0]:
            way = {"JSON" if body else "GET": bench.request(path.format(id=model_id), body)}
            yield from rows(bench, path, f"after a fit on {size}", way)


def unsupervised(bench, features, labels, size):
    api, inline = bench.api, {"features": features}
    dataset_id = api.upload(features=features)
    kmeans, pca = (
        {"method": {"name": "kmeans", "n_clusters": 4}},
        {"method": {"name": "pca", "n_components": 5}},
    )
    ways = every_way(bench, "cluster", kmeans, inline, dataset_id, partial(fit_kmeans, features, 4))
    yield from rows(
        bench,
        "/cluster, k-means",
        size,
        ways,
        "`KMeans`, 10 starts",
        partial(cluster.KMeans(4, n_init=10).fit, features),
    )
    ways = every_way(bench, "reduce", pca, inline, dataset_id, partial(fit_pca, features, 5))
    yield from rows(
        bench, "/reduce, PCA", size, ways, "`PCA`", partial(decomposition.PCA(5).fit_transform, features)
    )
    saved = {"model_id": api.call("/reduce", pca | {"dataset_id": dataset_id, "save": True})["model_id"]}
    yield from rows(
        bench,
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
