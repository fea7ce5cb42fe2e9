"""Fits with few or no labels, through HTTP: figures of docs/accuracy.md.

python -m benchmarks.few_labels [supervised] [gaps] [threshold] [detection] [rivals] [dimensions]
"""

import argparse
import time
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from benchmarks.harness import print_table, seconds, uncached_server
from benchmarks.model_draws import Setting, exact_error, in_other_units
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.training import UNLABELED

# Counts are for D = 500, and grow with D. The figures are for the first task, which has the fewest labels.
SUPERVISED = {
    "unequal noise": Setting((4, 0.25), (100, 1500), (0, 0), 0.8),
    "negative correlation": Setting((4, 1), (100, 500), (0, 0), -0.7),
    "five weak tasks": Setting((1,) * 5, (50,) * 5, (0,) * 5, 0.6),
    "very few labels": Setting((4, 2), (20, 500), (0, 0), 0.7),
}
REGIMES = {
    "few labels": Setting((2,), (20,), (1000,)),
    "unlabelled target, labelled source": Setting((2, 2), (0, 500), (500, 0), 0.7),
    "no labels": Setting((3,), (0,), (500,)),
    "no labels, three tasks": Setting((1.2,) * 3, (0,) * 3, (500,) * 3, 0.8),
    "three tasks": Setting((1, 1.5, 2), (0, 10, 25), (500,) * 3, 0.6),
    "five tasks": Setting((1.5,) * 5, (10,) * 5, (300,) * 5, 0.6),
    "negative correlation": Setting((2, 2), (10, 250), (500, 250), -0.7),
    "unequal noise": Setting((4, 0.5), (10, 150), (150, 1000), 0.8),
}
UNEVEN = {
    "80/20, snr 4": Setting((4, 4), (20, 100), (500, 500), 0.7, share=0.8),
    "80/20, snr 2": Setting((2, 2), (20, 100), (500, 500), 0.7, share=0.8),
}
NEAR_THRESHOLD = {
    "no labels, 10% above": Setting((1.1,), (0,), (500,)),
    "no labels, 20% above": Setting((1.2,), (0,), (500,)),
    "no labels, 50% above": Setting((1.5,), (0,), (500,)),
    "few labels, at the threshold": Setting((1,), (20,), (500,)),
    "five tasks, few labels, 5% below": Setting((0.78,) * 5, (10,) * 5, (300,) * 5, 0.6),
}
TRIALS = {500: 60, 1000: 30}


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    tasks: list[dict]
    seconds: float  # of the request to fit, with the rows uploaded before


def at_dimension(setting, dimension):
    labeled, unlabeled = (
        tuple(n * dimension // setting.dimension for n in counts)
        for counts in (setting.labeled, setting.unlabeled)
    )
    return replace(setting, labeled=labeled, unlabeled=unlabeled, dimension=dimension)


def fit(client, rows, known=None):
    labels = np.where(rows.labels == UNLABELED, "", np.array(["a", "b"])[rows.labels])
    names = np.array([f"t{task}" for task in range(rows.n_tasks)])
    dataset = client.upload(features=rows.features.astype(np.float32), labels=labels, tasks=names[rows.tasks])
    request = {"dataset_id": dataset, "method": "paper"}
    if known is not None:
        request["tasks"] = [
            {"name": name, "sigma": sigma} for name, sigma in zip(names, known.sigma, strict=True)
        ]
        request["correlation_matrix"] = known.correlation.tolist()
    if (rows.labels == UNLABELED).all():
        request["unsupervised"] = True
    start = time.perf_counter()
    reply = client.call("/fit-semi-supervised" if (labels == "").any() else "/fit-supervised", request)
    elapsed = time.perf_counter() - start
    exported = client.get(f"/models/{reply['model_id']}/weights").json()["arrays"]
    arrays = {array["name"]: np.reshape(array["values"], array["shape"]) for array in exported}
    client.delete(f"/datasets/{dataset}")
    return Fitted(Classifier(arrays["weights"], arrays["intercepts"]), reply["tasks"], elapsed)


def named_for_the_best(errors, setting):
    return np.minimum(errors, 1 - errors) if setting.theory.up_to_label_swap[0, 0] else errors


def given_and_estimated(client, setting):
    """The first task's exact error in each trial, with the parameters given and with them estimated."""
    errors = []
    for seed in range(TRIALS[setting.dimension]):
        sample = setting.draw(seed)
        rows, *units = in_other_units(sample.training, seed)
        given = exact_error(fit(client, sample.training, setting.known).classifier, sample.mixture)
        estimated = exact_error(fit(client, rows).classifier, sample.mixture, *units)
        errors.append((given[0], estimated[0]))
    return named_for_the_best(np.array(errors), setting).T


def points(gaps):
    return f"{100 * gaps.mean():+.2f} ± {100 * gaps.std(ddof=1) / np.sqrt(len(gaps)):.2f}"


def gap_table(client, settings):
    def row(name, setting):
        risk = setting.theory.risk[0, 0]
        runs = [given_and_estimated(client, at_dimension(setting, dimension)) for dimension in TRIALS]
        return [name, f"{risk:.1%}", *(points(errors - risk) for run in runs for errors in run)]

    columns = [f"{how}, D = {dimension}" for dimension in TRIALS for how in ("given", "estimated")]
    print_table(["regime", "Bayes risk", *columns], (row(*item) for item in settings.items()))


def supervised(client):
    gap_table(client, SUPERVISED)


def gaps(client):
    gap_table(client, REGIMES)


def threshold(client):
    gap_table(client, NEAR_THRESHOLD)


def detection(client, draws=200):
    def learned(snr, n_tasks):
        setting = Setting((snr,) * n_tasks, (0,) * n_tasks, (500,) * n_tasks, 0.5)
        fits = (fit(client, setting.draw(seed).training) for seed in range(draws))
        verdicts = np.array([[task["learnable"] for task in fitted.tasks] for fitted in fits])
        return f"{np.mean(~verdicts.any(axis=1)):.1%}", f"{verdicts.all(axis=1).mean():.1%}"

    print_table(
        ["rows", "tasks", "no task learnable", "every task learnable"],
        (
            [name, n_tasks, *learned(snr, n_tasks)]
            for name, snr in (("pure noise", 1e-12), ("snr = 1.5, alpha = 1", 1.5))
            for n_tasks in (1, 3)
        ),
    )


RIVALS = {
    "SelfTrainingClassifier": lambda: SelfTrainingClassifier(LogisticRegression()),
    "LabelSpreading": lambda: LabelSpreading(kernel="knn"),
    "GaussianMixture": lambda: GaussianMixture(2, covariance_type="spherical", random_state=0),
}


def rival_runs(name, rows, test_features, test_labels):
    """(error, seconds) on the first task's rows, and on all rows; infinite where it cannot run."""
    for chosen in (rows.tasks == 0, rows.tasks >= 0)[: min(rows.n_tasks, 2)]:
        features, labels = rows.features[chosen], rows.labels[chosen]
        clusters = name == "GaussianMixture"
        if not clusters and not {0, 1} <= set(labels):
            yield np.inf, np.inf
            continue
        start = time.perf_counter()
        model = RIVALS[name]().fit(features, labels)
        elapsed = time.perf_counter() - start
        error = np.mean(model.predict(test_features) != test_labels)
        yield (min(error, 1 - error) if clusters else error), elapsed


def rivals(client, dimension=1000, trials=8, n_test=3000):
    def row(name, setting):
        ours, in_process, theirs = [], [], {rival: [] for rival in RIVALS}
        for seed in range(trials):
            sample = setting.draw(seed, n_test)
            features, labels = sample.test.features[:n_test].astype(np.float32), sample.test.labels[:n_test]
            fitted = fit(client, sample.training)
            error = np.mean(fitted.classifier.probabilities(features, 0).argmax(axis=1) != labels)
            ours.append((named_for_the_best(error, setting), fitted.seconds))
            rows = replace(sample.training, features=sample.training.features.astype(np.float32))
            in_process.append(seconds(partial(fit_paper, rows), repeats=1))
            for rival, runs in theirs.items():
                runs.append(list(rival_runs(rival, rows, features, labels)))
        results = [np.mean(ours, axis=0).tolist()]
        results += [min(np.mean(runs, axis=0).tolist()) for runs in theirs.values()]
        cells = [
            f"{error:.1%}, {1000 * s:.0f} ms" if np.isfinite(error) else "needs labels"
            for error, s in results
        ]
        to_beat = min(results[1:])[1]
        return [name, *cells, f"{to_beat / results[0][1]:.1f}", f"{to_beat / np.mean(in_process):.1f}"]

    warnings.simplefilter("ignore")
    fit(client, REGIMES["few labels"].draw(0).training)  # a server's first request is slower than the rest
    print_table(
        ["regime", "mtbayes", *RIVALS, "speed-up, HTTP", "speed-up, in process"],
        (row(name, at_dimension(setting, dimension)) for name, setting in (REGIMES | UNEVEN).items()),
    )


SIMULATED = {
    "every row labelled": [{"snr": 4, "alpha": 0.5, "eta": 1}, {"snr": 2, "alpha": 1, "eta": 1}],
    "a tenth labelled": [{"snr": 2, "alpha": 2, "eta": 0.1}],
    "unlabelled target, labelled source": [
        {"snr": 2, "alpha": 1, "eta": 0},
        {"snr": 2, "alpha": 1, "eta": 1},
    ],
    "no labels": [{"snr": 3, "alpha": 1, "eta": 0}],
}


def dimensions(client):
    trials = {20: 200, 100: 100, 1000: 20}

    def row(name, tasks, given):
        specification = {"tasks": tasks} | ({"correlation": 0.7} if len(tasks) > 1 else {})
        requests = (
            {
                "specification": specification | {"dimension": dimension},
                "trials": n,
                "parameters_given": given,
            }
            for dimension, n in trials.items()
        )
        firsts = [client.call("/simulate", request)["tasks"][0] for request in requests]
        cells = [f"{task['measured_error']:.1%} ± {100 * task['standard_error']:.1f}" for task in firsts]
        return [name, "given" if given else "estimated", f"{firsts[-1]['risk']:.1%}", *cells]

    print_table(
        ["regime", "parameters", "formula", *(f"D = {dimension}" for dimension in trials)],
        (row(name, tasks, given) for name, tasks in SIMULATED.items() for given in (True, False)),
    )


def run_sections(description, *functions):
    """Print the tables that the command line names, from one live server."""
    sections = {section.__name__: section for section in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="section", help="all of them by default")
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    with uncached_server() as server:
        for name in chosen:
            print(f"## {name}\n")
            sections[name](server.client)


if __name__ == "__main__":
    run_sections(__doc__, supervised, gaps, threshold, detection, rivals, dimensions)
