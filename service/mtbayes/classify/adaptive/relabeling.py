"""Label the unlabelled rows with a model, regress on those labels, and repeat."""

from typing import NamedTuple

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.calibration import TaskModel, discriminant_metric
from mtbayes.classify.adaptive.ridge import Cloud
from mtbayes.classify.classifier import softmax
from mtbayes.classify.fit import Iteration
from mtbayes.classify.training import UNLABELED
from mtbayes.progress import checkpoint

_SHARPNESS = 3.0  # soft guesses would give the starting model back unchanged
_SHARE_PRIOR_LABELS = 60  # what the expected class shares are worth, beyond the task's own labels
_MAX_GAIN = 1.5
_SETTLED = 0.05  # the share of the rows that the last round may move to another class


class Schedule(NamedTuple):
    rounds: int
    ridge: float  # in units of a row's mean squared length
    ridge_per_row: float  # the same for each row, so that the means keep more say than the covariance
    anchor: float  # the starting model's share in the result


# The cautious one gains a little nearly everywhere. The bold one settles on the nearest clusters,
# which gains much if those are the classes and loses much if not.
CAUTIOUS = Schedule(rounds=2, ridge=0.8, ridge_per_row=0.0, anchor=0.4)
BOLD = Schedule(rounds=8, ridge=0.8, ridge_per_row=0.003, anchor=0.1)


class Relabeled(NamedTuple):
    model: TaskModel
    overlap: float  # the share of its logits' variance that lies within the classes it names
    iteration: Iteration


def relabel(
    cloud: Cloud, labels: Ints, start: TaskModel, shares: Floats, n_labels: int, schedule: Schedule
) -> Relabeled:
    """Every row of the cloud is audited, and has a label or UNLABELED. `start` was fitted on n_labels.

    Each round scores a row from the other rows' labels only, or every guess would confirm itself.
    """
    start_weights = start.weights - start.weights.mean(axis=1, keepdims=True)
    start_logits = cloud.rows @ start_weights.astype(np.float32)
    size = np.linalg.norm(start_logits)
    if size < 1e-6:
        return Relabeled(start, 1.0, Iteration(0, converged=False))
    mean_logits = start.intercepts + cloud.centre @ start.weights
    known, one_hot = labels != UNLABELED, np.eye(len(shares))
    ridge = (schedule.ridge + schedule.ridge_per_row * len(labels)) * cloud.variance
    leverage = cloud.leverage(np.array([ridge])).T

    logits, weights = start_logits, start_weights
    for _ in range(schedule.rounds):
        checkpoint()
        guesses = softmax(_SHARPNESS * (logits + _balanced(logits, mean_logits, shares, n_labels)))
        guesses[known] = one_hot[labels[known]]
        targets = (guesses - guesses.mean(axis=0)).astype(np.float32)
        coefficients = (cloud.coordinates.T @ targets) / (cloud.eigenvalues + ridge)[:, None]
        scores = (cloud.scores(coefficients).T - leverage * targets) / np.maximum(1 - leverage, 1e-6)
        metric = discriminant_metric(targets.astype(float), scores, shares)
        metric *= (1 - schedule.anchor) * size / (np.linalg.norm(scores @ metric) + 1e-9)
        previous, logits = logits, schedule.anchor * start_logits + scores @ metric
        weights = schedule.anchor * start_weights + cloud.from_axes(coefficients @ metric)
        restore = size / np.linalg.norm(logits)
        logits, weights = restore * logits, restore * weights

    offsets = _balanced(logits, mean_logits, shares, n_labels)
    overlap = _overlap(cloud.rows @ weights.astype(np.float32), offsets)
    # Calibrated logits grow as the classes part.
    gain = np.clip(_overlap(start_logits, mean_logits) / overlap, 1, _MAX_GAIN)
    model = TaskModel(weights, offsets - cloud.centre @ weights).sharpened(gain, shares)
    moved = np.mean((logits + offsets).argmax(axis=1) != (previous + offsets).argmax(axis=1))
    return Relabeled(model, overlap, Iteration(schedule.rounds, converged=bool(moved <= _SETTLED)))


def _overlap(logits: Floats, offsets: Floats) -> float:
    named = np.eye(len(offsets))[(logits + offsets).argmax(axis=1)]
    return _scatter(logits, named) / float(np.mean(logits**2)) + 1e-3


def _scatter(logits: Floats, memberships: Floats) -> float:
    """The variance of (N, K) logits around the means of the classes."""
    products = memberships.T @ memberships + 1e-9 * np.eye(memberships.shape[1])
    return float(np.mean((logits - memberships @ np.linalg.solve(products, memberships.T @ logits)) ** 2))


def _balanced(logits: Floats, mean_logits: Floats, shares: Floats, n_labels: int) -> Floats:
    """(K,) offsets for (N, K) centred logits.

    They lie between where the labels put them and where the rows would fall into the expected class
    shares, each weighed by its precision.
    """
    n_rows, n_classes = logits.shape
    scatter = _scatter(logits, softmax(logits + mean_logits))
    offset_precision = n_labels * (n_classes - 1) / (2 * n_classes**2 * scatter + 1e-9)
    share_precision = 1 / (1 / (n_labels + _SHARE_PRIOR_LABELS) + 1 / n_rows) / shares
    by_class, move = np.ascontiguousarray((logits + mean_logits).T), np.zeros(n_classes)
    for _ in range(3):  # Gauss-Newton
        fitted = softmax(by_class + move[:, None], axis=0)
        seen = fitted.mean(axis=1)
        slope = np.diag(seen) - fitted @ fitted.T / n_rows
        hessian = (slope * share_precision) @ slope + offset_precision * np.eye(n_classes)
        move += np.linalg.solve(
            hessian, slope @ (share_precision * (shares - seen)) - offset_precision * move
        )
    return mean_logits + move
