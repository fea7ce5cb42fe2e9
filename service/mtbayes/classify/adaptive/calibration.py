"""The last step of a fit: a factor and an offset for each task, which make its logits mean what they say."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.classifier import softmax

_FACTOR_PRECISION, _OFFSET_PRECISION = 60.0, 6.0  # prior precisions, around 1 and 0
_MAX_STEPS, _SETTLED = 40, 0.02


@dataclass(frozen=True)
class Calibration:
    """The calibrated logits are factor * logits + offsets."""

    factor: float
    offsets: Floats  # (K,)
    held_out: Floats  # (K, A), the calibrated probabilities, with each row left out of the calibration too


def calibrate(logits: Floats, labels: Ints, shares: Floats, mask: Floats) -> Calibration:
    """Fit the (K, A) held-out logits of one task by Newton's method. `mask` is from `absent_classes`.

    The offsets move the boundaries to where the labels put them. They are kept from also following the luck
    of the draw in the class counts, for which the (K,) shrunk `shares` are the better guess.
    """
    n_classes = len(shares)
    evidence, truth = logits - np.log(shares)[:, None], np.equal.outer(np.arange(n_classes), labels)
    seen = np.log(truth.sum(axis=1) + shares) + mask
    start = np.eye(1 + n_classes)[0]
    precision, estimate = np.where(start, _FACTOR_PRECISION, _OFFSET_PRECISION), start.copy()
    for _ in range(_MAX_STEPS):
        fitted = softmax(estimate[0] * evidence + (estimate[1:] + seen)[:, None], axis=0)
        centred, surprise = evidence - np.sum(fitted * evidence, axis=0), truth - fitted
        slopes = np.vstack([np.sum(surprise * evidence, axis=0), surprise])  # of each row's log-likelihood
        hessian = np.diag(precision + np.append(np.sum(fitted * centred**2), fitted.sum(axis=1)))
        hessian[0, 1:] = hessian[1:, 0] = np.sum(fitted * centred, axis=1)
        hessian[1:, 1:] -= fitted @ fitted.T
        step = np.linalg.solve(hessian, slopes.sum(axis=1) - precision * (estimate - start))
        # The factor stays positive, and no step outruns the quadratic approximation.
        estimate += step / max(1, -2 * step[0] / estimate[0], np.abs(step[1:]).max())
        if np.abs(step).max() < _SETTLED:
            break
    without_row = estimate[:, None] - np.linalg.solve(hessian, slopes)
    held_out = np.maximum(without_row[0], 0) * evidence + without_row[1:] + np.log(shares)[:, None]
    factor = float(estimate[0])
    return Calibration(factor, estimate[1:] + (1 - factor) * np.log(shares), softmax(held_out, axis=0))
