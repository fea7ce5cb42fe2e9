"""The default classifier beside CatBoost and LightGBM, on one core each: times of docs/speed.md.

python -m benchmarks.boosting FOLDER --peers .venv/peers [fits] [large] [serving]

FOLDER holds `tools/table_trials.py` and its tables. Needs wrk and Linux.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import orjson

from benchmarks import peers
from benchmarks.clock import request_rate, sender
from benchmarks.harness import command_line, npy_bytes, print_table, seconds, uncached_server
from benchmarks.real_data import load_tool
from benchmarks.rough_draws import draw_curved

LIBRARIES = {
    "CatBoost": "catboost.CatBoostClassifier(verbose=0, thread_count=1, allow_writing_files=False)",
    "LightGBM": "lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)",
}
_FIT = """
import catboost, joblib, lightgbm, numpy as np, time
data, start = dict(np.load({path!r})), time.perf_counter()
model = {model}.fit(data["x"], data["y"])
print([time.perf_counter() - start, float(np.mean(model.predict(data["new_x"]).ravel() != data["new_y"]))])
joblib.dump(model, "model.joblib")
"""


def training_script(library, folder, **arrays):
    np.savez(path := Path(folder, "rows.npz"), **arrays)
    return _FIT.format(path=str(path), model=LIBRARIES[library])


def peer_fit(environment, library, **arrays):
    """The seconds and the error of the library's defaults."""
    with tempfile.TemporaryDirectory() as folder:
        command = [environment.absolute() / "bin/python", "-c", training_script(library, folder, **arrays)]
        return json.loads(subprocess.check_output(command, cwd=folder))


def trials(folder):
    """The name, table and first trial of each table at 100 labels, with the rows as the peers get them."""
    tool = load_tool(folder, "table_trials")
    for name, table in tool.tables(folder / "data/tables"):
        trial = next(tool.trials(table, 100))
        x, y = tool.encoded(table, trial.train), np.unique(table.label, return_inverse=True)[1]
        yield (
            name,
            table,
            trial,
            {"x": x[trial.train], "y": y[trial.train], "new_x": x[trial.test], "new_y": y[trial.test]},
        )


def fits(folder, environment):
    """Ours includes the request and storing the model; CatBoost's is the call alone."""
    with uncached_server() as server:

        def times(table, trial, arrays):
            words = list(table.drop(columns=["task", "label"]).select_dtypes(exclude="number"))
            upload = {
                "params": {"missing": "fill", "categorical": words},
                "content": table.iloc[trial.train].to_csv(index=False),
            }
            request = {"dataset_id": server.client.call("/datasets", **upload)["dataset_id"]}
            ours = [
                seconds(lambda m=m: server.client.call("/fit-supervised", request | {"method": m}), 3)
                for m in ("adaptive", "linear")
            ]
            return *ours, peer_fit(environment, "CatBoost", **arrays)[0]

        rows = {name: times(*rest) for name, *rest in trials(folder)}
    rows["total"] = np.sum(list(rows.values()), axis=0)
    lines = ([name, *(f"{t:.2f}" for t in row), f"{row[2] / row[0]:.1f}"] for name, row in rows.items())
    print_table(["table", "adaptive, s", "linear, s", "CatBoost, s", "ratio"], lines)


def large(_folder, environment):
    """Two tasks of 50 float32 columns. Each shape has a new server, so that its peak is its own."""

    def line(n_rows, n_classes):
        sample = draw_curved(0, [n_rows // 2] * 2, 50, n_classes, n_test=50_000).changed(np.float32)
        rows = sample.training
        with uncached_server() as server:
            api = server.client
            api.call(
                "/fit-supervised",
                {"dataset_id": api.upload(features=rows.features[:99], labels=np.arange(99) % 2)},
            )
            request, replies = (
                {"dataset_id": api.upload(features=rows.features, labels=rows.labels, tasks=rows.tasks)},
                [],
            )
            start = time.perf_counter()
            peak = server.peak_growth(lambda: replies.append(api.call("/fit-supervised", request)))
            elapsed, query = time.perf_counter() - start, {"model_id": replies[0]["model_id"], "task": "0"}
            labels = api.call("/predict/file", params=query, content=npy_bytes(sample.features))["labels"]
        ours = [f"{elapsed:.1f}", f"{np.mean(labels != sample.labels):.2%}", f"{peak / 2**20:.0f}"]
        if n_classes > 2:
            return f"{n_rows:,}", n_classes, *ours, "", ""
        taken, error = peer_fit(
            environment,
            "LightGBM",
            x=rows.features,
            y=rows.labels,
            new_x=sample.features,
            new_y=sample.labels,
        )
        return f"{n_rows:,}", n_classes, *ours, f"{taken:.1f}", f"{error:.2%}"

    header = ["rows", "classes", "fit, s", "error", "peak, MiB", "LightGBM, s", "its error"]
    print_table(header, (line(*shape) for shape in [(50_000, 2), (500_000, 2), (400_000, 100)]))


def serving(folder, environment):
    """Both sides are fitted on the same numbers, and give probabilities. MLServer takes its rows as JSON."""

    def lines(name, arrays):
        batch = np.resize(arrays["new_x"], (10_000, arrays["x"].shape[1]))
        with uncached_server() as server:
            fit = server.client.call(
                "/fit-supervised",
                {"dataset_id": server.client.upload(features=arrays["x"], labels=arrays["y"])},
            )
            rate = request_rate(f"{server.url}/predict", {"model_id": fit["model_id"], "features": batch[:1]})
            taken = seconds(
                sender(f"{server.url}/predict/file?model_id={fit['model_id']}", npy_bytes(batch)), 15
            )
        for library in LIBRARIES:
            with (
                tempfile.TemporaryDirectory() as scratch,
                peers.mlserver(environment, training_script(library, scratch, **arrays)) as infer,
            ):
                one, many = (
                    peers.mlserver_request(rows) | {"outputs": [{"name": "predict_proba"}]}
                    for rows in (batch[:1], batch)
                )
                their_rate = request_rate(infer, one)
                theirs = seconds(sender(infer, orjson.dumps(many, option=orjson.OPT_SERIALIZE_NUMPY)), 15)
            yield (
                name,
                library,
                f"{rate:,.0f}",
                f"{rate / their_rate:.1f}",
                f"{1e3 * taken:.0f}",
                f"{theirs / taken:.1f}",
            )

    header = ["table", "peer", "one row, a second", "ratio", "10,000 rows, ms", "ratio"]
    chosen = ((name, arrays) for name, *_, arrays in trials(folder) if name in ("bike", "credit", "thyroid"))
    print_table(header, (line for table in chosen for line in lines(*table)))


def main():
    arguments = command_line(__doc__, [fits, large, serving], peers=True)
    for part in arguments.parts.values():
        part(arguments.folder, arguments.peers)


if __name__ == "__main__":
    main()
