"""Each task's classifier as fitted on its own rows alone, which is what it offers to the other tasks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.adaptive.discriminant import correlation_and_slope, discriminant
from mtbayes.classify.adaptive.ridge_path import RIDGE_LOG_PRIOR, RidgePath, ridge_path
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.adaptive.twins import shares_rows
from mtbayes.classify.predictor.terms import Linear

if TYPE_CHECKING:
    from mtbayes.classify.adaptive.inputs import Inputs

_PROBED_ROWS = 256
_ROWS_TO_SHOW_SPREAD, _ORDINARY_SPREAD = 5, 1.5


@dataclass(frozen=True)
class Experts:
    """A task with no label has an expert of zeros."""

    paths: dict[int, RidgePath]  # of the tasks that have labels
    units: Floats  # (T,), how much wider a task's rows are spread than is ordinary, as if in other units
    weights: Floats  # (T, D, K), of the regression on rows over their unit, and freed of the class shares
    evidence: Linear  # the logits, less the log of the class shares
    held_out: Floats  # (K, A), the logits
    agreement: Floats  # (T, T), the inner products of their scores on the same rows
    may_borrow: Bools  # (T, T), true where task t may take advice from task s


def fit_experts(inputs: "Inputs") -> Experts:
    """Decompose each task once, and take its ridge regression with the best leave-one-out fit."""
    (n_tasks, _, n_classes), training = inputs.shape, inputs.training
    paths = {
        task: ridge_path(inputs.z[rows], training.labels[rows], n_classes, span.stop - span.start)
        for task, span in enumerate(inputs.spans)
        if len(rows := inputs.rows_of(task))
    }
    units, weights = _units(paths, n_tasks), np.zeros(inputs.shape, np.float32)
    evidence = Linear(np.zeros_like(weights), np.zeros((n_tasks, n_classes)))
    held_out = np.empty((n_classes, len(inputs.scored)))
    for task, path in paths.items():
        shares, scores = inputs.shares[task], path.held_out(path.coefficients, path.leverage)
        correlation, slope = correlation_and_slope(scores, path.targets)
        best = int(np.argmax(RIDGE_LOG_PRIOR - scores.shape[2] / 4 * np.log1p(-(correlation**2))))
        regression = path.cloud.from_axes(path.coefficients[best])
        weights[task] = regression * (slope[best] * units[task] / shares)
        link = discriminant(scores[best, None], path.targets, shares)
        evidence.weights[task] = regression @ link.matrix[0]
        evidence.intercepts[task] = (
            link.offsets[0] - np.log(shares) - path.cloud.centre @ evidence.weights[task]
        )
        held_out[:, inputs.spans[task]] = link.held_out[0]
    weights -= weights.mean(axis=2, keepdims=True)
    agreement = np.zeros((n_tasks, n_tasks))
    for task, path in paths.items():
        probe = evenly(inputs.rows_of(task), 1 + _PROBED_ROWS // n_tasks)
        scores = inputs.project(probe, weights) - (path.cloud.centre @ weights)[:, None]
        agreement += np.tensordot(scores, scores, ([1, 2], [1, 2])) / units[task] ** 2

    may_borrow = ~shares_rows(inputs.twins[inputs.labeled], training.tasks[inputs.labeled], n_tasks)
    may_borrow &= (np.diag(agreement) > 1e-12) & ~np.eye(n_tasks, dtype=bool)
    if inputs.known.correlation is not None:
        may_borrow &= inputs.known.correlation != 0
    return Experts(paths, units, weights, evidence, held_out, agreement, may_borrow)


def _units(paths: dict[int, RidgePath], n_tasks: int) -> Floats:
    shown = [
        t for t, path in paths.items() if path.cloud.n_rows >= _ROWS_TO_SHOW_SPREAD and path.moments.size
    ]
    excess, band = np.zeros(n_tasks), np.log(_ORDINARY_SPREAD)
    if shown:
        spreads = np.log([paths[task].cloud.variance for task in shown]) / 2
        excess[shown] = spreads - np.median(spreads)
    return np.exp(excess - np.clip(excess, -band, band))
