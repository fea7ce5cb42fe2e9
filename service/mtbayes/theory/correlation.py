"""Checking and repairing correlation matrices."""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.errors import InvalidInput

EIGENVALUE_TOLERANCE = 1e-12
_TWO_DECIMALS = 0.005 + 1e-9
_MAX_REPAIRS = 300


def uniform_correlation(value: float | Floats, n_tasks: int) -> Floats:
    """(..., T, T) with the same value for every pair. It is valid from -1 / (T - 1) to 1."""
    return np.where(np.eye(n_tasks, dtype=bool), 1.0, np.asarray(value)[..., None, None])


def nearest_psd(matrix: Floats) -> Floats:
    """Return the symmetric (T, T) matrix with its negative eigenvalues set to 0."""
    values, vectors = np.linalg.eigh(matrix)
    clipped: Floats = (vectors * np.maximum(values, 0)) @ vectors.T
    return (clipped + clipped.T) / 2


def to_correlation(covariance: Floats) -> Floats:
    """Rescale a positive semidefinite matrix to a unit diagonal. A task with no variance is uncorrelated."""
    scale = np.sqrt(np.maximum(np.diag(covariance), 0))
    scale[scale == 0] = np.inf
    correlation: Floats = np.clip(covariance / np.outer(scale, scale), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def undo_rounding(matrix: Floats) -> Floats:
    """Find a valid matrix that rounds to this one at two decimals, by alternating projections."""
    slack = _TWO_DECIMALS * (1 - np.eye(len(matrix)))
    candidate = matrix
    for _ in range(_MAX_REPAIRS):
        candidate = nearest_psd(candidate)
        repaired = to_correlation(candidate)
        if abs(repaired - matrix).max() <= _TWO_DECIMALS * 1.02:
            return repaired
        if np.linalg.norm(candidate - matrix) > _TWO_DECIMALS * len(matrix):
            break  # further than any rounding reaches
        candidate = np.clip(candidate, matrix - slack, matrix + slack)
    raise InvalidInput(
        f"is not positive semidefinite (its smallest eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.3g}), "
        "so no tasks can have these correlations"
    )
