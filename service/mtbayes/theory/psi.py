"""psi(g) = E tanh(g + sqrt(g) Z): how well a label is recovered from a score whose overlap is g."""

from functools import cache

import numpy as np

from mtbayes.arrays import Floats

_CELLS = 4096


def psi_by_quadrature(overlap: Floats) -> tuple[Floats, Floats]:
    """psi = E tanh²(h) and psi' = E sech⁴(h) with h = g + sqrt(g) Z, to rounding error."""
    z = np.linspace(-12, 12, 601)
    weights = np.exp(-(z**2) / 2)
    weights /= weights.sum()
    tanh_squared = np.tanh(overlap[:, None] + np.sqrt(overlap)[:, None] * z) ** 2
    return tanh_squared @ weights, (1 - tanh_squared) ** 2 @ weights


@cache
def _polynomials() -> Floats:
    """(5, 2, cells + 1): psi and its derivative in x = g / (1 + g), per cell, highest power first.

    The ratio psi / x is interpolated rather than psi, so that the error stays relative as g goes to 0,
    which is what decides the phase transition.
    """
    x = np.arange(1, _CELLS) / _CELLS
    value, slope = psi_by_quadrature(x / (1 - x))
    ratio = np.r_[1, value / x, 1]
    ratio_slope = np.r_[0, (slope / (1 - x) ** 2 - value / x) / x, -1] / _CELLS
    rise, left, right = np.diff(ratio), ratio_slope[:-1], ratio_slope[1:]
    hermite = np.array([left + right - 2 * rise, 3 * rise - 2 * left - right, left, ratio[:-1]])

    table = np.zeros((5, 2, _CELLS + 1))
    table[:4, 0, :-1] += hermite / _CELLS  # times x = (cell + offset) / cells
    table[1:, 0, :-1] += hermite * np.arange(_CELLS) / _CELLS
    table[4, 0, -1] = 1
    table[1:, 1] = table[:4, 0] * np.arange(4, 0, -1)[:, None] * _CELLS
    return table


def psi(overlap: Floats) -> tuple[Floats, Floats]:
    """psi and its derivative, for overlaps >= 0 of any shape, to about 1e-13."""
    rest = 1 / (1 + overlap)
    position = overlap * rest * _CELLS
    cell = position.astype(np.intp)
    offset = position - cell
    both, *lower_powers = _polynomials().take(cell, axis=2)
    for coefficient in lower_powers:
        both *= offset
        both += coefficient
    return both[0], both[1] * rest * rest
