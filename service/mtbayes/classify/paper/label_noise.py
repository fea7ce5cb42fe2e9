"""How many labels are wrong.

Wrong labels look like classes that lie close together, until one asks where the rows are: their held-out
scores then spread further, and in clearer groups, than the labels explain. So a mixture is fitted to those
scores by EM, with the distance between its classes left free.
"""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.paper.classes import log_likelihoods, normalised, probabilities_of, with_labels
from mtbayes.classify.paper.rows import ScaledRows
from mtbayes.theory.problem import useless_noise
from mtbayes.theory.simplex import corners

_MAX_ROWS = 4096  # with a label, and as many without
_SPREAD_ERRORS, _SURPRISE_ERRORS = 1.0, 1.5
_RARE = 0.7  # of an even share
_CYCLES, _SETTLED_GAIN = 6, 0.02
_FIRST_NOISE, _MOST_NOISE = 0.03, 0.95  # of the noise that would make labels useless
_LEAST_SHARE, _WIDEST_STRETCH = 1e-3, 30.0


def looks_surprising(labels: Ints, scores: Floats, overlap: Floats, shares: Floats) -> bool:
    """Test cheaply whether the scores spread more, or go against the labels more, than right labels allow."""
    if shares.min() < _RARE / len(shares):  # a rare class shows in the tail, and hardly in the spread
        return True
    codes, (n_axes, n_rows) = corners(len(shares)), scores.shape
    deviations = codes - shares @ codes
    expected = np.trace(overlap) + shares @ np.sum((deviations @ overlap) ** 2, axis=1)
    if scores.var(axis=1).sum() > expected * (1 + _SPREAD_ERRORS * np.sqrt(2 / (n_rows * n_axes))):
        return True
    some = _some(0, len(labels))
    logits = log_likelihoods(scores[:, some], overlap) + np.log(shares[:, None])
    probabilities, _ = normalised(logits)
    logits -= np.sum(probabilities * logits, axis=0)  # by how much each label would beat its expectation
    surprise = -logits[labels[some], np.arange(len(some))].sum()
    return bool(surprise > _SURPRISE_ERRORS * np.sqrt(np.vdot(probabilities, logits**2)))


def losses_by_counts(rows: ScaledRows) -> Floats:
    """Return the log loss of each label under their own frequencies, which ignore the rows."""
    losses: Floats = -np.log(rows.label_counts[rows.labels] / rows.n_labeled)
    return losses


class ScoreMixture:
    """The held-out scores of one task's rows, as a mixture with three parameters.

    They are the label noise, the stretch, which is how much further apart the classes are than the scores
    assume, and the share of the last class.
    """

    def __init__(self, rows: ScaledRows, scores: Floats, overlap: Floats, shares: Floats) -> None:
        labeled, unlabeled = _some(0, rows.n_labeled), _some(rows.n_labeled, len(rows))
        self.rows, self.overlap, self.shares = rows, overlap, shares
        self.labels = rows.labels[labeled]
        self.scores = scores[:, np.concatenate([labeled, unlabeled])]
        self.offset = rows.centred * scores.mean(axis=1, keepdims=True)
        self.scores -= self.offset
        self.share_is_free = rows.n_classes == 2 and np.isnan(rows.given_share)

    def fitted(self) -> tuple[float, float, Floats]:
        """Return the likeliest noise, stretch and shares."""
        (noise, stretch, share), _ = self._climb(self._start())
        return noise, stretch, self._shares(share)

    def is_noisy(self, enough: float) -> bool:
        """Test whether the log-likelihood ratio of the best fit to the best one with no noise is enough."""
        as_it_is = np.array([0, 1, self.shares[-1]])
        (_, stretch, share), likelihood = self._climb(self._start())
        clean_starts = as_it_is, np.array([0, stretch, share])
        return all(likelihood - self._climb(clean)[1] >= enough for clean in clean_starts)

    def _start(self) -> Floats:
        """Take the better of two guesses. Moments serve a weak signal, and counting mistakes a strong one."""
        logits = log_likelihoods(self.scores[:, : len(self.labels)] + self.offset, self.overlap)
        mistaken = np.mean((logits + np.log(self.shares[:, None])).argmax(axis=0) != self.labels)
        guesses = (
            self._step(self._by_moments())[0],
            self._allowed(np.array([mistaken + 1e-3, 1, self.shares[-1]])),
        )
        return max(map(self._step, guesses), key=lambda stepped: stepped[1])[0]

    def _by_moments(self) -> Floats:
        """Noise shrinks the labels' mean and their covariance with the scores, but not the variance."""
        codes, n_axes = self.rows.corners[self.labels].T, len(self.scores)
        size, overlap = np.sum(codes[:, 0] ** 2), np.trace(self.overlap) / n_axes
        balance = codes.mean(axis=1, keepdims=True)
        covariance = np.vdot(codes - balance, self.scores[:, : len(self.labels)]) / len(self.labels)
        excess = max(self.scores.var(axis=1).sum() - n_axes * overlap, 1e-12)
        kept = np.sqrt((covariance**2 / excess + np.sum(balance**2)) / size)
        kept = float(np.clip(kept, 1 - _MOST_NOISE, 1 - _FIRST_NOISE))
        share = probabilities_of(balance / kept)[-1, 0] if self.share_is_free else self.shares[-1]
        share = np.clip(share, 0.02, 0.98) if self.share_is_free else share
        spread = size - np.sum((self._shares(share) @ self.rows.corners) ** 2)
        stretch = np.sqrt(excess / spread) / overlap
        return self._allowed(np.array([(1 - kept) * useless_noise(n_axes + 1), max(stretch, 1), share]))

    def _climb(self, start: Floats) -> tuple[Floats, float]:
        """Return where EM ends, and the log-likelihood. Each pair of steps is extrapolated (SQUAREM)."""
        point, (once, likelihood) = start, self._step(start)
        for _ in range(_CYCLES):
            twice, likelihood_once = self._step(once)
            first, bend = once - point, twice - 2 * once + point
            leap = max(np.linalg.norm(first) / (np.linalg.norm(bend) + 1e-12), 1)
            point = self._allowed(point + 2 * leap * first + leap**2 * bend)
            point[0] = max(point[0], twice[0] / 4)  # EM never leaves a noise of 0
            last, (once, likelihood) = likelihood, self._step(point)
            if not likelihood >= likelihood_once:
                point, (once, likelihood) = twice, self._step(twice)
            if likelihood - last < _SETTLED_GAIN:
                break
        return once, likelihood

    def _step(self, parameters: Floats) -> tuple[Floats, float]:
        """Return the parameters after one step of EM, and the log-likelihood before it."""
        noise, stretch, share = parameters
        shares = self._shares(share)
        means = self.rows.corners - self.rows.centred * (shares @ self.rows.corners)
        along, lengths = np.dot(means, self.scores), np.vecdot(means @ self.overlap, means)
        logits = stretch * along + (np.log(shares) - stretch**2 * lengths / 2)[:, None]
        classes, log_totals = normalised(with_labels(logits, self.labels, noise))
        counts = classes.sum(axis=1)
        updated = [
            1 - classes[self.labels, np.arange(len(self.labels))].mean(),
            np.vdot(classes, along) / (counts @ lengths),
            counts[-1] / counts.sum() if self.share_is_free else share,
        ]
        return self._allowed(np.array(updated)), float(log_totals.sum())

    def _shares(self, last: float) -> Floats:
        return np.array([1 - last, last]) if self.share_is_free else self.shares

    def _allowed(self, parameters: Floats) -> Floats:
        most_noise = _MOST_NOISE * useless_noise(self.rows.n_classes)
        return parameters.clip([0, 0, _LEAST_SHARE], [most_noise, _WIDEST_STRETCH, 1 - _LEAST_SHARE])


def _some(start: int, stop: int) -> Ints:
    count = min(stop - start, _MAX_ROWS)
    return start + np.arange(count) * (stop - start) // max(count, 1)
