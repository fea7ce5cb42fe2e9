"""How far each task is from the phase transition."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.theory.groups import informants
from mtbayes.theory.overlaps import solve_overlaps
from mtbayes.theory.problem import Problem
from mtbayes.theory.stacked import batch_last

_LEAST_FACTOR = 1e-13  # of the one at which message passing starts; the rarest class allowed needs 1e-11
_LARGEST_PROBE = 1e100  # beyond this snr or alpha the solver would overflow, so none is searched for
_TOLERANCE = 1e-7
_PROBES_ENTRIES, _MAX_PROBES = 4000, 31


@dataclass(frozen=True)
class Threshold:
    informants: Bools  # (B, T, T), [t, s] where the rows of s tell something about t
    labeled: Bools  # (B, T), whether any of those rows has a label
    seeded: Bools  # (B, T), whether they are learnt from at any snr, as they are with a label
    eigenvalue: Floats  # (B, T), the top one of R on those tasks: otherwise, message passing starts above 1


def phase_threshold(problem: Problem) -> Threshold:
    """R_ts = sqrt(alpha_t alpha_s) k_t k_s M_ts². It grows with alpha, and with the square of snr."""
    reach = informants(batch_last(problem.alpha), batch_last(problem.correlation)).transpose(2, 0, 1)
    weight = np.sqrt(problem.growth_rate) * problem.snr
    values, vectors = np.linalg.eigh(weight[:, :, None] * problem.correlation**2 * weight[:, None, :])
    # R is block diagonal, so an eigenvector lies in one group. Groups with equal eigenvalues may share
    # vectors, but each then holds 1 / T of one at least.
    belongs = reach @ vectors**2 > 0.5 / problem.n_tasks
    eigenvalue = (values[:, None, :] * belongs).max(axis=2).clip(0)
    labeled, seeded = (
        np.logical_or.reduce(reach & marked[:, None, :], axis=2)
        for marked in (problem.eta > 0, problem.seeds)
    )
    return Threshold(reach, labeled, seeded, eigenvalue)


def message_passing_factor(threshold: Threshold, parameter: Literal["snr", "alpha"]) -> Floats:
    """Return (B, T) factors on a group's snr or alpha above which message passing learns. They may be inf."""
    with np.errstate(divide="ignore", over="ignore"):
        factor = np.where(threshold.seeded, 0, 1 / threshold.eigenvalue)
    return np.sqrt(factor) if parameter == "snr" else factor


def feasible_factor(problem: Problem, threshold: Threshold, parameter: Literal["snr", "alpha"]) -> Floats:
    """Return the (T,) factors above which any method learns, for a batch of one.

    In the paper's model they are those of message passing. A hard phase lies below, and is searched for.
    """
    reach, [factor] = threshold.informants[0], message_passing_factor(threshold, parameter)
    has_rows = problem.alpha[0] > 0
    in_range = (factor > 0) & (factor < _LARGEST_PROBE / max(getattr(problem, parameter).max(), 1))
    sought = has_rows & (reach & problem.extended).any(axis=1) & in_range
    if not sought.any():
        return np.asarray(factor)
    # Groups do not affect each other, so all are searched together, each at several factors a round.
    n_probes = int(np.clip(_PROBES_ENTRIES // problem.n_tasks**3, 1, _MAX_PROBES))
    fractions = np.arange(1, n_probes + 1)[:, None] / (n_probes + 1)
    known = np.where(sought, factor[reach.argmax(axis=1)], 1)  # one value for a group, to the last digit
    top, width = np.zeros(problem.n_tasks), -np.log(_LEAST_FACTOR)
    while width > _TOLERANCE:
        probes = problem.repeated(n_probes)
        getattr(probes, parameter)[:] *= known * np.exp(top - width * fractions)
        top -= width * solve_overlaps(probes).feasible.sum(axis=0) / (n_probes + 1) * sought
        width /= n_probes + 1
    own = np.where(sought, known * np.exp(top), factor)
    borrowed = np.where(reach, own, np.inf).min(axis=1)  # by a task with no rows, from its first group
    return np.where(has_rows, own, borrowed)
