"""The error of a fitted task at another number of its own labels.

The curve has the shape of the paper's, and passes through the error that the fit expects today. With
q the squared separation of the classes, which gives error = 2 guessing Phi(-sqrt(q)),

    q(today) / q(n) = 1 - r + r (N(today) / N(n))^speed,        N(n) = n + head start.

r is the share of 1 / q that is owed to having few labels, and the head start is what the other tasks and
the unlabelled rows are worth, in labels. In the paper's model this is exact with speed = 1. Real data
learn more slowly and level off sooner, by factors that were measured, and the curve is bent towards the error
of related tasks that have more labels.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.fit import ErrorEstimate, Fit, PaperModel
from mtbayes.classify.training import UNLABELED, TrainingSet

_REAL_SPEED = 0.8
_REAL_REACH = 0.7  # how much of the way from q to the paper's limit labels can go, on a log scale
_PEER_LABELS, _HORIZON, _RELATED = 20.0, 4, 0.1
_MAX_REDUCIBLE, _MAX_SPEED = 0.8, 2.0
_MAX_TRANSFER_GAIN = 10.0
_MIN_HEAD_START, _HEAD_START_WITH_NO_LABEL = 1.0, 20.0
_DOUBT = 1.0  # on the log-odds of r, at each end of the interval
_MIN_Q, _MAX_Q = 1e-4, 49.0
_NORMAL = NormalDist()


@dataclass(frozen=True)
class LearningCurve:
    """Shapes are (T,). The other tasks and the unlabelled rows are taken to stay as they are."""

    n_labels: Ints
    expected: Floats  # the error at n_labels, and its 90% interval
    low: Floats
    high: Floats
    guessing: Floats  # the error of ignoring the rows
    reducible: Floats  # r
    head_start: Floats
    speed: Floats


@dataclass(frozen=True)
class LabelsNeeded:
    n_labels: int | None  # in all, today's included; None where no number reaches the target
    error: float  # expected at that number, or else the best that labels can reach


def learning_curve(fit: Fit, training: TrainingSet) -> LearningCurve:
    """For a fit by either method, and the training set that it was made from."""
    labeled = training.labels != UNLABELED
    counts = np.zeros((training.n_tasks, training.n_classes), dtype=int)
    np.add.at(counts, (training.tasks[labeled], training.labels[labeled]), 1)
    n_labels, dimension = (
        counts.sum(axis=1),
        training.features.shape[1] - len(training.n_levels) + sum(training.n_levels),
    )
    padded = counts + 10 / training.n_classes
    guessing = np.maximum(1 - padded.max(axis=1) / padded.sum(axis=1), fit.error.expected)

    model = fit.paper_model
    # The curve is exact in the paper's own case only: two even classes with right labels.
    exact = (
        isinstance(model, PaperModel) and (model.risk_guessing == 0.5).all() and not model.label_noise.any()
    )
    if exact and isinstance(model, PaperModel):
        guessing = np.maximum(0.5, fit.error.expected)
        q = _separation(fit.error.expected, guessing)
        snr = np.maximum(model.snr, 1.001 * q)
        # Invert q = snr² N / (D + snr N), the supervised fixed point of one task.
        worth, reducible, speed = dimension * q / (snr * (snr - q)), 1 - q / snr, 1.0
    else:
        q = _separation(fit.error.expected, guessing)
        gain = np.clip(q / _separation(fit.error_alone, guessing), 1, _MAX_TRANSFER_GAIN)
        worth = np.where(n_labels > 0, n_labels * np.sqrt(gain), _HEAD_START_WITH_NO_LABEL)
        snr = q / 2 + np.sqrt(q**2 / 4 + q * dimension / worth)  # the same equation, solved for snr
        reducible, speed = 1 - (q / snr) ** _REAL_REACH, _REAL_SPEED

    curve = LearningCurve(
        n_labels=n_labels,
        expected=fit.error.expected,
        low=fit.error.low,
        high=fit.error.high,
        guessing=guessing,
        reducible=np.clip(reducible, 1e-6, 1 - 1e-6),
        head_start=np.maximum(worth - n_labels, _MIN_HEAD_START),
        speed=np.full(training.n_tasks, speed),
    )
    return curve if exact else _toward_peers(curve, fit)


def _toward_peers(curve: LearningCurve, fit: Fit) -> LearningCurve:
    """Bent so that, with a few times its labels, a task comes nearer to its better-labelled relatives."""
    n_labels, guessing = curve.n_labels, curve.guessing
    reducible, speed = curve.reducible.copy(), curve.speed.copy()
    for t in np.flatnonzero(n_labels).tolist():
        # A few labels measure a correlation poorly, so a gain from the other tasks counts as kinship too.
        related = (abs(fit.correlation[t]) >= _RELATED) | (fit.error_alone[t] > curve.expected[t])
        peers = related & fit.learnable & (n_labels >= 2 * n_labels[t])
        if not peers.any():
            continue
        own = errors_at(curve, t, _HORIZON * n_labels[[t]]).expected[0]
        theirs = min(guessing[t] * np.median((curve.expected / guessing)[peers]), curve.expected[t])
        later = own + (theirs - own) * _PEER_LABELS / (_PEER_LABELS + n_labels[t])
        q, q_later = _separation(np.array([curve.expected[t], later]), guessing[[t]])
        drop = max(1 - q / q_later, 1e-6)  # which the curve has as r (1 - shortage^speed)
        shortage = (n_labels[t] + curve.head_start[t]) / (_HORIZON * n_labels[t] + curve.head_start[t])
        reducible[t] = min(drop / (1 - shortage ** speed[t]), max(reducible[t], _MAX_REDUCIBLE))
        speed[t] = np.log(max(1 - drop / reducible[t], shortage**_MAX_SPEED)) / np.log(shortage)
    return replace(curve, reducible=reducible, speed=speed)


def errors_at(curve: LearningCurve, task: int, label_counts: Ints | Floats) -> ErrorEstimate:
    """At each of (P,) numbers of labels, which may be infinite. The three arrays are (P,) and never rise."""
    head_start, guessing = curve.head_start[task], curve.guessing[task]
    shortage = ((curve.n_labels[task] + head_start) / (label_counts + head_start)) ** curve.speed[task]
    odds = curve.reducible[task] / (1 - curve.reducible[task])

    def through(today: float, doubt: float) -> Floats:
        """A positive doubt leans towards a lower error, on either side of today."""
        leaning = odds * np.exp(doubt * np.sign(1 - shortage))
        q = _separation(np.array([today]), guessing)
        moved = _error(q * (1 + leaning) / (1 + leaning * shortage), guessing)
        return np.where(shortage == 1, today, today * (moved / _error(q, guessing)))

    ceiling = max(guessing, curve.high[task])
    expected = np.minimum(through(curve.expected[task], 0), guessing)
    low = np.minimum(through(curve.low[task], _DOUBT), expected)
    return ErrorEstimate(expected, low, np.clip(through(curve.high[task], -_DOUBT), expected, ceiling))


def labels_needed(curve: LearningCurve, task: int, target_error: float) -> LabelsNeeded:
    """The least number of labels, no fewer than today's, at which the expected error meets the target."""

    def error_at(n_labels: float) -> float:
        return float(errors_at(curve, task, np.array([n_labels], dtype=float)).expected[0])

    too_few, enough = int(curve.n_labels[task]) - 1, 2**52
    if error_at(enough) > target_error:
        return LabelsNeeded(None, error_at(math.inf))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if error_at(middle) <= target_error else (middle, enough)
    return LabelsNeeded(enough, error_at(enough))


def _separation(error: Floats, guessing: Floats) -> Floats:
    tails = np.clip(error / (2 * guessing), 1e-15, 0.5)
    return np.clip([_NORMAL.inv_cdf(tail) ** 2 for tail in tails], _MIN_Q, _MAX_Q)


def _error(q: Floats, guessing: float) -> Floats:
    return np.array([guessing * math.erfc(root) for root in np.sqrt(q / 2)])
