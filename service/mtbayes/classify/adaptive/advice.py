"""What a task is told by the others: their own classifiers, and how far to trust them before any label."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.averaging import Regression
from mtbayes.classify.adaptive.candidates import Advice
from mtbayes.classify.adaptive.pooling import pooled_weights, pooling_pays
from mtbayes.classify.adaptive.ridge import RidgePath, spread_out

_CONSENSUS_MEAN, _CONSENSUS_VARIANCE = 0.6, 0.1  # of the weight on what the other tasks agree on
_DISSENT_VARIANCE = 0.2  # of the weights on each of them apart, in total
_MAX_DISSENTS = 8
_PROBE_ROWS = 256
_LABELS_TO_STAND_APART, _NEGLIGIBLE = 50, 0.15
_POOLING_VARIANCE, _POOLED_BONUS = 0.1, 0.3


@dataclass(frozen=True)
class Experts:
    """Each task's classifier as fitted on its own rows alone, so that no other task's label is in it."""

    weights: Floats  # (T, D, K), freed of the task's class shares
    agreement: Floats  # (T, T), inner products of their scores on the same rows
    pooled: Floats | None  # (T, D, K), for each task from all the others' rows together


def gather_experts(paths: list[RidgePath], alone: list[Regression], shares: Floats, pool: bool) -> Experts:
    weights = np.array([fit.weights / share for fit, share in zip(alone, shares, strict=True)], np.float32)
    weights -= weights.mean(axis=2, keepdims=True)
    each = 1 + _PROBE_ROWS // len(paths)
    agreement = np.zeros((len(paths), len(paths)))
    for path in paths:
        scores = (path.cloud.rows[spread_out(path.n_rows, each)] @ weights).reshape(len(paths), -1)
        agreement += scores @ scores.T / path.cloud.variance
    if not (pool and pooling_pays(paths)):
        return Experts(weights, agreement, None)

    # A task is pooled unless it has labels enough to show that it is noise, or that it opposes the rest.
    small = np.array([path.n_rows < _LABELS_TO_STAND_APART for path in paths])
    consensus = _oriented(np.linalg.eigh(agreement).eigenvectors[:, -1])
    members = small | (consensus > _NEGLIGIBLE * consensus.max())
    return Experts(weights, agreement, pooled_weights(paths, members) if members.sum() > 2 else None)


def _oriented(component: Floats) -> Floats:
    return component if component.sum() >= 0 else -component


def advise(experts: Experts, task: int, shares: Floats, correlation: Floats | None) -> Advice | None:
    """For a task with these (K,) class shares. None if no other task has anything to say."""
    heard = np.diag(experts.agreement) > 1e-12
    heard[task] = False
    if correlation is not None:
        heard &= correlation[task] != 0
    if not heard.any():
        return None

    components = np.linalg.eigh(experts.agreement[heard][:, heard]).eigenvectors.T
    if correlation is None:
        # The leading component gives a weak expert little weight, and a flipped one a negative weight.
        consensus = _oriented(components[-1])
        trust, start, unanimity = 1.0, _CONSENSUS_MEAN, consensus.sum() / np.abs(consensus).sum()
    else:
        consensus = correlation[task, heard]
        trust, start, unanimity = np.abs(consensus).max(), 1.0, 1.0
    consensus = consensus / np.abs(consensus).sum()

    strengths = np.diag(experts.agreement)[heard]
    n_effective = float(strengths.sum() ** 2 / (strengths @ strengths))  # an expert on noise does not count
    mixing = np.zeros((1 + min(heard.sum(), _MAX_DISSENTS), len(heard)), np.float32)
    mixing[0, heard] = consensus
    mixing[1:, heard] = np.sqrt(_DISSENT_VARIANCE / n_effective) * components[-_MAX_DISSENTS:]
    directions = np.tensordot(mixing, experts.weights, 1)
    if experts.pooled is not None:
        # The more tasks there are, the more of the consensus comes from pooling them.
        step, pooled_share = experts.pooled[task] - directions[0], 1 - 2 / (n_effective + 2)
        directions[0] += pooled_share * step
        directions = np.concatenate([directions, [step * _POOLING_VARIANCE**0.5]])
        start += pooled_share * _POOLED_BONUS
    directions[0] *= _CONSENSUS_VARIANCE**0.5

    shares = shares.astype(np.float32)
    directions = (directions - (directions @ shares)[..., None]) * (shares * float(trust))
    return Advice(
        directions, np.eye(len(directions))[0] * start / np.sqrt(_CONSENSUS_VARIANCE), float(unanimity)
    )
