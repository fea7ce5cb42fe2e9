"""The error to expect: from the model where the rows follow it, from held-out labels where they do not.

It is the error against the true classes. Against labels that are sometimes wrong, more mistakes are counted.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, betaincinv, expit, gammaln, ndtr, ndtri

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.paper.assumptions import chance_of_subgroups
from mtbayes.classify.paper.calibration import calibrate
from mtbayes.classify.paper.classes import probabilities_of
from mtbayes.classify.paper.label_noise import losses_by_counts
from mtbayes.classify.paper.message_passing import Posterior, held_out_log_likelihoods, held_out_losses
from mtbayes.classify.paper.rows import ScaledRows
from mtbayes.classify.paper.solution import Solution
from mtbayes.theory.problem import useless_noise

_TAILS = np.array([0.05, 0.95])
_LUCK, _LUCK_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_OWN_NOISE = np.arange(-8, 5.1, 0.5)  # for the trapezoid rule
_OWN_NOISE_WEIGHTS = np.exp(-(_OWN_NOISE**2) / 2) / np.exp(-(_OWN_NOISE**2) / 2).sum()
_PRIOR_LABELS = 2.0  # what the formula is worth on rows that do not follow the model
_AGREEMENT = 3.5  # standard errors
_REFUTED = 0.995  # the chance that the labels are wrong less often than their given noise
_LARGEST_FEEDBACK = 0.8
_NEAR_GUESSING = 0.9
_DECISIVENESS = 2.0  # so that labels two standard errors above chance leave a doubt of about 5%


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
    rows, posterior, shares = solution.tasks[task], solution.posterior, solution.shares[task]
    guessing, chance = 1 - shares.max(), useless_noise(rows.n_classes)
    if not solution.signal_found[task]:
        return TaskError(guessing, guessing, guessing, learnable=False)
    likelihoods, prior = (
        held_out_log_likelihoods(rows, posterior, task, labeled=True),
        np.log(shares[:, None]),
    )
    # Groups of rows may go against the labels because those are wrong, or because they are not the classes.
    not_the_classes = _chance_of_other_groups(rows, posterior, task) if rows.label_noise_estimated else 0
    label_noise = posterior.beliefs.label_noise[task]

    error = _by_model(rows, posterior, task)
    by_model = solution.follows_model and _agrees(error, likelihoods + prior, rows.labels, label_noise)
    if by_model:
        error = _allowing(error, max(guessing, error.expected), not_the_classes)
    else:
        factor = calibrate(rows, posterior, task).factor
        error = _by_held_out(rows, factor * likelihoods, prior, label_noise, (error.expected + guessing) / 2)
        error = replace(error, score_factor=factor, by_model=False)

    signal_given = by_model and rows.sigma_given
    if posterior.mean_overlap[task] == 0 or (
        error.high >= _NEAR_GUESSING * guessing
        and not signal_given
        and _labels_show_nothing(rows.labels, likelihoods)
    ):
        if rows.label_noise_estimated:  # the shares are then those of groups that the labels do not name
            guessing = chance
        high = max(error.high, guessing)
        return replace(error, expected=guessing, low=min(error.low, guessing), high=high, learnable=False)

    if rows.label_noise_estimated and chance_of_subgroups(rows, posterior, task) > _TAILS[0]:
        if_right = _by_held_out(rows, likelihoods, prior, 0.0, guessing)  # were the labels right after all
        error = replace(error, high=max(error.high, if_right.high))
    if solution.up_to_label_swap[task]:
        return replace(error, expected=min(error.expected, chance), high=min(error.high, chance))
    if solution.sign_assumed[
        task
    ]:  # were the correlation negative, the right answers would be the wrong ones
        error = replace(error, high=max(error.high, 1 - error.expected / (rows.n_classes - 1)))
    swapped = error.expected + 2 / rows.n_classes * (1 - error.expected / chance)
    return _allowing(error, swapped, solution.chance_of_reversal[task]) if by_model else error


def _by_model(rows: ScaledRows, posterior: Posterior, task: int) -> TaskError:
    """A new row scores |W| (a V + Z), where the separation a = <W, mu> / |W| is |W| give or take."""
    shares = posterior.beliefs.shares[task]
    if posterior.mean_overlap[task] == 0:
        return TaskError(1 - shares.max(), 1 - shares.max(), useless_noise(rows.n_classes))
    variance = (
        max(posterior.mean_covariance[task, task], 0) / rows.dimension * _amplification(posterior, task)
    )
    if not rows.sigma_given:  # the snr was measured on these rows
        variance += 1 / (1 + posterior.looks.mean_precision[task] * rows.dimension)
    luck = np.sqrt(variance / (rows.n_classes - 1)) * np.concatenate([_LUCK, -ndtri(_TAILS)])
    *errors, low, high = error_at(rows, posterior.overlap[task], shares, luck)
    return _covering(np.average(errors, weights=_LUCK_WEIGHTS), low, high)


def error_at(rows: ScaledRows, overlap: Floats, shares: Floats, luck: Floats) -> Floats:
    """Return the error of the rule whose W W' is this overlap, if its true separation is larger by each luck.

    A row is read right if it beats each other class. Its own noise enters all those contests alike.
    """
    products = rows.corners @ overlap @ rows.corners.T
    lengths, log_shares = np.diag(products), np.log(shares)
    separations = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * products, 1e-30)) / 2
    margins = separations + (log_shares[:, None] - log_shares) / (2 * separations)
    margins = margins[~np.eye(len(shares), dtype=bool)].reshape(len(shares), -1)
    blur = np.sqrt(1 + rows.centred / len(rows))  # the centre has noise of its own
    wins = ndtr(np.sqrt(2) / blur * (margins + luck[:, None, None])[..., None] + _OWN_NOISE)
    errors: Floats = (1 - wins.prod(axis=2)) @ _OWN_NOISE_WEIGHTS @ shares
    return errors


def _amplification(posterior: Posterior, task: int) -> float:
    """Return it for the variance. Luck in one round feeds the next, through J_ts = S_ts² sum(Var(V)²) / D."""
    unsure = []
    for soft in posterior.beliefs.soft_labels:
        classes = probabilities_of(soft)
        squares = classes * classes
        sureness = squares.sum(axis=0)
        unsure.append(4 * (sureness.sum() - 2 * np.vdot(squares, classes) + sureness @ sureness))
    feedback = posterior.mean_covariance[task] ** 2 @ unsure / posterior.means[task].size
    return float((1 - min(feedback, _LARGEST_FEEDBACK)) ** -2)


def _chance_of_other_groups(rows: ScaledRows, posterior: Posterior, task: int) -> float:
    """Weigh how well the groups found predict the held-out labels against ignoring the rows."""
    gain = losses_by_counts(rows).sum() - held_out_losses(rows, posterior, task).sum()
    best_naming = gammaln(rows.n_classes + 1)  # what the best of K! namings gains by luck
    return float(expit(_DECISIVENESS * (best_naming - gain)))


def _allowing(error: TaskError, otherwise: float, chance: float) -> TaskError:
    """Allow for a chance that the model's error is off altogether, and that it is this other one."""
    high = max(error.high, otherwise) if chance > _TAILS[0] else error.high
    expected = (1 - chance) * error.expected + chance * otherwise
    return replace(error, expected=expected, low=min(error.low, expected), high=max(high, expected))


def _agrees(by_model: TaskError, logits: Floats, labels: Ints, label_noise: float) -> bool:
    if len(labels) == 0:
        return True
    rate = np.mean(_margins(logits, labels) < 0)
    kept = 1 - label_noise / useless_noise(len(logits))
    nearest = np.clip(rate, label_noise + kept * by_model.low, label_noise + kept * by_model.high)
    chance = np.sqrt(nearest * (1 - nearest) / len(labels))
    return bool(abs(rate - nearest) <= _AGREEMENT * chance + 1 / len(labels))


def _by_held_out(
    rows: ScaledRows, likelihoods: Floats, prior: Floats, label_noise: float, first_guess: float
) -> TaskError:
    """Give a beta posterior on the held-out mistakes, from a weak prior at the first guess."""
    mistakes, kept = 0.0, 1 - label_noise / useless_noise(rows.n_classes)
    if rows.n_labeled:
        # Counting a row near the boundary as part of a mistake steadies the estimate.
        spread = np.sqrt(np.mean((rows.corners.T @ likelihoods).var(axis=1)))
        bandwidth = max(spread / np.sqrt(rows.n_labeled) / 2, 1e-12)
        mistakes = ndtr(-_margins(likelihoods + prior, rows.labels) / bandwidth).sum()
    guess = label_noise + kept * first_guess
    wrong = mistakes + _PRIOR_LABELS * guess
    right = rows.n_labeled - mistakes + _PRIOR_LABELS * (1 - guess)
    # No rule goes against the labels less often than they are wrong, so that part of the law is cut off.
    cut = betainc(wrong, right, label_noise) if label_noise else 0.0
    if cut > _REFUTED:  # the labels are better than was said: count against them as they are
        return _by_held_out(rows, likelihoods, prior, 0.0, first_guess)
    mean = wrong / (wrong + right) * (1 - betainc(wrong + 1, right, label_noise)) / (1 - cut)
    rates = np.array([mean, *betaincinv(wrong, right, cut + (1 - cut) * _TAILS)])
    return _covering(*np.clip((rates - label_noise) / kept, 0, 1))


def _margins(logits: Floats, labels: Ints) -> Floats:
    """Return by how much each row's label beats the best other class."""
    named = np.arange(len(logits))[:, None] == labels
    margins: Floats = np.where(named, logits, 0).sum(axis=0) - np.where(named, -np.inf, logits).max(axis=0)
    return margins


def _labels_show_nothing(labels: Ints, likelihoods: Floats) -> bool:
    """Test whether the held-out scores go with the labels by less than one standard error."""
    if len(labels) < 2 or (labels == labels[0]).all():
        return False
    named = np.arange(len(likelihoods))[:, None] == labels
    named = named - named.mean(axis=1, keepdims=True)
    scores = likelihoods - likelihoods.mean(axis=1, keepdims=True)
    variance = np.vdot(named @ named.T, scores @ scores.T) / len(labels)
    return bool(np.vdot(named, scores) <= np.sqrt(max(variance, 0)))


def _covering(expected: float, low: float, high: float) -> TaskError:
    """A skewed law can have its mean outside its central 90%."""
    expected, low, high = np.clip([expected, low, high], 0, 1).tolist()
    return TaskError(expected, min(low, expected), max(high, expected))
