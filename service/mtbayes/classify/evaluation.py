"""How well predicted probabilities match the true classes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from mtbayes.arrays import Bools, Floats, Ints

_SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps the log loss of a confident mistake finite


@dataclass(frozen=True)
class Evaluation:
    n_rows: int
    error: float
    error_interval: tuple[float, float]  # 90%
    balanced_error: float  # the mean error of the classes that occur
    auc: float | None  # one class against the rest, averaged over those that occur; None if only one does
    log_loss: float  # in nats per row
    confusion: Ints  # (K, K), [true class, predicted class]


def evaluate(probabilities: Floats, labels: Ints) -> Evaluation:
    """From (N, K) probabilities and (N,) true class indexes, for at least one row."""
    n_rows, n_classes = probabilities.shape
    cells = labels.astype(np.int64) * n_classes + probabilities.argmax(axis=1)
    confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    mistakes = n_rows - int(np.trace(confusion))
    counts = confusion.sum(axis=1)
    present = np.flatnonzero(counts)
    areas = [_area_under_roc(probabilities[:, k], labels == k) for k in present if counts[k] < n_rows]
    of_true_class = probabilities[np.arange(n_rows), labels].astype(float)
    return Evaluation(
        n_rows=n_rows,
        error=mistakes / n_rows,
        error_interval=_jeffreys_interval(mistakes, n_rows),
        balanced_error=float(np.mean(1 - np.diag(confusion)[present] / counts[present])),
        auc=float(np.mean(areas)) if areas else None,
        log_loss=float(np.mean(-np.log(np.maximum(of_true_class, _SMALLEST_PROBABILITY)))),
        confusion=confusion,
    )


def _jeffreys_interval(mistakes: int, n_rows: int) -> tuple[float, float]:
    low, high = betaincinv(mistakes + 0.5, n_rows - mistakes + 0.5, [0.05, 0.95])
    return (float(low) if mistakes > 0 else 0.0, float(high) if mistakes < n_rows else 1.0)


def _area_under_roc(scores: Floats, positive: Bools) -> float:
    """The chance that a positive row outscores a negative one, a tie counting as half."""
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))
