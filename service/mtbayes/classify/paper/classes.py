"""From the score of a row, and its label if it has one, to the probabilities of its classes.

A row of class k has the score G V_k + noise of covariance G, where G = W W' is the overlap. Arrays have the
rows last: scores and soft labels are (J, N), and logits and probabilities (K, N).
"""

from functools import lru_cache

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.theory.simplex import corners


def log_likelihoods(scores: Floats, overlap: Floats) -> Floats:
    """Return log P(score | class), up to a term that is the same for every class."""
    codes = corners(len(scores) + 1)
    logs: Floats = np.dot(codes, scores)
    logs -= np.vecdot(codes @ overlap, codes)[:, None] / 2
    return logs


@lru_cache(16)
def confusion(n_classes: int, label_noise: float) -> Floats:
    """Return P(label | class), (K, K). A wrong label is any of the others alike."""
    return np.where(np.eye(n_classes, dtype=bool), 1 - label_noise, label_noise / (n_classes - 1))


def with_labels(logits: Floats, labels: Ints, label_noise: float) -> Floats:
    """Add what their labels say to the logits of the first rows, in place."""
    if len(labels):
        with np.errstate(divide="ignore"):
            logits[:, : len(labels)] += np.log(confusion(len(logits), label_noise))[:, labels]
    return logits


def normalised(logits: Floats) -> tuple[Floats, Floats]:
    """Return the softmax of each row's logits, and the logarithm of its denominator."""
    largest = logits.max(axis=0)
    probabilities = np.exp(logits - largest)
    total = probabilities.sum(axis=0)
    probabilities /= total
    return probabilities, largest + np.log(total)


def soft_labels_of(logits: Floats) -> Floats:
    """Return E V, which is tanh(half the log-odds) for two classes."""
    if len(logits) == 2:  # the same, in a third of the time
        return np.tanh((logits[1:] - logits[:1]) / 2)
    return corners(len(logits)).T @ normalised(logits)[0]


def probabilities_of(soft_labels: Floats) -> Floats:
    n_classes = len(soft_labels) + 1
    probabilities: Floats = 1 / n_classes + np.dot(corners(n_classes), soft_labels) / 2
    return probabilities


def second_moment(shares: Floats) -> Floats:
    """Return E V V', (J, J), for classes of these shares or counts."""
    codes = corners(len(shares))
    return codes.T * shares @ codes


def label_log_probabilities(logits: Floats, label_noise: float) -> Floats:
    """Return log P(label | score) for each label that a row might be given, right or wrong."""
    probabilities, log_total = normalised(logits)
    if label_noise == 0:
        return logits - log_total
    return np.log(confusion(len(logits), label_noise) @ probabilities)
