"""A fitted classifier: what is stored, and all that prediction needs."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from mtbayes.arrays import Floats

_FEW_CLASSES = 10
TINY = 1e-30  # keeps the length of an empty row above zero


@dataclass(frozen=True)
class Classifier:
    """Class probabilities of a row x of task t are softmax(weights[t] @ z + intercepts[t]).

    Where `length_weights` is empty, z = x. Otherwise the rows are counts or the like, and z is their
    square root brought to unit length: z = sign(x) sqrt(|x|) / sqrt(length_weights @ |x| + 1e-30).
    """

    weights: Floats  # (T, K, D), in the units of z
    intercepts: Floats  # (T, K)
    length_weights: Floats = field(default_factory=lambda: np.empty(0))  # (D,) or (0,)

    def probabilities(self, features: Floats, task: int) -> Floats:
        """(N, D) rows of one task -> (N, K)."""
        scores: Floats
        if self.length_weights.size:
            roots = np.abs(features, dtype=float)
            lengths = np.sqrt(roots @ self.length_weights + TINY)
            np.copysign(np.sqrt(roots, out=roots), features, out=roots)
            scores = roots @ self.weights[task].T / lengths[:, None]
        else:
            scores = features @ self.weights[task].T
        scores += self.intercepts[task]
        return softmax(scores)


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
