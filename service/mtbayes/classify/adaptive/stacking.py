"""Stacking with a prior on the weights, which is the one rule by which models are weighed against each other.

The logits of the combination are sum_c w_c logits_c, with w >= 0. The weights minimise

    held-out log loss + strength * KL(w | prior) + precision * (sum w - sum prior)² / 2.

With few labels they stay near the prior, and with many they reach those of plain stacking.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.classifier import softmax
from mtbayes.progress import checkpoint

CANDIDATE_STRENGTH = 3.0  # in nats, among the candidates of one learner
_SUM_PRECISION = 30.0
_MAX_STEPS, _SETTLED = 30, 0.1


@dataclass(frozen=True)
class Stack:
    weights: Floats  # (..., C)
    held_out: Floats  # (K, A), with each row left out of the weighing too


def stack(
    logits: Floats,
    labels: Ints,
    prior: Floats,
    offsets: Floats | float = 0.0,
    strength: float = CANDIDATE_STRENGTH,
) -> Stack:
    """Weigh (C, K, A) held-out logits by Newton's method on log w. `offsets` enter the loss alone."""
    offered = prior > 0
    if not (offered.any() and len(labels)):
        return Stack(prior, np.zeros(logits.shape[1:]))
    log_prior, total, rows = np.log(prior[offered]), prior.sum(), np.arange(len(labels))
    logits, offsets = logits[offered].astype(np.float32, copy=False), np.asarray(offsets, np.float32)
    logits -= logits.mean(axis=1, keepdims=True)  # so that a large constant in a row costs no precision
    flat, of_label, identity = logits.reshape(len(logits), -1), logits[:, labels, rows], np.eye(len(logits))

    def evaluate(log_weights: Floats) -> tuple[float, Floats, Floats]:
        weights = np.exp(log_weights)
        fitted = softmax((weights.astype(np.float32) @ flat).reshape(logits.shape[1:]) + offsets, axis=0)
        divergence = weights @ (log_weights - log_prior - 1) + total
        penalty = strength * divergence + _SUM_PRECISION * (weights.sum() - total) ** 2 / 2
        return penalty - np.log(fitted[labels, rows] + 1e-30).sum(dtype=float), weights, fitted

    log_weights = log_prior
    loss, weights, fitted = evaluate(log_weights)
    for _ in range(_MAX_STEPS):
        checkpoint()
        weighted = logits * fitted
        means = weighted.sum(axis=1)
        curvature = weighted.reshape(flat.shape) @ flat.T - means @ means.T + _SUM_PRECISION
        inverse = np.linalg.inv(curvature * weights + strength * identity)
        slopes = means - of_label  # of each row's loss
        gradient = (
            slopes.sum(axis=1)
            + strength * (log_weights - log_prior)
            + _SUM_PRECISION * (weights.sum() - total)
        )
        step = inverse @ gradient
        if abs(gradient @ (weights * step)) < _SETTLED:
            break
        step /= max(1, -step.min() / 2)
        while (trial := evaluate(log_weights - step))[0] > loss and abs(step).max() > 1e-3:
            step /= 2
        log_weights, (loss, weights, fitted) = log_weights - step, trial

    # One Newton step takes a row's own vote back, or the choice would flatter its held-out logits.
    without_row = (weights[:, None] * np.maximum(1 + inverse @ slopes, 0)).astype(np.float32)
    all_weights = np.zeros(len(prior))
    all_weights[offered] = weights
    return Stack(all_weights, np.sum(logits * without_row[:, None], axis=0))
