"""How well predicted probabilities match the true classes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.decisions import Outcomes, decide

_SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps the log loss of a confident mistake finite
_MAX_THRESHOLDS, _CALIBRATION_BINS = 101, 10


@dataclass(frozen=True)
class Evaluation:
    confusion: Ints  # (K, K), [true class, predicted class]
    outcomes: Outcomes
    error_interval: tuple[float, float]  # 90%
    balanced_error: float  # the mean error of the classes that occur
    auc: float | None  # one class against the rest, averaged over those that occur; None if only one does
    log_loss: float  # in nats per row


def evaluate(probabilities: Floats, labels: Ints, miss_costs: Floats | None = None) -> Evaluation:
    """Score (N, K) probabilities against (N,) true class indexes, for at least one row."""
    n_rows, n_classes = probabilities.shape
    cells = labels.astype(np.int64) * n_classes + decide(probabilities, miss_costs)
    confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    outcomes, counts = Outcomes.of(confusion, miss_costs), confusion.sum(axis=1)
    ranked = np.flatnonzero((counts > 0) & (counts < n_rows))
    areas = [area_under_roc(probabilities[:, k], labels == k, labels != k) for k in ranked]
    of_true_class = probabilities[np.arange(n_rows), labels].astype(float)
    return Evaluation(
        confusion=confusion,
        outcomes=outcomes,
        error_interval=_jeffreys_interval(n_rows - int(np.trace(confusion)), n_rows),
        balanced_error=1 - float(np.mean([recall for recall in outcomes.recall if recall is not None])),
        auc=float(np.mean(areas)) if areas else None,
        log_loss=float(np.mean(-np.log(np.maximum(of_true_class, _SMALLEST_PROBABILITY)))),
    )


def area_under_roc(scores: Floats, positive: Floats | Bools, negative: Floats | Bools) -> float:
    """Return the chance that a positive row outscores a negative one, a tie counting as half.

    Each of the (N,) rows has a weight as a positive and one as a negative.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(ranks, positive), np.bincount(ranks, negative)
    return float(positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum()))


def over_thresholds(probabilities: Floats, labels: Ints, positive: int, miss_costs: Floats | None) -> Floats:
    """Return rows of a threshold, and the recall, precision, error and cost of naming a class from there up.

    The thresholds are probabilities of that class's own rows, as any other is bettered by the next of those.
    """
    scores = [np.sort(probabilities[labels == k, positive]) for k in range(2)]
    if not len(own := scores[positive]):
        return np.empty((0, 5))
    thresholds = np.unique(own[np.linspace(0, len(own) - 1, _MAX_THRESHOLDS).round().astype(int)])
    others, costs = scores[1 - positive], np.ones(2) if miss_costs is None else miss_costs
    missed, false_alarms = np.searchsorted(own, thresholds), len(others) - np.searchsorted(others, thresholds)
    caught, cost = len(own) - missed, missed * costs[positive] + false_alarms * costs[1 - positive]
    recall, precision = caught / len(own), caught / (caught + false_alarms)
    return np.column_stack(
        [thresholds, recall, precision, (missed + false_alarms) / len(labels), cost / len(labels)]
    )


def calibration_curve(
    probabilities: Floats, labels: Ints, positive: int | None
) -> list[tuple[float, float, int]]:
    """Return the mean probability, the share that came true and the count, for each tenth that has rows.

    The probabilities are those of the positive class or, with none, of each row's likeliest.
    """
    named = decide(probabilities) if positive is None else positive
    claimed = probabilities[np.arange(len(labels)), named]
    bins = np.minimum(claimed * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    sums = zip(
        *(np.bincount(bins, weights).tolist() for weights in (claimed, labels == named, None)), strict=True
    )
    return [(total / count, right / count, count) for total, right, count in sums if count]


def _jeffreys_interval(mistakes: int, n_rows: int) -> tuple[float, float]:
    low, high = betaincinv(mistakes + 0.5, n_rows - mistakes + 0.5, [0.05, 0.95])
    return (float(low) if mistakes > 0 else 0.0, float(high) if mistakes < n_rows else 1.0)
