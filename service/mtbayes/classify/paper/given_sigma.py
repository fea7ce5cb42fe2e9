"""Refusing rows that plainly contradict a given sigma.

"Plainly" is by a wide margin and by more than chance allows, so that a few rows made up by hand still fit.
"""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.paper.rows import TaskRows, split_by_task
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

_STANDARD_ERRORS = 6.0
_EXACT_FACTOR = 1.01
_SPREAD_FACTOR = 1.25
_LENGTH_FACTOR = 1.5
_CENTRE_DISTANCE = 0.5


def checked_rows(training: TrainingSet, known: KnownParameters) -> list[TaskRows]:
    tasks = split_by_task(training, known)
    _refuse_contradictions(tasks)
    return _without_inexact_sigma(tasks)


def _refuse_contradictions(tasks: list[TaskRows]) -> None:
    for number, rows in enumerate(tasks, start=1):
        seen = rows.sigma_given and (_wrong_size(rows) or _wrong_means(rows) or _wrong_noise(rows))
        if seen:
            raise UnsuitableData(
                f"The rows of task {number} of {len(tasks)} contradict its sigma of {rows.unit:.3g}: {seen}. "
                "A sigma implies class means of length 1 with their midpoint at 0. "
                "Leave sigma out to have the centre, scale and noise estimated."
            )


def _without_inexact_sigma(tasks: list[TaskRows]) -> list[TaskRows]:
    """A sigma that is slightly but measurably off would promise the wrong error: estimate it instead."""
    return [
        replace(rows, sigma_given=False)
        if rows.sigma_given and _is_off(*_measured_noise(rows), _EXACT_FACTOR)
        else rows
        for rows in tasks
    ]


def _is_off(ratio: float, n_cells: int, factor: float) -> bool:
    """Whether a mean of n squares is further from its expected value than the factor and chance allow."""
    if n_cells <= 0:
        return False
    chance = _STANDARD_ERRORS * np.sqrt(2 / n_cells)
    return not max(1 - chance, 0) / factor**2 <= ratio <= (1 + chance) ** 2 * factor**2


def _wrong_size(rows: TaskRows) -> str | None:
    """E |Y|² = 1 + D sigma²."""
    seen, expected = rows.energy.mean(), rows.unit**-2 + rows.dimension
    if _is_off(seen / expected, rows.features.size, _LENGTH_FACTOR):
        return (
            f"a typical row has length {np.sqrt(min(seen, 1e300)) * rows.unit:.3g}, "
            f"not {np.sqrt(expected) * rows.unit:.3g}"
        )
    return None


def _wrong_means(rows: TaskRows) -> str | None:
    mean_row = rows.features.mean(axis=0, dtype=float)
    if (distance := _length_range(mean_row, 1 / len(rows), rows.unit)[0]) > _LENGTH_FACTOR:
        return f"their mean is at least {distance:.3g} away from 0"
    n_plus, n_minus = (rows.signs > 0).sum(), (rows.signs < 0).sum()
    if min(n_plus, n_minus) == 0:
        return None
    total = rows.features[: rows.n_labeled].sum(axis=0, dtype=float)
    plus, minus = (total + rows.labeled_sum) / (2 * n_plus), (total - rows.labeled_sum) / (2 * n_minus)
    variance = (1 / n_plus + 1 / n_minus) / 4
    if (distance := _length_range((plus + minus) / 2, variance, rows.unit)[0]) > _CENTRE_DISTANCE:
        return f"the midpoint of the class means is at least {distance:.3g} away from 0"
    shortest, longest = _length_range((plus - minus) / 2, variance, rows.unit)
    if shortest > _LENGTH_FACTOR:
        return f"the class means are at least {2 * shortest:.3g} apart, not 2"
    if longest < 1 / _LENGTH_FACTOR:
        return f"the class means are at most {2 * longest:.3g} apart, not 2"
    return None


def _length_range(noisy: Floats, variance: float, unit: float) -> tuple[float, float]:
    """The lengths that a vector may have, in the caller's units, when seen with this noise in each cell."""
    # The length of a Gaussian vector is within a few deviations of its root mean square, in any dimension.
    length, chance = np.linalg.norm(noisy), _STANDARD_ERRORS * np.sqrt(variance)
    squares = np.maximum([length - chance, length + chance], 0) ** 2 - variance * len(noisy)
    shortest, longest = np.sqrt(np.maximum(squares, 0)) * unit
    return shortest, longest


def _wrong_noise(rows: TaskRows) -> str | None:
    variance, n_cells = _measured_noise(rows)
    if _is_off(variance, n_cells, _SPREAD_FACTOR):
        return f"their noise has a standard deviation of {np.sqrt(variance) * rows.unit:.3g}"
    return None


def _measured_noise(rows: TaskRows) -> tuple[float, int]:
    """Its variance over sigma², and the number of cells that it was measured on."""
    if rows.unit < 1e-2:  # single precision cannot resolve a noise that is a tiny part of the rows
        return 1.0, 0
    if rows.dimension * rows.unit**2 > 10:  # noise is most of every row, labelled or not
        return max(rows.energy.mean() - rows.unit**-2, 0) / rows.dimension, rows.features.size
    n_cells = (rows.n_labeled - 1) * rows.dimension
    explained = rows.labeled_sum @ rows.labeled_sum / max(rows.n_labeled, 1)
    return max(rows.energy[: rows.n_labeled].sum() - explained, 0) / max(n_cells, 1), n_cells
