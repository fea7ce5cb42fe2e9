"""Write `stored/format-N`: a file of each kind, and what the service replies from them.

Run it once for each new format, as `python -m tests.storage.make_stored`. Never change an older folder.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Server
from mtbayes.storage.archive import FORMAT_VERSION

CENTURY = 100 * 365 * 86400


def requests(api):
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    table = pd.DataFrame(rng.random((40, 3)).round(3) + 2 * labels[:, None], columns=["a", "b", "c"]).assign(
        label=np.where(np.arange(40) < 30, np.array(["no", "yes"])[labels], ""),
        task=np.repeat(["Évry", "Lyon"] * 2, 10),
        colour=rng.choice(["red", "blue"], 40),
        id=range(40),
    )
    table.loc[3, "a"] = np.nan
    file = table.to_csv(index=False).encode()
    mixed = {"dataset_id": api.call("/datasets?missing=fill&categorical=colour", content=file)["dataset_id"]}
    counts = rng.poisson(0.5 + np.outer(labels, np.arange(60) < 20)).astype(np.float32)
    counted = {"dataset_id": api.upload(features=counts, labels=labels)}
    yield f"/datasets/{mixed['dataset_id']}", None

    x = rng.normal(size=(150, 2)).round(2) * [1, 10]
    curved = {"dataset_id": api.upload(features=x, labels=(x[:, 0] + 1) * x[:, 1] > 10 * np.cos(3 * x[:, 0]))}
    lines = "".join(f"{label} {label}:1 2:{row}\n" for row, label in enumerate(labels))
    sparse = {"dataset_id": api.call("/datasets", content=lines)["dataset_id"]}
    for route, rows, method in (
        ("/fit-supervised", sparse, "linear"),
        ("/fit-semi-supervised", mixed, "linear"),
        ("/fit-supervised", counted, "linear"),
        ("/fit-supervised", curved, "adaptive"),
    ):
        fit = api.call(route, rows | {"method": method})
        model = {"model_id": fit["model_id"]}
        yield "/predict", model | rows
        yield "/evaluate", model | rows
        yield "/learning-curve", model | {"task": fit["tasks"][0]["name"], "label_counts": [100]}
        yield from ((f"/models/{fit['model_id']}{part}", None) for part in ("", "/labels"))
        if method == "linear":
            yield f"/models/{fit['model_id']}/weights", None

    for route, use, size, names in (
        ("/cluster", "/predict", "n_clusters", ["kmeans", "gaussian_mixture"]),
        ("/reduce", "/transform", "n_components", ["pca", "nmf", "dictionary", "autoencoder"]),
    ):
        for name in names:
            saved = api.call(
                route, mixed | {"method": {"name": name, size: 2}, "scale": "standard", "save": True}
            )
            yield use, mixed | {"model_id": saved["model_id"]}


def ask(api, path, body):
    return api.get(path).json() if body is None else api.call(path, body)


if __name__ == "__main__":
    target = Path(__file__).parent / "stored" / f"format-{FORMAT_VERSION}"
    with tempfile.TemporaryDirectory() as folder, Server(folder, dataset_ttl_seconds=CENTURY) as server:
        replies = [[path, body, ask(server.client, path, body)] for path, body in requests(server.client)]
        for kind in ("datasets", "models"):
            shutil.copytree(Path(folder, "data/store", kind), target / kind)
    (target / "replies.json").write_text("[\n" + ",\n".join(map(json.dumps, replies)) + "\n]\n")
