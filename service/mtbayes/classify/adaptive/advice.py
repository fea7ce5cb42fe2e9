"""What a task is told by the others: their own classifiers, and how far to trust them before any label."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.averaging import Regression
from mtbayes.classify.adaptive.candidates import Advice
from mtbayes.classify.adaptive.ridge import RidgePath, spread_out

_CONSENSUS_MEAN, _CONSENSUS_VARIANCE = 0.6, 0.1  # of the weight on what the other tasks agree on
_DISSENT_VARIANCE = 0.2  # of the weights on each of them apart, in total
_MAX_DISSENTS = 8
_PROBE_ROWS = 256


@dataclass(frozen=True)
class Experts:
    """Each task's classifier as fitted on its own rows alone, so that no other task's label is in it."""

    weights: Floats  # (T, D, K), freed of the task's class shares
    agreement: Floats  # (T, T), inner products of their scores on the same rows


def gather_experts(paths: list[RidgePath], alone: list[Regression], shares: Floats) -> Experts:
    weights = np.array([fit.weights / share for fit, share in zip(alone, shares, strict=True)], np.float32)
    weights -= weights.mean(axis=2, keepdims=True)
    each = 1 + _PROBE_ROWS // len(paths)
    probe = np.vstack(
        [
            path.cloud.rows[spread_out(path.n_rows, each)] / np.float32(np.sqrt(path.cloud.variance))
            for path in paths
        ]
    )
    scores = (probe @ weights).reshape(len(paths), -1).astype(float)
    return Experts(weights, scores @ scores.T)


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
        consensus = components[-1] * np.copysign(1, components[-1].sum())
        trust, start = 1.0, _CONSENSUS_MEAN
    else:
        consensus = correlation[task, heard]
        trust, start = np.abs(consensus).max(), 1.0
    consensus = consensus / np.abs(consensus).sum()

    mixing = np.zeros((1 + min(heard.sum(), _MAX_DISSENTS), len(heard)), np.float32)
    mixing[0, heard] = trust * np.sqrt(_CONSENSUS_VARIANCE) * consensus
    mixing[1:, heard] = trust * np.sqrt(_DISSENT_VARIANCE / heard.sum()) * components[-_MAX_DISSENTS:]
    shares = shares.astype(np.float32)
    directions = np.tensordot(mixing, experts.weights, 1)
    directions = (directions - (directions @ shares)[..., None]) * shares
    return Advice(directions, np.eye(len(mixing))[0] * start / np.sqrt(_CONSENSUS_VARIANCE))
