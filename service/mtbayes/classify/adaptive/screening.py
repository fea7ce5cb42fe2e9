"""A quick look at each column by itself, for the learners that must focus on a few of many."""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.inputs import Inputs
from mtbayes.classify.adaptive.subsets import evenly

_PROBED_CELLS = 1 << 19


def marginal_signal(inputs: Inputs, rows: Ints) -> Floats:
    """Return the chi-square, beyond chance, of the classes' gaps in each coordinate's mean and spread."""
    rows = evenly(rows, _PROBED_CELLS // inputs.z.shape[1] + 100)
    z, labels = inputs.z[rows], inputs.training.labels[rows]
    members = np.equal.outer(np.unique(labels), labels)
    contrasts = (members / np.sqrt(members.sum(axis=1, keepdims=True))).astype(np.float32)
    signal, mean = np.zeros(z.shape[1]), np.full(len(z), 1 / len(z), np.float32)
    for _ in ("mean", "spread"):
        z -= mean @ z
        variance = np.einsum("nd,nd->d", z, z) / len(z)
        signal += (variance > 1e-12) * (
            np.sum((contrasts @ z) ** 2, axis=0) / (variance + 1e-12) - len(members) + 1
        )
        np.abs(z, out=z)
    return signal


def effective_count(signal: Floats) -> float:
    """Return how many columns would hold the signal if they shared it equally."""
    return float(max(signal.sum(), 0) ** 2 / (signal @ signal + 1e-300))
