"""Which rows to label, and what more labels buy, through HTTP: figures of docs/accuracy.md.

python -m benchmarks.labels FOLDER [trials] [strategies] [pool] [curve] [worth]

FOLDER holds `tools/label_trials.py` and its data. `strategies` needs scikit-activeml, and `pool` Linux.
"""

import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import command_line, print_table, uncached_server
from benchmarks.real_data import load_tool

BATCH = 20


def trials(server, tool, kinds):
    """Rows chosen in two rounds, and plans that are then carried out."""
    for section in (tool.choices, tool.plans):
        wide, tables = (tool.run(server.client, section, problems) for problems in kinds.values())
        print_table([section.__name__, *kinds], ([name, wide[name], tables[name]] for name in wide))


def processor_seconds(server):
    """Of this process and the server's together."""
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in server.processes())


def strategies(server, tool, kinds):
    """Each picks two batches from the same pool. The error is then that of our fit on its picks."""
    from skactiveml.base import SkactivemlClassifier
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import Badge, TypiClust, UncertaintySampling

    client = server.client

    class Served(SkactivemlClassifier):
        """Gives the probabilities of the pool under our model."""

        def __init__(self, request=None, classes=(0, 1)):
            super().__init__(classes=classes)
            self.request = request

        def fit(self, *_):
            return self

        def predict_proba(self, _):
            return np.array(client.call("/predict", self.request)["probabilities"])

    def ours(request, *_):
        return client.call("/suggest-labels", request | {"count": BATCH})["rows"]

    def theirs(strategy, request, x, y, n_own):
        """The pool comes first among the rows, then the task's labelled rows, then the other tasks'."""
        return strategy.query(x, y, Served(request), fit_clf=False, batch_size=BATCH)

    def on_its_own_model(request, x, y, n_own):
        return margin.query(x, y, SklearnClassifier(LogisticRegression(), classes=[0, 1]), batch_size=BATCH)

    def typical(request, x, y, n_own):
        return TypiClust(random_state=0).query(x[:n_own], y[:n_own], batch_size=BATCH)

    margin = UncertaintySampling("margin_sampling", random_state=0)
    pickers = {
        "at random": lambda *_: np.arange(BATCH),
        "`/suggest-labels`": ours,
        "margin": partial(theirs, margin),
        "margin, on its own logistic regression": on_its_own_model,
        "BADGE": partial(theirs, Badge(random_state=0)),
        "TypiClust": typical,
    }

    def run(pick, problem, trial):
        chosen, pool, spent = [], trial.unlabeled, 0
        for _ in range(2):
            request = {"model_id": tool.fit(client, problem, trial, chosen)[0], "task": trial.target}
            request["dataset_id"] = client.upload(features=problem.x[pool])
            rows = np.r_[pool, chosen, trial.train].astype(int)
            x, y = problem.x[rows].astype(float), (problem.y[rows] == np.unique(problem.y)[1]) * 1.0
            y[: len(pool)] = np.nan
            start = processor_seconds(server)
            picked = pick(request, x, y, len(pool) + len(chosen) + tool.LABELS)
            spent += processor_seconds(server) - start
            chosen, pool = [*chosen, *pool[picked]], np.delete(pool, picked)
        return tool.fit(client, problem, trial, chosen)[2], spent / 2

    cases = [(p, trial) for p in kinds["wide"] if p.binary for trial in tool.draws(p, seeds=4)]
    means = {name: np.mean([run(pick, *case) for case in cases], axis=0) for name, pick in pickers.items()}
    print_table(
        ["strategy", "error, %", "over random", "processor ms a batch"],
        (
            [name, f"{100 * error:.1f}", f"{error / means['at random'][0]:.3f}", f"{1e3 * spent:.0f}"]
            for name, (error, spent) in means.items()
        ),
    )


def pool(server, tool, kinds):
    """A batch of 100 from pools of growing size."""
    rng, client = np.random.default_rng(0), server.client

    def measure(n_rows, dimension):
        x = rng.standard_normal((n_rows, dimension), dtype=np.float32)
        labelled = client.upload(features=x[:200], labels=x[:200, :5].sum(axis=1) > 0)
        model_id = client.call("/fit-supervised", {"dataset_id": labelled})["model_id"]
        request = {"model_id": model_id, "dataset_id": client.upload(features=x), "count": 100}
        start = processor_seconds(server)
        growth = server.peak_growth(lambda: client.call("/suggest-labels", request))
        spent = processor_seconds(server) - start
        return f"{n_rows:,} x {dimension}", f"{x.nbytes / 1e6:.0f}", f"{spent:.2f}", f"{growth / 1e6:.0f}"

    shapes = [(10_000, 50), (100_000, 50), (1_000_000, 50), (100_000, 384)]
    print_table(["pool", "MB", "processor s", "peak growth, MB"], (measure(*shape) for shape in shapes))


def curve(server, tool, kinds):
    """The error predicted for four times the labels, against the error then measured."""

    def case(problem, trial, n_labels):
        request = {"model_id": tool.fit(server.client, problem, trial)[0], "task": trial.target}
        reply = server.client.call("/learning-curve", request | {"label_counts": [n_labels, 4 * n_labels]})
        (today, later), error = (
            reply["points"],
            tool.fit(server.client, problem, trial, trial.unlabeled[: 3 * n_labels])[2],
        )
        low, high = later["expected_error_interval"]
        miss = later["expected_error"] - error
        return abs(miss), miss, abs(today["expected_error"] - error), low <= error <= high, high - low

    def line(name, problems, seeds, alone=False):
        cases = [
            case(problem, replace(trial, train=trial.train[:n]) if alone else trial, n)
            for problem in problems
            if problem.binary
            for n in (20, 50, 100)
            for trial in tool.draws(problem, n, seeds)
            if len(trial.unlabeled) >= 3 * n and len(set(problem.y[trial.train[: n if alone else None]])) > 1
        ]
        miss, bias, unchanged, held, width = 100 * np.mean(cases, axis=0)
        figures = f"{miss:.1f} {bias:+.1f} {unchanged:.1f} {miss / unchanged:.2f} {held:.0f}% {width:.1f}"
        return name, len(cases), *figures.split()

    lines = [
        ("wide", kinds["wide"], 8),
        ("tables", kinds["tables"], 2),
        ("wide, one task", kinds["wide"], 3, True),
    ]
    print_table(
        ["data", "cases", "mean miss", "bias", "miss of no change", "ratio", "interval holds", "width"],
        (line(*each) for each in lines),
    )


def worth(server, tool, kinds):
    """What a task with 20 labels gains from each kind of row, beside other tasks with 100 labels each."""

    def gains(problem, trial):
        tasks, own = problem.task[trial.train], trial.train[: tool.LABELS]
        sources = [trial.train[tasks == name] for name in np.unique(tasks) if name != trial.target]
        fit = partial(
            tool.fit, server.client, problem, replace(trial, train=np.r_[own, *(s[:100] for s in sources)])
        )
        after = (
            fit(trial.unlabeled[:300]),
            fit(max(sources, key=len)[100:]),
            fit(unlabeled=trial.unlabeled[:300]),
        )
        return 100 * (fit()[2] - np.array([each[2] for each in after]))

    found = {
        kind: np.array([gains(p, trial) for p in problems if p.binary for trial in tool.draws(p)]).T
        for kind, problems in kinds.items()
    }
    print_table(
        ["up to 300 more", *(f"{kind}: gain, deviation, helps" for kind in kinds)],
        (
            [
                name,
                *(f"{x[at].mean():.1f}, {x[at].std():.1f}, {np.mean(x[at] > 0):.0%}" for x in found.values()),
            ]
            for at, name in enumerate(["labels of its own", "labels on another task", "unlabelled rows"])
        ),
    )


def main():
    arguments = command_line(__doc__, [trials, strategies, pool, curve, worth])
    warnings.simplefilter("ignore")
    tool = load_tool(arguments.folder, "label_trials")
    kinds = {
        "wide": list(tool.transfer_trials.problems()),
        "tables": list(tool.table_problems(arguments.folder / "data/tables")),
    }
    with uncached_server() as server:
        for name, part in arguments.parts.items():
            print(f"## {name}\n")
            part(server, tool, kinds)


if __name__ == "__main__":
    main()
