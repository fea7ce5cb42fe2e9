"""The error to expect: from the model where the rows follow it, from held-out labels where they do not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from mtbayes.arrays import Floats
from mtbayes.classify.paper.message_passing import Posterior, held_out_scores
from mtbayes.classify.paper.rows import TaskRows

_QUANTILES = ndtri((np.arange(100) + 0.5) / 100)
_PRIOR_LABELS = 2.0  # what the formula is worth on rows that do not follow the model
_AGREEMENT = 3.5  # standard errors


@dataclass(frozen=True)
class TaskError:
    expected: float
    low: float
    high: float
    confidence: float = 1.0  # the factor on the scores that calibrates them
    follows_model: bool = True


def task_error(rows: TaskRows, posterior: Posterior, task: int, *, isotropic: bool) -> TaskError:
    scores = held_out_scores(rows, posterior, task, labeled=True)
    by_model = _by_model(rows, posterior, task)
    prior = np.arctanh(posterior.beliefs.balance[task])
    if isotropic and _agrees(by_model, rows.signs * (scores + prior)):
        return by_model
    return _by_held_out(rows.signs, scores, prior, by_model.expected)


def _by_model(rows: TaskRows, posterior: Posterior, task: int) -> TaskError:
    """A new row scores |W| (a V + Z), where the separation a = <W, mu> / |W| is |W| give or take."""
    length = np.sqrt(posterior.overlap[task])
    balance = posterior.beliefs.balance[task]
    if length == 0:
        chance = (1 - abs(balance)) / 2
        return TaskError(chance, chance, 0.5)
    variance = posterior.covariance[task, task] / rows.dimension
    blur = 1.0
    if not rows.sigma_given:
        # The snr was measured on these rows, and so was the centre.
        variance += 1 / (1 + posterior.looks.precision[task] * rows.dimension)
        blur = np.sqrt(1 + 1 / len(rows))
    separation = length + np.sqrt(variance) * _QUANTILES
    shift = np.arctanh(balance) / length
    errors = (1 + balance) / 2 * ndtr((-separation - shift) / blur)
    errors += (1 - balance) / 2 * ndtr((-separation + shift) / blur)
    low, high = np.quantile(errors, [0.05, 0.95])
    expected = float(errors.mean())
    return TaskError(expected, min(low, expected), max(high, expected))


def _agrees(by_model: TaskError, margins: Floats) -> bool:
    if len(margins) == 0:
        return True
    rate = np.mean(margins < 0)
    nearest = np.clip(rate, by_model.low, by_model.high)
    chance = np.sqrt(nearest * (1 - nearest) / len(margins))
    return bool(abs(rate - nearest) <= _AGREEMENT * chance + 1 / len(margins))


def _by_held_out(signs: Floats, scores: Floats, prior: float, formula: float) -> TaskError:
    confidence = _calibration(signs, scores, prior)
    margins = signs * (confidence * scores + prior)
    # Counting a row near the boundary as part of an error steadies the estimate.
    bandwidth = confidence * scores.std() / np.sqrt(len(signs)) / 2 if len(signs) else 0.0
    mistakes = ndtr(-margins / max(bandwidth, 1e-12)).sum()
    guess = (formula + 0.5) / 2
    wrong = mistakes + _PRIOR_LABELS * guess
    right = len(signs) - mistakes + _PRIOR_LABELS * (1 - guess)
    low, high = betaincinv(wrong, right, [0.05, 0.95])
    return TaskError(wrong / (wrong + right), low, high, confidence, follows_model=False)


def _calibration(signs: Floats, scores: Floats, prior: float) -> float:
    """The factor on the held-out scores that predicts their labels best: its posterior mean, on a grid."""
    spread = float(np.sqrt(np.mean(scores**2))) if len(scores) else 0.0
    if spread == 0:
        return 1.0
    sizes = np.geomspace(0.03, 10, 30)  # of a typical half log-odds
    log_likelihood = np.array(
        [-np.logaddexp(0, -2 * signs * (size / spread * scores + prior)).sum() for size in sizes]
    )
    log_posterior = log_likelihood - np.log(sizes) ** 2 / 2
    weights = np.exp(log_posterior - log_posterior.max())
    return float(weights @ sizes / weights.sum() / spread)
