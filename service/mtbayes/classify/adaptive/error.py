"""The error to expect on new rows, from held-out labels and the model's own confidence together."""

from typing import NamedTuple

import numpy as np

from mtbayes.arrays import Floats, Ints

Z_90 = 1.645
COUNT_WEIGHT = 0.4
_PEER_LABELS = 10.0
# A label's worth to the interval. Held-out scores share their training rows, so it is less than one.
_LABEL_WORTH = 0.85


class Rate(NamedTuple):
    """An error rate with its 90% interval."""

    expected: float
    low: float
    high: float


def error_rate(probabilities: Floats, labels: Ints) -> float:
    """Blend the count of mistakes, unbiased but coarse, with the doubt of (K, A) held-out probabilities."""
    doubt = 1 - probabilities.max(axis=0).mean()
    return float(COUNT_WEIGHT * np.mean(probabilities.argmax(axis=0) != labels) + (1 - COUNT_WEIGHT) * doubt)


def with_interval(rate: float, n_labels: float, guessing: float) -> Rate:
    """Put Wilson's interval around a rate seen on n labels. `guessing` is the error of ignoring the rows."""
    n_effective = _LABEL_WORTH * n_labels
    rate = (n_effective * rate + 0.3 * guessing) / (n_effective + 0.3)  # no count proves an error of 0
    pull = Z_90**2 / n_effective
    middle = (rate + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Rate(rate, max(middle - half_width, 0.0), min(middle + half_width, 1.0))


def toward_peers(rate: float, n_labels: int, peers_rate: float) -> float:
    """Shrink a rate towards that of related tasks, which counts as a few labels unless the two disagree."""
    surprise = n_labels * (rate - peers_rate) ** 2 / max(peers_rate * (1 - peers_rate), 0.01)
    worth = _PEER_LABELS / (1 + (surprise / 6) ** 2)
    return (n_labels * rate + worth * peers_rate) / (n_labels + worth)


def signal_score(scores: Floats, labels: Ints, independent: bool = False) -> float:
    """Return by how many standard errors (K, A) scores go with the labels.

    In held-out scores each pair of rows meets twice, once in the score of each, which doubles the variance.
    """
    truth = np.equal.outer(np.arange(len(scores)), labels)
    scores, targets = scores - scores.mean(axis=1, keepdims=True), truth - truth.mean(axis=1, keepdims=True)
    variance = (1 if independent else 2) * np.vdot(scores @ scores.T, targets @ targets.T) / len(labels)
    return float(np.vdot(scores, targets) / (np.sqrt(max(variance, 0)) + 1e-4))
