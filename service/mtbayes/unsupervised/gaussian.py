"""One Gaussian over the columns, which says what a row's missing cells are likely to hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats
from mtbayes.unsupervised.geometry import known_moments, principal_axes, squared_norms

MAX_AXES = 100
TRAINING_CELLS = 500_000
ROUNDS = 6  # of drawing the training rows' own missing cells, and fitting again
MAX_STEPS, TOLERANCE = 60, 1e-3
FARTHEST = 8  # deviations: no slope is trusted beyond that, where a rare column's one spike may lie
BLOCK_CELLS = 2**15


@dataclass(frozen=True)
class Gaussian:
    """(x - mean) / spread has the covariance axes.T @ diag(variances) @ axes + noise * I."""

    mean: Floats  # (D,)
    spread: Floats  # (D,), 0 in a constant column
    axes: Floats  # (A, D) orthonormal
    variances: Floats  # (A,)
    noise: float
    lower: Floats  # (D,): 0 in a column that was never negative, or else -inf

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        """Fit (N, D) rows, in which NaN is a missing cell, by stochastic expectation-maximisation."""
        (mean, variances), rng = known_moments(rows), np.random.default_rng(0)
        spread, lower = np.sqrt(variances), np.where(np.fmin.reduce(rows) < 0, -np.inf, 0)
        model = cls(mean, spread, np.empty((0, len(mean))), np.empty(0), 1.0, lower)
        rows = rows[:: -(-len(rows) // max(200, TRAINING_CELLS // len(mean)))].astype(float)
        for _ in range(ROUNDS if np.isnan(rows).any() else 1):
            standard = model._in_deviations(model.drawn(rows, rng) - mean)
            variances, axes = principal_axes(standard, MAX_AXES)
            left_over = (squared_norms(standard).mean() - variances.sum()) / max(len(mean) - len(axes), 1)
            # The fewer rows there are for each column, the less their covariance is believed.
            shrinkage = 0.1 * len(mean) / (len(mean) + len(rows))
            model = cls(mean, spread, axes, variances, float(max(left_over, 0) + shrinkage), lower)
        return model

    def filled(self, rows: Floats) -> Floats:
        """Return the rows with each NaN replaced by the best guess. With none, it is `rows` itself."""
        if not (missing := np.isnan(rows)).any():
            return rows
        return np.where(missing, self.bounded(self.conditional_means(rows)), rows)

    def bounded(self, guesses: Floats) -> Floats:
        return np.maximum(guesses, self.lower)

    def conditional_means(self, rows: Floats, around: Floats | None = None) -> Floats:
        """Replace each NaN by its expectation, given the rest of its row. `around` has each row's mean."""
        missing = np.isnan(rows)
        filled, holed = rows.astype(float), np.flatnonzero(missing.any(axis=1))
        step = max(16, BLOCK_CELLS // rows.shape[1])
        for start in range(0, len(holed), step):
            block = holed[start : start + step]
            centre = self.mean if around is None else around[block]
            deviations = self._likeliest(self._in_deviations(rows[block] - centre).clip(-FARTHEST, FARTHEST))
            filled[block] = np.where(missing[block], centre + deviations * self.spread, rows[block])
        return filled

    def drawn(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Return the rows with each NaN replaced by a random draw, given the rest of its row."""
        if not np.isnan(rows).any():
            return rows
        # A free draw, moved as its known cells must move to match the row's, is a conditional draw.
        free = rng.standard_normal((len(rows), len(self.axes))) * np.sqrt(self.variances) @ self.axes
        free += np.sqrt(self.noise) * rng.standard_normal(rows.shape)
        return self.conditional_means(rows, around=self.mean + free * self.spread)

    def _in_deviations(self, differences: Floats) -> Floats:
        return differences / np.where(self.spread > 0, self.spread, np.inf)

    def _likeliest(self, rows: Floats) -> Floats:
        """Minimise z P z over the missing cells of every row at once, by conjugate gradients."""
        missing, explained = np.isnan(rows), self.variances / (self.variances + self.noise)

        def precision_times(vectors: Floats) -> Floats:  # up to a factor, by Woodbury's identity
            return (vectors - (vectors @ self.axes.T * explained) @ self.axes) * missing

        solution = np.where(missing, 0, rows)
        direction = residual = -precision_times(solution)
        size = first_size = squared_norms(residual)
        for _ in range(MAX_STEPS):
            progress.checkpoint()
            if not (active := size > TOLERANCE**2 * first_size).any():
                break
            image = precision_times(direction)
            length = active * size / np.where(active, np.einsum("ij,ij->i", direction, image), 1)
            solution += length[:, None] * direction
            residual = residual - length[:, None] * image
            size, before = squared_norms(residual), size
            direction = residual + (active * size / np.where(active, before, 1))[:, None] * direction
        return solution
