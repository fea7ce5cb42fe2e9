"""How far each task is from the phase transition."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.theory.groups import informants
from mtbayes.theory.problem import Problem
from mtbayes.theory.stacked import batch_last


@dataclass(frozen=True)
class Threshold:
    informants: Bools  # (B, T, T), [t, s] where the rows of s tell something about t
    labeled: Bools  # (B, T), whether any of those rows has a label
    eigenvalue: Floats  # (B, T), the top one of R on those tasks: with no label, learning starts above 1


def phase_threshold(problem: Problem) -> Threshold:
    """R_ts = sqrt(alpha_t alpha_s) M_ts². It grows with alpha, and with the square of snr."""
    reach = informants(batch_last(problem.alpha), batch_last(problem.correlation)).transpose(2, 0, 1)
    weight = np.sqrt(problem.alpha) * problem.snr
    values, vectors = np.linalg.eigh(weight[:, :, None] * problem.correlation**2 * weight[:, None, :])
    # R is block diagonal, so an eigenvector lies in one group. Groups with equal eigenvalues may share
    # vectors, but each then holds 1 / T of one at least.
    belongs = reach @ vectors**2 > 0.5 / problem.n_tasks
    eigenvalue = (values[:, None, :] * belongs).max(axis=2).clip(0)
    return Threshold(reach, np.logical_or.reduce(reach & (problem.eta[:, None, :] > 0), axis=2), eigenvalue)
