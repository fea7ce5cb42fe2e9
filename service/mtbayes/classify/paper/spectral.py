"""Finding the classes with no label: is the top eigenvalue of the rows' covariance more than noise?"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import gammaincc

from mtbayes.arrays import Floats
from mtbayes.classify.paper.classes import log_likelihoods, normalised, soft_labels_of
from mtbayes.classify.paper.rows import ScaledRows, project
from mtbayes.classify.paper.shares import prior_shares, shares_from_shape
from mtbayes.progress import checkpoint
from mtbayes.theory.simplex import corners

_MAX_STEPS, _STEPS_PER_AXIS = 36, 4
_STEPS_PER_CHECK = 3
_TOLERANCE = 0.01  # on the residual of an eigenvector, relative to the eigenvalue
_FAINTEST_SPIKE = 2.02  # the noise ends at 2; a start must be a little past that to have a length
# The Tracy-Widom law of a real matrix is a shifted gamma law to three decimals.
_GAMMA_SHAPE, _GAMMA_SCALE, _GAMMA_SHIFT = 46.446, 0.186054, 9.84801
_ROTATION_STARTS, _ROTATION_STEPS, _ROWS_PER_CLASS = 4, 20, 300


@dataclass(frozen=True)
class Spike:
    """The top J principal components of one task's rows, or of several tasks' together."""

    directions: Floats  # (J, D), of length 1, the top one first
    p_value: float  # of so large a top eigenvalue in isotropic noise
    means: Floats  # (J, D), the W that they imply, up to a rotation
    score_weights: Floats  # (J, D), which give the rows' held-out scores under that W

    def turned(self, rotation: Floats) -> "Spike":
        return replace(self, means=rotation @ self.means, score_weights=rotation @ self.score_weights)


def top_spike(tasks: list[ScaledRows], rng: np.random.Generator, most_steps: int = _MAX_STEPS) -> Spike:
    n_axes, dimension = tasks[0].labeled_sum.shape
    n_free = sum(rows.n_free for rows in tasks)
    total = sum(rows.total_energy for rows in tasks)
    if n_free == 0 or total == 0:
        nothing = np.zeros((n_axes, dimension))
        return Spike(nothing, 1.0, nothing, nothing)
    eigenvalues, directions = _top_eigenpairs(tasks, n_axes, rng, most_steps)

    # One dimension leaves no other eigenvalue to compare with, only a given sigma.
    noise_given = dimension == 1 and all(rows.sigma_given for rows in tasks)
    mean_variance = 1.0 if noise_given else total / (n_free * dimension)
    p_value = _tracy_widom_tail(eigenvalues[0] / mean_variance, n_free, dimension)

    variance = mean_variance
    if min(dimension, n_free) > n_axes:
        variance = max((total - eigenvalues.sum()) / (n_free * (dimension - n_axes)), 1e-6 * mean_variance)
    # eigenvalue / n = (1 + s) (1 + 1 / (alpha s)), solved for the variance s that the classes add.
    ratio = dimension / n_free
    excess = np.maximum(eigenvalues / (n_free * variance) - 1 - ratio, _FAINTEST_SPIKE * np.sqrt(ratio))
    added = (excess[:, None] + np.sqrt(excess[:, None] ** 2 - 4 * ratio)) / 2
    shrinkage = added / (added + ratio)
    means = directions * np.sqrt((added - ratio / added) * shrinkage * (n_axes + 1) / 2)
    return Spike(directions, p_value, means, means * shrinkage / np.sqrt(variance))


def further_spike_p_value(rows: ScaledRows, rng: np.random.Generator) -> float:
    """Return the chance of so large an eigenvalue after the J that the classes account for."""
    n_axes = rows.n_classes - 1
    n_free, dimension = rows.n_free - n_axes, rows.dimension - n_axes
    eigenvalues, _ = _top_eigenpairs([rows], n_axes + 1, rng, _MAX_STEPS)
    rest = rows.total_energy - eigenvalues[:-1].sum()
    if min(n_free, dimension) < 2 or rest <= 0:
        return 1.0
    return _tracy_widom_tail(eigenvalues[-1] * n_free * dimension / rest, n_free, dimension)


def facing_the_classes(spike: Spike, tasks: list[ScaledRows], rng: np.random.Generator) -> Spike:
    """Rotate the axes until the corners of the simplex lie on the groups of rows.

    The components span the class means, but in no particular order. This is EM on the rotation alone.
    """
    n_axes = len(spike.means)
    if n_axes == 1:
        return spike
    scores = np.hstack([project(rows.features, spike.score_weights) for rows in tasks])
    scores = scores[:, rng.permutation(scores.shape[1])[: _ROWS_PER_CLASS * (n_axes + 1)]]
    codes, overlap = corners(n_axes + 1), spike.means @ spike.means.T

    def climb() -> tuple[float, Floats]:
        target = codes.T @ _far_apart(scores, len(codes), rng).T
        for _ in range(_ROTATION_STEPS):
            checkpoint()
            left, _, right = np.linalg.svd(target)
            turn = left @ right
            classes, log_totals = normalised(log_likelihoods(turn @ scores, turn @ overlap @ turn.T))
            target = codes.T @ (classes @ scores.T)
        return log_totals.sum(), turn

    _, turn = max((climb() for _ in range(_ROTATION_STARTS)), key=lambda found: found[0])
    return spike.turned(turn)


def classes_along(spike: Spike, rows: ScaledRows) -> tuple[Floats, Floats, Floats]:
    """Return the soft labels of the soft rows, the class shares and the W that the spike alone suggests."""
    scores, means, shares = project(rows.soft_rows, spike.score_weights), spike.means, prior_shares(rows)
    if rows.n_classes == 2 and means.any():
        seen = shares_from_shape(scores[0], float(np.linalg.norm(means)), rows.centred)
        shares = seen if np.isnan(rows.given_share) else shares
        if (seen[1] - seen[0]) * (shares[1] - shares[0]) < 0:
            means, scores = -means, -scores
        if rows.centred:  # uneven classes must lie further apart to add the same variance
            stretch = 1 / np.sqrt(4 * shares.prod())
            means = stretch * means
            scores = stretch * scores + np.vdot(means, means) * (shares[1] - shares[0])
    logits = log_likelihoods(scores, means @ means.T) + np.log(shares[:, None])
    return soft_labels_of(logits), shares, means


def _far_apart(scores: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Pick rows that are likely to be of different classes: each is the least like any of those before."""
    chosen = [int(rng.integers(scores.shape[1]))]
    likeness = np.full(scores.shape[1], -np.inf)
    for _ in range(count - 1):
        likeness = np.maximum(likeness, scores[:, chosen[-1]] @ scores)
        chosen.append(int(likeness.argmin()))
    return scores[:, chosen]


def _tracy_widom_tail(eigenvalue: float, n_rows: int, dimension: int) -> float:
    """Return the chance that X'X has a larger eigenvalue when the cells of X are standard normal."""
    root_rows, root_dimension = np.sqrt(n_rows - 0.5), np.sqrt(dimension - 0.5)
    edge = root_rows + root_dimension
    standardised = (eigenvalue - edge**2) / (edge * np.cbrt(1 / root_rows + 1 / root_dimension))
    return float(gammaincc(_GAMMA_SHAPE, max(standardised + _GAMMA_SHIFT, 0) / _GAMMA_SCALE))


def _top_eigenpairs(
    tasks: list[ScaledRows], count: int, rng: np.random.Generator, most_steps: int
) -> tuple[Floats, Floats]:
    """Find those of the sum of X_t' X_t, without forming it, by Lanczos iteration. Any missing are 0."""
    dimension = tasks[0].dimension
    n_steps = min(most_steps + _STEPS_PER_AXIS * count, dimension, sum(map(len, tasks)) + 1)
    basis = np.empty((n_steps, dimension), np.float32)
    reduced = np.zeros((n_steps, n_steps))
    residual: Floats = rng.standard_normal(size=(dimension,))
    for size in range(1, n_steps + 1):
        checkpoint()
        basis[size - 1] = residual / np.linalg.norm(residual)
        spanned = basis[:size]
        image = reduce(np.add, (project(rows.features.T, rows.features @ spanned[-1]) for rows in tasks))
        reduced[size - 1, :size] = project(spanned, image)
        residual = image - project(spanned.T, reduced[size - 1, :size])
        residual -= project(spanned.T, project(spanned, residual))  # once more, or rounding builds up
        length = np.linalg.norm(residual)
        spent = length <= 1e-5 * reduced[0, 0] or size == n_steps
        if size % max(count, _STEPS_PER_CHECK) and not spent:
            continue
        values, vectors = np.linalg.eigh(reduced[:size, :size])
        values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
        # The first steps can look settled, when the rows are many and all their eigenvalues close.
        tolerance = _TOLERANCE * min(1, np.sqrt(dimension / len(tasks[0]))) if size > 3 + count else 1e-5
        if spent or (length * abs(vectors[-1]) <= tolerance * values).all():
            break
    eigenvalues, directions = np.zeros(count), np.zeros((count, dimension))
    eigenvalues[: len(values)], directions[: len(values)] = values, project(spanned.T, vectors.T)
    return eigenvalues, directions
