"""Filling the missing cells of new rows.

No one way is best on every table, so there are several: a regression on the row's other cells, the mean of
the nearest training rows, the regression around that mean, and the reduction's own guess if it has one. Cells
of held-out rows are hidden and guessed, and the guesses are blended with the weights that err least. What
weight is left goes to the column's mean, so columns that say nothing of each other are filled with it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.gaussian import Gaussian
from mtbayes.unsupervised.geometry import BLOCK_CELLS, canonical_order

Guess = Callable[[Floats], Floats]  # (N, D) rows with NaN -> (N, D) without

MAX_DONORS, DONOR_CELLS = 20_000, 2_000_000
NEIGHBOURS = (4, 16)
FOLDS = 5
HELD_OUT_ROWS = 500  # further folds are left out once so many rows are scored
HELD_OUT_CELLS = 4_000  # narrow rows are scored several times, with other cells hidden
HIDDEN_SHARE = 0.2
LEAST_ROWS = 15  # fewer cannot rank the guesses, so the reduction's own is taken if it is good
GOOD_ERROR = 0.2


@dataclass(frozen=True)
class Completion:
    """All is in the caller's units."""

    donors: Floats  # (M, D) training rows, filled, less the Gaussian's mean and over `unit`
    unit: Floats  # (D,) in which distances and errors are measured
    weights: Floats  # of the guesses; they add up to 1 at most
    error: float  # the mean squared error on the hidden cells, over that of the columns' means

    def complete(self, rows: Floats, gaussian: Gaussian, own: Guess | None) -> Floats:
        """Return the (N, D) rows with each NaN filled."""
        filled, step = rows.astype(float), max(64, BLOCK_CELLS // rows.shape[1])
        holed = np.flatnonzero(np.isnan(rows).any(axis=1))
        for block in (holed[at : at + step] for at in range(0, len(holed), step)):
            blend = np.tensordot(self.weights, self.guesses(filled[block], gaussian, own), 1)
            guess = gaussian.bounded(gaussian.mean + blend * self.unit)
            filled[block] = np.where(np.isnan(filled[block]), guess, filled[block])
        return filled

    def guesses(self, rows: Floats, gaussian: Gaussian, own: Guess | None) -> Floats:
        """(N, D) -> (G, N, D): how far each guess puts a cell from its column's mean, in `unit`."""
        near, wide = gaussian.mean + self.unit * self._neighbours((rows - gaussian.mean) / self.unit)
        local = gaussian.conditional_means(rows, around=(near + wide) / 2)
        guesses = [gaussian.filled(rows), near, wide, gaussian.bounded(local), *([own(rows)] if own else [])]
        return (np.array(guesses) - gaussian.mean) / self.unit

    @cached_property
    def _powers(self) -> Floats:
        return np.hstack([np.square(self.donors), self.donors])

    def _neighbours(self, rows: Floats) -> Floats:
        """(N, D) -> (2, N, D): the means of the few, and of the many, donors nearest in the known cells."""
        known, most = ~np.isnan(rows), min(NEIGHBOURS[-1], len(self.donors))
        # The squared distance over the known cells, less a constant for each row, is one matrix product.
        left = np.hstack([known, -2 * np.where(known, rows, 0)])
        means, step = np.empty((len(NEIGHBOURS), *rows.shape)), max(64, BLOCK_CELLS // len(self.donors))
        for start in range(0, len(rows), step):
            progress.checkpoint()
            remoteness = left[start : start + step] @ self._powers.T
            nearest = np.argpartition(remoteness, most - 1, axis=1)[:, :most]
            nearest = np.take_along_axis(nearest, np.take_along_axis(remoteness, nearest, 1).argsort(), 1)
            for mean, count in zip(means, NEIGHBOURS, strict=True):
                mean[start : start + step] = self.donors[nearest[:, :count]].mean(axis=1)
        means[:, ~known.any(axis=1)] = 0
        return means


def fit_completion(
    rows: Floats,
    gaussian: Gaussian,
    unit: Floats,
    sources: Ints,
    fit_own: Callable[[Floats], Guess] | None = None,
) -> Completion:
    """Learn from (N, D) rows with NaN, to which `gaussian` was fitted.

    Columns with the same number in `sources` (D,) go missing together. `fit_own` fits the reduction to
    some filled rows, and returns its way of guessing.
    """
    rng, n_donors = np.random.default_rng(0), np.clip(DONOR_CELLS // rows.shape[1], 50, MAX_DONORS)
    rows = rows[canonical_order(rows)[:n_donors]].astype(float)

    def of(training: Floats, gaussian: Gaussian) -> Completion:
        return Completion((gaussian.filled(training) - gaussian.mean) / unit, unit, np.empty(0), 1.0)

    fold_size = min(-(-len(rows) // FOLDS), HELD_OUT_ROWS)
    repeats = int(np.clip(HELD_OUT_CELLS / HIDDEN_SHARE / rows[:HELD_OUT_ROWS].size, 1, 10))
    emphasis = np.bincount(sources)[sources] ** -0.5  # a category counts as one column
    guessed, true = [], []
    for start in range(0, min(len(rows), HELD_OUT_ROWS), fold_size):
        training = np.delete(rows, slice(start, start + fold_size), axis=0)
        held_out = np.tile(rows[start : start + fold_size], (repeats, 1))
        ranks = rng.random((len(held_out), sources.max() + 1)).argsort(axis=1)
        hidden = (ranks < max(1, round(HIDDEN_SHARE * ranks.shape[1])))[:, sources] & ~np.isnan(held_out)
        fitted = Gaussian.fit(training)
        own = fit_own(fitted.filled(training)) if fit_own else None
        guesses = of(training, fitted).guesses(np.where(hidden, np.nan, held_out), fitted, own)
        guessed.append((guesses * emphasis)[:, hidden])
        true.append(((held_out - fitted.mean) / unit * emphasis)[hidden])
    guesses, truth = np.hstack(guessed), np.concatenate(true)
    if fit_own and len(rows) < LEAST_ROWS and _relative_error(guesses[-1], truth) < GOOD_ERROR:
        weights = np.eye(len(guesses))[-1]
    else:
        weights = _blend(guesses, truth, n_cells=rows.size)
    error = _relative_error(weights @ guesses, truth)
    return replace(of(rows, gaussian), weights=weights, error=error)


def _blend(guesses: Floats, truth: Floats, n_cells: int) -> Floats:
    """Return the weights that bring (G, C) guesses closest to the truth, of `n_cells` different cells."""
    from scipy.optimize import nnls

    if not (size := float(np.linalg.norm(truth))):
        return np.zeros(len(guesses))
    # The mean is one more guess, of 0, and a heavy last equation has all the weights add up to 1.
    heavy = 1e3
    system = np.vstack([np.pad(guesses.T / size, ((0, 0), (0, 1))), np.full(len(guesses) + 1, heavy)])
    weights: Floats = nnls(system, np.append(truth / size, heavy), maxiter=1000)[0][:-1]
    # Fitting the weights gains a little even on noise, so a gain of that size is not believed.
    error = _relative_error(weights @ guesses, truth)
    by_chance = 2 * len(weights) / min(len(truth), n_cells) * error
    return weights * max(0.0, 1 - by_chance / max(1 - error, 1e-12))


def _relative_error(guess: Floats, truth: Floats) -> float:
    return float(np.square(guess - truth).sum() / size) if (size := truth @ truth) else 1.0
