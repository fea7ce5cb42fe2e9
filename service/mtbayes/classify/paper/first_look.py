"""Tests of the paper's model that need only a sample of the rows. Most real data fail them."""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.paper.assumptions import is_too_uneven, spread_out
from mtbayes.classify.paper.description import NOT_ISOTROPIC
from mtbayes.classify.training import TrainingSet

ROWS_TO_TEST_ISOTROPY = 32
_SAMPLED_ROWS = 64
_SPARSE_SHARE = 0.2
_UNEQUAL_LOG_SPREADS = 0.3
_RESCALED = "The columns differ in scale, or are counts, while the paper's noise is isotropic."


def plain_departure(training: TrainingSet) -> str | None:
    """Say in one sentence how the rows plainly depart from the model, if they do."""
    samples = []
    for task in range(training.n_tasks):
        rows = _sample(training, np.flatnonzero(training.tasks == task))
        if rows.min() >= 0 and np.mean(rows == 0) >= _SPARSE_SHARE:
            return _RESCALED
        samples.append(_centred(rows))
        if _has_uneven_spectrum(samples[-1], training.n_classes):
            return NOT_ISOTROPIC
    if max(map(len, samples)) < ROWS_TO_TEST_ISOTROPY and _columns_differ_in_spread(samples):
        return _RESCALED
    return None


def _sample(training: TrainingSet, positions: Ints) -> Floats:
    chosen = positions[spread_out(len(positions), _SAMPLED_ROWS + training.n_classes)]
    return training.features[chosen].astype(float, copy=False)


def _centred(rows: Floats) -> Floats:
    """Move the rows to their mean, in place, and to a scale at which their squares cannot overflow."""
    rows /= abs(rows).max() or 1.0
    rows -= rows.mean(axis=0)
    rows /= np.sqrt(np.vdot(rows, rows) / rows.size) or 1.0
    return rows


def _has_uneven_spectrum(rows: Floats, n_classes: int) -> bool:
    """Test the eigenvalues of the rows, less the largest K - 1, which the classes may account for."""
    eigenvalues = np.linalg.eigvalsh(rows @ rows.T)[: 1 - n_classes]
    n_free, dimension = len(rows) - n_classes, rows.shape[1] - (n_classes - 1)
    return is_too_uneven(eigenvalues.sum(), np.sum(eigenvalues**2), n_free, dimension)


def _columns_differ_in_spread(samples: list[Floats]) -> bool:
    """Compare the columns' spreads, which takes fewer rows than a test of the whole covariance does."""
    squares = np.sum([np.sum(rows**2, axis=0) for rows in samples], axis=0)
    by_chance = 1 / np.sqrt(max(sum(map(len, samples)) - len(samples), 1))
    varies = squares > 0
    return bool(varies.any() and np.log(squares[varies]).std() / 2 > _UNEQUAL_LOG_SPREADS + by_chance)
