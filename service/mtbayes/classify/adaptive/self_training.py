"""Unlabelled rows: the supervised model and two relabelled ones, averaged as the held-out labels see fit."""

import math
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.adaptive.calibration import HeldOut, TaskModel, logistic_fit
from mtbayes.classify.adaptive.error import error_rate, shows_signal
from mtbayes.classify.adaptive.relabeling import BOLD, CAUTIOUS, Relabeled, relabel
from mtbayes.classify.adaptive.ridge import cloud_of, ridge_path, spread_out
from mtbayes.classify.adaptive.supervised import SupervisedFit, finish, regress
from mtbayes.classify.classifier import softmax
from mtbayes.classify.fit import Iteration
from mtbayes.classify.training import UNLABELED

UNUSED = Iteration(0, converged=False)
_FOLDS = 4
_PARTING_POWER = 1.5
_LOGISTIC_LOG_ODDS = 4.0
_LARGE_TRANSFER_GAIN = 0.2  # in error
_MAX_ROWS, _MAX_RANK = 10_000, 2_000
_MIN_ROWS, _MIN_ROWS_PER_LABEL = 20, 0.25
_LABEL_WEIGHT = 0.7  # on the held-out log-likelihood
_CLEAR_GAIN, _GAIN_WEIGHT = 0.15, 25.0
_MAX_BOLD_LOG_ODDS, _ONE_COLUMN = 1.5, 0.15


@dataclass(frozen=True)
class SelfTrained:
    model: TaskModel
    error_factor: float  # on the error of the starting model
    iteration: Iteration  # of the model with the largest share
    shows_signal: bool = False  # on held-out labels


def self_train(fit: SupervisedFit, unlabeled: Floats) -> SelfTrained:
    """From (U, D) unlabelled rows of the task."""
    path, shares = fit.path, fit.guidance.shares
    if len(unlabeled) < max(_MIN_ROWS, _MIN_ROWS_PER_LABEL * path.n_rows):
        return SelfTrained(fit.model, 1.0, UNUSED)
    limit = _row_limit(unlabeled)
    kept = spread_out(path.n_rows, limit // 2)
    labeled, labels = path.cloud.rows[kept] + path.cloud.centre.astype(np.float32), path.labels[kept]
    cloud = cloud_of(np.vstack([labeled, unlabeled[spread_out(len(unlabeled), limit - len(kept))]]), limit)

    def relabeled(start: TaskModel, shown: Bools) -> list[Relabeled]:
        visible = np.full(len(cloud.rows), UNLABELED)
        visible[np.flatnonzero(shown)] = labels[shown]
        n_labels = int(shown.mean() * path.n_rows)
        return [relabel(cloud, visible, start, shares, n_labels, schedule) for schedule in (CAUTIOUS, BOLD)]

    cautious, bold = relabeled(fit.model, np.ones(len(kept), dtype=bool))
    if len(kept) < _FOLDS:
        return SelfTrained(cautious.model, 1.0, cautious.iteration)

    # A label shapes the guesses for its neighbours, so leaving it out of the last regression is not enough.
    logits = np.empty((3, len(kept), len(shares)))
    folds = np.argsort(np.argsort(labels, kind="stable")) % _FOLDS
    for fold in range(_FOLDS):
        shown = folds != fold
        fold_path = ridge_path(labeled[shown], labels[shown], len(shares))
        start, _ = finish(fold_path, regress(fold_path, fit.guidance), fit.guidance)
        if fit.frame is not None:
            logistic = fit.frame.fit(labeled[shown] - fit.frame.centre, labels[shown], len(shares))
            start = start.toward(fit.frame.model(logistic), fit.logistic_share)
        rivals = [start, *(each.model for each in relabeled(start, shown))]
        logits[:, ~shown] = [model.logits(labeled[~shown]) for model in rivals]

    prior = _log_odds(fit, _bold_log_odds(cautious, bold, fit.model))
    checked = [_rescaled(each, labels, shares) for each in logits]
    votes = softmax(prior - _LABEL_WEIGHT * np.array([held_out.losses.sum() for held_out, _ in checked]))

    models = [fit.model, cautious.model, bold.model]
    mean = TaskModel(
        np.tensordot(votes, [model.weights for model in models], 1),
        votes @ np.array([model.intercepts for model in models]),
    )
    before, factor_before = checked[0]
    after, factor_after = _rescaled(np.tensordot(votes, logits, 1), labels, shares)
    steadying = 1 / len(kept)  # one mistake's worth, as a ratio of small counts is wild
    # The folds have fewer labels to find the clusters with, so they see only part of such a gain.
    unseen_gain = min(bold.overlap / cautious.overlap, 1) ** (_PARTING_POWER * votes[2])
    return SelfTrained(
        model=mean.sharpened(factor_after / min(factor_before, 1), shares),
        error_factor=unseen_gain * (error_rate(after) + steadying) / (error_rate(before) + steadying),
        iteration=(UNUSED, cautious.iteration, bold.iteration)[votes.argmax()],
        shows_signal=shows_signal(after),
    )


def adapt(model: TaskModel, unlabeled: Floats, shares: Floats) -> SelfTrained:
    """For a task with no label to check the result against."""
    if len(unlabeled) < _MIN_ROWS:
        return SelfTrained(model, 1.0, UNUSED)
    rows = unlabeled[spread_out(len(unlabeled), _row_limit(unlabeled))]
    no_labels = np.full(len(rows), UNLABELED)
    cautious = relabel(cloud_of(rows, len(rows)), no_labels, model, shares, len(shares), CAUTIOUS)
    return SelfTrained(cautious.model, 1.0, cautious.iteration)


def _log_odds(fit: SupervisedFit, bold: float) -> Floats:
    """Of the supervised, cautious and bold models, before the check on the labels.

    The more a model owes to other tasks, the more relabelling dilutes it. That holds most of all for a
    logistic regression, as relabelling is by least squares.
    """
    owed = np.clip((fit.error_alone - error_rate(fit.held_out)) / _LARGE_TRANSFER_GAIN, 0, 1)
    at_stake = _LOGISTIC_LOG_ODDS * fit.logistic_share * np.sqrt(owed)
    return np.array([2 * owed - 1 + at_stake, 0, bold - at_stake])


def _bold_log_odds(cautious: Relabeled, bold: Relabeled, start: TaskModel) -> float:
    """A few labels choose poorly, and the rows help: more rounds part true clusters further.

    A yes-or-no column makes perfect clusters too, and those are rarely the classes.
    """
    if _top_column_share(bold.model) > _top_column_share(start) + _ONE_COLUMN:
        return -np.inf
    parting = math.log(cautious.overlap / bold.overlap)
    return min(_GAIN_WEIGHT * (parting - _CLEAR_GAIN), _MAX_BOLD_LOG_ODDS)


def _top_column_share(model: TaskModel) -> float:
    by_column = model.weights.var(axis=1)
    return float(by_column.max() / (by_column.sum() + 1e-30))


def _row_limit(rows: Floats) -> int:
    return _MAX_ROWS if rows.shape[1] <= _MAX_RANK else _MAX_RANK


def _rescaled(logits: Floats, labels: Ints, shares: Floats) -> tuple[HeldOut, float]:
    """The logits at the confidence that the labels bear out, and the factor that took."""
    evidence = logits - np.log(shares)
    factor, _ = logistic_fit(evidence, np.log(shares), labels)
    return HeldOut(factor * evidence + np.log(shares), labels), factor
