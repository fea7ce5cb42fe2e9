"""The error to expect: from the model where the rows follow it, from held-out labels where they do not."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from mtbayes.arrays import Floats
from mtbayes.classify.paper.calibration import calibrate
from mtbayes.classify.paper.message_passing import Posterior, held_out_scores
from mtbayes.classify.paper.rows import TaskRows
from mtbayes.classify.paper.solution import Solution

_TAILS = np.array([0.05, 0.95])
NORMAL_QUANTILES = ndtri((np.arange(100) + 0.5) / 100)
_PRIOR_LABELS = 2.0  # what the formula is worth on rows that do not follow the model
_AGREEMENT = 3.5  # standard errors
_LARGEST_FEEDBACK = 0.8
_NEAR_GUESSING = 0.9


@dataclass(frozen=True)
class TaskError:
    expected: float
    low: float
    high: float
    score_factor: float = 1.0  # calibrates the probabilities
    learnable: bool = True
    by_model: bool = True  # or else by the held-out labels


def task_errors(solution: Solution) -> list[TaskError]:
    return [_task_error(solution, t) for t in range(len(solution.tasks))]


def _task_error(solution: Solution, task: int) -> TaskError:
    if not solution.signal_found[task]:
        return TaskError(0.5, 0.5, 0.5, learnable=False)
    rows, posterior = solution.tasks[task], solution.posterior
    balance = posterior.beliefs.balance[task]
    scores = held_out_scores(rows, posterior, task, labeled=True)

    error = _by_model(rows, posterior, task)
    by_model = solution.follows_model and _agrees(error, rows.signs * (scores + np.arctanh(balance)))
    if not by_model:
        factor = calibrate(rows, posterior, task).factor
        error = _by_held_out(rows.signs, factor * scores, balance, error.expected)
        error = replace(error, score_factor=factor, by_model=False)

    guessing = (1 - abs(balance)) / 2
    vouched_for = by_model and rows.sigma_given
    if posterior.overlap[task] == 0 or (
        error.high >= _NEAR_GUESSING * guessing
        and not vouched_for
        and _labels_show_nothing(rows.signs, scores)
    ):
        high = max(error.high, guessing)
        return replace(error, expected=guessing, low=min(error.low, guessing), high=high, learnable=False)

    if solution.up_to_label_swap[task]:
        return replace(error, expected=min(error.expected, 0.5), high=min(error.high, 0.5))
    if solution.sign_assumed[task]:  # were the correlation negative, every answer would be the other one
        error = replace(error, high=max(error.high, 1 - error.expected))
    return _allowing_reversal(error, solution.chance_of_reversal[task]) if by_model else error


def _by_model(rows: TaskRows, posterior: Posterior, task: int) -> TaskError:
    """A new row scores |W| (a V + Z), where the separation a = <W, mu> / |W| is |W| give or take."""
    length = np.sqrt(posterior.overlap[task])
    balance = posterior.beliefs.balance[task]
    if length == 0:
        return TaskError((1 - abs(balance)) / 2, (1 - abs(balance)) / 2, 0.5)
    variance = max(posterior.covariance[task, task], 0) / rows.dimension * _amplification(posterior, task)
    if not rows.sigma_given:  # the snr was measured on these rows
        variance += 1 / (1 + posterior.looks.precision[task] * rows.dimension)
    errors = error_at(length + np.sqrt(variance) * NORMAL_QUANTILES, length, balance, rows)
    return _covering(errors.mean(), *np.quantile(errors, _TAILS))


def error_at(separations: Floats, length: float, balance: float, rows: TaskRows) -> Floats:
    """Of the rule whose W has this length, at each true separation."""
    shift = np.arctanh(balance) / length
    blur = np.sqrt(1 + rows.centred / len(rows))  # the centre has noise of its own
    errors: Floats = (1 + balance) / 2 * ndtr((-separations - shift) / blur)
    errors += (1 - balance) / 2 * ndtr((-separations + shift) / blur)
    return errors


def _amplification(posterior: Posterior, task: int) -> float:
    """Of the variance. Luck in one round feeds the next, through J_ts = S_ts² sum((1 - v_s²)²) / D."""
    unsure = np.array([np.sum((1 - soft**2) ** 2) for soft in posterior.beliefs.soft_labels])
    feedback = posterior.covariance[task] ** 2 @ unsure / posterior.means.shape[1]
    return float((1 - min(feedback, _LARGEST_FEEDBACK)) ** -2)


def _allowing_reversal(error: TaskError, chance: float) -> TaskError:
    expected = (1 - chance) * error.expected + chance * (1 - error.expected)
    high = max(error.high, 1 - error.expected) if chance > _TAILS[0] else error.high
    return _covering(expected, error.low, high)


def _agrees(by_model: TaskError, margins: Floats) -> bool:
    if len(margins) == 0:
        return True
    rate = np.mean(margins < 0)
    nearest = np.clip(rate, by_model.low, by_model.high)
    chance = np.sqrt(nearest * (1 - nearest) / len(margins))
    return bool(abs(rate - nearest) <= _AGREEMENT * chance + 1 / len(margins))


def _by_held_out(signs: Floats, scores: Floats, balance: float, formula: float) -> TaskError:
    """A beta posterior on the held-out mistakes, from a weak prior between the formula and a guess."""
    mistakes = 0.0
    if len(signs):
        # Counting a row near the boundary as part of a mistake steadies the estimate.
        bandwidth = max(scores.std() / np.sqrt(len(signs)) / 2, 1e-12)
        mistakes = ndtr(-signs * (scores + np.arctanh(balance)) / bandwidth).sum()
    prior = (formula + (1 - abs(balance)) / 2) / 2
    wrong = mistakes + _PRIOR_LABELS * prior
    right = len(signs) - mistakes + _PRIOR_LABELS * (1 - prior)
    return _covering(wrong / (wrong + right), *betaincinv(wrong, right, _TAILS))


def _labels_show_nothing(signs: Floats, scores: Floats) -> bool:
    """Whether the held-out scores go with the labels by less than one standard error."""
    if len(signs) < 2 or signs.std() == 0:
        return False
    return bool((signs - signs.mean()) @ scores <= signs.std() * scores.std() * np.sqrt(len(signs)))


def _covering(expected: float, low: float, high: float) -> TaskError:
    """A skewed law can have its mean outside its central 90%."""
    return TaskError(float(expected), float(min(low, expected)), float(max(high, expected)))
