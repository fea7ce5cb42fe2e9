"""Write `stored/format-N`: a file of each kind, and what the service replies from them.

Run it once for each new format, as `python -m tests.storage.make_stored`. Never change an older folder.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import shapes
from benchmarks.harness import Server
from mtbayes.storage.archive import FORMAT_VERSION

CENTURY = 100 * 365 * 86400
TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"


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
    notes = [f"a {word} day, number {row}" for row, word in enumerate(np.array(["dull", "fine"])[labels])]
    text = {
        "records": [{"note": note, "label": int(label)} for note, label in zip(notes, labels, strict=True)]
    }
    # The servers that open these have no embedder, so that model is only described.
    yield f"/models/{api.call('/fit-supervised', text)['model_id']}", None
    lines = "".join(f"{label} {label}:1 {600 + row}:2\n" for row, label in enumerate(labels))
    wide = {"dataset_id": api.call("/datasets", content=lines)["dataset_id"]}
    lines = "code,label\n" + "".join(f"c{row % 320},{row % 2}\n" for row in range(640))
    coded = {"dataset_id": api.call("/datasets?categorical=code", content=lines)["dataset_id"]}
    for rows, new in (
        (text, {"records": text["records"][:2]}),
        (wide, wide),
        (coded, {"records": [{"code": "c319"}]}),
    ):
        yield (
            "/predict",
            new | {"model_id": api.call("/fit-supervised", rows | {"method": "linear"})["model_id"]},
        )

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

    notes = pd.DataFrame({"note": shapes.texts(rng, 60)[0]}).to_csv(index=False).encode()
    worded = {"dataset_id": api.call("/datasets", content=notes)["dataset_id"]}
    topics = api.call("/reduce", worded | {"method": {"name": "nmf"}, "save": True})
    yield "/transform", worded | {"model_id": topics["model_id"]}
    yield "/transform", mixed | {"model_id": saved["model_id"], "complete": True}


def ask(api, path, body):
    return api.get(path).json() if body is None else api.call(path, body)


if __name__ == "__main__":
    target = Path(__file__).parent / "stored" / f"format-{FORMAT_VERSION}"
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, dataset_ttl_seconds=CENTURY, text_model=TEXT_MODEL) as server,
    ):
        replies = [[path, body, ask(server.client, path, body)] for path, body in requests(server.client)]
        for kind in ("datasets", "models"):
            shutil.copytree(Path(folder, "data/store", kind), target / kind)
    (target / "replies.json").write_text("[\n" + ",\n".join(map(json.dumps, replies)) + "\n]\n")
