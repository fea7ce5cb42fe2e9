"""Do the rows look like the paper's: isotropic noise around two equally likely class means?"""

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.paper.message_passing import Posterior, held_out_scores
from mtbayes.classify.paper.rows import TaskRows, project

_MAX_ROWS = 128
_HARMLESS_ANISOTROPY = 0.1
_STANDARD_ERRORS = 5.0
_ORDINARY_MEAN = 2.0  # its length, in units of the noise
_VISIBLE_OVERLAP = 0.3  # below it two humps look like one
_DECISIVE_LOG_ODDS, _HARMLESS_LOG_ODDS_PER_ROW = 6.0, 0.005


def follows_model(tasks: list[TaskRows], posterior: Posterior, with_signal: Bools) -> bool:
    return labeled_noise_is_isotropic(tasks) and all(
        _unlabeled_noise_is_isotropic(rows, posterior, t)
        and not (with_signal[t] and _is_one_hump(rows, posterior, t))
        for t, rows in enumerate(tasks)
    )


def labeled_noise_is_isotropic(tasks: list[TaskRows]) -> bool:
    """The part of `follows_model` that needs no fit."""
    for rows in tasks:
        chosen = spread_out(rows.n_labeled)
        if _is_anisotropic(rows.features[chosen], rows.signs[chosen], rows.dimension):
            return False
    return True


def _unlabeled_noise_is_isotropic(rows: TaskRows, posterior: Posterior, task: int) -> bool:
    """Across W only: along it the soft labels follow the noise, and would explain some of it away."""
    chosen = spread_out(len(rows.unlabeled))
    features = rows.unlabeled[chosen]
    axis = (posterior.means[task] / (np.sqrt(posterior.overlap[task]) or 1)).astype(features.dtype)
    features -= np.outer(features @ axis, axis)
    soft_labels = posterior.beliefs.soft_labels[task][chosen]
    return not _is_anisotropic(features, soft_labels, rows.dimension - bool(axis.any()))


def spread_out(n_rows: int, most: int = _MAX_ROWS) -> Ints:
    """The power of the test of isotropy depends on the number of rows alone, so a fixed number is enough."""
    return np.linspace(0, n_rows - 1, min(n_rows, most)).astype(int)


def _is_anisotropic(features: Floats, labels: Floats, dimension: int) -> bool:
    """Test the noise that is left once the labels are regressed out. The features are overwritten."""
    if len(features) < 4:
        return False
    fitted = np.linalg.qr(np.column_stack([np.ones(len(labels)), labels])).Q.astype(features.dtype)
    features -= fitted @ (fitted.T @ features)
    gram = (features @ features.T).astype(float)
    return is_too_uneven(np.trace(gram), np.vdot(gram, gram), len(features) - 2, dimension)


def is_too_uneven(total: float, squares: float, n_free: int, dimension: int) -> bool:
    """Test isotropy from the sum of the eigenvalues of a Gram matrix of noise, and that of their squares.

    D tr(Sigma²) / tr(Sigma)² - 1, the squared relative spread of the noise's eigenvalues, should be 0.
    Its estimate from m degrees of freedom has a standard error of 2 / m.
    """
    if n_free < 2 or dimension < 2:
        return False
    if total <= 0:
        return True
    anisotropy = dimension * n_free * (n_free * squares / total**2 - 1) / ((n_free - 1) * (n_free + 2)) - 1
    return bool(anisotropy > _HARMLESS_ANISOTROPY + _STANDARD_ERRORS * 2 / n_free)


def _is_one_hump(rows: TaskRows, posterior: Posterior, task: int) -> bool:
    """Whether one Gaussian fits the unlabelled rows' scores far better than the two classes found in them.

    One direction of strong noise passes the test of isotropy, as the iteration takes it for the classes.
    """
    overlap, balance = posterior.overlap[task], posterior.beliefs.balance[task]
    scores = held_out_scores(rows, posterior, task, labeled=False)
    if len(scores) < 2 or overlap < _VISIBLE_OVERLAP or scores.var() == 0:
        return False
    two_humps = np.logaddexp(
        np.log((1 + balance) / 2) - (scores - overlap) ** 2 / (2 * overlap),
        np.log((1 - balance) / 2) - (scores + overlap) ** 2 / (2 * overlap),
    )
    log_odds_per_row = -(1 + np.log(scores.var() / overlap)) / 2 - two_humps.mean()
    return bool(log_odds_per_row > _HARMLESS_LOG_ODDS_PER_ROW + _DECISIVE_LOG_ODDS / len(scores))


def splits_in_two(rows: TaskRows, direction: Floats) -> bool:
    """Whether the rows form two groups along a direction, whatever their noise.

    Excess kurtosis less squared skewness is -2 for two points, 0 for a Gaussian, and more for heavy tails.
    """
    scores = project(rows.features, direction)
    if scores.std() == 0:
        return False
    scores = (scores - scores.mean()) / scores.std()
    shape = np.mean(scores**4) - 3 - np.mean(scores**3) ** 2
    return bool(shape < max(-2 * np.sqrt(24 / len(rows)), -1.5))


def classes_are_uneven(rows: TaskRows, posterior: Posterior, task: int) -> bool:
    """Beyond chance, and beyond 55 to 45, which moves the risk by less than the formula's own error."""
    balance = posterior.beliefs.balance[task]
    n_known = rows.n_labeled + np.sum((posterior.beliefs.soft_labels[task] - balance) ** 2)
    return bool(abs(balance) > 0.1 and balance**2 * n_known > 3**2)


def labels_are_uneven(rows: TaskRows) -> bool:
    """The same, before any fit, in a task that has unlabelled rows to iterate on."""
    return len(rows.unlabeled) > 0 and bool(rows.signs.sum() ** 2 > 3**2 * rows.n_labeled)


def lies_near_origin(rows: TaskRows) -> bool:
    """Whether the mean row is no further from the origin than noise and an ordinary class mean put it."""
    reach = _ORDINARY_MEAN + 1.25 * np.sqrt(rows.dimension / len(rows))
    with np.errstate(over="ignore"):
        return rows.centred and bool(np.linalg.norm(rows.centre / rows.unit) < reach)


def origin_is_midpoint(rows: TaskRows, posterior: Posterior, task: int) -> bool:
    """Whether the caller's origin lies midway between the class means, as far as the rows can tell."""
    removed, mean = posterior.removed_balance[task], posterior.means[task]
    if posterior.overlap[task] == 0:
        return False
    midpoint = rows.centre / (rows.unit * posterior.noise[task]) - removed * mean
    # Its error is mean(V) (mu - W) plus the mean of the noise.
    variance = removed**2 * posterior.covariance[task, task] / rows.dimension + 1 / len(rows)
    along = midpoint @ mean / np.sqrt(posterior.overlap[task])
    with np.errstate(over="ignore"):
        length = np.linalg.norm(midpoint)
    return bool(
        length < np.sqrt(variance) * (1.25 * np.sqrt(rows.dimension) + 3)
        and abs(along) < _STANDARD_ERRORS * np.sqrt(variance + 1 / len(rows))
    )
