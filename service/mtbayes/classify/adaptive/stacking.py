"""Stacking with a prior on the weights, which is the one rule by which models are weighed against each other.

The logits of the combination are sum_c w_c logits_c, with w >= 0. The weights minimise

    held-out log loss + strength * KL(w | prior) + firmness * (sum w - sum prior)² / 2.

With few labels they stay near the prior, and with many they reach those of plain stacking.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.classifier import softmax
from mtbayes.progress import checkpoint

CANDIDATE_STRENGTH = 3.0  # in nats, among the candidates of one learner
_SUM_FIRMNESS = 30.0
_MAX_STEPS, _SETTLED = 30, 0.05


@dataclass(frozen=True)
class Stack:
    weights: Floats  # (..., C)
    held_out: Floats  # (K, A), with each row left out of the weighing too
    loss: float = 0.0  # what the weights minimise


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
    log_prior = np.log(prior[offered])
    logits = logits[offered].astype(np.float32, copy=False)
    flat, shape = logits.reshape(len(logits), logits[0].size), logits.shape[1:]
    truth = np.equal.outer(np.arange(shape[0]), labels)

    def evaluate(log_weights: Floats) -> tuple[float, Floats, Floats]:
        weights = np.exp(log_weights)
        fitted = softmax((weights.astype(np.float32) @ flat).reshape(shape) + offsets, axis=0)
        penalty = (
            strength * (weights @ (log_weights - log_prior - 1) + prior.sum())
            + _SUM_FIRMNESS * (weights.sum() - prior.sum()) ** 2 / 2
        )
        return penalty - np.log(fitted[truth] + 1e-30).sum(), weights, fitted.astype(np.float32)

    log_weights = log_prior
    loss, weights, fitted = evaluate(log_weights)
    for _ in range(_MAX_STEPS):
        checkpoint()
        centred = logits - np.einsum("cka,ka->ca", logits, fitted)[:, None]
        spread = (centred * np.sqrt(fitted)).reshape(flat.shape)
        inverse = np.linalg.inv(
            (spread @ spread.T + _SUM_FIRMNESS) * weights + strength * np.eye(len(weights))
        )
        slopes = -np.einsum("cka,ka->ca", centred, truth)  # of each row's loss
        gradient = (
            slopes.sum(axis=1)
            + strength * (log_weights - log_prior)
            + _SUM_FIRMNESS * (weights.sum() - prior.sum())
        )
        step = inverse @ gradient
        if abs(gradient @ (weights * step)) < _SETTLED:
            break
        step /= max(1, -step.min() / 2)
        while (trial := evaluate(log_weights - step))[0] > loss and abs(step).max() > 1e-3:
            step /= 2
        log_weights, (loss, weights, fitted) = log_weights - step, trial

    # One Newton step takes a row's own vote back, or the choice would flatter its held-out logits.
    without_row = weights[:, None] * np.maximum(1 + inverse @ slopes, 0)
    all_weights = np.zeros(len(prior))
    all_weights[offered] = weights
    return Stack(all_weights, np.einsum("ca,cka->ka", without_row, logits), loss)
