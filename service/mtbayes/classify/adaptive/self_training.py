"""Unlabelled rows: label them with the model, regress on those labels, and keep the result if it holds up."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.calibration import HeldOut, TaskModel, discriminant_metric
from mtbayes.classify.adaptive.error import error_rate
from mtbayes.classify.adaptive.ridge import Cloud, cloud_of, ridge_path, spread_out
from mtbayes.classify.adaptive.supervised import SupervisedFit, finish, regress
from mtbayes.classify.classifier import softmax
from mtbayes.classify.training import UNLABELED
from mtbayes.progress import checkpoint

ROUNDS = 2  # more of them drift towards the strongest clusters, whether or not those are the classes
_RIDGE = 0.8  # in units of a row's mean squared length
_SHARPNESS = 3.0
_ANCHOR = 0.4  # the starting model's share in the result
_SHARE_PRIOR_LABELS = 60  # what the expected class shares are worth, beyond the task's own labels
_FOLDS = 4
_CLEAR_LOSS = 2.0  # in the total log loss of the held-out labels
_MAX_ROWS, _MAX_RANK = 20_000, 2_000
_MIN_ROWS, _MIN_ROWS_PER_LABEL = 20, 0.25


@dataclass(frozen=True)
class SelfTrained:
    model: TaskModel
    error_factor: float  # on the error of the starting model


def self_train(fit: SupervisedFit, unlabeled: Floats) -> SelfTrained | None:
    """None where the (U, D) unlabelled rows are too few to matter, or make held-out labels less likely."""
    path, shares = fit.path, fit.guidance.shares
    if len(unlabeled) < max(_MIN_ROWS, _MIN_ROWS_PER_LABEL * path.n_rows):
        return None
    limit = _row_limit(unlabeled) // 2
    kept = spread_out(path.n_rows, limit)
    labeled = path.cloud.rows[kept] + path.cloud.centre.astype(np.float32)
    rows = np.vstack([labeled, unlabeled[spread_out(len(unlabeled), 2 * limit - len(kept))]])
    cloud = cloud_of(rows, len(rows))
    labels = np.append(path.labels[kept], np.full(len(rows) - len(kept), UNLABELED))
    refined = _refine(cloud, labels, fit.model, shares, path.n_rows)
    if len(kept) < 2 * _FOLDS:
        return SelfTrained(refined, 1.0)

    # A label shapes the guesses for its neighbours, so leaving it out of the last regression is not enough.
    before, after = np.empty((2, len(kept), len(shares)))
    folds = np.argsort(np.argsort(labels[: len(kept)], kind="stable")) % _FOLDS
    for fold in range(_FOLDS):
        out = folds == fold
        fold_path = ridge_path(labeled[~out], path.labels[kept][~out], len(shares))
        start, _ = finish(fold_path, regress(fold_path, fit.guidance), fit.guidance)
        hidden = labels.copy()
        hidden[np.flatnonzero(out)] = UNLABELED
        before[out] = start.logits(labeled[out])
        after[out] = _refine(cloud, hidden, start, shares, fold_path.n_rows).logits(labeled[out])

    old, new = HeldOut(before, path.labels[kept]), HeldOut(after, path.labels[kept])
    if _log_loss(new) > _log_loss(old) + _CLEAR_LOSS:
        return None
    steadying = 2 / len(kept)  # two mistakes' worth, as a ratio of small counts is wild
    return SelfTrained(refined, (error_rate(new) + steadying) / (error_rate(old) + steadying))


def adapt(model: TaskModel, unlabeled: Floats, shares: Floats) -> TaskModel:
    """Self-training for a task with no label to check it against."""
    if len(unlabeled) < _MIN_ROWS:
        return model
    rows = unlabeled[spread_out(len(unlabeled), _row_limit(unlabeled))]
    return _refine(cloud_of(rows, len(rows)), np.full(len(rows), UNLABELED), model, shares, len(shares))


def _row_limit(rows: Floats) -> int:
    return _MAX_ROWS if rows.shape[1] <= _MAX_RANK else _MAX_RANK


def _refine(cloud: Cloud, labels: Ints, start: TaskModel, shares: Floats, n_labels: int) -> TaskModel:
    """Each round scores a row from the other rows' labels only, or every guess would confirm itself."""
    anchor_weights = start.weights - start.weights.mean(axis=1, keepdims=True)
    anchor = cloud.rows @ anchor_weights.astype(np.float32)
    size = np.linalg.norm(anchor)
    if size < 1e-6:
        return start
    mean_logits = start.intercepts + cloud.centre @ start.weights
    known = labels != UNLABELED
    ridge = _RIDGE * cloud.variance
    leverage = cloud.leverage(np.array([ridge])).T

    logits, weights = anchor, anchor_weights
    for _ in range(ROUNDS):
        checkpoint()
        guesses = softmax(_SHARPNESS * (logits + _balanced(logits, mean_logits, shares, n_labels)))
        guesses[known] = np.eye(len(shares))[labels[known]]
        targets = (guesses - guesses.mean(axis=0)).astype(np.float32)
        coefficients = (cloud.coordinates.T @ targets) / (cloud.eigenvalues + ridge)[:, None]
        scores = (cloud.scores(coefficients).T - leverage * targets) / np.maximum(1 - leverage, 1e-6)
        metric = discriminant_metric(targets.astype(float), scores, shares)
        metric *= (1 - _ANCHOR) * size / (np.linalg.norm(scores @ metric) + 1e-9)
        logits = _ANCHOR * anchor + scores @ metric
        weights = _ANCHOR * anchor_weights + cloud.axes @ (coefficients @ metric).astype(np.float32)
        restore = size / np.linalg.norm(logits)
        logits, weights = restore * logits, restore * weights
    return TaskModel(weights, _balanced(logits, mean_logits, shares, n_labels) - cloud.centre @ weights)


def _balanced(logits: Floats, mean_logits: Floats, shares: Floats, n_labels: int) -> Floats:
    """(K,) offsets for (N, K) centred logits: between where the labels put them, and where the rows
    would fall into the expected class shares. Each is weighed by its precision.
    """
    n_rows, n_classes = logits.shape
    fitted = softmax(logits + mean_logits)
    scatter = np.mean((logits - fitted @ np.linalg.lstsq(fitted, logits)[0]) ** 2)
    offset_precision = n_labels * (n_classes - 1) / (2 * n_classes**2 * scatter + 1e-9)
    share_precision = 1 / (1 / (n_labels + _SHARE_PRIOR_LABELS) + 1 / n_rows) / shares
    move = np.zeros(n_classes)
    for _ in range(5):  # Gauss-Newton
        fitted = softmax(logits + mean_logits + move)
        seen = fitted.mean(axis=0)
        slope = np.diag(seen) - fitted.T @ fitted / n_rows
        hessian = (slope * share_precision) @ slope + offset_precision * np.eye(n_classes)
        move += np.linalg.solve(
            hessian, slope @ (share_precision * (shares - seen)) - offset_precision * move
        )
    return mean_logits + move


def _log_loss(held_out: HeldOut) -> float:
    probabilities = softmax(held_out.logits.copy())
    return float(-np.log(probabilities[np.arange(len(probabilities)), held_out.labels] + 1e-3).sum())
