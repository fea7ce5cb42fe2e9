"""Class shares. A few labels say little of them, and acting on their noise is costly."""

import math

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.classifier import softmax

# How many labels the expected shares are worth: from "this task is different" to "it is the same".
_STRENGTHS = np.array([2.0, 15.0, 300.0])
_LOG_PRIOR = np.log([0.1, 0.2, 0.7])
_EVEN_LABELS = 5  # for each class, added to the other tasks' labels

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def class_shares(counts: Floats) -> Floats:
    """(T, K) counts -> (T, K) shares, never zero: near the other tasks' as far as the counts allow."""
    others = counts.sum(axis=0) - counts + _EVEN_LABELS
    return shrink_shares(counts, others / others.sum(axis=1, keepdims=True))


def shrink_shares(counts: Floats, expected: Floats) -> Floats:
    """The posterior mean under a mixture of Dirichlet priors around the expected shares. All are (..., K)."""
    prior = _STRENGTHS[:, None] * expected[..., None, :]
    posterior = prior + counts[..., None, :]
    totals = posterior.sum(axis=-1)
    evidence = np.sum(_log_gamma(posterior) - _log_gamma(prior), axis=-1)
    evidence += _log_gamma(_STRENGTHS) - _log_gamma(totals) + _LOG_PRIOR
    return np.asarray(np.sum((softmax(evidence) / totals)[..., None] * posterior, axis=-2))
