"""Repeated rows, rounded values and categories look like tight clusters with empty valleys between them.

These undo all three.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.unsupervised.geometry import distinct_rows, known_moments, squared_distances

BLUR = 0.6  # in steps: two columns that always agree then leave no valley, and many still do
LEAST_CATEGORICAL = 3
RARE = 0.05
SPACING_ROWS = 30
MOST_CODES = 5


@dataclass(frozen=True)
class Categories:
    """The columns that hold a category's level, or yes and no."""

    steps: Floats  # (D,) the distance between two categories; 0 in any other column
    count: int  # of the caller's columns that these stand for

    @property
    def blur(self) -> Floats:
        """(D,): the deviation of the noise that fills the gaps between categories."""
        return BLUR * self.steps

    def least_variances(self, rows: Floats) -> Floats:
        """(D,), for a mixture. Beside measurements, a component must gain nothing by holding one category."""
        if self.steps.any() and not np.ptp(rows, axis=0)[self.steps == 0].any():
            return np.square(self.blur) / 10
        return np.square(self.blur)

    def drawn_together(self, rows: Floats) -> Floats:
        """Return the rows with categories no further apart than neighbouring rows are in the other columns.

        A method that follows chains of neighbours would otherwise never cross from one category to another.
        """
        if not self.steps.any() or not np.ptp(measured := rows[:, self.steps == 0], axis=0).any():
            return rows
        measured = measured - measured.mean(axis=0)
        squares = squared_distances(measured[:SPACING_ROWS], measured)
        squares[squares <= 1e-12 * squares.max()] = np.inf
        spacing = np.sqrt(np.median(squares.min(axis=1)))
        return np.asarray(rows * spacing / np.maximum(self.steps, spacing))

    def telling_columns(self, rows: Floats) -> Bools:
        """Leave out what could add nothing but its blur: rare levels, and too few categories."""
        used = self.steps == 0
        if self.count >= LEAST_CATEGORICAL:
            used[~used] = known_moments(rows[:, ~used] / self.steps[~used])[1] >= RARE / 2
        has_variance = (np.fmax.reduce(rows) > np.fmin.reduce(rows))[used].any()
        return used if has_variance else np.ones(len(used), bool)


def independent_rows(rows: Floats, *, categorical: bool = False) -> Ints:
    """Indices of the rows that count as separate evidence. A row is repeated as often as chance explains."""
    first, copies = distinct_rows(rows)
    if len(first) == len(rows):
        return np.arange(len(rows))
    copies //= np.gcd.reduce(copies)  # a table pasted several times is one table
    if categorical:  # where columns agree, their commonest combinations are bound to repeat
        return np.repeat(first, copies)
    chance = np.full(len(first), float(copies.sum()))  # copies expected if the columns were independent
    for column in rows[first].T:
        values, value_of_row = np.unique(column, return_inverse=True)
        chance *= np.bincount(value_of_row, weights=copies)[value_of_row] / copies.sum()
        if chance.max() <= 1 or (len(values) > max(len(first) / 2, 20) and not _evenly_spaced(values)):
            return first
    return np.repeat(first, np.clip(np.round(chance).astype(int), 1, copies))


def _evenly_spaced(values: Floats) -> bool:
    """Say whether sorted distinct values are mostly consecutive steps of a scale, as rounding leaves them."""
    gaps = np.diff(values)
    return bool(np.median(gaps) < 1.01 * gaps.min())


def rounding_steps(rows: Floats) -> Floats:
    """(N, D) -> (D,): the median gap between a column's distinct values, or 0 if none is repeated.

    A few values may be the codes of a category, such as 1, 2 and 9, so among them it is the widest gap.
    """
    steps = np.zeros(rows.shape[1])
    gaps = np.diff(np.sort(rows.T, axis=1), axis=1)
    for column in np.flatnonzero((gaps == 0).any(axis=1) & (gaps > 0).any(axis=1)):
        own = gaps[column][gaps[column] > 0]
        steps[column] = own.max() if len(own) < MOST_CODES else np.median(own)
    return steps
