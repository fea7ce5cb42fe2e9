"""Which unlabelled rows of a task to label next.

A label is worth most on a row that lies near the boundary between two classes, that resembles many other
rows, and that is unlike those already picked. Rows near the boundary make a shortlist. From it a batch is
picked one row at a time, each time the row whose label most lowers the variance of a Bayesian linear model
over the shortlist, which is transductive experimental design. That variance does not depend on what the
labels turn out to be, so the whole batch is known in advance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.progress import checkpoint

SHORTLIST_ROWS = 1000
_AXES = 128
_NOISE = 0.3  # of a label, over the prior variance of a row's score
_TWIN_DISTANCE = 0.02  # squared, over a row's mean squared distance from the centre
_REACH, _LEAST_DOUBT = 0.7, 0.02
_FOCUS = 0.3  # the power of its nearness by which a row's variance counts


@dataclass(frozen=True)
class Shortlist:
    """M of a task's unlabelled rows, on their R principal axes."""

    rows: Ints  # (M,), positions among that task's unlabelled rows
    coordinates: Floats  # (M, R), scaled so that the rows' mean squared length, on all axes, is 1
    remainders: Floats  # (M,), the squared lengths off those axes


def shortlist(
    probabilities: Floats,
    miss_costs: Floats | None,
    coordinates_of: Callable[[Ints], Floats],
    size: int = SHORTLIST_ROWS,
    seed: int = 0,
) -> Shortlist:
    """Draw rows from those with these (N, K) probabilities, with a preference for the boundary.

    `coordinates_of` returns a new array, which is changed here.
    """
    rng = np.random.default_rng(seed)
    keys = _log_nearness(probabilities, miss_costs) + rng.gumbel(size=len(probabilities))
    rows = np.sort(np.argsort(-keys)[:size])
    z = np.nan_to_num(coordinates_of(rows), copy=False)
    z /= max(z.max(initial=0), -z.min(initial=0)) or 1  # the products below must not overflow
    z = z.astype(np.float32, copy=False)
    z -= z.mean(axis=0)
    lengths = np.vecdot(z, z)
    if min(z.shape) > _AXES:  # one step of subspace iteration from random axes
        start = z.T @ rng.standard_normal((len(z), _AXES), np.float32)
        z = _on_span(z, z.T @ (z @ start))
    elif z.shape[1] > _AXES:
        z = _on_span(z, z.T)
    scale = lengths.mean() or 1.0
    remainders = np.maximum(lengths - np.vecdot(z, z), 0)
    return Shortlist(rows, (z / np.sqrt(scale)).astype(np.float16), remainders / scale)


def _on_span(z: Floats, vectors: Floats) -> Floats:
    """Return the rows' coordinates in an orthonormal basis of these (D, R) vectors."""
    from scipy.linalg import qr  # NumPy's works in double precision, at twice the time

    return np.asarray(z @ qr(vectors, mode="economic", check_finite=False)[0])


def choose(probabilities: Floats, miss_costs: Floats | None, listed: Shortlist, count: int) -> Ints:
    """Return up to `count` rows, the best first. Past the shortlist they go by nearness to the boundary."""
    log_nearness = _log_nearness(probabilities, miss_costs)
    picked = listed.rows[_design(listed, np.exp(log_nearness[listed.rows]), min(count, len(listed.rows)))]
    if len(picked) in (count, len(probabilities)):
        return picked
    others = np.argsort(-log_nearness, kind="stable")
    return np.concatenate([picked, others[~np.isin(others, picked)]])[:count]


def _log_nearness(probabilities: Floats, miss_costs: Floats | None) -> Floats:
    """Rank the rows by how close their two cheapest decisions are, from 0 for the closest downwards.

    Ranks do not depend on calibration. The more rows the model gets wrong, the more slowly they fall.
    """
    stakes = probabilities if miss_costs is None else probabilities * miss_costs
    second, first = np.partition(stakes / stakes.sum(axis=1, keepdims=True), -2)[:, -2:].T
    margins = first - second
    ranks: Floats = np.searchsorted(np.sort(margins), margins) / len(margins)
    return -ranks / (_REACH * max(1 - first.mean(), _LEAST_DOUBT))


def _design(listed: Shortlist, nearness: Floats, count: int) -> Ints:
    """Pick greedily by the fall in variance, sum_j weight_j C_ij² / (C_ii + noise), times nearness_i.

    C = Z S Z' is the covariance of the rows' scores, and S that of the weights. A pick takes c c' from C.
    """
    z = listed.coordinates.astype(float)
    covariance, lengths = np.eye(z.shape[1]), np.vecdot(z, z)
    spread = z.T * nearness**_FOCUS @ z
    falls, variances = np.vecdot(z @ spread, z), lengths + listed.remainders + _NOISE
    appeal, picked = nearness + 1e-30, np.empty(count, int)
    for turn in range(count):
        checkpoint()
        gains = appeal * (np.maximum(falls, 0) + 1e-9) / variances
        gains[picked[:turn]] = -1
        picked[turn] = row = gains.argmax()
        step = covariance @ z[row] / np.sqrt(variances[row])
        weighted = spread @ step
        c, through_others, products = np.stack([step, covariance @ weighted, z[row]]) @ z.T
        falls += c**2 * (step @ weighted) - 2 * c * through_others
        variances -= c**2
        covariance -= np.outer(step, step)
        # A near twin would get the same label, noise and all.
        distances = np.maximum(lengths + lengths[row] - 2 * products, 0)
        appeal *= np.minimum(distances / _TWIN_DISTANCE, 1) ** 2
    return picked
