"""What to expect of a classifier's decisions on new rows, beyond its error: cost, recall, precision and AUC.

All follow from one weighted sample of each task. A row has its held-out probabilities, and a weight for each
class that it may truly have. The weights are then tilted until the sample's error is the fit's own estimate,
so that every figure agrees with that one, whatever the method.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.error import COUNT_WEIGHT
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.decisions import Outcomes, decide
from mtbayes.classify.evaluation import area_under_roc
from mtbayes.classify.fit import ErrorEstimate, Fit
from mtbayes.classify.learning_curve import LearningCurve
from mtbayes.classify.training import UNLABELED, TrainingSet
from mtbayes.progress import checkpoint

_PEER_ROWS = 10  # what the other tasks are worth, spread evenly over the classes
_UNLABELED_ROWS = 10  # what a task's own unlabelled rows are worth beside them, at most
_OWN_CELLS, _PEER_CELLS = 20_000, 4_000


@dataclass(frozen=True)
class Expectation:
    outcomes: Outcomes  # of the decisions of least cost
    auc: float  # one class against the rest, averaged over the classes


def expectations(fit: Fit, training: TrainingSet, miss_costs: Floats | None) -> list[Expectation]:
    """Return what to expect in each task."""
    n_classes, found = training.n_classes, []
    held_out, tasks = fit.held_out.probabilities, training.tasks[fit.held_out.rows]
    labels, unlabeled = training.labels[fit.held_out.rows], training.labels == UNLABELED
    inferred = held_out[:0] if fit.inferred_probabilities is None else fit.inferred_probabilities
    inferred_tasks, sizes = training.tasks[unlabeled], np.bincount(training.tasks)
    for task, size in enumerate(sizes.tolist()):
        checkpoint()
        mine, unknown = np.flatnonzero(tasks == task), np.flatnonzero(inferred_tasks == task)
        peers = evenly(np.flatnonzero((tasks != task) & fit.learnable[tasks]), _PEER_CELLS // n_classes)
        worth = (size - len(unknown) + min(len(unknown), _UNLABELED_ROWS)) / size
        own, pool = (evenly(rows, _OWN_CELLS // n_classes) for rows in (mine, unknown))
        probabilities = np.vstack([held_out[own], inferred[pool], held_out[peers]], dtype=float)
        weights = np.vstack(
            [
                _class_weights(held_out[own], labels[own], worth * (size - len(unknown))),
                _class_weights(inferred[pool], None, worth * len(unknown)),
            ]
        )
        weights = _with_peers(weights, _class_weights(held_out[peers], labels[peers], _PEER_ROWS))
        found.append(_summed_up(probabilities, weights, float(fit.error.expected[task]), miss_costs))
    return found


def at_costs(fit: Fit, curve: LearningCurve, expected: list[Expectation]) -> tuple[Fit, LearningCurve]:
    """Turn errors of naming the likeliest class into those of the cheapest, by a shift of the log-odds."""
    errors = np.clip([[each.outcomes.error for each in expected], fit.error.expected], 1e-12, 1 - 1e-12)
    shifts = logit(errors[0]) - logit(errors[1])

    def shifted(values: Floats) -> Floats:
        return np.asarray(expit(logit(values.T) + shifts).T)

    error = ErrorEstimate(*map(shifted, vars(fit.error).values()))
    return (
        replace(fit, error=error, error_alone=shifted(fit.error_alone)),
        replace(curve, expected=shifted(curve.expected), low=shifted(curve.low), high=shifted(curve.high)),
    )


def _class_weights(probabilities: Floats, labels: Ints | None, total: float) -> Floats:
    """Blend (n, K) probabilities with the rows' labels, as the error estimate does."""
    weights = probabilities.astype(float) + 1e-12
    if labels is not None:
        weights[np.arange(len(labels)), labels] += COUNT_WEIGHT / (1 - COUNT_WEIGHT)
    return np.asarray(weights * (total / (weights.sum() or 1)))


def _with_peers(own: Floats, peers: Floats) -> Floats:
    """Add as much of the peers to each class, so that a rare one leans on them most. It stays as rare."""
    if not len(peers):
        return own
    weights = np.vstack([own, peers / peers.sum(axis=0) * _PEER_ROWS / own.shape[1]])
    return np.asarray(weights * (own.sum(axis=0) + peers.sum(axis=0)) / weights.sum(axis=0))


def _summed_up(
    probabilities: Floats, weights: Floats, error: float, miss_costs: Floats | None
) -> Expectation:
    one_hot = np.eye(weights.shape[1])
    right = weights * one_hot[decide(probabilities)]
    wrong = weights - right
    weights = (1 - error) * right / right.sum() + max(error, 1e-12) * wrong / wrong.sum()
    totals = weights.sum(axis=1)
    areas = [area_under_roc(p, w, totals - w) for p, w in zip(probabilities.T, weights.T, strict=True)]
    confusion = weights.T @ one_hot[decide(probabilities, miss_costs)]
    return Expectation(Outcomes.of(confusion, miss_costs), float(np.mean(areas)))
