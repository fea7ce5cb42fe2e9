"""Which tasks share what they learn, and which of those groups can learn at all.

Arrays have the batch last: (T, B) and (T, T, B).
"""

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.theory.stacked import solve_shifted

# An eigenvalue that exceeds 1 by rounding alone is at the threshold, not above it.
_THRESHOLD = 1 + 1e-14


def informants(alpha: Floats, correlation: Floats) -> Bools:
    """[t, s] is true where the rows of task s tell something about task t. A task with no rows links none."""
    reach: Bools = (correlation != 0) & (alpha > 0)
    if not reach.all():
        for middle in range(len(reach)):
            reach |= reach[:, middle, None] & reach[middle]
    return reach


def in_group(reach: Bools, marked: Bools) -> Bools:
    """Return, for each task, whether any of its informants is marked."""
    found: Bools = np.logical_or.reduce(reach & marked, axis=1)
    return found


def starts_to_learn(reach: Bools, seeded: Bools, growth_rate: Floats, signal: Floats) -> Bools:
    """Message passing learns in a group that is seeded, or else if the top eigenvalue of its R exceeds 1.

    R_ts = M_ts² growth_rate_s is the Jacobian of the fixed-point map at q = 0.
    """
    if seeded.all() and growth_rate.all():
        return seeded
    # Perron-Frobenius: (I - R) x = 1 has a positive solution just where the top eigenvalue is below 1.
    with np.errstate(all="ignore"):
        growth = signal * signal * (growth_rate * ~seeded)
        decays = solve_shifted(growth, np.ones(seeded.shape), _THRESHOLD) > 0
    return seeded | in_group(reach, ~seeded & ~decays)
