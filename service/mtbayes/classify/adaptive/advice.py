"""Ridge regression of one task with advice from the classifiers of the others, which are called experts.

The weights are W = sum_j u_j E_j + W_own. The E_j are made of the experts, u is normal around +-start, and
W_own is a ridge regression of what they leave unexplained. This is a Gaussian process, so its leave-one-out
scores have a closed form.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.experts import Experts
from mtbayes.classify.adaptive.ridge_path import RidgePath

_CONSENSUS_MEAN, _CONSENSUS_VARIANCE = 0.6, 0.1  # of the weight on what the experts agree on
_DISSENT_VARIANCE, _MAX_DISSENTS = 0.2, 8  # of the weights on how they differ, in total
_UNEXPLAINED_SHARE = 0.5  # of the labels' variance; it sets how fast labels overrule the prior on u


@dataclass(frozen=True)
class Advice:
    consensus: Floats  # (T,), the signed share of each expert
    directions: Floats  # (J, D, K), scaled so that each u_j has variance 1
    start: Floats  # (J,), the prior mean of u


def advise(experts: Experts, task: int, shares: Floats, given: Floats | None) -> Advice:
    """Advise a task with these (K,) class shares and, if `given`, (T,) correlations with the others."""
    may_borrow = experts.may_borrow[task]
    if not may_borrow.any():
        return Advice(np.zeros(len(may_borrow)), np.zeros_like(experts.weights[:1]), np.zeros(1))
    agreement = experts.agreement[np.ix_(may_borrow, may_borrow)]
    components = np.linalg.eigh(agreement).eigenvectors.T[::-1][:_MAX_DISSENTS]
    n_effective = float(np.trace(agreement) ** 2 / np.sum(np.diag(agreement) ** 2))  # noise does not count
    # The leading component gives a weak expert little weight, and a flipped one a negative weight.
    consensus = components[0] * np.sign(components[0].sum() + 1e-9) if given is None else given[may_borrow]
    trust, mean = (1.0, _CONSENSUS_MEAN) if given is None else (float(np.abs(consensus).max()), 1.0)

    mixing = np.zeros((1 + len(components), len(may_borrow)), np.float32)
    mixing[0, may_borrow] = trust * consensus / np.abs(consensus).sum()
    mixing[1:, may_borrow] = trust * np.sqrt(_DISSENT_VARIANCE / n_effective) * components
    directions = np.tensordot(mixing, experts.weights, 1)
    directions[0] *= _CONSENSUS_VARIANCE**0.5
    directions -= (directions @ shares.astype(np.float32))[..., None]
    directions *= shares / experts.units[task]
    return Advice(mixing[0], directions, np.eye(len(directions))[0] * mean / _CONSENSUS_VARIANCE**0.5)


def regress_with_advice(path: RidgePath, advice: Advice) -> tuple[Floats, Floats]:
    """Follow the advice, and follow its opposite, at each of L ridges.

    Return u as (2, L, J), and the (2, L, K, A) leave-one-out scores.
    """
    n_rows, n_free = path.cloud.n_rows, len(path.counts) - 1
    label_variance = 1 - path.counts @ path.counts / n_rows**2
    precision = _UNEXPLAINED_SHARE * label_variance / n_free + 1e-4
    directions = path.cloud.onto_axes(advice.directions)  # (J, R, K)
    passed = path.ridges[:, None] * path.inverse  # (L, R), the share of each axis that W_own leaves to u

    overlap = directions.swapaxes(0, 1) @ directions.transpose(1, 2, 0)  # (R, J, J)
    information, vectors = np.linalg.eigh(np.tensordot(passed * path.cloud.eigenvalues, overlap, 1))
    root = vectors / np.sqrt(np.maximum(information, 0) + precision)[:, None]  # of the covariance of u
    starts = np.array([advice.start, -advice.start])[:, None]
    pull = passed @ np.einsum("jrk,rk->rj", directions, path.moments) + precision * starts
    borrowed = np.einsum("lij,slj->sli", root @ root.mT, pull)

    # A row also sways u. Exact for two classes; with more, its K - 1 leverages are replaced by their mean.
    whitened = root.mT @ directions.reshape(len(directions), -1)
    sway = path.cloud.scores(whitened.reshape(len(passed), *directions.shape) * passed[:, None, :, None])
    leverage = path.leverage + np.einsum("ljka,ljka->la", sway, sway) / n_free
    on_axes = path.coefficients + passed[:, :, None] * np.tensordot(borrowed, directions, 1)
    return borrowed, path.held_out(on_axes, leverage)


def weights_of(path: RidgePath, directions: Floats, borrowed: Floats, matrices: Floats) -> Floats:
    """Return the (D, K) sum of W @ matrix over (S, L) regressions, from their u and (S, L, K, K) matrices."""
    own = np.einsum("lr,lrk->rk", path.inverse, path.moments @ matrices.sum(axis=0))
    by_direction = np.einsum("slj,slkm->ljkm", borrowed, matrices)
    advised = np.sum(path.cloud.onto_axes(directions) @ by_direction, axis=1)  # (L, R, K)
    own -= np.einsum("lr,lrk->rk", path.inverse * path.cloud.eigenvalues, advised)
    weights: Floats = path.cloud.from_axes(own) + np.sum(directions @ by_direction.sum(axis=0), axis=0)
    return weights
