"""Logistic regression of all the tasks together: common weights, plus each task's own deviation from them.

    logit of class k in task t = features @ common_k + features[:, :Q] @ own_tk

The weights have Gaussian priors, in groups that share a variance. Newton's method takes one class at a time,
and each step also moves the variances towards the highest marginal likelihood (MacKay, 1992). The variance of
the deviations is how the tasks learn how much to borrow.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.inputs import Inputs
from mtbayes.classify.adaptive.ridge_path import inverse_root
from mtbayes.classify.adaptive.shares import absence_offsets, absent_classes
from mtbayes.classify.adaptive.subsets import spans_of
from mtbayes.classify.adaptive.twins import held_out_residuals
from mtbayes.classify.classifier import softmax
from mtbayes.classify.predictor.terms import Linear
from mtbayes.progress import checkpoint

# Prior guesses at the variance of the logits that each part makes.
_INTERCEPT, _COMMON, _OWN_INTERCEPT, _OWN, _EXTRA = 25.0, 2.0, 0.3, 0.2, 0.3
_GUESS_WEIGHT = 1.0  # in well-measured weights
_FIRST_REACH = 3.0  # in logits
_MAX_STEPS, _SETTLED = 12, 0.002  # in nats a row
_MAX_PRODUCTS, _MAX_ROWS = 1e9, 30_000  # in one step
_FREE_WEIGHTS, _ROWS_PER_WEIGHT = 64, 6


@dataclass(frozen=True)
class HierarchicalFit:
    linear: Linear
    extra_weights: Floats  # (E, K)
    held_out: Floats  # (K, A)


def affordable_rows(inputs: Inputs, width: int) -> Ints | None:
    """Choose the rows for a fit of `width` features, or none if too few for that width can be afforded.

    With few rows for each weight it would cost much, and do no better than least squares.
    """
    n_tasks, dimension, n_classes = inputs.shape
    n_rows = (
        int(_MAX_PRODUCTS / (n_classes - 1) - 10 * n_tasks * (dimension + 20) ** 2 * width)
        // (width + 20) ** 2
    )
    enough = max(_ROWS_PER_WEIGHT * (width - _FREE_WEIGHTS), len(inputs.scored))
    return inputs.sample(min(n_rows, _MAX_ROWS)) if min(n_rows, len(inputs.labeled)) >= enough else None


def fit_hierarchical(inputs: Inputs, rows: Ints, extra: Floats, extra_groups: Ints) -> HierarchicalFit:
    """Fit on the transformed rows and on (n, E) extra features, which have common weights only."""
    n_tasks, dimension, n_classes = inputs.shape
    order = np.argsort(inputs.training.tasks[rows], kind="stable")
    rows, scored = rows[order], np.flatnonzero(order < len(inputs.scored))
    tasks, n_own = inputs.training.tasks[rows], dimension + 1
    design = np.hstack([np.ones((len(rows), 1)), inputs.z[rows], extra[order]], dtype=np.float32)
    centre = np.append(0, design[:, 1:].mean(axis=0, dtype=float))
    design -= centre.astype(np.float32)
    spread = float(np.sum(design[:, 1:n_own].var(axis=0))) or 1.0

    groups = np.concatenate([[0], np.ones(dimension, int), 4 + extra_groups])
    own_groups = groups[:n_own] + 2
    guess = np.full(max(groups.max() + 1, 4), _EXTRA)
    guess[:4] = _INTERCEPT, _COMMON / spread, _OWN_INTERCEPT, _OWN / spread
    truth = np.equal.outer(np.arange(n_classes), inputs.training.labels[rows])
    mask = absent_classes(inputs.counts)[tasks].T

    variances, logits, loss = guess, np.zeros(truth.shape), np.inf
    free, spans = range(int(n_classes == 2), n_classes), spans_of(tasks, n_tasks)
    steps: dict[int, _Step] = {}
    for count in range(_MAX_STEPS):
        if count > 1:
            squares, measured = np.sum([step.evidence(groups, own_groups) for step in steps.values()], axis=0)
            variances = np.append(
                _INTERCEPT, ((squares + _GUESS_WEIGHT * guess) / (measured + _GUESS_WEIGHT))[1:]
            )
        for k in free:
            checkpoint()
            fitted = softmax(logits + mask, axis=0)[k]
            surprise = truth[k] - fitted
            # Early on, a class that is rare would overshoot. Extra curvature bounds the pull of each row.
            curvature = np.maximum(
                fitted * (1 - fitted), np.abs(surprise) / (_FIRST_REACH * (count + 1)) + 1e-6
            )
            steps[k] = _Step(
                design, spans, logits[k], surprise, curvature, variances[groups], variances[own_groups]
            )
            logits[k] = steps[k].logits
        last, loss = loss, -np.log(softmax(logits + mask, axis=0)[truth] + 1e-12).mean()
        if count > 2 and abs(last - loss) < _SETTLED:
            break

    weights, held_out = np.zeros((n_tasks, len(groups), n_classes)), logits[:, scored]
    surprise = (truth - softmax(logits + mask, axis=0))[:, scored]
    for k, step in steps.items():
        weights[..., k] = step.common
        weights[:, :n_own, k] += step.own
        held_out[k] -= step.own_part(
            design[scored], tasks[scored], scored, surprise[k], inputs.twins[rows[scored]]
        )
    offsets = absence_offsets(inputs.counts)
    linear = Linear(weights[:, 1:n_own], weights[:, 0] - centre @ weights + offsets)
    return HierarchicalFit(linear, weights[0, n_own:].astype(np.float32), held_out + offsets[tasks[scored]].T)


class _Step:
    """One Newton step for one class. Each task's deviation is eliminated first, by its Schur complement."""

    def __init__(
        self, design: Floats, spans: list[slice], logits: Floats, surprise: Floats, curvature: Floats,
        variances: Floats, own_variances: Floats,
    ) -> None:  # fmt: skip
        n_own, self.variances, self.own_variances = len(own_variances), variances, own_variances
        self.curvature = curvature
        scaled = design * np.sqrt(self.curvature, dtype=np.float32)[:, None]
        response = ((self.curvature * logits + surprise) / np.sqrt(self.curvature)).astype(np.float32)
        cross = np.array([scaled[span, :n_own].T @ scaled[span] for span in spans], float)  # (T, Q, P)
        pulls = np.array([response[span] @ scaled[span] for span in spans], float)
        self.own_covariance = np.linalg.inv(cross[..., :n_own] + np.diag(1 / own_variances))
        self.absorbed = self.own_covariance @ cross  # how much of each common weight a deviation takes back
        precision = scaled.T @ scaled - np.tensordot(cross, self.absorbed, ([0, 1], [0, 1]))
        # The ridge allows for the rounding of the products, which are in single precision.
        self.root = inverse_root(precision + np.diag(1 / variances), 1e-6 * np.vdot(scaled, scaled))
        pull = pulls.sum(axis=0) - np.einsum("tq,tqp->p", pulls[:, :n_own], self.absorbed)
        self.common = self.root @ (pull @ self.root)
        self.own = np.matvec(self.own_covariance, pulls[:, :n_own]) - self.absorbed @ self.common
        self.logits = design @ self.common.astype(np.float32)
        for span, own in zip(spans, self.own.astype(np.float32), strict=True):
            self.logits[span] += design[span, :n_own] @ own

    def evidence(self, groups: Ints, own_groups: Ints) -> Floats:
        """Return each group's sum of squared weights, and its effective degrees of freedom."""
        doubt = np.vecdot(self.root, self.root)
        own_doubt = np.einsum("tqq->tq", self.own_covariance) + np.sum(
            (self.absorbed @ self.root) ** 2, axis=2
        )
        squares = np.append(self.common**2, np.sum(self.own**2, axis=0))
        measured = np.append(1 - doubt / self.variances, np.sum(1 - own_doubt / self.own_variances, axis=0))
        members = np.append(groups, own_groups)
        return np.array([np.bincount(members, squares), np.bincount(members, np.maximum(measured, 0))])

    def own_part(self, design: Floats, tasks: Ints, rows: Ints, surprise: Floats, twins: Ints) -> Floats:
        """Return how much of each row's logit is owed to its own label, by one Newton step without it."""
        root, n_own = np.sqrt(self.curvature[rows]), self.own.shape[1]
        shared, own = design * root[:, None].astype(np.float32), np.empty(len(rows))
        for task, span in enumerate(spans_of(tasks, len(self.own))):
            part = shared[span, :n_own].copy()
            own[span] = np.vecdot(part @ self.own_covariance[task], part)
            shared[span] -= part @ self.absorbed[task].astype(np.float32)
        residuals = (surprise / root)[:, None]
        return (held_out_residuals(shared @ self.root, own, residuals, twins) - residuals)[:, 0] / root
