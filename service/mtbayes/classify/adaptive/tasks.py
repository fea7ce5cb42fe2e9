"""Every task's classifier and error, whatever mix of labelled and unlabelled rows it has."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.calibration import TaskModel
from mtbayes.classify.adaptive.class_means import estimate_correlation
from mtbayes.classify.adaptive.error import (
    TaskError,
    error_rate,
    partly_borrowed,
    shows_signal,
    toward_peers,
    with_interval,
)
from mtbayes.classify.adaptive.features import FeatureMap
from mtbayes.classify.adaptive.hierarchy import is_narrow
from mtbayes.classify.adaptive.overlap import separate
from mtbayes.classify.adaptive.ridge import RidgePath, ridge_path
from mtbayes.classify.adaptive.self_training import UNUSED, adapt, self_train
from mtbayes.classify.adaptive.supervised import SupervisedFit, fit_supervised
from mtbayes.classify.fit import Iteration
from mtbayes.classify.training import UNLABELED, TrainingSet
from mtbayes.progress import checkpoint

_LABELS_TO_DENY_SIGNAL = 50  # with fewer, a task that has a learnable neighbour gets the benefit of the doubt
_CENTRE_PRIOR_ROWS = 10


@dataclass(frozen=True)
class TaskFit:
    model: TaskModel
    error: TaskError
    error_alone: float
    learnable: bool
    iteration: Iteration  # of relabelling
    shares: Floats  # (K,)
    centre: Floats  # (D,)


def fit_tasks(
    training: TrainingSet, task_rows: list[Ints], feature_map: FeatureMap, given: Floats | None
) -> tuple[list[TaskFit], Floats]:
    """The fits, and the (T, T) correlation, as given or estimated."""
    features, labels, n_classes = training.features, training.labels, training.n_classes
    known, muted = separate(features, [rows[labels[rows] != UNLABELED] for rows in task_rows])
    taught = [task for task, rows in enumerate(known) if len(rows)]
    among_taught = np.ix_(taught, taught)
    correlation = None if given is None else given[among_taught]

    def unlabeled_rows(task: int) -> Floats:
        return feature_map.apply(features, task_rows[task][labels[task_rows[task]] == UNLABELED])

    paths: dict[int, RidgePath] = {}
    for task in taught:
        paths[task] = ridge_path(feature_map.apply(features, known[task]), labels[known[task]], n_classes)
        checkpoint(0.1 + 0.4 * len(paths) / len(task_rows))

    fits: dict[int, TaskFit] = {}
    narrow = not feature_map.counts and is_narrow(features.shape[1], n_classes)
    for place, fit in fit_supervised(list(paths.values()), correlation, muted[among_taught], narrow):
        task = taught[place]
        peers = [other for other in fits.values() if other.learnable and fit.guidance.advice is not None]
        fits[task] = _with_labels(fit, len(known[task]), unlabeled_rows(task), peers)
        checkpoint(0.5 + 0.4 * len(fits) / len(task_rows))

    neighbours = [fits[task] for task in taught]
    for task in sorted(set(range(len(task_rows))) - set(taught)):
        rows = unlabeled_rows(task)
        fits[task] = _without_labels(rows, neighbours, None if given is None else given[task, taught])
        if given is None:
            paths[task] = ridge_path(rows, fits[task].model.logits(rows).argmax(axis=1), n_classes)

    in_order = range(len(task_rows))
    correlation = estimate_correlation([paths[t] for t in in_order]) if given is None else given
    return [fits[t] for t in in_order], correlation


def _with_labels(fit: SupervisedFit, n_labels: int, unlabeled: Floats, peers: list[TaskFit]) -> TaskFit:
    """`peers` are the larger tasks that show signal, if this one takes advice."""
    shares = fit.guidance.shares
    guessing, n_checked = 1 - shares.max(), min(n_labels, len(fit.held_out.labels))
    improved = self_train(fit, unlabeled)
    vouched_for = bool(peers) and n_labels < _LABELS_TO_DENY_SIGNAL
    learnable = vouched_for or improved.shows_signal or shows_signal(fit.held_out)
    factor = improved.error_factor if learnable else 1.0

    rate = seen = error_rate(fit.held_out)
    if not learnable:  # what lead over guessing there is may well be luck
        rate = (seen + guessing) / 2
    elif peers:
        theirs = np.median([peer.error.expected / (1 - peer.shares.max()) for peer in peers])
        rate = toward_peers(seen, n_checked, guessing * float(theirs))
    rate = min(factor * rate, guessing)
    error = with_interval(rate, n_checked, guessing, among_peers=bool(peers))
    # The two rates share their rows, so their difference is known better than either.
    alone = np.clip(error.expected + factor * (fit.error_alone - seen), error.low, None)
    return TaskFit(
        model=improved.model,
        error=partly_borrowed(error, 1 - n_labels / fit.path.n_rows, guessing),
        error_alone=float(min(alone, max(guessing, error.expected))),
        learnable=learnable,
        iteration=improved.iteration,
        shares=shares,
        centre=fit.path.cloud.centre,
    )


def _without_labels(rows: Floats, neighbours: list[TaskFit], correlation: Floats | None) -> TaskFit:
    """The neighbours' mean classifier, moved to the task's own centre.

    The classes are taken to be as common here as there and, unless a correlation says otherwise, alike.
    """
    shares = np.mean([fit.shares for fit in neighbours], axis=0)
    guessing, centre = 1 - shares.max(), rows.mean(axis=0, dtype=float)
    relevance = np.array([fit.learnable / (fit.error.high - fit.error.low + 0.05) for fit in neighbours])
    relevance *= 1 if correlation is None else correlation
    if not relevance.any():
        blind = TaskModel(np.zeros((rows.shape[1], len(shares))), np.log(shares))
        unknown = TaskError(guessing, guessing, guessing)
        return TaskFit(blind, unknown, guessing, False, UNUSED, shares, centre)

    relevance /= np.abs(relevance).sum()
    trust = len(rows) / (len(rows) + _CENTRE_PRIOR_ROWS)
    weights, at_centre = np.zeros((rows.shape[1], len(shares))), np.log(shares)
    for share, fit in zip(relevance, neighbours, strict=True):
        counterpart = trust * fit.centre + (1 - trust) * centre
        weights += share * fit.model.weights
        at_centre += share * (counterpart @ fit.model.weights + fit.model.intercepts - np.log(fit.shares))
    start = TaskModel(weights, at_centre - centre @ weights)
    adapted = adapt(start, rows, shares)
    theirs = np.abs(relevance) @ np.array([fit.error for fit in neighbours])
    likeness = 1.0 if correlation is None else float(np.abs(correlation[relevance != 0]).max())
    error = partly_borrowed(TaskError(*(guessing + likeness * (theirs - guessing))), 1.0, guessing)
    return TaskFit(
        adapted.model.sharpened(likeness, shares), error, guessing, True, adapted.iteration, shares, centre
    )
