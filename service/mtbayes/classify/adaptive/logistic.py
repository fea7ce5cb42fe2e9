"""Logistic regression of one narrow task under several Gaussian priors, averaged by their evidence.

The K classes have C = K - 1 contrasts. Each has D weights and an intercept, so P = C (D + 1) in all.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.calibration import HeldOut, TaskModel
from mtbayes.classify.classifier import softmax
from mtbayes.progress import checkpoint

_MAX_STEPS, _SETTLED = 40, 0.1  # in nats that one more step would gain
_BLOCK_CELLS = 1 << 16
_CAUTION = 0.1  # in place of MacKay's pi / 8, which leaves rows far from the boundary too unsure
_AMPLE_ROWS = 30  # for each parameter; the likelihood is then as good as Gaussian


class Priors(NamedTuple):
    """G of them, the vaguest last."""

    mean: Floats  # (G, P)
    precision: Floats  # (G, P, P)
    log_odds: Floats  # (G,)


class Likelihood(NamedTuple):
    """Its logarithm to second order, around each of G points."""

    point: Floats  # (G, P)
    value: Floats  # (G,)
    gradient: Floats  # (G, P)
    curvature: Floats  # (G, P, P)


@dataclass(frozen=True)
class LogisticFit:
    model: TaskModel
    held_out: HeldOut
    log_evidence: Floats  # (G,)
    shares: Floats  # (G,), of each prior in the average
    size: float  # the posterior mean square of a weight
    likelihood: Likelihood  # around the one peak with the largest share


def fit_logistic(rows: Floats, labels: Ints, n_classes: int, priors: Priors) -> LogisticFit:
    """From (n, D) rows. The intercepts are the logits at their origin."""
    design = np.ones((rows.shape[1] + 1, len(rows)))
    design[:-1] = rows.T
    contrasts = contrasts_of(n_classes)
    one_hot = np.equal.outer(np.arange(n_classes), labels).astype(float)
    # One peak serves all the priors if the rows are ample, unless it is their scale that is in question.
    ample = len(rows) >= _AMPLE_ROWS * priors.mean.shape[1] and priors.mean.any()
    climbing = Priors(*(part[-1:] for part in priors)) if ample else priors
    likelihood = _climb(design, one_hot, climbing)

    # Laplace's approximation of each posterior, and of its evidence.
    height, slope = _log_posterior(likelihood, priors)
    precision = likelihood.curvature + priors.precision
    covariance = np.linalg.inv(precision)
    step = np.matvec(covariance, slope)
    peaks = likelihood.point + step
    volume = np.linalg.slogdet(priors.precision).logabsdet - np.linalg.slogdet(precision).logabsdet
    log_evidence = height + (np.vecdot(step, slope) + volume) / 2
    shares = softmax(log_evidence + priors.log_odds)
    best = int(shares.argmax())
    squares = (peaks**2 + np.diagonal(covariance, axis1=1, axis2=2)).reshape(len(peaks), n_classes - 1, -1)
    size = float(shares @ squares[..., :-1].mean(axis=(1, 2)))

    kept = [best] if ample else np.flatnonzero(shares > 1e-3)
    logits, caution = _left_out(design, one_hot, peaks[kept], covariance[kept])
    # A row's vote is its held-out likelihood. Taking that back keeps the choice from flattering it.
    votes = shares[kept, None] / (np.sum(softmax(logits.copy(), axis=1) * one_hot, axis=1) + 1e-9)
    held_out = np.einsum("gn,gkn->nk", votes / votes.sum(axis=0), logits)
    mean = (shares[kept] * caution) @ peaks[kept] / shares[kept].sum()
    by_class = contrasts @ mean.reshape(n_classes - 1, -1)
    model = TaskModel(by_class[:, :-1].T, by_class[:, -1])
    at_best = likelihood if ample else Likelihood(*(part[best : best + 1] for part in likelihood))
    return LogisticFit(model, HeldOut(held_out, labels), log_evidence, shares, size, at_best)


@cache
def contrasts_of(n_classes: int) -> Floats:
    """(K, C), orthogonal columns that sum to zero, scaled so that two classes' contrast is their log-odds."""
    basis: Floats = np.linalg.eigh(np.eye(n_classes) - 1 / n_classes).eigenvectors[:, 1:] / np.sqrt(2)
    return basis


def _climb(design: Floats, one_hot: Floats, priors: Priors) -> Likelihood:
    """Newton's method under every prior at once, halving a step that went downhill."""
    # A prior's mean is a poor start where it is sure and wrong, as the likelihood has no curvature there.
    scores = priors.mean.reshape(len(priors.mean), -1, len(design)) @ design
    beats_guessing = _by_row(scores, one_hot)[0] > -design.shape[1] * np.log(len(one_hot))
    likelihood = _expand(design, one_hot, priors.mean * beats_guessing[:, None])
    last_height, step = np.full(len(scores), -np.inf), np.zeros_like(priors.mean)
    for _ in range(_MAX_STEPS):
        checkpoint()
        height, slope = _log_posterior(likelihood, priors)
        fell = height < last_height - 1e-6
        climbing = np.flatnonzero(~fell & (height > last_height + _SETTLED))
        precision = likelihood.curvature[climbing] + priors.precision[climbing]
        step[fell] /= 2
        step[climbing] = np.linalg.solve(precision, slope[climbing, :, None])[..., 0]
        moving = fell.copy()
        moving[climbing] = np.vecdot(step, slope)[climbing] > 2 * _SETTLED
        if not moving.any():
            break
        last_height = np.maximum(height, last_height)
        points = likelihood.point + np.where(fell[:, None], -step, step)
        for part, new in zip(likelihood, _expand(design, one_hot, points[moving]), strict=True):
            part[moving] = new
    return likelihood


def _log_posterior(likelihood: Likelihood, priors: Priors) -> tuple[Floats, Floats]:
    """(G,) up to a constant, and its (G, P) gradient."""
    offset = likelihood.point - priors.mean
    pull = np.matvec(priors.precision, offset)
    return likelihood.value - np.vecdot(offset, pull) / 2, likelihood.gradient - pull


def _expand(design: Floats, one_hot: Floats, point: Floats) -> Likelihood:
    n_points, n_parameters = point.shape
    scores = point.reshape(n_points, -1, len(design)) @ design
    value, surprise, variance = _by_row(scores, one_hot)
    # Each pair of contrasts, at each point, weighs the rows in its own way.
    weights = variance.reshape(-1, 1, design.shape[1])
    step = max(1, _BLOCK_CELLS // design.size)
    curvature = np.vstack(
        [weights[at : at + step] * design @ design.T for at in range(0, len(weights), step)]
    )
    curvature = curvature.reshape(*variance.shape[:3], len(design), len(design)).swapaxes(2, 3)
    gradient = (surprise @ design.T).reshape(point.shape)
    return Likelihood(point, value, gradient, curvature.reshape(n_points, n_parameters, n_parameters))


def _by_row(scores: Floats, one_hot: Floats) -> tuple[Floats, Floats, Floats]:
    """Of (G, C, n) scores: the (G,) log-likelihood, its (G, C, n) slope and its (G, C, C, n) curvature."""
    contrasts = contrasts_of(len(one_hot))
    logits = contrasts @ scores
    logits -= logits.max(axis=1, keepdims=True)
    fitted = np.exp(logits)
    total = fitted.sum(axis=1, keepdims=True)
    fitted /= total
    value = logits.reshape(len(logits), -1) @ one_hot.ravel() - np.log(total).sum(axis=(1, 2))
    mean = contrasts.T @ fitted
    second = (contrasts.T[:, None] * contrasts.T) @ fitted[:, None]
    return value, contrasts.T @ one_hot - mean, second - mean[:, None] * mean[:, :, None]


def _left_out(design: Floats, one_hot: Floats, peaks: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """(G, K, n) logits, each one Newton step away from its own row; and the (G,) factor that is in them.

    The factor turns the logits at the peak into those of the mean probability (MacKay's approximation).
    """
    n_peaks, n_free, width = len(peaks), len(one_hot) - 1, len(design)
    scores = peaks.reshape(n_peaks, n_free, width) @ design
    _, surprise, variance = _by_row(scores, one_hot)
    blocks = covariance.reshape(n_peaks * n_free, width, n_free, width).swapaxes(1, 2)
    doubt = np.array([np.einsum("din,in->dn", block @ design, design) for block in blocks])
    doubt = np.moveaxis(doubt.reshape(n_peaks, n_free, n_free, -1), 3, 1)  # (G, n, C, C), of a row's scores
    room = np.eye(n_free) - doubt @ np.moveaxis(variance, 3, 1)
    pull = doubt @ surprise.mT[..., None]
    own_part = pull / np.maximum(room, 1e-6) if n_free == 1 else np.linalg.solve(room, pull)
    scores -= own_part[..., 0].mT
    # Only the doubt of rows near a boundary matters.
    nearness = np.einsum("gccn->gn", variance) + 1e-12
    typical = np.einsum("gncc,gn->g", doubt, nearness) / nearness.sum(axis=1) / n_free
    caution = (1 + _CAUTION * typical) ** -0.5
    return caution[:, None, None] * (contrasts_of(len(one_hot)) @ scores), caution
