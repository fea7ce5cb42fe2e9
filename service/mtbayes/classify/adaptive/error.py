"""The error to expect on new rows, from held-out labels and the model's own confidence together."""

from typing import NamedTuple

import numpy as np

from mtbayes.classify.adaptive.calibration import HeldOut
from mtbayes.classify.classifier import softmax

_Z_90 = 1.645
_COUNT_WEIGHT = 0.4
_PEER_LABELS = 10.0
# A label's worth to the interval. Held-out scores share their training rows, so it is less than one;
# the pull towards related tasks steadies the estimate. Both were set for coverage in simulation.
_LABEL_WORTH, _LABEL_WORTH_AMONG_PEERS, _PEERS_WORTH = 0.85, 1.15, 2.5
# The share of its lead over guessing that a classifier is taken to lose in another task.
_TRANSFER_LOSS = 0.25


class TaskError(NamedTuple):
    """With its 90% interval."""

    expected: float
    low: float
    high: float


def error_rate(held_out: HeldOut) -> float:
    """The count of mistakes is unbiased but coarse; the calibrated doubt is smooth but trusts the model."""
    probabilities = softmax(held_out.logits.copy())
    guesses = probabilities.argmax(axis=1)
    doubt = 1 - probabilities[np.arange(len(guesses)), guesses].mean()
    return float(_COUNT_WEIGHT * np.mean(guesses != held_out.labels) + (1 - _COUNT_WEIGHT) * doubt)


def with_interval(rate: float, n_labels: int, guessing: float, among_peers: bool) -> TaskError:
    """Wilson's interval around a rate seen on n labels. `guessing` is the error of ignoring the rows."""
    n_effective = _LABEL_WORTH * n_labels
    if among_peers:
        n_effective = _LABEL_WORTH_AMONG_PEERS * n_labels + _PEERS_WORTH
    rate = (n_effective * rate + 0.3 * guessing) / (n_effective + 0.3)  # no count proves an error of 0
    pull = _Z_90**2 / n_effective
    middle = (rate + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return TaskError(rate, max(middle - half_width, 0.0), min(middle + half_width, 1.0))


def toward_peers(rate: float, n_labels: int, peers_rate: float) -> float:
    """Related tasks tend to be about as hard. That is worth a few labels, unless this one's contradict it."""
    surprise = n_labels * (rate - peers_rate) ** 2 / max(peers_rate * (1 - peers_rate), 0.01)
    worth = _PEER_LABELS / (1 + (surprise / 6) ** 2)
    return (n_labels * rate + worth * peers_rate) / (n_labels + worth)


def partly_borrowed(error: TaskError, borrowed_share: float, guessing: float) -> TaskError:
    """For a task whose error was measured, in this share, on other tasks' rows, which proves little."""
    expected = error.expected + borrowed_share * _TRANSFER_LOSS * max(guessing - error.expected, 0)
    high = error.high + borrowed_share * max(guessing - error.high, 0)
    return TaskError(expected, error.low, max(high, expected))


def shows_signal(held_out: HeldOut) -> bool:
    """Whether the held-out logits go with the labels, by a one-sided test at 5%."""
    one_hot = np.eye(held_out.logits.shape[1])[held_out.labels]
    logits, targets = held_out.logits - held_out.logits.mean(axis=0), one_hot - one_hot.mean(axis=0)
    # Each pair of rows meets twice, once in the score of each: twice the variance of independent scores.
    variance = 2 * np.vdot(logits.T @ logits, targets.T @ targets) / len(targets)
    return bool(np.vdot(logits, targets) > _Z_90 * np.sqrt(max(variance, 0)) + 1e-6)
