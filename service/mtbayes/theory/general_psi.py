"""The paper's psi for K classes, and for a row whose class is partly known before its score is seen.

The row's prior favours one class over each other one by the log-odds b. Its doubt is 1 - sum_k P(k)², and
psi_K(g, b) is the share of that doubt which a score of overlap g removes, on average. psi is psi_2(g, 0).

The score multiplies the prior of each class by an independent log-normal likelihood ratio L. Writing
1 / sum as the integral of exp(-t sum) turns the K-fold expectation into one integral over u = log t:

    doubt ~ integral of C(u) [2 B(u + b) A(u)^(K - 2) + (K - 2) A(u + b) B(u) A(u)^(K - 3)] du
    A = E exp(-t L)        B = E t L exp(-t L)        C = E L exp(-t L)        log L = sqrt(2 g) Z - g

That is tabulated once for each K, as a spline in b and in x = log(1 + g / scale).
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from mtbayes.arrays import Floats, Ints
from mtbayes.theory import splines

# Beyond these, less than 1e-13 of a doubt is left.
MAX_OVERLAP, _MAX_LOG_ODDS = 64.0, 32.0
_SCALE, _CELLS = 0.4, 80
_CELLS_PER_X = (_CELLS - 1e-9) / np.log1p(MAX_OVERLAP / _SCALE)
_CELLS_PER_LOG_ODDS = 4

_STEP = 1 / 8  # of the grids of u, b and log L
_LARGEST_EXPONENT = 200  # keeps clear of subnormal numbers, which are slow
_U = np.arange(-64, 16, _STEP)
_MARGIN = 12  # steps of b below 0, as a spline is least accurate at its ends
_LOG_ODDS = np.arange(-_MARGIN * _STEP, _MAX_LOG_ODDS + 2 * _STEP, _STEP)
_POSITIONS = np.linspace(0, _CELLS - 1e-9, 2 * _CELLS + 1)
_OVERLAPS = _SCALE * np.expm1(_POSITIONS / _CELLS_PER_X)


def weighted_sums(n_classes: Ints, log_odds: Floats, weights: Floats) -> Floats:
    """Return (N, n) spline coefficients of sum_j weights_j psi_K(g, b_j), for (N,) K and (N, J) others."""
    distinct = np.flatnonzero(np.bincount(n_classes))
    tables = [_table(k) for k in distinct.tolist()]
    rows, basis = splines.basis_at(_odds_position(np.minimum(log_odds, _MAX_LOG_ODDS)))
    rows += len(tables[0]) * distinct.searchsorted(n_classes)[:, None, None]
    stacked = np.concatenate(tables)
    ends = np.arange(len(rows) + 1) * rows[0].size
    mixing = csr_array(((basis * weights[..., None]).ravel(), rows.ravel(), ends), (len(rows), len(stacked)))
    coefficients: Floats = mixing @ stacked
    return coefficients


def evaluate(coefficients: Floats, curves: Ints, overlap: Floats) -> tuple[Floats, Floats]:
    """Return the value and the derivative of the chosen sums, each at its own overlap."""
    capped = np.minimum(overlap, MAX_OVERLAP)
    position = np.log1p(capped / _SCALE) * _CELLS_PER_X
    ratio, slope = splines.evaluate(coefficients.ravel(), curves * coefficients.shape[1], position)
    envelope = -np.expm1(-overlap)
    value = ratio * envelope
    return value, ratio - value + envelope * slope * (_CELLS_PER_X * (overlap == capped) / (_SCALE + capped))


def _odds_position(log_odds: Floats) -> Floats:
    position: Floats = (log_odds - _LOG_ODDS[0]) * _CELLS_PER_LOG_ODDS
    return position


@cache
def _table(n_classes: int) -> Floats:
    """Fit the spline to psi_K / (1 - exp(-g)), so that its error stays relative as g goes to 0."""
    doubt = _doubt(n_classes)
    ratio = np.vstack([_first_slope(n_classes), (doubt[1:] / doubt[0] - 1) / np.expm1(-_OVERLAPS[1:, None])])
    along_log_odds, along_overlap = _fitting_matrices()
    return along_log_odds @ ratio.T @ along_overlap.T


@cache
def _fitting_matrices() -> tuple[Floats, Floats]:
    return splines.least_squares(_odds_position(_LOG_ODDS)), splines.least_squares(_POSITIONS)


def _first_slope(n_classes: int) -> Floats:
    """Return the derivative at g = 0, which is 2 tr(P²) / tr(P) for the prior's covariance P, for each b."""
    other = 1 / (np.exp(_LOG_ODDS) + n_classes - 1)
    eigenvalue = n_classes * other * (1 - (n_classes - 1) * other)  # the other K - 2 are `other`
    slope: Floats = 2 * (eigenvalue**2 + (n_classes - 2) * other**2) / (eigenvalue + (n_classes - 2) * other)
    return slope


def _doubt(n_classes: int) -> Floats:
    """Integrate by the trapezoid rule, for each g from 0 and each b, up to a factor that depends on b."""
    a, b, c = _transforms()
    shifted_a, shifted_b = (sliding_window_view(one, len(_U), axis=1)[..., ::2] for one in (a, b))
    a, b, c = (one[:, _MARGIN : _MARGIN + len(_U) : 2] for one in (a, b, c))
    doubt: Floats = np.einsum("gbu,gu->gb", shifted_b, 2 * c * a ** (n_classes - 2))
    if n_classes > 2:
        doubt += np.einsum("gbu,gu->gb", shifted_a, (n_classes - 2) * c * b * a ** (n_classes - 3))
    return doubt


@cache
def _transforms() -> tuple[Floats, Floats, Floats]:
    """Return A, B and C for each g from 0, at every u + b."""
    log_ratio = np.arange(-80, 70, _STEP)
    overlap = _OVERLAPS[1:, None]
    exponent = np.minimum((log_ratio + overlap) ** 2 / (4 * overlap), _LARGEST_EXPONENT)
    density = np.vstack([log_ratio == 0, _STEP * np.exp(-exponent) / np.sqrt(4 * np.pi * overlap)])
    u = _U[0] + _LOG_ODDS[0] + _STEP * np.arange(len(_U) + len(_LOG_ODDS) - 1)
    product = np.exp(u[0] + log_ratio[0] + _STEP * np.arange(len(u) + len(log_ratio) - 1))  # t L
    capped = np.minimum(product, _LARGEST_EXPONENT)
    rise, b = (
        density @ sliding_window_view(one, len(u)).copy()
        for one in (-np.expm1(-capped), capped * np.exp(-capped))
    )
    return 1 - rise, b, b * np.exp(-u)
