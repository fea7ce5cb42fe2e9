"""A fitted classifier: what is stored, and all that prediction needs."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats


@dataclass(frozen=True)
class Classifier:
    """Class probabilities of a row x of task t are softmax(weights[t] @ x + intercepts[t])."""

    weights: Floats  # (T, K, D), in the units of the caller's features
    intercepts: Floats  # (T, K)

    def probabilities(self, features: Floats, task: int) -> Floats:
        """(N, D) rows of one task -> (N, K)."""
        scores: Floats = features @ self.weights[task].T + self.intercepts[task]
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores
