"""What to expect of a classifier's decisions on new rows, beyond its error: cost, recall, precision and AUC.

All follow from one weighted sample of each task. A row has its held-out probabilities, and a weight for each
class that it may truly have. The weights are then tilted until the sample's error is the fit's own estimate,
so that every figure agrees with that one, whatever the method.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.error import COUNT_WEIGHT
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.classifier import softmax
from mtbayes.classify.decisions import Outcomes, decide
from mtbayes.classify.evaluation import area_under_roc
from mtbayes.classify.extrapolation import learning_curve
from mtbayes.classify.fit import ErrorEstimate, Fit
from mtbayes.classify.learning_curve import LearningCurve
from mtbayes.classify.training import UNLABELED, TrainingSet
from mtbayes.progress import checkpoint

_PEER_ROWS = 10  # what the other tasks are worth, spread evenly over the classes
_UNLABELED_ROWS = 10  # what a task's own unlabelled rows are worth beside them, at most
_LEAST_PROBABILITY = 1e-6
_OFFSET_SHARE = 0.75  # of a gap in mean logits; the rest comes from the other mix of classes
_OWN_CELLS, _PEER_CELLS = 20_000, 4_000


@dataclass(frozen=True)
class Expectation:
    outcomes: Outcomes  # of the decisions of least cost
    auc: float  # one class against the rest, averaged over the classes


def outlook(
    fit: Fit, training: TrainingSet, miss_costs: Floats | None
) -> tuple[Fit, LearningCurve, list[Expectation]]:
    """Return the fit's errors, its learning curve and each task's other measures, all at these costs."""
    expected = expectations(fit, training, miss_costs)
    baselines = np.array([each.outcomes.baseline_error for each in expected])
    # A task fitted alone could always name its largest class.
    fit = replace(fit, error_alone=np.minimum(fit.error_alone, np.maximum(baselines, fit.error.expected)))
    curve = learning_curve(fit, training, baselines)
    return (fit, curve, expected) if miss_costs is None else (*_at_costs(fit, curve, expected), expected)


def expectations(fit: Fit, training: TrainingSet, miss_costs: Floats | None) -> list[Expectation]:
    """Return what to expect in each task."""
    n_classes, n_scored, found = training.n_classes, len(fit.held_out.rows), []
    rows, probabilities = fit.held_out.rows, fit.held_out.probabilities
    if fit.inferred_probabilities is not None:
        rows = np.append(rows, np.flatnonzero(training.labels == UNLABELED))
        probabilities = np.vstack([probabilities, fit.inferred_probabilities])
    tasks, labels, is_scored = training.tasks[rows], training.labels[rows], np.arange(len(rows)) < n_scored
    sizes, members = (
        np.bincount(training.tasks),
        [np.flatnonzero(tasks == t) for t in range(training.n_tasks)],
    )
    offsets = _TaskOffsets.of([probabilities[evenly(each, _OWN_CELLS // n_classes)] for each in members])
    for task, (size, mine) in enumerate(zip(sizes.tolist(), members, strict=True)):
        checkpoint()
        n_unknown = np.count_nonzero(~is_scored[mine])
        worth = (size - n_unknown + min(n_unknown, _UNLABELED_ROWS)) / size
        own, pool = (evenly(mine[is_scored[mine] == kind], _OWN_CELLS // n_classes) for kind in (True, False))
        weights = np.vstack(
            [
                _class_weights(probabilities[own], labels[own], worth * (size - n_unknown)),
                _class_weights(probabilities[pool], None, worth * n_unknown),
            ]
        )
        lends = (tasks[:n_scored] != task) & fit.learnable[tasks[:n_scored]]
        peers = evenly(np.flatnonzero(lends), _PEER_CELLS // n_classes)
        moved = softmax(np.log(probabilities[peers] + _LEAST_PROBABILITY) + offsets.to(task)[tasks[peers]])
        sample = np.vstack([probabilities[own], probabilities[pool], moved], dtype=float)
        weights = _with_peers(weights, moved, labels[peers])
        found.append(_summed_up(sample, weights, float(fit.error.expected[task]), miss_costs))
    return found


@dataclass(frozen=True)
class _TaskOffsets:
    """Each task's mean logits, which differ where a class is commoner in one task than in another."""

    means: Floats  # (T, K)
    variances: Floats  # (T,), of those means, summed over the classes

    @classmethod
    def of(cls, probabilities: list[Floats]) -> Self:
        logits = [np.log(each + _LEAST_PROBABILITY, dtype=float) for each in probabilities]
        logits = [each - each.mean(axis=1, keepdims=True) for each in logits]
        return cls(
            np.array([each.mean(axis=0) for each in logits]),
            np.array([each.var(axis=0).sum() / len(each) for each in logits]),
        )

    def to(self, task: int) -> Floats:
        """Return the (T, K) logits that move each task's rows to this one, less what noise explains."""
        gaps = self.means[task] - self.means
        kept = 1 - self.variances[task] / (np.vecdot(gaps, gaps) + 1e-12)
        return np.asarray(_OFFSET_SHARE * gaps * np.maximum(kept, 0)[:, None])


def _at_costs(fit: Fit, curve: LearningCurve, expected: list[Expectation]) -> tuple[Fit, LearningCurve]:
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


def _with_peers(own: Floats, moved: Floats, labels: Ints) -> Floats:
    """Add as much of the other tasks' rows to each class, so that a rare one leans on them most.

    They are many, so their labels alone say which class they have. A class stays as rare as the task's own
    rows and their `moved` probabilities make it.
    """
    if not len(moved):
        return own
    n_classes = own.shape[1]
    peers = np.eye(n_classes)[labels] + 1e-3 * moved
    weights = np.vstack([own, peers / peers.sum(axis=0) * _PEER_ROWS / n_classes])
    return np.asarray(weights * (own.sum(axis=0) + _PEER_ROWS * moved.mean(axis=0)) / weights.sum(axis=0))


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
