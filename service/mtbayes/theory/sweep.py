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
from mtbayes.theory.problem import MAX_ALPHA, MAX_SNR, Problem
from mtbayes.theory.risk import risk_at
from mtbayes.theory.threshold import phase_threshold

Parameter = Literal["snr", "sigma", "alpha", "eta", "correlation", "labeled", "unlabeled"]

COUNTS = ("labeled", "unlabeled")
# Pairs that are both free to move on one task. Any other two of the same family fight over one quantity.
_INDEPENDENT = ({"alpha", "eta"}, set(COUNTS))
_FAMILIES = ({"snr", "sigma"}, {"alpha", "eta", *COUNTS}, {"correlation"})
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
    """(T, cells), row-major. A cell that is no valid problem is NaN."""
    return _over_grid(base, axes, lambda problem: risk_at(solve_overlaps(problem).q_u))


def sweep_eigenvalue(base: Problem, axes: Sequence[Axis]) -> Floats:
    """Likewise. The phase boundary is where this is 1; with labels there is none, and it is NaN."""

    def eigenvalue(problem: Problem) -> Floats:
        threshold = phase_threshold(problem)
        return np.where(threshold.labeled, np.nan, threshold.eigenvalue)

    return _over_grid(base, axes, eigenvalue)


def _over_grid(base: Problem, axes: Sequence[Axis], measure: Callable[[Problem], Floats]) -> Floats:
    _refuse_overlap(axes)
    shape = [len(axis.values) for axis in axes]
    n_cells, size = math.prod(shape), max(_BLOCK_ENTRIES // base.n_tasks**2, 32)
    grid = np.full((base.n_tasks, n_cells), np.nan)
    for start in range(0, n_cells, size):
        checkpoint(start / n_cells)
        cells = np.arange(start, min(start + size, n_cells))
        steps = np.unravel_index(cells, shape)
        problem, valid = _cells(base, axes, [axis.values[at] for axis, at in zip(axes, steps, strict=True)])
        if valid.all():
            grid[:, start : start + size] = measure(problem).T
        else:
            grid[:, cells[valid]] = measure(problem[valid]).T
    return grid


def _refuse_overlap(axes: Sequence[Axis]) -> None:
    pair = {axis.parameter for axis in axes}
    related = len(axes) == 2 and pair not in _INDEPENDENT and any(pair <= family for family in _FAMILIES)
    if related and (axes[0].entries & axes[1].entries).any():
        raise InvalidInput(
            "axes: both set the same quantity of one task. Give them different tasks or parameters."
        )


def _cells(base: Problem, axes: Sequence[Axis], values: list[Floats]) -> tuple[Problem, Bools]:
    """The problem in each cell, and whether it is valid."""
    n_cells = len(values[0])
    snr, alpha, eta, correlation = (np.repeat(part, n_cells, axis=0) for part in vars(base).values())
    counts = {"labeled": alpha * eta, "unlabeled": alpha * (1 - eta)}
    parts = {"snr": snr, "sigma": snr, "alpha": alpha, "eta": eta, "correlation": correlation, **counts}
    lowest = {"correlation": -1.0, "snr": math.ulp(0), "sigma": math.ulp(0)}
    highest = {"correlation": 1.0, "eta": 1.0, "snr": MAX_SNR, "sigma": MAX_SNR}

    valid, recounted = np.ones(n_cells, bool), np.zeros(base.n_tasks, bool)
    for axis, column in zip(axes, values, strict=True):
        if axis.parameter == "sigma":
            column = np.where(column > 0, np.maximum(column, 1 / MAX_SNR) ** -2.0, 0)
        valid &= (lowest.get(axis.parameter, 0) <= column) & (
            column <= highest.get(axis.parameter, MAX_ALPHA)
        )
        parts[axis.parameter][:, axis.entries] = column[:, None]
        recounted |= axis.tasks & (axis.parameter in COUNTS)
    if recounted.any():
        alpha[:, recounted] = rows = (counts["labeled"] + counts["unlabeled"])[:, recounted]
        eta[:, recounted] = counts["labeled"][:, recounted] / np.where(rows > 0, rows, 1)
    if base.n_tasks > 2 and any(axis.parameter == "correlation" for axis in axes):
        valid &= np.linalg.eigvalsh(correlation)[:, 0] >= -EIGENVALUE_TOLERANCE
    return Problem(snr, alpha, eta, correlation), valid
