"""From a regression on the labels to calibrated class probabilities."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.averaging import Regression
from mtbayes.classify.adaptive.ridge import RidgePath
from mtbayes.classify.classifier import softmax

_LUCKY_LABELS, _LABELS_TO_BE_SURE = 3, 100
_METRIC_PRIOR_ROWS = 2  # for each class
_FACTOR_FIRMNESS, _NUDGE_FIRMNESS = 4.0, 1.0  # prior precisions around the discriminant's own values
_MAX_NEWTON_STEPS, _SETTLED = 40, 0.05


@dataclass(frozen=True)
class TaskModel:
    """Class probabilities are softmax(row @ weights + intercepts)."""

    weights: Floats  # (D, K)
    intercepts: Floats  # (K,)

    def logits(self, rows: Floats) -> Floats:
        """(N, D) float32 rows -> (N, K)."""
        return rows @ self.weights.astype(np.float32) + self.intercepts

    def sharpened(self, factor: float, shares: Floats) -> "TaskModel":
        """With the evidence of a row multiplied, and the (K,) class shares left as they are."""
        return TaskModel(factor * self.weights, factor * self.intercepts + (1 - factor) * np.log(shares))

    def toward(self, other: "TaskModel", share: float) -> "TaskModel":
        return TaskModel(
            self.weights + share * (other.weights - self.weights),
            self.intercepts + share * (other.intercepts - self.intercepts),
        )


@dataclass(frozen=True)
class HeldOut:
    """What a model says of labelled rows that it was not fitted on."""

    logits: Floats  # (A, K)
    labels: Ints  # (A,)

    @property
    def losses(self) -> Floats:
        """(A,) log losses, capped so that one wrong label does not decide a comparison."""
        probabilities = softmax(self.logits.copy())
        return np.asarray(-np.log(probabilities[np.arange(len(self.labels)), self.labels] + 1e-3))


def calibrate(path: RidgePath, regression: Regression, shares: Floats) -> tuple[TaskModel, HeldOut]:
    """Linear discriminant analysis of the held-out scores, then a logistic fit of its scale and intercepts.

    The first is stable with few labels, and the second mends it where there are many.
    """
    targets, scores, labels = path.targets.T.astype(float), regression.held_out, path.audited_labels
    metric = discriminant_metric(targets, scores, shares)
    seen_shares = (path.counts + shares) / (path.n_rows + 1)
    # A class's mean score lies this far towards its corner, and the boundaries halfway there.
    reach = max(np.vdot(scores, targets) / (np.vdot(targets, targets) + 1e-9), 0)
    corners = np.eye(len(shares)) - path.counts / path.n_rows
    halfway = 0.5 * reach * np.vecdot(corners @ metric, corners)

    # The metric was fitted on these rows too. Take each row's own residual out of it (Sherman-Morrison).
    pulls = (targets - scores) @ metric
    n_rows = len(scores) + _METRIC_PRIOR_ROWS * len(shares)
    room = np.maximum(n_rows - np.vecdot(pulls, targets - scores), 1)[:, None]
    on_corners = pulls @ corners.T
    own_part = (np.vecdot(pulls, scores)[:, None] * pulls - 0.5 * reach * on_corners**2) / room
    evidence = scores @ metric - halfway + own_part

    factor, nudge = logistic_fit(evidence, np.log(seen_shares), labels)
    weights = (factor * regression.weights @ metric).astype(np.float32)
    offsets = nudge + np.log(shares)
    model = TaskModel(weights, offsets - factor * halfway - path.cloud.centre @ weights)
    return model, HeldOut(factor * evidence + offsets, labels)


def humbled(model: TaskModel, path: RidgePath, n_labels: int) -> TaskModel:
    """No surer than the number of labels in all the tasks can warrant. A handful may part cleanly by luck."""
    if n_labels >= _LABELS_TO_BE_SURE:
        return model
    ranked = np.sort(model.logits(path.cloud.rows + path.cloud.centre.astype(np.float32)), axis=1)
    margin = float(np.median(ranked[:, -1] - ranked[:, -2]))
    by_luck = 1 / (1 + ((_LUCKY_LABELS + len(path.counts)) / n_labels) ** 2)
    factor = min(by_luck, 2 * np.log(n_labels + 1) / (margin + 1e-9))
    return TaskModel(factor * model.weights, factor * model.intercepts)


def discriminant_metric(targets: Floats, scores: Floats, shares: Floats) -> Floats:
    """(K, K), the inverse covariance of the residuals, which turns (A, K) regression scores into logits."""
    n_rows, n_classes = targets.shape
    residuals = targets - scores
    unexplained = (np.vdot(residuals, residuals) + 0.5) / (np.vdot(targets, targets) + 1)
    prior_rows = _METRIC_PRIOR_ROWS * n_classes
    prior = unexplained * (np.diag(shares) - np.outer(shares, shares))
    covariance = (residuals.T @ residuals + prior_rows * prior) / (n_rows + prior_rows)
    # Residuals sum to zero over the classes, so that one direction is left out of the inverse.
    metric: Floats = np.linalg.inv(covariance + 1 / n_classes) - 1 / n_classes
    return metric


def logistic_fit(evidence: Floats, log_shares: Floats, labels: Ints) -> tuple[float, Floats]:
    """The likeliest factor and (K,) nudge in softmax(factor evidence + nudge + log_shares), by Newton."""
    n_classes = len(log_shares)
    evidence = np.ascontiguousarray(evidence.T)
    one_hot = np.equal.outer(np.arange(n_classes), labels)
    start = np.eye(1 + n_classes)[0]
    firmness = np.where(start, _FACTOR_FIRMNESS, _NUDGE_FIRMNESS)
    estimate = start.copy()
    for _ in range(_MAX_NEWTON_STEPS):
        fitted = softmax(estimate[0] * evidence + (estimate[1:] + log_shares)[:, None], axis=0)
        centred = evidence - np.sum(fitted * evidence, axis=0)
        weighted, surprise = fitted * centred, one_hot - fitted
        gradient = np.append(np.vdot(surprise, evidence), surprise.sum(axis=1))
        hessian = np.diag(firmness + np.append(np.vdot(weighted, centred), fitted.sum(axis=1)))
        hessian[0, 1:] = hessian[1:, 0] = weighted.sum(axis=1)
        hessian[1:, 1:] -= fitted @ fitted.T
        step = np.linalg.solve(hessian, gradient - firmness * (estimate - start))
        # The factor stays positive, and no step outruns the quadratic approximation.
        estimate += step / max(1, 2 * abs(step[0]) / estimate[0], np.abs(step[1:]).max())
        if np.abs(step).max() < _SETTLED:
            break
    return float(estimate[0]), estimate[1:]
