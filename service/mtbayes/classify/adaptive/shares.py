"""Class shares. A few labels say little of them, and acting on their noise is costly."""

import numpy as np
from scipy.special import gammaln

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.classifier import softmax

# How many labels the other tasks' shares are worth: from "this task is different" to "it is the same".
_STRENGTHS = np.array([2.0, 15.0, 300.0])
_LOG_PRIOR = np.log([0.1, 0.2, 0.7])
_EVEN_LABELS = 5  # for each class, added to the other tasks' labels
_NOT_LABELED_YET = 0.005  # the prior chance that the labels of a task pass over some classes
_RULED_OUT = -1e4


def class_shares(counts: Ints) -> Floats:
    """Estimate the (T, K) shares from the counts, under a mixture of Dirichlet priors around the others'."""
    expected = _of_the_others(counts)
    prior = _STRENGTHS[:, None] * expected[:, None]
    posterior, totals = prior + counts[:, None], _STRENGTHS + counts.sum(axis=1, keepdims=True)
    evidence = np.sum(gammaln(posterior) - gammaln(prior), axis=2) + gammaln(_STRENGTHS) - gammaln(totals)
    among_labels = np.einsum("ts,tsk->tk", softmax(evidence + _LOG_PRIOR) / totals, posterior)

    absent = absent_classes(counts) < 0
    kept = np.maximum(among_labels, not_labeled_yet(counts)[:, None] * expected) * absent
    present = among_labels * ~absent
    return np.asarray(
        kept + present * (1 - kept.sum(axis=1, keepdims=True)) / present.sum(axis=1, keepdims=True)
    )


def not_labeled_yet(counts: Ints) -> Floats:
    """Return the (T,) chances that a task's labels pass over classes that a random draw would have."""
    of_present = _STRENGTHS * np.sum(
        _of_the_others(counts) * (absent_classes(counts) == 0), axis=1, keepdims=True
    )
    n = counts.sum(axis=1, keepdims=True)
    log_chances = (
        gammaln(of_present + n) - gammaln(of_present) + gammaln(_STRENGTHS) - gammaln(_STRENGTHS + n)
    )
    return np.asarray(_NOT_LABELED_YET / (_NOT_LABELED_YET + np.exp(log_chances + _LOG_PRIOR).sum(axis=1)))


def absent_classes(counts: Ints) -> Floats:
    """Return (T, K) logits that take out of each task's likelihood the classes that only other tasks have.

    Such a class may be rare in the task, or just not labelled yet. Only `class_shares` weighs the two.
    """
    return np.asarray(_RULED_OUT * ((counts == 0) & counts.any(axis=0) & counts.any(axis=1, keepdims=True)))


def absence_offsets(counts: Ints) -> Floats:
    """Return the (T, K) logits that a model of all the tasks must add to allow for those classes."""
    return np.asarray(np.log(class_shares(counts) / _of_the_others(counts)) * (absent_classes(counts) < 0))


def _of_the_others(counts: Ints) -> Floats:
    """Return the (T, K) shares that each task would be expected to have if it had no label."""
    others = counts.sum(axis=0) - counts + _EVEN_LABELS
    return np.asarray(others / others.sum(axis=1, keepdims=True))
