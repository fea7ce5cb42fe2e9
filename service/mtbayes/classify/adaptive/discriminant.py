"""Linear discriminant analysis, which turns least-squares scores of one-hot labels into logits."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats

_PRIOR_CORRELATION, _PRIOR_LABELS = 0.4, 6  # of scores and labels; a handful of rows may part cleanly by luck
_MAX_LOG_ODDS = 60.0
_CORRELATION_RANGE = 0.02, 0.99
_PRIOR_ROWS = 3  # for each class, behind the guesses at its mean and at the covariance


@dataclass(frozen=True)
class Discriminant:
    """For each of C models, logits = scores @ matrix + offsets."""

    matrix: Floats  # (C, K, K)
    offsets: Floats  # (C, K)
    held_out: Floats  # (C, K, A), the logits of the rows that it was fitted on


def discriminant(scores: Floats, targets: Floats, shares: Floats) -> Discriminant:
    """Fit (C, K, A) held-out scores to the (K, A) centred one-hot labels. New rows have these (K,) shares."""
    n_classes, n_rows = targets.shape
    truth = (targets > 0).astype(np.float32)
    corners = np.eye(n_classes) - truth.mean(axis=1)
    correlation, slope = correlation_and_slope(scores, targets)
    explained = (correlation**2)[:, None, None]
    scores = scores * slope[:, None, None].astype(np.float32)
    residuals = targets - scores

    prior_rows = _PRIOR_ROWS * n_classes
    prior = (1 - explained) * (np.diag(shares) - np.outer(shares, shares))
    covariance = (residuals @ residuals.mT + prior_rows * prior) / (n_rows + prior_rows)
    # Residuals sum to zero over the classes, so that one direction is left out of the inverse.
    metric = np.linalg.inv(covariance + 1 / n_classes) - 1 / n_classes
    # The boundaries lie halfway to the classes' mean scores, which are about `explained` of their corners.
    weight = truth.sum(axis=1)[:, None] + _PRIOR_ROWS
    means = (truth @ scores.mT + _PRIOR_ROWS * explained * corners) / weight
    offsets = np.log(shares) - np.vecdot(corners @ metric, means) / 2

    # The metric was fitted on these rows too. Take each row's own residual out of it (Sherman-Morrison).
    single = metric.astype(np.float32)
    pulls = single @ residuals
    room = np.maximum(n_rows + prior_rows - np.einsum("cka,cka->ca", pulls, residuals), 1)[:, None]
    own_part = np.einsum("cka,cka->ca", pulls, scores)[:, None] * pulls
    own_part -= explained.astype(np.float32) / 2 * (corners.astype(np.float32) @ pulls) ** 2
    held_out = single @ scores + offsets[..., None].astype(np.float32) + own_part / room
    # The only row of a class is out by millions, and would alone decide every later step.
    held_out -= held_out.max(axis=1, keepdims=True)
    return Discriminant(slope[:, None, None] * metric, offsets, np.maximum(held_out, -_MAX_LOG_ODDS))


def correlation_and_slope(scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return the (C,) shrunk correlations of (C, K, A) scores with the labels, and the implied slopes."""
    flat, n_rows = scores.reshape(len(scores), -1), targets.shape[1]
    size, target_size = np.sqrt(np.vecdot(flat, flat), dtype=float), float(np.linalg.norm(targets))
    ratio = np.divide(target_size, size, out=np.zeros(len(size)), where=size > 1e-4 * target_size)
    seen = flat @ targets.ravel() * ratio / (target_size**2 + 1e-9)
    shrunk = (n_rows * seen + _PRIOR_LABELS * _PRIOR_CORRELATION) / (n_rows + _PRIOR_LABELS)
    correlation = np.clip(shrunk, *_CORRELATION_RANGE) * (ratio > 0)
    return correlation, correlation * ratio
