"""Do the rows look like the model's: isotropic noise around the class means?"""

import numpy as np
from scipy.special import chdtri, expit, logsumexp

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.paper.classes import log_likelihoods, normalised, probabilities_of
from mtbayes.classify.paper.message_passing import Posterior, held_out_scores
from mtbayes.classify.paper.rows import ScaledRows, project

_MAX_ROWS = 126  # and one more for each class
_HARMLESS_ANISOTROPY = 0.1
_STANDARD_ERRORS = 5.0
_ORDINARY_MEAN = 2.0  # its length, in units of the noise
_VISIBLE_OVERLAP = 0.3  # below it two humps look like one
_DECISIVE_LOG_ODDS, _HARMLESS_LOG_ODDS_PER_ROW = 6.0, 0.005
_HARMLESS_IMBALANCE, _BY_CHANCE = 0.1, 0.0027
_CUT_STANDARD_ERRORS, _CUT_LEADS = 3.0, (0.03, 0.25)  # an exponential column has a lead of 0.01
_TAIL_ROWS, _TAIL_COLUMNS, _HARMLESS_KURTOSIS = 1000, 50, 1.0
_SUBGROUP_ODDS = 0.25  # before the rows are seen
_SUBGROUP_STRENGTHS = np.array([0.1, 0.25, 0.5])  # what one label may add to the chi-square of their test


def follows_model(tasks: list[ScaledRows], posterior: Posterior, with_signal: Bools) -> bool:
    """Test the noise of the soft rows across W only: along it their soft labels follow the noise."""
    for t, (rows, soft) in enumerate(zip(tasks, posterior.beliefs.soft_labels, strict=True)):
        sure, unsure = slice(rows.n_sure), slice(rows.n_sure, None)
        if (
            _is_anisotropic(rows.features[sure], soft[:, sure], across=None)
            or _is_anisotropic(rows.features[unsure], soft[:, unsure], across=posterior.means[t])
            or (with_signal[t] and _is_one_hump(rows, posterior, t))
        ):
            return False
    return True


def labeled_noise_is_isotropic(tasks: list[ScaledRows]) -> bool:
    """Test it before a fit, and across the class means only, as wrong labels add spread along them."""
    return not any(
        _is_anisotropic(rows.features[: rows.n_labeled], rows.corners[rows.labels].T, across=rows.labeled_sum)
        for rows in tasks
    )


def chance_of_subgroups(rows: ScaledRows, posterior: Posterior, task: int) -> float:
    """Return the chance that labels which seem wrong are right, and mark a further group of their class.

    Rows with such labels lie to one side, across W. If the labels are wrong at random they do not, and the
    squared length of their sum is a chi-square, whose root is nearly normal with a variance of one half.
    """
    codes = rows.corners[rows.labels].T
    named = np.pad(codes - codes.mean(axis=1, keepdims=True), [(0, 0), (0, len(rows) - rows.n_labeled)])
    classes = orthonormal(probabilities_of(posterior.beliefs.soft_labels[task]))
    mistakes, axes = orthonormal(named - named @ classes.T @ classes), orthonormal(posterior.means[task])
    lean = project(rows.features.T, mistakes) / posterior.noise[task]
    length, n_free = np.linalg.norm(lean - lean @ axes.T @ axes), len(lean) * (rows.dimension - len(axes))
    lengths = np.sqrt(n_free + rows.n_labeled * _SUBGROUP_STRENGTHS)
    log_ratios = (length - np.sqrt(n_free)) ** 2 - (length - lengths) ** 2
    return float(expit(logsumexp(log_ratios, b=_SUBGROUP_ODDS / len(lengths))))


def spread_out(n_rows: int, most: int) -> Ints:
    """The power of the test of isotropy depends on the number of rows alone, so a fixed number is enough."""
    return np.linspace(0, n_rows - 1, min(n_rows, most)).astype(int)


def orthonormal(vectors: Floats) -> Floats:
    """Return orthonormal rows that span the same space as these."""
    return _whitened(vectors, vectors @ vectors.T)


def _whitened(vectors: Floats, covariance: Floats) -> Floats:
    """Mix the rows so that this covariance becomes the identity, leaving out directions that have none."""
    values, mixes = np.linalg.eigh(covariance)
    kept = values > 1e-10 * values[-1]
    white: Floats = np.dot((mixes[:, kept] / np.sqrt(values[kept])).T, vectors)
    return white


def _is_anisotropic(features: Floats, soft_labels: Floats, across: Floats | None) -> bool:
    """Test the noise that is left once the (J, n) labels are regressed out, and these directions removed."""
    if len(features) < 4:
        return False
    chosen = spread_out(len(features), _MAX_ROWS + len(soft_labels) + 1)
    residuals, dimension = features[chosen], features.shape[1]
    if across is not None:
        axes = orthonormal(across).astype(features.dtype)
        residuals -= np.dot(residuals @ axes.T, axes)
        dimension -= len(axes)
    fitted = orthonormal(probabilities_of(soft_labels[:, chosen])).astype(features.dtype)
    residuals -= np.dot(fitted.T, fitted @ residuals)
    gram = (residuals @ residuals.T).astype(float)
    return is_too_uneven(np.trace(gram), np.vdot(gram, gram), len(chosen) - len(fitted), dimension)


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


def _is_one_hump(rows: ScaledRows, posterior: Posterior, task: int) -> bool:
    """Test whether one Gaussian fits the soft rows' scores far better than the classes found in them.

    One direction of strong noise passes the test of isotropy, as the iteration takes it for the classes.
    """
    n_rows, n_axes = len(rows.soft_rows), rows.n_classes - 1
    if n_rows <= n_axes or posterior.mean_overlap[task] < _VISIBLE_OVERLAP:
        return False
    overlap = posterior.overlap[task]
    scores = held_out_scores(rows, posterior, task, slice(rows.n_sure, None))
    white = _whitened(scores, overlap)
    deviations = white - white.mean(axis=1, keepdims=True)
    sign, log_volume = np.linalg.slogdet(deviations @ deviations.T / n_rows)
    logits = log_likelihoods(scores, overlap) + np.log(posterior.beliefs.shares[task, :, None])
    humps = normalised(logits)[1].sum() - np.vdot(white, white) / 2
    log_odds = -n_rows * (len(white) + log_volume) / 2 - humps
    # The one Gaussian has a mean and a covariance of its own. Each further entry buys it about half a nat.
    by_chance = _DECISIVE_LOG_ODDS + (len(white) * (len(white) + 3) / 2 - 2) * n_rows / (n_rows - n_axes)
    return bool(sign > 0 and log_odds > _HARMLESS_LOG_ODDS_PER_ROW * len(white) * n_rows + by_chance)


def has_heavy_tails(rows: ScaledRows) -> bool:
    """Test whether most columns have an excess kurtosis that a Gaussian would not."""
    cells = rows.features[spread_out(len(rows), _TAIL_ROWS), :_TAIL_COLUMNS].astype(float)
    squares = np.square(cells - cells.mean(axis=0))
    kurtosis = np.mean(squares**2, axis=0) / (squares.mean(axis=0) ** 2 + 1e-300)
    return bool(np.median(kurtosis) - 3 > _HARMLESS_KURTOSIS)


def splits_in_two(rows: ScaledRows, direction: Floats) -> bool:
    """Test whether the rows form two groups along a direction, whatever their noise.

    The best cut must explain more than the 2 / pi that it does of a Gaussian's variance (Duda and Hart,
    1973). A few far rows can do that too, but they make the excess kurtosis pass the squared skewness.
    """
    scores = np.sort(project(rows.features, direction))
    if scores[0] == scores[-1]:
        return False
    n_rows, below, scores = len(scores), np.arange(1, len(scores)), (scores - scores.mean()) / scores.std()
    lead = np.max(np.cumsum(scores, dtype=float)[:-1] ** 2 / below / (n_rows - below)) - 2 / np.pi
    by_chance = np.clip(_CUT_STANDARD_ERRORS * np.sqrt(8 * (np.pi - 3) / n_rows) / np.pi, *_CUT_LEADS)
    return bool(lead > by_chance and np.mean(scores**4) - 3 < np.mean(scores**3) ** 2)


def classes_are_uneven(rows: ScaledRows, posterior: Posterior, task: int) -> bool:
    """Test for it beyond chance, and beyond 55 to 45, which hardly moves the risk."""
    if not np.isnan(rows.given_share):
        return rows.given_share != 0.5
    shares, soft = posterior.beliefs.shares[task], posterior.beliefs.soft_labels[task][:, rows.n_sure :]
    imbalance = rows.n_classes * shares @ shares - 1  # the square of E V, for two classes
    if imbalance <= _HARMLESS_IMBALANCE**2:
        return False
    n_known = rows.n_sure + np.sum((soft.T - shares @ rows.corners) ** 2) / np.sum(rows.corners[0] ** 2)
    return bool(imbalance * n_known > chdtri(rows.n_classes - 1, _BY_CHANCE))


def labels_are_uneven(rows: ScaledRows) -> bool:
    """Test the labels of a task of two classes that has soft rows to iterate on."""
    if rows.n_classes > 2 or not len(rows.soft_rows):
        return False
    return bool(np.ptp(rows.label_counts) ** 2 > 3**2 * rows.n_labeled)


def lies_near_origin(rows: ScaledRows) -> bool:
    """Test whether noise and an ordinary class mean explain the mean row's distance from the origin."""
    reach = _ORDINARY_MEAN + 1.25 * np.sqrt(rows.dimension / len(rows))
    with np.errstate(over="ignore"):
        return rows.may_lie_around_origin and bool(np.linalg.norm(rows.centre / rows.unit) < reach)


def origin_is_midpoint(rows: ScaledRows, posterior: Posterior, task: int) -> bool:
    """Test whether the caller's origin lies midway between the class means, as far as the rows can tell."""
    removed = posterior.removed[task]
    lean = removed @ posterior.means[task]
    if not lean.any():
        return False
    midpoint = rows.centre / (rows.unit * posterior.noise[task]) - lean
    # Its error is mean(V) (mu - W) plus the mean of the noise.
    variance = removed @ posterior.covariance[task, :, task] @ removed / rows.dimension + 1 / len(rows)
    with np.errstate(over="ignore"):
        along, length = midpoint @ lean / np.linalg.norm(lean), np.linalg.norm(midpoint)
    return bool(
        length < np.sqrt(variance) * (1.25 * np.sqrt(rows.dimension) + 3)
        and abs(along) < _STANDARD_ERRORS * np.sqrt(variance + 1 / len(rows))
    )
