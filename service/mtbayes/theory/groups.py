"""Which tasks share what they learn, and which of those groups can learn at all.

Arrays have the batch last: (T, B) and (T, T, B).
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.theory.stacked import solve_shifted

# An eigenvalue that exceeds 1 by rounding alone is at the threshold, not above it.
_THRESHOLD = 1 + 1e-14


@dataclass(frozen=True)
class Feasibility:
    feasible: Bools
    up_to_label_swap: Bools


def informants(alpha: Floats, correlation: Floats) -> Bools:
    """[t, s] is true where the rows of task s tell something about task t. A task with no rows links none."""
    reach: Bools = (correlation != 0) & (alpha > 0)
    if not reach.all():
        for middle in range(len(reach)):
            reach |= reach[:, middle, None] & reach[middle]
    return reach


def feasibility(alpha: Floats, eta: Floats, correlation: Floats, signal: Floats) -> Feasibility:
    """A group learns if it has a label, or else if the top eigenvalue of its R exceeds 1."""
    reach = informants(alpha, correlation)
    labeled: Bools = np.logical_or.reduce(reach & (eta > 0), axis=1)
    if labeled.all() and alpha.all():
        return Feasibility(labeled, ~labeled)
    # Perron-Frobenius: (I - R) x = 1 has a positive solution just where the top eigenvalue is below 1.
    with np.errstate(all="ignore"):
        growth = signal * signal * (alpha * ~labeled)  # M_ts² alpha_s, which has the eigenvalues of R
        decays = solve_shifted(growth, np.ones(alpha.shape), _THRESHOLD) > 0
    up_to_label_swap: Bools = np.logical_or.reduce(reach & ~labeled & ~decays, axis=1)
    return Feasibility(labeled | up_to_label_swap, up_to_label_swap)
