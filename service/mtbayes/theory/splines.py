"""Quintic B-splines with knots at 0, 1, 2..., evaluated on many curves at once.

SciPy's splines evaluate every curve at every point, where the solver needs each curve at a point of its own.
"""

from math import comb, factorial

import numpy as np

from mtbayes.arrays import Floats, Ints

ORDER = 6  # the number of coefficients that shape one cell
_DEGREE = ORDER - 1
# [power, i]: the polynomial that multiplies a cell's i-th coefficient, highest power first.
_BASIS = np.array(
    [
        [
            comb(_DEGREE, power)
            * sum((-1) ** (k - i) * comb(ORDER, k - i) * (_DEGREE - k) ** power for k in range(i, ORDER))
            for i in range(ORDER)
        ]
        for power in range(ORDER)
    ]
) / factorial(_DEGREE)


def basis_at(position: Floats) -> tuple[Ints, Floats]:
    """Return which coefficients count at each position, and their weights. Both are (..., ORDER)."""
    cell = position.astype(np.intp)
    offset = (position - cell).ravel()
    weights = _BASIS[0, :, None] * offset
    for row in _BASIS[1:-1]:
        weights += row[:, None]
        weights *= offset
    weights += _BASIS[-1, :, None]
    return cell[..., None] + np.arange(ORDER), weights.T.reshape(*position.shape, ORDER)


def least_squares(position: Floats) -> Floats:
    """Return the matrix that turns a curve's values at these positions into its coefficients."""
    columns, weights = basis_at(position)
    design = np.zeros((len(position), columns.max() + 1))
    np.put_along_axis(design, columns, weights, axis=1)
    return np.linalg.solve(design.T @ design, design.T)


def evaluate(coefficients: Floats, starts: Ints, position: Floats) -> tuple[Floats, Floats]:
    """Return the value and slope of curves whose coefficients begin at `starts` in one flat array."""
    cell = position.astype(np.intp)
    offset = (position - cell).ravel()
    nearby = coefficients.take((starts + cell).ravel() + np.arange(ORDER)[:, None])
    value, *lower_powers = np.einsum("pi,in->pn", _BASIS, nearby)
    slope = np.zeros(len(offset))
    for coefficient in lower_powers:
        slope *= offset
        slope += value
        value *= offset
        value += coefficient
    return value.reshape(position.shape), slope.reshape(position.shape)
