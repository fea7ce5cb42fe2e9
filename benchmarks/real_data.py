"""The adaptive method on real data, through HTTP: figures of docs/accuracy.md.

python -m benchmarks.real_data FOLDER [trials] [tables] [labels] [speed] [harm] [scaling] [curve]

FOLDER holds the trials in `tools/`, and the data sets and baselines that they read.
"""

import importlib
import json
import sys
import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.harness import command_line, npy_bytes, print_table, seconds, uncached_server


def load_tool(folder, name):
    sys.path.insert(0, str(folder / "tools"))
    return importlib.import_module(name)


def settings(protocol, binary_only=False):
    """(name, problem, trials) for each problem and number of labels."""
    for problem in protocol.problems():
        if problem.binary or not binary_only:
            for n_labels in problem.label_counts:
                yield f"{problem.name}/{n_labels}", problem, list(protocol.trials(problem, n_labels))


def columns_of(problem, rows):
    return {"features": problem.x[rows], "labels": problem.y[rows], "tasks": problem.task[rows]}


def fit(client, **columns):
    return client.call("/fit-supervised", {"dataset_id": client.upload(**columns)})["model_id"]


def measured_error(client, model_id, problem, trial):
    query = {"model_id": model_id, "task": trial.target}
    guesses = client.call("/predict/file", params=query, content=npy_bytes(problem.x[trial.test]))["labels"]
    return np.mean(guesses != problem.y[trial.test])


def trials(server, protocol):
    """Error, expected error and its interval, beside the logistic regressions; then with unlabelled rows."""
    baselines = json.loads((protocol.SHARED / "reference/transfer_baselines.json").read_text())
    summary = protocol.compare(server.client, protocol.problems(), baselines, semi=True)
    print()
    print_table(["figure", "value"], summary.items())


def tables(server, protocol, kind="tables"):
    """The same on tables, beside logistic regression, a forest, boosting and CatBoost."""
    tool, folder = load_tool(protocol.SHARED, "table_trials"), protocol.SHARED / "data" / kind
    reference = json.loads((folder / "peers.json").read_text())
    summary = tool.compare(server.client, tool.tables(folder), reference, semi=True)
    print()
    print_table(["figure", "value"], summary.items())


def texts(server, protocol):
    """The same on raw text, without an embedder and with one, beside TF-IDF and that embedder's vectors."""
    tables(server, protocol, "texts")
    with uncached_server(text_model="Xenova/all-MiniLM-L6-v2") as embedding:
        tables(embedding, protocol, "texts")


def labels(server, protocol):
    """Fits on 5 to 20 labels, and on none, beside pooled logistic regression."""
    tool = load_tool(protocol.SHARED, "label_trials")
    kinds = {
        "wide": list(protocol.problems()),
        "tables": list(tool.table_problems(protocol.SHARED / "data/tables")),
    }
    for section in (tool.tails, tool.no_labels):
        wide, narrow = (tool.run(server.client, section, problems) for problems in kinds.values())
        print_table([section.__name__, *kinds], ([name, wide[name], narrow[name]] for name in wide))


def speed(server, protocol):
    """The trials' own search over 6 values of C in 3 folds, and scikit-learn's default of 10 in 5."""
    searches = [{"Cs": np.logspace(-3, 2, 6), "cv": 3, "scoring": "neg_log_loss", "max_iter": 200}, {}]

    def times(problem, trial):
        columns = columns_of(problem, trial.train)
        request = {"dataset_id": server.client.upload(**columns)}
        rows, labels = columns["features"].astype(float), columns["labels"]
        time.sleep(0.2)  # BLAS threads spin for a while after the rival's fit
        ours = seconds(lambda: server.client.call("/fit-supervised", request), repeats=1)
        time.sleep(0.2)
        theirs = [seconds(lambda s=s: LogisticRegressionCV(**s).fit(rows, labels), 1) for s in searches]
        return ours, *theirs

    time.sleep(2)  # the server's child is still loading its libraries
    table = {
        name: np.mean([times(problem, trial) for trial in runs[::3]], axis=0)
        for name, problem, runs in settings(protocol)
    }
    table["total"] = np.sum(list(table.values()), axis=0)
    print_table(
        ["setting", "fit, ms", "6 x 3 search, ms", "ratio", "default search, ms", "ratio"],
        (
            [
                name,
                f"{1e3 * ours:.0f}",
                *(text for t in theirs for text in (f"{1e3 * t:.0f}", f"{t / ours:.1f}")),
            ]
            for name, (ours, *theirs) in table.items()
        ),
    )


def harm(server, protocol):
    """What one more task of 400 rows costs the target, in points of error."""

    def costs(problem, trial, rng):
        columns = columns_of(problem, trial.train)
        source = problem.task[trial.train[-1]]
        copied = rng.permutation(np.flatnonzero(problem.task == source))[:400]
        rows, labels, classes = problem.x[copied], problem.y[copied], np.unique(problem.y)
        intruders = [
            (rng.normal(size=rows.shape).astype(rows.dtype), rng.choice(classes, len(rows))),
            (rows, rng.permutation(labels)),
            (rows, classes[::-1][np.searchsorted(classes, labels)]),
        ]
        errors = [measured_error(server.client, fit(server.client, **columns), problem, trial)]
        for features, their_labels in intruders:
            extra = {"features": features, "labels": their_labels, "tasks": np.full(len(rows), "intruder")}
            joined = {name: np.concatenate([columns[name], extra[name]]) for name in columns}
            errors.append(measured_error(server.client, fit(server.client, **joined), problem, trial))
        return 100 * (np.array(errors[1:]) - errors[0])

    rng = np.random.default_rng(0)
    table = {
        name: np.mean([costs(problem, trial, rng) for trial in runs], axis=0)
        for name, problem, runs in settings(protocol)
    }
    table["mean"] = np.mean(list(table.values()), axis=0)
    print_table(
        ["setting", "Gaussian noise", "shuffled labels", "flipped labels"],
        ([name, *(f"{cost:+.1f}" for cost in row)] for name, row in table.items()),
    )


def scaling(_server, _protocol):
    """Two tasks of correlated float32 columns. Each shape has a new server, so its peak is its own."""

    def measure(n_rows, dimension):
        rng = np.random.default_rng(0)
        labels = rng.integers(2, size=n_rows)
        features = rng.standard_normal((n_rows, dimension), dtype=np.float32)
        features += rng.standard_normal((n_rows, 1), dtype=np.float32)
        features[:, :10] += labels[:, None]
        with uncached_server() as server:
            fit(server.client, features=features[:100, :20], labels=labels[:100])  # loads the libraries
            tasks = rng.choice(["a", "b"], n_rows)
            request = {"dataset_id": server.client.upload(features=features, labels=labels, tasks=tasks)}
            start = time.perf_counter()
            growth = server.peak_growth(lambda: server.client.call("/fit-supervised", request))
            elapsed = time.perf_counter() - start
        size = features.nbytes
        return f"{n_rows:,} x {dimension:,}", f"{size / 1e6:.0f}", f"{elapsed:.2f}", f"{growth / size:.1f}"

    shapes = [(200, 5_000), (200, 50_000), (50_000, 50), (500_000, 50), (5_000, 1_000), (50_000, 1_000)]
    print_table(["shape", "MB", "fit, s", "peak growth / size"], (measure(*shape) for shape in shapes))


def main():
    arguments = command_line(__doc__, [trials, tables, texts, labels, speed, harm, scaling])
    warnings.filterwarnings("ignore", module="sklearn")
    protocol = load_tool(arguments.folder, "transfer_trials")
    with uncached_server() as server:
        for name, part in arguments.parts.items():
            print(f"## {name}\n")
            part(server, protocol)


if __name__ == "__main__":
    main()
