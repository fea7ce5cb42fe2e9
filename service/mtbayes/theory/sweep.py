"""The Bayes risk over a grid of one or two parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.errors import InvalidInput
from mtbayes.progress import checkpoint
from mtbayes.theory.correlation import EIGENVALUE_TOLERANCE
from mtbayes.theory.overlaps import solve_overlaps
from mtbayes.theory.problem import MAX_ALPHA, MAX_CLASSES, MAX_SNR, MIN_SHARE, Problem, useless_noise
from mtbayes.theory.risk import both_risks
from mtbayes.theory.threshold import phase_threshold

Parameter = Literal[
    "snr",
    "sigma",
    "alpha",
    "eta",
    "correlation",
    "labeled",
    "unlabeled",
    "positive_share",
    "label_noise",
    "n_classes",
]

EXTENSIONS = ("positive_share", "label_noise", "n_classes")
COUNTS = ("labeled", "unlabeled")
# Pairs that are both free to move on one task. Any other two of the same family fight over one quantity.
_INDEPENDENT = ({"alpha", "eta"}, set(COUNTS))
_FAMILIES = ({"snr", "sigma"}, {"alpha", "eta", *COUNTS}, {"correlation"}, *({name} for name in EXTENSIONS))
_RANGES = {
    "snr": (math.ulp(0), MAX_SNR),
    "sigma": (math.ulp(0), MAX_SNR),  # once turned into an snr
    "eta": (0, 1),
    "correlation": (-1, 1),
    "positive_share": (MIN_SHARE, 1 - MIN_SHARE),
    "n_classes": (2, MAX_CLASSES),
}
_BLOCK_ENTRIES = 200_000


@dataclass(frozen=True)
class Axis:
    parameter: Parameter
    tasks: Bools  # (T,)
    values: Floats  # counts are in units of alpha

    @property
    def entries(self) -> Bools:
        """What it sets: (T,) tasks, or the (T, T) pairs among them, or those of a lone task with others."""
        if self.parameter != "correlation":
            return self.tasks
        combine = np.logical_or if self.tasks.sum() == 1 else np.logical_and
        pairs: Bools = combine.outer(self.tasks, self.tasks) & ~np.eye(len(self.tasks), dtype=bool)
        return pairs


def sweep_risk(base: Problem, axes: Sequence[Axis]) -> Floats:
    """Return the Bayes risk and that of message passing, (2, T, cells), row-major. An invalid cell is NaN."""
    return _over_grid(base, axes, 2, lambda problem: both_risks(solve_overlaps(problem), problem))


def sweep_eigenvalue(base: Problem, axes: Sequence[Axis]) -> Floats:
    """Return (T, cells). Message passing starts to learn where this is 1; it is NaN where it always does."""

    def eigenvalue(problem: Problem) -> Floats:
        threshold = phase_threshold(problem)
        return np.where(threshold.seeded, np.nan, threshold.eigenvalue)[None]

    eigenvalues: Floats = _over_grid(base, axes, 1, eigenvalue)[0]
    return eigenvalues


def _over_grid(
    base: Problem, axes: Sequence[Axis], n_measures: int, measure: Callable[[Problem], Floats]
) -> Floats:
    _refuse_overlap(axes)
    shape = [len(axis.values) for axis in axes]
    n_cells, size = math.prod(shape), max(_BLOCK_ENTRIES // base.n_tasks**2, 32)
    grid = np.full((n_measures, base.n_tasks, n_cells), np.nan)
    for start in range(0, n_cells, size):
        checkpoint(start / n_cells)
        cells = np.arange(start, min(start + size, n_cells))
        steps = np.unravel_index(cells, shape)
        problem, valid = _cells(base, axes, [axis.values[at] for axis, at in zip(axes, steps, strict=True)])
        if valid.all():
            grid[..., start : start + size] = measure(problem).mT
        elif valid.any():
            grid[..., cells[valid]] = measure(problem[valid]).mT
    return grid


def _refuse_overlap(axes: Sequence[Axis]) -> None:
    pair = {axis.parameter for axis in axes}
    related = len(axes) == 2 and pair not in _INDEPENDENT and any(pair <= family for family in _FAMILIES)
    if related and (axes[0].entries & axes[1].entries).any():
        raise InvalidInput(
            "axes: both set the same quantity of one task. Give them different tasks or parameters."
        )


def _cells(base: Problem, axes: Sequence[Axis], values: list[Floats]) -> tuple[Problem, Bools]:
    """Return the problem in each cell, and whether it is valid."""
    problem = base.repeated(len(values[0]))
    counts = {"labeled": problem.alpha * problem.eta, "unlabeled": problem.alpha * (1 - problem.eta)}
    parts = vars(problem) | counts | {"sigma": problem.snr}

    valid, recounted = np.ones(len(problem), bool), np.zeros(base.n_tasks, bool)
    for axis, column in zip(axes, values, strict=True):
        if axis.parameter == "sigma":
            column = np.where(column > 0, np.maximum(column, 1 / MAX_SNR) ** -2.0, 0)
        lowest, highest = _RANGES.get(axis.parameter, (0, MAX_ALPHA))
        valid &= (lowest <= column) & (column <= highest)
        parts[axis.parameter][:, axis.entries] = column.clip(lowest, highest)[:, None]
        recounted |= axis.tasks & (axis.parameter in COUNTS)
    if recounted.any():
        problem.alpha[:, recounted] = rows = (counts["labeled"] + counts["unlabeled"])[:, recounted]
        problem.eta[:, recounted] = counts["labeled"][:, recounted] / np.where(rows > 0, rows, 1)
    if base.n_tasks > 2 and any(axis.parameter == "correlation" for axis in axes):
        valid &= np.linalg.eigvalsh(problem.correlation)[:, 0] >= -EIGENVALUE_TOLERANCE
    if any(axis.parameter in EXTENSIONS for axis in axes):
        valid &= (problem.label_noise < useless_noise(problem.n_classes)).all(axis=1)
        valid &= ((problem.n_classes == 2) | (problem.positive_share == 0.5)).all(axis=1)
    return problem, valid
