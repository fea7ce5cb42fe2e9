"""One regression on all the tasks' rows but one task's.

Many small tasks learn the noise's covariance together, and none of them can alone.
"""

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.adaptive.averaging import average
from mtbayes.classify.adaptive.candidates import candidates_alone
from mtbayes.classify.adaptive.ridge import RidgePath, ridge_path, spread_out

_MANY_TASKS, _FEW_COLUMNS = 5, 128
_AMPLE_ROWS_PER_COLUMN = 20
_MAX_CELLS, _MAX_ROWS = 1 << 21, 20_000


def pooling_pays(paths: list[RidgePath]) -> bool:
    """Not where each task has rows enough, nor for the little that two or three wide ones add."""
    dimension = len(paths[0].cloud.centre)
    if len(paths) < (3 if dimension <= _FEW_COLUMNS else _MANY_TASKS):
        return False
    return bool(np.median([path.n_rows for path in paths]) < _AMPLE_ROWS_PER_COLUMN * dimension)


def pooled_weights(paths: list[RidgePath], units: Floats, members: Bools) -> Floats:
    """(T, D, K), for each task from the members other than itself, freed of the class shares."""
    dimension, n_classes = paths[0].class_sums.shape
    each = int(np.clip(_MAX_CELLS // dimension, 1000, _MAX_ROWS)) // members.sum() + 1
    picks = [spread_out(path.n_rows, each * member) for path, member in zip(paths, members, strict=True)]
    pooled = ridge_path(
        np.vstack([path.cloud.rows[picks[t]] / np.float32(units[t]) for t, path in enumerate(paths)]),
        np.concatenate([path.labels[pick] for path, pick in zip(paths, picks, strict=True)]),
        n_classes,
    )
    cloud, shares = pooled.cloud, (pooled.counts + 1) / (pooled.n_rows + n_classes)
    regression = average(pooled, candidates_alone(pooled))
    inverse = pooled.inverse[regression.likeliest_ridge]
    coefficients = inverse[:, None] * pooled.moments
    # The ridge is chosen for its direction, so its scale is the calibrated regression's.
    calibrated = cloud.scores(cloud.onto_axes(regression.weights))
    scale = np.linalg.norm(calibrated) / (np.linalg.norm(cloud.scores(coefficients)) + 1e-9)

    targets = np.eye(n_classes)[pooled.labels] - pooled.counts / pooled.n_rows
    weights = np.empty((len(paths), dimension, n_classes), np.float32)
    ends = np.cumsum([len(pick) for pick in picks])
    for task, end in enumerate(ends):
        own = slice(end - len(picks[task]), end)
        coordinates = cloud.onto_axes(cloud.rows[own].T).T
        change = _influence(coordinates, targets[own] - coordinates @ coefficients, inverse)
        weights[task] = cloud.from_axes(scale * (coefficients - change) / shares)
    return weights


def _influence(coordinates: Floats, residuals: Floats, inverse: Floats) -> Floats:
    """(R, K), what n rows add to the coefficients: (A - C'C)^-1 C' residuals, by the smaller system."""
    n_rows, rank = coordinates.shape
    if n_rows >= rank:
        return np.linalg.solve(np.diag(1 / inverse) - coordinates.T @ coordinates, coordinates.T @ residuals)
    damped = coordinates * inverse
    return damped.T @ np.linalg.solve(np.eye(n_rows) - damped @ coordinates.T, residuals)
