"""A quick look at each column by itself, for the learners that must focus on a few of many."""

import numpy as np
from scipy.special import chdtri

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.adaptive.inputs import Inputs
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.predictor.terms import squash

_PROBED_CELLS, _MAX_PAIRED_COLUMNS = 1 << 19, 200


def marginal_signal(inputs: Inputs, rows: Ints) -> Floats:
    """Return the chi-square, beyond chance, of how each coordinate's mean, spread and pairs go by class."""
    rows = evenly(rows, _PROBED_CELLS // inputs.z.shape[1] + 100)
    z, labels = inputs.z[rows], inputs.training.labels[rows]
    members = np.equal.outer(np.unique(labels), labels)
    interactions = _interactions(z, members)
    contrasts = (members / np.sqrt(members.sum(axis=1, keepdims=True))).astype(np.float32)
    signal, mean = np.zeros(z.shape[1]), np.full(len(z), 1 / len(z), np.float32)
    for _ in ("mean", "spread"):
        z -= mean @ z
        variance = np.einsum("nd,nd->d", z, z) / len(z)
        signal += (variance > 1e-12) * (
            np.sum((contrasts @ z) ** 2, axis=0) / (variance + 1e-12) - len(members) + 1
        )
        np.abs(z, out=z)
    return signal + interactions


def _interactions(z: Floats, members: Bools) -> Floats:
    """Return for each coordinate the largest chi-square of its product with another, beyond chance.

    Two columns that tell the classes apart only together, as in exclusive or, show nothing by themselves.
    """
    n_rows, dimension = z.shape
    if dimension > _MAX_PAIRED_COLUMNS:
        return np.zeros(dimension)
    u = squash(z - z.mean(axis=0))
    u -= u.mean(axis=0)
    means, chi_square = u.T @ u / n_rows, np.zeros((dimension, dimension), np.float32)
    for of_class in members:
        chi_square += (u[of_class].T @ u[of_class] - of_class.sum() * means) ** 2 / of_class.sum()
    chi_square /= np.square(u).T @ np.square(u) / n_rows - means**2 + 1e-6
    np.fill_diagonal(chi_square, 0)
    return np.asarray(
        np.maximum(chi_square.max(axis=1) - chdtri(max(len(members) - 1, 1), 0.1 / dimension**2), 0)
    )


def effective_count(signal: Floats) -> float:
    """Return how many columns would hold the signal if they shared it equally."""
    return float(max(signal.sum(), 0) ** 2 / (signal @ signal + 1e-300))
