"""The linear models that a task chooses between: every ridge, with and without the other tasks' help.

With help, the weights are W = sum_j u_j E_j + W_own. The E_j are made of the other tasks' weights,
u is normal around +-start, and W_own is a ridge regression of what they leave unexplained. This is a
Gaussian process, so its evidence and its leave-one-out scores both have a closed form.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.ridge import RidgePath

_UNEXPLAINED_SHARE = 0.5  # of the labels' variance; it sets how fast labels overrule the prior on u


@dataclass(frozen=True)
class Advice:
    """What the other tasks suggest for one task."""

    directions: Floats  # (J, D, K), scaled so that each u_j has variance 1
    start: Floats  # (J,), the prior mean of u
    unanimity: float  # 1 where the other tasks name the classes alike, 0 where half of them are flipped


@dataclass(frozen=True)
class Candidates:
    """S stances towards the advice, by L ridges."""

    own: Floats  # (S, L, R, K), W_own on the task's axes
    borrowed: Floats  # (S, L, J), u
    held_out: Floats  # (S, L, K, A)
    log_evidence: Floats  # (S, L)


def candidates_alone(path: RidgePath, n_directions: int = 0) -> Candidates:
    own = path.inverse[:, :, None] * path.moments
    return Candidates(
        own=own[None],
        borrowed=np.zeros((1, len(own), n_directions)),
        held_out=path.held_out(own, path.leverage)[None],
        log_evidence=_log_evidence(path, _misfit_alone(path), 0.0)[None],
    )


def candidates_with_advice(path: RidgePath, advice: Advice) -> Candidates:
    """Three stances, in this order: ignore the advice, follow it, or follow its opposite."""
    n_free = len(path.counts) - 1
    firmness = _UNEXPLAINED_SHARE * _label_variance(path) / (path.n_rows * n_free) + 1e-4
    directions = path.cloud.onto_axes(advice.directions)  # (J, R, K)
    passed = path.ridges[:, None] * path.inverse  # (L, R), the share of each axis that W_own leaves to u
    starts = np.array([advice.start, -advice.start])[:, None]  # (2, 1, J)

    overlap = directions.swapaxes(0, 1) @ directions.transpose(1, 2, 0)  # (R, J, J)
    information, vectors = np.linalg.eigh(np.tensordot(passed * path.cloud.eigenvalues, overlap, 1))
    precision = np.maximum(information, 0) + firmness  # (L, J), of u along those vectors
    root = vectors / np.sqrt(precision)[:, None]  # of its covariance
    pull = passed @ np.einsum("jrk,rk->rj", directions, path.moments) + firmness * starts
    borrowed = np.einsum("lij,slj->sli", root @ root.mT, pull)

    advised = np.tensordot(borrowed, directions, 1)
    own = path.inverse[:, :, None] * (path.moments - path.cloud.eigenvalues[:, None] * advised)
    # A row also sways u. Exact for two classes; with more, its K - 1 leverages are replaced by their mean.
    whitened = root.mT @ directions.reshape(len(directions), -1)
    sway = path.cloud.scores(whitened.reshape(len(passed), *directions.shape) * passed[:, None, :, None])
    held_out = path.held_out(own + advised, path.leverage + np.einsum("ljka,ljka->la", sway, sway) / n_free)

    misfit = _misfit_alone(path) + firmness * (advice.start @ advice.start) - np.vecdot(borrowed, pull)
    evidence = _log_evidence(path, misfit, np.log(precision / firmness).sum(axis=1))
    alone = candidates_alone(path, len(directions))
    return Candidates(
        own=np.concatenate([alone.own, own]),
        borrowed=np.concatenate([alone.borrowed, borrowed]),
        held_out=np.concatenate([alone.held_out, held_out]),
        log_evidence=np.concatenate([alone.log_evidence, evidence]),
    )


def _label_variance(path: RidgePath) -> float:
    """|Y|²."""
    return float(path.n_rows - path.counts @ path.counts / path.n_rows)


def _misfit_alone(path: RidgePath) -> Floats:
    """(L,), |Y - Z W|² + ridge |W|² at its minimum."""
    misfit: Floats = _label_variance(path) - path.inverse @ np.sum(path.moments**2, axis=1)
    return misfit


def _log_evidence(path: RidgePath, misfit: Floats, extra_volume: Floats | float) -> Floats:
    """Per column of Y, with the noise's variance at its most likely value."""
    volume = np.log1p(path.cloud.eigenvalues / path.ridges[:, None]).sum(axis=1)
    volume = volume + extra_volume / (len(path.counts) - 1)
    evidence: Floats = -0.5 * ((path.n_rows - 1) * np.log(np.maximum(misfit, 1e-9)) + volume)
    return evidence
