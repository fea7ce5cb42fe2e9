"""Refusing rows that plainly contradict a given sigma, or a known centre.

"Plainly" is by a wide margin and by more than chance allows, so that a few rows made up by hand still fit.
"""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.paper.rows import ScaledRows, split_by_task
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

_STANDARD_ERRORS = 6.0
_EXACT_FACTOR = 1.01
_SPREAD_FACTOR = 1.25
_LENGTH_FACTOR = 1.5
_CENTRE_DISTANCE = 0.5
_FAR_MIDPOINT = 10.0  # half distances between the classes


def checked_rows(training: TrainingSet, known: KnownParameters) -> list[ScaledRows]:
    tasks = split_by_task(training, known)
    _refuse_contradictions(tasks)
    return _without_inexact_sigma(tasks)


def _refuse_contradictions(tasks: list[ScaledRows]) -> None:
    for number, rows in enumerate(tasks, start=1):
        subject = f"The rows of task {number} of {len(tasks)}"
        if rows.sigma_given and (seen := _wrong_size(rows) or _wrong_means(rows) or _wrong_noise(rows)):
            raise UnsuitableData(
                f"{subject} contradict its sigma of {rows.unit:.3g}: {seen}. A sigma implies class means "
                "that are 2 apart, with their midpoint at 0 unless center_known is false. If some labels are "
                "wrong, give label_noise. Leave sigma out to have the centre, scale and noise estimated."
            )
        if not (rows.sigma_given or rows.centred) and (seen := _wrong_midpoint(rows)):
            raise UnsuitableData(
                f"{subject} contradict center_known: {seen}. Leave it out to have the centre estimated."
            )


def _without_inexact_sigma(tasks: list[ScaledRows]) -> list[ScaledRows]:
    """A sigma that is slightly but measurably off would promise the wrong error: estimate it instead."""
    return [
        replace(rows, sigma_given=False)
        if rows.sigma_given and _is_off(*_measured_noise(rows), _EXACT_FACTOR)
        else rows
        for rows in tasks
    ]


def _is_off(ratio: float, n_cells: int, factor: float) -> bool:
    """Say whether a mean of n squares is further from its expected value than the factor and chance allow."""
    if n_cells <= 0:
        return False
    chance = _STANDARD_ERRORS * np.sqrt(2 / n_cells)
    return not max(1 - chance, 0) / factor**2 <= ratio <= (1 + chance) ** 2 * factor**2


def _wrong_size(rows: ScaledRows) -> str | None:
    seen = rows.total_energy / max(rows.n_free, 1)
    expected = rows.dimension + _signal_energy(rows, seen)
    if _is_off(seen / expected, rows.n_free * rows.dimension, _LENGTH_FACTOR):
        return (
            f"a typical row has length {np.sqrt(min(seen, 1e300)) * rows.unit:.3g}, "
            f"not {np.sqrt(expected) * rows.unit:.3g}"
        )
    return None


def _signal_energy(rows: ScaledRows, seen: float) -> float:
    """Return what the class means add to a squared row. Centring takes any part of it, if a class is rare."""
    full = _corner_length(rows) ** 2 / rows.unit**2
    return float(np.clip(seen - rows.dimension, 0, full)) if rows.centred else full


def _corner_length(rows: ScaledRows) -> float:
    return float(np.linalg.norm(rows.corners[0]))


def _wrong_means(rows: ScaledRows) -> str | None:
    mean_row = rows.features.mean(axis=0, dtype=float)
    distance, _ = _length_range(mean_row, 1 / len(rows), rows.unit)
    if distance > _LENGTH_FACTOR * _corner_length(rows):
        return f"their mean is at least {distance:.3g} away from 0"
    if not rows.label_counts.all():
        return None
    (off_centre, _), (shortest, longest) = _midpoint_and_half_distance(rows)
    if off_centre > _CENTRE_DISTANCE and not (rows.centred or rows.labels_doubted):
        return f"the midpoint of the class means is at least {off_centre:.3g} away from 0"
    if shortest > _LENGTH_FACTOR:
        return f"the class means are at least {2 * shortest:.3g} apart, not 2"
    if longest < 1 / _LENGTH_FACTOR and not rows.labels_doubted:
        return f"the class means are at most {2 * longest:.3g} apart, not 2"
    return None


def _wrong_midpoint(rows: ScaledRows) -> str | None:
    """Measure it against the distance between the classes, which wrong labels can shorten a lot."""
    if not rows.label_counts.all() or rows.labels_doubted:
        return None
    (off_centre, _), (_, longest) = _midpoint_and_half_distance(rows)
    if off_centre > _FAR_MIDPOINT * longest:
        return f"the midpoint of the class means is at least {off_centre:.3g} away from 0"
    return None


def _midpoint_and_half_distance(rows: ScaledRows) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the ranges of the midpoint's length, and of half the distance between two classes."""
    means, counts = _class_sums(rows) / rows.label_counts[:, None], rows.label_counts
    variance, n_axes = np.mean(1 / counts), rows.n_classes - 1
    axes = (rows.corners.T @ means).ravel() / (2 * np.sqrt(n_axes))
    return (
        _length_range(means.mean(axis=0), variance / rows.n_classes, rows.unit),
        _length_range(axes, variance / (2 * n_axes), rows.unit),
    )


def _class_sums(rows: ScaledRows) -> Floats:
    total = rows.features[: rows.n_labeled].sum(axis=0, dtype=float)
    sums: Floats = total / rows.n_classes + rows.corners @ rows.labeled_sum / 2
    return sums


def _length_range(noisy: Floats, variance: float, unit: float) -> tuple[float, float]:
    """Return the lengths that a vector may have, in the caller's units, under this noise in each cell."""
    # The length of a Gaussian vector is within a few deviations of its root mean square, in any dimension.
    length, chance = np.linalg.norm(noisy), _STANDARD_ERRORS * np.sqrt(variance)
    squares = np.maximum([length - chance, length + chance], 0) ** 2 - variance * len(noisy)
    shortest, longest = np.sqrt(np.maximum(squares, 0)) * unit
    return shortest, longest


def _wrong_noise(rows: ScaledRows) -> str | None:
    variance, n_cells = _measured_noise(rows)
    if _is_off(variance, n_cells, _SPREAD_FACTOR):
        return f"their noise has a standard deviation of {np.sqrt(variance) * rows.unit:.3g}"
    return None


def _measured_noise(rows: ScaledRows) -> tuple[float, int]:
    """Return the noise's variance over sigma², and the number of cells that it was measured on."""
    if rows.unit < 1e-2:  # single precision cannot resolve a noise that is a tiny part of the rows
        return 1.0, 0
    if rows.dimension * rows.unit**2 > 10:  # noise is most of every row, labelled or not
        seen = rows.total_energy / max(rows.n_free, 1)
        return max(seen - _signal_energy(rows, seen), 0) / rows.dimension, rows.n_free * rows.dimension
    if rows.labels_doubted:  # the spread within a label is then more than noise
        return 1.0, 0
    present = rows.label_counts > 0
    n_cells = (rows.n_labeled - present.sum()) * rows.dimension
    explained = np.sum(_class_sums(rows)[present] ** 2 / rows.label_counts[present, None])
    return max(rows.energy[: rows.n_labeled].sum() - explained, 0) / max(n_cells, 1), n_cells
