"""Repeated rows and rounded values look like tight clusters with empty valleys. These undo both."""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.geometry import distinct_rows


def independent_rows(rows: Floats) -> Ints:
    """Indices of the rows that count as separate evidence. A row is repeated as often as chance explains."""
    first, copies = distinct_rows(rows)
    if len(first) == len(rows):
        return np.arange(len(rows))
    copies //= np.gcd.reduce(copies)  # a table pasted several times is one table
    chance = np.full(len(first), float(copies.sum()))  # copies expected if the columns were independent
    for column in rows[first].T:
        values, value_of_row = np.unique(column, return_inverse=True)
        chance *= np.bincount(value_of_row, weights=copies)[value_of_row] / copies.sum()
        if chance.max() <= 1 or (len(values) > max(len(first) / 2, 20) and not _evenly_spaced(values)):
            return first
    return np.repeat(first, np.clip(np.round(chance).astype(int), 1, copies))


def _evenly_spaced(values: Floats) -> bool:
    """Whether sorted distinct values are mostly consecutive steps of a scale, as rounding leaves them."""
    gaps = np.diff(values)
    return bool(np.median(gaps) < 1.01 * gaps.min())


def rounding_steps(rows: Floats) -> Floats:
    """(N, D) -> (D,): the median gap between a column's distinct values, or 0 if none is repeated."""
    steps = np.zeros(rows.shape[1])
    gaps = np.diff(np.sort(rows.T, axis=1), axis=1)
    for column in np.flatnonzero((gaps == 0).any(axis=1) & (gaps > 0).any(axis=1)):
        steps[column] = np.median(gaps[column][gaps[column] > 0])
    return steps
