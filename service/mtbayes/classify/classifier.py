"""The linear classifier that the paper's method gives."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from mtbayes.arrays import Floats

_FEW_CLASSES = 10


@dataclass(frozen=True)
class Classifier:
    """Class probabilities of a row x of task t are softmax(weights[t] @ x + intercepts[t])."""

    weights: Floats  # (T, K, D)
    intercepts: Floats  # (T, K)

    def probabilities(self, features: Floats, task: int) -> Floats:
        """Return the (N, K) class probabilities of (N, D) rows of one task."""
        return softmax(features @ self.weights[task].T + self.intercepts[task])


def softmax(scores: Floats, axis: int = -1) -> Floats:
    """Overwrites its argument."""
    if axis == -1 and scores.ndim == 2 and scores.shape[1] <= _FEW_CLASSES < len(scores) // 8:
        # NumPy reduces a short last axis many times more slowly than it combines whole columns.
        scores -= reduce(np.maximum, scores.T)[:, None]
        np.exp(scores, out=scores)
        scores /= reduce(np.add, scores.T)[:, None]
        return scores
    scores -= scores.max(axis=axis, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=axis, keepdims=True)
    return scores
