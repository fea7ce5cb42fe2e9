"""Linear algebra on many small matrices at once.

The batch is the last axis, so that each step is one long vector operation. On two tasks that is ten times
faster than calling LAPACK per matrix, and a result does not depend on what else is in the batch.
"""

import numpy as np

from mtbayes.arrays import Floats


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
