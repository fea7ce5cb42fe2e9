"""A fit's learning curve: by the paper's formula where its model holds, and else by a law measured on data.

Either passes through the error that the fit expects today.
"""

import numpy as np
from scipy.special import erfc, erfcinv

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.fit import ErrorEstimate, Fit, PaperModel
from mtbayes.classify.learning_curve import KNOTS_BELOW, LearningCurve
from mtbayes.classify.training import UNLABELED, TrainingSet

# The measured law. docs/labels.md says on which data.
_GAP, _GAP_BY_GUESSING, _GAP_BY_COLUMNS, _SPEED = 0.36, 0.6, 0.1, 0.4
_MAX_COLUMNS = 2000  # the widest data that it was measured on; a column of text counts as this many
_HEAD_START, _WORTH_OF_OTHERS = 5, 0.2  # in labels of the task's own
_PEER_LABELS = 200  # with so many of its own, a task's floor is half its peers'
_PEER_SPREAD = 0.2  # peers whose log floors deviate by this much count for half
_RELATED = 0.1  # a correlation
_LABELS_TO_FIND_SIGNAL = 100
# The interval's half-width grows by these shares of the two predicted falls, and by a drift of the error's
# root. Related tasks steady the curve, so that a share of today's half-width fades.
_GAP_DOUBT, _PEER_DOUBT, _DRIFT, _STEADYING = 0.4, 0.3, 0.1, 0.7
_WINDFALL = 2.0  # the error can fall far faster than predicted, but seldom far slower

_MIN_Q, _MAX_Q = 1e-4, 49.0


def learning_curve(fit: Fit, training: TrainingSet, guessing: Floats) -> LearningCurve:
    """Extrapolate a fit by any method. `guessing` is each task's error of always naming the largest class."""
    n_labels = np.bincount(training.tasks[training.labels != UNLABELED], minlength=training.n_tasks)
    n_columns = training.features.shape[1] - len(training.n_levels) + sum(training.n_levels)
    n_columns += _MAX_COLUMNS * len(training.texts) + (
        0 if training.sparse is None else training.sparse.shape[1]
    )
    model = fit.paper_model
    # The formula is exact in the paper's own case only: two even classes with right labels.
    if not isinstance(model, PaperModel) or (model.risk_guessing != 0.5).any() or model.label_noise.any():
        return _measured_curve(fit, n_labels, n_columns, np.maximum(guessing, 1e-12))
    guessing = np.maximum(0.5, fit.error.expected)
    q = _separation(fit.error.expected, guessing)
    snr = np.maximum(model.snr, 1.001 * q)
    worth = n_columns * q / (snr * (snr - q))  # inverts q = snr² N / (D + snr N), for one supervised task
    reducible, head_start = np.minimum(1 - q / snr, 1 - 1e-6), np.maximum(worth - n_labels, 1)
    return papers_curve(n_labels, fit.error, guessing, reducible, head_start, np.ones(len(q)))


def _measured_curve(fit: Fit, n_labels: Ints, n_columns: int, guessing: Floats) -> LearningCurve:
    """Let the logarithm of the error fall to a floor, as a power of the number of labels.

        log error(n) = log floor + gap(n) + excess (n_today / n)^speed

    The gap is what few labels cost any task, and the labels of related tasks narrow it. Taken off a task's
    error it gives one guess at the floor, and the related tasks give another. The floor is a mean of the
    two, and the excess is how far the task's own guess lies from it: bad luck, or a transfer not yet mended.
    """
    today, n = fit.error, n_labels[:, None]
    # A few labels measure a correlation poorly, so a gain from the other tasks counts as kinship too.
    related = (abs(fit.correlation) >= _RELATED) | (fit.error_alone > today.expected)[:, None]
    peers = related * ~np.eye(len(n), dtype=bool) * fit.learnable * n_labels  # (T, T), their labels
    others = peers.sum(axis=1, keepdims=True)
    shares = peers / np.maximum(others, 1)
    # Many labels that show no signal leave little hope of more.
    hope = np.where(fit.learnable[:, None], 1, 1 / (1 + (n / _LABELS_TO_FIND_SIGNAL) ** 2))
    scale = (
        _GAP * min(n_columns, _MAX_COLUMNS) ** _GAP_BY_COLUMNS * (guessing[:, None] / 0.4) ** _GAP_BY_GUESSING
    )

    def gap(counts: Floats | Ints) -> Floats:
        return np.asarray(scale * ((counts + _HEAD_START + _WORTH_OF_OTHERS * others) / 100) ** -_SPEED)

    # A task with a rarer class errs less, though not in proportion.
    error = np.maximum(today.expected[:, None], 1e-12)
    floors = error * np.exp(-gap(n)) / np.sqrt(guessing[:, None])
    theirs = np.where(others > 0, shares @ floors, floors)
    logs = np.log(floors)
    spread = np.sqrt(np.maximum(shares @ logs**2 - (shares @ logs) ** 2, 0))  # how far the peers disagree
    peer_size = shares @ n
    pull = np.minimum(_PEER_LABELS, others) * peer_size / np.maximum(peer_size + n, 1)
    pull = pull / (1 + (spread / _PEER_SPREAD) ** 2)
    trust = pull / np.maximum(n + pull, 1e-9)
    excess = trust * np.log(floors / theirs)

    def errors(counts: Floats) -> ErrorEstimate:
        progress = np.maximum(1 - ((n + _HEAD_START) / (counts + _HEAD_START)) ** _SPEED, 0)
        learned, mended = gap(n) - gap(counts), excess * progress
        factor = np.exp(-hope * (learned + mended))
        root, carried = np.sqrt(error * factor), 1 - _STEADYING * trust * progress
        drift = _DRIFT * progress * (1 + n / 100) ** -_SPEED
        of_peers = np.hypot(_PEER_DOUBT * mended, spread * trust * progress)
        doubt = np.hypot(root * np.hypot(_GAP_DOUBT * learned, of_peers), drift)
        low, high = (
            np.maximum(root + side * np.hypot(carried * (np.sqrt(end[:, None] * factor) - root), far), 0) ** 2
            for side, end, far in ((-1, today.low, _WINDFALL * doubt), (1, today.high, doubt))
        )
        return _capped(ErrorEstimate(root**2, low, high), today, counts == n, guessing)

    return LearningCurve.tabulate(n_labels, errors)


def papers_curve(
    n_labels: Ints,
    today: ErrorEstimate,
    guessing: Floats,
    reducible: Floats,
    head_start: Floats,
    speed: Floats,
    knots_below: int = KNOTS_BELOW,
) -> LearningCurve:
    """Follow the squared separation q of the classes, which gives error = 2 guessing Phi(-sqrt(q)).

        q(today) / q(n) = 1 - r + r (N(today) / N(n))^speed,        N(n) = n + head start.

    r is the `reducible` share of 1 / q, and the head start is what the other tasks and the unlabelled rows
    are worth, in labels. The interval moves the log-odds of r by 1. All the arrays are (T,).
    """
    n, ceiling, odds = n_labels[:, None], guessing[:, None], (reducible / (1 - reducible))[:, None]

    def errors(counts: Floats) -> ErrorEstimate:
        shortage = ((n + head_start[:, None]) / (counts + head_start[:, None])) ** speed[:, None]

        def through(error: Floats, hope: int) -> Floats:
            leaning, q = odds * np.exp(hope * np.sign(1 - shortage)), _separation(error[:, None], ceiling)
            later = q * (1 + leaning) / (1 + leaning * shortage)
            return np.asarray(error[:, None] * erfc(np.sqrt(later / 2)) / erfc(np.sqrt(q / 2)))

        found = ErrorEstimate(through(today.expected, 0), through(today.low, 1), through(today.high, -1))
        return _capped(found, today, counts == n, guessing)

    return LearningCurve.tabulate(n_labels, errors, knots_below)


def _capped(found: ErrorEstimate, today: ErrorEstimate, is_today: Bools, guessing: Floats) -> ErrorEstimate:
    """Keep (T, P) errors at or below that of guessing, and today's exactly as the fit gave them."""
    return ErrorEstimate(
        *(
            np.where(is_today, now[:, None], np.minimum(band, np.maximum(now, guessing)[:, None]))
            for band, now in zip(vars(found).values(), vars(today).values(), strict=True)
        )
    )


def _separation(error: Floats, guessing: Floats) -> Floats:
    return np.asarray(np.clip(2 * erfcinv(np.clip(error / guessing, 2e-15, 1)) ** 2, _MIN_Q, _MAX_Q))
