"""Rare classes, wrong labels and many classes, through HTTP: tables of docs/accuracy.md and speed.md.

python -m benchmarks.general_model [gaps] [scarce] [hard] [default] [speed]
"""

from functools import partial

import numpy as np

from benchmarks.few_labels import run_sections
from benchmarks.harness import print_table, seconds


def task(snr, alpha, eta, share=0.5, noise=0):
    return {"snr": snr, "alpha": alpha, "eta": eta, "positive_share": share, "label_noise": noise}


def specification(*tasks, **more):
    return {"tasks": tasks} | ({"correlation": 0.7} if len(tasks) > 1 else {}) | more


REGIMES = {
    "share 0.2": specification(task(3, 2, 0.1, 0.2)),
    "share 0.2, centre known": specification(task(2, 1, 0.1, 0.2), center_known=True),
    "share 0.05": specification(task(5, 2, 0.2, 0.05)),
    "share 0.05, no label": specification(task(7, 3, 0, 0.05)),
    "10% wrong": specification(task(2, 1, 1, noise=0.1)),
    "30% wrong": specification(task(3, 1, 0.2, noise=0.3)),
    "share 0.05, 30% wrong": specification(task(5, 3, 1, 0.05, 0.3)),
    "3 classes": specification(task(3, 2, 0.1), n_classes=3),
    "10 classes": specification(task(5, 3, 0.2), n_classes=10),
    "10 classes, no label": specification(task(7, 3, 0), n_classes=10),
    "three tasks: shares 0.2, 0.05, 0.5; 10%, 30%, 0% wrong": specification(
        task(4, 1, 0.2, 0.2, 0.1), task(5, 2, 0.3, 0.05, 0.3), task(3, 1, 0.2)
    ),
    "three tasks, 3 classes: no label, 10%, 30% wrong": specification(
        task(3, 1, 0), task(4, 1.6, 0.125, noise=0.1), task(2, 1, 1, noise=0.3), n_classes=3
    ),
    "three tasks, 10 classes: no label, 10%, 30% wrong": specification(
        task(5, 1.4, 0), task(6, 1.8, 0.2, noise=0.1), task(4, 1.6, 1, noise=0.3), n_classes=10
    ),
}
# Where few rows bear on a parameter, or a class has few labels.
SCARCE = {
    "snr 1.5, 30% wrong": specification(task(1.5, 1, 0.3, noise=0.3)),
    "snr 1.5, share 0.2, 30% wrong": specification(task(1.5, 0.5, 0.5, 0.2, 0.3)),
    "snr 3, 10 classes, 10% wrong": specification(task(3, 1, 0.2, noise=0.1), n_classes=10),
}
HARD = {
    "share 0.05, snr 5": specification(task(5, 1, 0, 0.05)),
    "share 0.02, snr 9.5, 0.1% labelled": specification(task(9.5, 1, 0.001, 0.02)),
    "10 classes, snr 4.85": specification(task(4.85, 1, 0), n_classes=10),
}
TRIALS = {500: 40, 1000: 20}


def simulated(client, specification, dimension, trials=None, **options):
    request = {
        "specification": specification | {"dimension": dimension},
        "trials": trials or TRIALS[dimension],
    }
    return client.call("/simulate", request | options)["tasks"]


def gap(tasks):
    """That of the task which is furthest from the formula."""
    gaps = [one["measured_error"] - one["risk_message_passing"] for one in tasks]
    worst = np.argmax(np.abs(gaps))
    return f"{100 * gaps[worst]:+.2f} ± {100 * tasks[worst]['standard_error']:.2f}"


def percents(tasks, field):
    return ", ".join(f"{one[field]:.1%}" for one in tasks)


def four_runs(client, specification):
    return [
        simulated(client, specification, dimension, parameters_given=given)
        for dimension in TRIALS
        for given in (True, False)
    ]


RUNS = [f"{how}, D = {dimension}" for dimension in TRIALS for how in ("given", "estimated")]


def gaps(client, regimes=REGIMES):
    def row(name, specification):
        runs = four_runs(client, specification)
        return [name, percents(runs[-1], "risk_message_passing"), *map(gap, runs)]

    print_table(["regime", "formula", *RUNS], (row(*item) for item in regimes.items()))


def scarce(client):
    gaps(client, SCARCE)


def hard(client):
    def row(name, specification):
        runs = [tasks[0] for tasks in four_runs(client, specification)]
        cells = [f"{one['measured_error']:.1%} ± {100 * one['standard_error']:.1f}" for one in runs]
        return [name, f"{runs[-1]['risk']:.1%}", f"{runs[-1]['risk_message_passing']:.1%}", *cells]

    print_table(["regime", "`risk`", "`risk_message_passing`", *RUNS], (row(*item) for item in HARD.items()))


def default(client):
    """The default method beside `paper`, on the same draws, with nothing given."""

    def row(name, specification):
        paper, adaptive = (
            simulated(client, specification, 500, 10, parameters_given=False, method=method)
            for method in ("paper", "adaptive")
        )
        return [name, percents(paper, "measured_error"), percents(adaptive, "measured_error")]

    print_table(["regime", "`paper`", "default"], (row(*item) for item in REGIMES.items()))


def speed(client):
    def axis(parameter, start, stop):
        return {"parameter": parameter, "start": start, "stop": stop, "steps": 100}

    def sweep(specification, *axes):
        return "/sweep", {"specification": specification, "axes": axes}

    plain = specification(task(4, 0.1, 0), task(4, 0.2, 1))
    rare = specification(task(5, 1, 0.1, 0.2, 0.1), task(4, 1, 0.3, 0.05, 0.3))
    many = specification(task(5, 1, 0.1), task(4, 1, 0.3, noise=0.2), n_classes=10)
    stuck = specification(task(5, 1, 0, 0.05), task(4.2, 1, 0, 0.05), correlation=0.3)
    risks = {
        "plain": ("/bayes-risk", plain),
        "rare classes and wrong labels": ("/bayes-risk", rare),
        "10 classes": ("/bayes-risk", many),
        "both in a hard phase": ("/bayes-risk", stuck),
    }
    sweeps = {
        "plain": sweep(plain, axis("snr", 0.1, 5), axis("correlation", 0, 1)),
        "`positive_share` by `label_noise`": sweep(
            rare, axis("positive_share", 0.01, 0.99), axis("label_noise", 0, 0.45)
        ),
        "10 classes, `label_noise` by `snr`": sweep(many, axis("label_noise", 0, 0.8), axis("snr", 0.5, 10)),
        "across a hard phase": sweep(stuck, axis("positive_share", 0.01, 0.2), axis("snr", 1, 10)),
        "`n_classes` by `snr`": sweep(many, axis("n_classes", 2, 100), axis("snr", 2, 30)),
    }

    def rows(requests, repeats):
        # In turns, so that a busy moment slows them all alike.
        calls = [partial(client.post, path, json=body) for path, body in requests.values()]
        times = np.median([[seconds(call, repeats) for call in calls] for _ in range(9)], axis=0)
        for (name, (path, _)), time in zip(requests.items(), times, strict=True):
            yield [f"`{path}`", name, f"{1000 * time:.1f} ms", f"{time / times[0]:.1f}"]

    print_table(["route", "two tasks", "time", "over plain"], [*rows(risks, 31), *rows(sweeps, 3)])


if __name__ == "__main__":
    run_sections(__doc__, gaps, scarce, hard, default, speed)
