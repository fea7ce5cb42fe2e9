"""The lasso for many rows at once, by FISTA: minimise |x - c A|² / 2 + sum(penalty |c|) over each row's c."""

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Bools, Floats


def lasso_codes(
    rows: Floats, atoms: Floats, penalty: Floats, start: Floats, iterations: int, known: Bools | None = None
) -> Floats:
    """(N, D) rows and (K, D) atoms -> (N, K) codes. Only the (N, D) `known` cells count, or all.

    `penalty` broadcasts against the codes.
    """
    step = 1 / float(np.linalg.norm(atoms, 2)) ** 2
    stepped_atoms, threshold = step * atoms.T, step * penalty
    floor = -threshold
    codes, ahead = start, start.copy()
    for iteration in range(iterations):
        progress.checkpoint()
        residuals = rows - ahead @ atoms
        if known is not None:
            residuals *= known
        ahead += residuals @ stepped_atoms
        shrunk = ahead - np.minimum(np.maximum(ahead, floor), threshold)
        np.subtract(shrunk, codes, out=ahead)
        ahead *= iteration / (iteration + 3)  # Nesterov's momentum
        ahead += shrunk
        codes = shrunk
    return codes
