"""Label the unlabelled rows with a model, regress on those labels, and repeat."""

from typing import NamedTuple

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.per_task import TaskModel
from mtbayes.classify.adaptive.ridge_path import Cloud
from mtbayes.classify.classifier import softmax
from mtbayes.classify.fit import Iteration
from mtbayes.classify.training import UNLABELED
from mtbayes.progress import checkpoint

_SHARPNESS = 6.0  # soft guesses would give the starting model back unchanged
_SHARE_PRIOR_LABELS = 200  # what the expected class shares are worth, beyond the task's own labels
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
    cloud: Cloud, z: Floats, labels: Ints, start: TaskModel, shares: Floats, schedule: Schedule
) -> Relabeled:
    """Improve a model on the centred rows z of a cloud, each of which has a label or UNLABELED.

    Each round scores a row from the other rows' labels only, or every guess would confirm itself.
    """
    start_weights = start.weights - start.weights.mean(axis=1, keepdims=True)
    start_logits = (z @ start_weights.astype(np.float32)).T
    size = np.linalg.norm(start_logits)
    if size < 1e-6:
        return Relabeled(start, 1.0, Iteration(0, converged=False))
    mean_logits = start.intercepts + cloud.centre @ start.weights
    known, one_hot = labels != UNLABELED, np.eye(len(shares))
    n_labels = max(int(known.sum()), len(shares))
    ridge = (schedule.ridge + schedule.ridge_per_row * len(labels)) * cloud.variance
    leverage = cloud.leverage(np.array([ridge]))

    logits = start_logits
    for _ in range(schedule.rounds):
        checkpoint()
        guesses = softmax(_SHARPNESS * (logits + _balanced(logits, mean_logits, shares, n_labels)), axis=0)
        guesses[:, known] = one_hot[:, labels[known]]
        targets = (guesses - guesses.mean(axis=1, keepdims=True)).astype(np.float32)
        coefficients = (targets @ cloud.coordinates).T / (cloud.eigenvalues + ridge)[:, None]
        scores = (cloud.scores(coefficients) - leverage * targets) / np.maximum(1 - leverage, 1e-6)
        residuals = targets - scores
        # The inverse covariance of the residuals turns scores into logits. They sum to zero over the classes.
        metric = np.linalg.inv((residuals @ residuals.T + np.diag(shares)) / len(labels) + 1 / len(shares))
        metric -= metric.mean(axis=0)
        metric *= (1 - schedule.anchor) * size / (np.linalg.norm(metric @ scores) + 1e-9)
        previous, logits = logits, schedule.anchor * start_logits + metric @ scores
        restore = size / np.linalg.norm(logits)
        logits *= restore

    weights = restore * (schedule.anchor * start_weights + cloud.from_axes(coefficients @ metric.T))
    offsets = _balanced(logits, mean_logits, shares, n_labels)
    fitted = (z @ weights.astype(np.float32)).T
    overlap = (
        _scatter(fitted, one_hot[:, (fitted + offsets).argmax(axis=0)]) / float(np.mean(fitted**2)) + 1e-3
    )
    moved = np.mean((logits + offsets).argmax(axis=0) != (previous + offsets).argmax(axis=0))
    model = TaskModel(weights, offsets[:, 0] - cloud.centre @ weights)
    return Relabeled(model, overlap, Iteration(schedule.rounds, converged=bool(moved <= _SETTLED)))


def _scatter(logits: Floats, memberships: Floats) -> float:
    """Return the variance of (K, N) logits around the means of the classes."""
    products = memberships @ memberships.T + 1e-9 * np.eye(len(memberships))
    return float(np.mean((logits - np.linalg.solve(products, memberships @ logits.T).T @ memberships) ** 2))


def _balanced(logits: Floats, mean_logits: Floats, shares: Floats, n_labels: int) -> Floats:
    """Return (K, 1) offsets for (K, N) centred logits.

    They lie between where the labels put them and where the rows would fall into the expected class
    shares, each weighed by its precision.
    """
    n_classes, n_rows = logits.shape
    scatter = _scatter(logits, softmax(logits + mean_logits[:, None], axis=0))
    offset_precision = n_labels * (n_classes - 1) / (2 * n_classes**2 * scatter + 1e-9)
    share_precision = 1 / (1 / (n_labels + _SHARE_PRIOR_LABELS) + 1 / n_rows) / shares
    move = np.zeros(n_classes)
    for _ in range(3):  # Gauss-Newton
        fitted = softmax(logits + (mean_logits + move)[:, None], axis=0)
        seen = fitted.mean(axis=1)
        slope = np.diag(seen) - fitted @ fitted.T / n_rows
        hessian = (slope * share_precision) @ slope + offset_precision * np.eye(n_classes)
        move += np.linalg.solve(
            hessian, slope @ (share_precision * (shares - seen)) - offset_precision * move
        )
    return (mean_logits + move)[:, None]
