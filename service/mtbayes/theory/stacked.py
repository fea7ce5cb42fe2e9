"""Linear algebra on many small matrices at once.

The batch is the last axis, so that each step is one long vector operation. On two tasks that is ten times
faster than calling LAPACK per matrix, and a result does not depend on what else is in the batch.
"""

import numpy as np

from mtbayes.arrays import Floats

_TINY = 1e-100


def batch_last(values: Floats) -> Floats:
    return np.ascontiguousarray(values.transpose(*range(1, values.ndim), 0))


def solve_shifted(matrix: Floats, right: Floats, shift: float = 1.0) -> Floats:
    """x with (shift I - matrix) x = right, for a non-negative (T, T, B) matrix and (T, B) vectors.

    Gauss-Jordan elimination; such a system needs no pivoting.
    """
    system = np.concatenate([matrix, right[:, None]], axis=1)
    for task in range(len(matrix)):
        row = system[task, task + 1 :] / (shift - system[task, task])
        system[:, task + 1 :] += system[:, task, None] * row
        system[task, task + 1 :] = row
    return system[:, -1]


def limited_step(jacobian: Floats, residual: Floats, limit: Floats) -> Floats:
    """Solve (I - J) x = residual as `solve_shifted` does, but keep each |x_t| within its limit.

    Where J is too large to give a stable solution, x_t goes to its limit on the side of the residual.
    """
    system = np.concatenate([jacobian, residual[:, None]], axis=1)
    for task in range(len(jacobian)):
        pivot, least = 1 - system[task, task], abs(system[task, -1]) / limit[task] + _TINY
        row = system[task, task + 1 :] / np.maximum(pivot, least)
        row[:-1] *= pivot > least  # at its limit, x_t no longer responds to the other tasks
        system[:, task + 1 :] += system[:, task, None] * row
        system[task, task + 1 :] = row
    step: Floats = system[:, -1] / np.maximum((abs(system[:, -1]) / limit).max(axis=0), 1)
    return step


def condition(prior: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """S = M (I + diag(d) M)^-1 and the diagonal of M - S, for M (T, T, B) and d (T, B).

    Observing one task at a time never inverts M, which may be singular, and builds M - S from positive
    terms, which do not cancel when there is little data.
    """
    posterior, explained = prior, np.zeros(precision.shape)
    for task, weight in enumerate(precision):
        column = posterior[task]
        gain = column * (weight / (1 + weight * abs(column[task])))
        explained += gain * column
        posterior = posterior - gain[:, None] * column
    return posterior, explained


def log_determinant_terms(prior: Floats, precision: Floats) -> Floats:
    """Return (T, B) terms that add up to log det(I + diag(d) M), over any group of linked tasks."""
    terms = np.empty(precision.shape)
    for task, weight in enumerate(precision):
        column = prior[0]
        terms[task] = np.log1p(weight * abs(column[0]))
        prior = prior[1:, 1:] - column[1:, None] * column[1:] * (weight / (1 + weight * abs(column[0])))
    return terms
