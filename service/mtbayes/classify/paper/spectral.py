"""Finding the classes with no label: is the top eigenvalue of the rows' covariance more than noise?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from mtbayes.arrays import Floats
from mtbayes.classify.paper.rows import TaskRows, project
from mtbayes.progress import checkpoint

_MAX_STEPS = 40
_TOLERANCE = 0.01  # on the residual of the eigenvector, relative to the eigenvalue
_FAINTEST_SPIKE = 2.02  # the noise ends at 2; a start must be a little past that to have a length
# The Tracy-Widom law of a real matrix is a shifted gamma law to three decimals.
_GAMMA_SHAPE, _GAMMA_SCALE, _GAMMA_SHIFT = 46.446, 0.186054, 9.84801


@dataclass(frozen=True)
class Spike:
    """The top principal component of one task's rows, or of several tasks' together."""

    direction: Floats  # (D,), of length 1
    p_value: float  # of so large an eigenvalue in isotropic noise
    mean: Floats  # (D,), the W that it implies
    score_weights: Floats  # (D,), rows @ score_weights are their held-out scores under that W


def top_spike(tasks: list[TaskRows], rng: np.random.Generator) -> Spike:
    dimension = tasks[0].dimension
    n_free = sum(rows.n_free for rows in tasks)
    total = sum(rows.energy.sum() for rows in tasks)
    if n_free == 0 or total == 0:
        return Spike(np.zeros(dimension), 1.0, np.zeros(dimension), np.zeros(dimension))
    eigenvalue, direction = _top_eigenpair(tasks, rng)

    # One dimension leaves no other eigenvalue to compare with, only a given sigma.
    noise_given = dimension == 1 and all(rows.sigma_given for rows in tasks)
    mean_variance = 1.0 if noise_given else total / (n_free * dimension)
    p_value = _tracy_widom_tail(eigenvalue / mean_variance, n_free, dimension)

    rest = (total - eigenvalue) / (n_free * (dimension - 1)) if min(dimension, n_free) > 1 else mean_variance
    variance = max(rest, 1e-6 * mean_variance)
    # eigenvalue / n = (1 + snr) (1 + 1 / (alpha snr)), solved for snr.
    ratio = dimension / n_free
    excess = eigenvalue / (n_free * variance) - 1 - ratio
    excess = max(excess, _FAINTEST_SPIKE * np.sqrt(ratio))
    snr = (excess + np.sqrt(excess**2 - 4 * ratio)) / 2
    shrinkage = snr / (snr + ratio)
    mean = direction * np.sqrt((snr - ratio / snr) * shrinkage)
    return Spike(direction, p_value, mean, mean * shrinkage / np.sqrt(variance))


def _tracy_widom_tail(eigenvalue: float, n_rows: int, dimension: int) -> float:
    """The chance that X'X has a larger eigenvalue when the cells of X are standard normal."""
    root_rows, root_dimension = np.sqrt(n_rows - 0.5), np.sqrt(dimension - 0.5)
    edge = root_rows + root_dimension
    standardised = (eigenvalue - edge**2) / (edge * np.cbrt(1 / root_rows + 1 / root_dimension))
    return float(gammaincc(_GAMMA_SHAPE, max(standardised + _GAMMA_SHIFT, 0) / _GAMMA_SCALE))


def _top_eigenpair(tasks: list[TaskRows], rng: np.random.Generator) -> tuple[float, Floats]:
    """Of the sum of X_t' X_t, by Lanczos iteration, which never forms that matrix."""
    dimension = tasks[0].dimension
    n_steps = min(_MAX_STEPS, dimension, sum(map(len, tasks)) + 1)
    basis = np.empty((n_steps, dimension), np.float32)
    reduced = np.zeros((n_steps, n_steps))
    residual: Floats = rng.standard_normal(dimension)
    for size in range(1, n_steps + 1):
        checkpoint()
        basis[size - 1] = residual / np.linalg.norm(residual)
        spanned = basis[:size]
        image = np.sum([project(rows.features.T, rows.features @ spanned[-1]) for rows in tasks], axis=0)
        reduced[size - 1, :size] = project(spanned, image)
        residual = image - project(spanned.T, reduced[size - 1, :size])
        values, vectors = np.linalg.eigh(reduced[:size, :size])
        error = np.linalg.norm(residual) * abs(vectors[-1, -1])
        # The first steps can look settled, when the rows are many and all their eigenvalues close.
        if error <= values[-1] * (
            _TOLERANCE * min(1, np.sqrt(dimension / len(tasks[0]))) if size > 4 else 1e-5
        ):
            break
    return float(values[-1]), project(spanned.T, vectors[:, -1])
