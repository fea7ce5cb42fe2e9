"""The error of a fitted task at any number of its own labels, and the number that a target needs."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.fit import ErrorEstimate

KNOTS_BELOW, _REACH = 24, 2.0**20  # the last finite knot is at this many times today's labels
_MOST_LABELS = 2**52
_FEW_LABELS = 100


@dataclass(frozen=True)
class LearningCurve:
    """Each task's error and its 90% interval, at P numbers of labels from none to infinitely many.

    The other tasks and the unlabelled rows are taken to stay as they are.
    """

    n_labels: Ints  # (T,), in the fit
    knots: Floats  # (T, P)
    expected: Floats  # (T, P)
    low: Floats
    high: Floats

    @classmethod
    def tabulate(
        cls, n_labels: Ints, errors: Callable[[Floats], ErrorEstimate], knots_below: int = KNOTS_BELOW
    ) -> Self:
        """Evaluate a function of (T, P) numbers of labels, and keep its curves from rising or crossing."""
        today = n_labels[:, None].astype(float)
        below = (today + 1) ** np.linspace(0, 1, knots_below, endpoint=False) - 1
        above = (today + 1) * np.geomspace(1, _REACH, 2 * knots_below) - 1
        knots = np.hstack([below, above, np.full_like(today, np.inf)])
        found = errors(knots)
        bands = np.clip([found.expected, found.low, found.high], 0, 1)
        np.minimum.accumulate(bands[..., knots_below:], axis=2, out=bands[..., knots_below:])
        np.maximum.accumulate(bands[..., knots_below::-1], axis=2, out=bands[..., knots_below::-1])
        expected, low, high = bands
        return cls(n_labels, knots, expected, np.minimum(low, expected), np.maximum(high, expected))

    def at(self, task: int, label_counts: Ints | Floats) -> ErrorEstimate:
        """Interpolate at some numbers of labels. The error at infinitely many is the floor."""
        wanted, knots = (-1 / np.sqrt(counts + 1.0) for counts in (label_counts, self.knots[task]))
        bands = (self.expected, self.low, self.high)
        return ErrorEstimate(*(np.interp(wanted, knots, band[task]) for band in bands))

    def promised(self, task: int, n_labels: float, confidence: float) -> float:
        """Return the error that will not be exceeded with this chance, taking its root to be normal.

        The plans that ask for few labels are those whose estimate was lucky, so their margin is doubled.
        """
        error = self.at(task, np.array([n_labels], float))
        low, middle, high = np.sqrt([error.low[0], error.expected[0], error.high[0]])
        caution = 1 + min(2 * _FEW_LABELS / (_FEW_LABELS + n_labels), 1) ** 2
        margin = caution * (high - middle) if confidence > 0.5 else middle - low
        return float(np.clip(middle + margin * ndtri(confidence) / ndtri(0.95), 0, 1) ** 2)

    def labels_needed(self, task: int, target_error: float, confidence: float) -> int | None:
        """Return the least number of labels, today's included, that meets the target; None if none does."""

        def meets(n_labels: int) -> bool:
            return self.promised(task, n_labels, confidence) <= target_error * (1 + 1e-12)

        today = int(self.n_labels[task])
        if meets(today):
            return today
        return bisect_left(range(_MOST_LABELS), True, today, key=meets) if meets(_MOST_LABELS) else None

    def gains(self, task: int, count: int) -> Floats:
        """Return what each of the next labels is worth. It counts the fall in the error and in its bound.

        A task past the last is one that the fit never saw. It is taken to be like the others with no label.
        """
        seen = task < len(self.n_labels)
        counts = np.arange(count + 1) + (self.n_labels[task] if seen else 0)
        curves = [self.at(one, counts) for one in ([task] if seen else range(len(self.n_labels)))]
        falls = -np.diff(np.mean([curve.expected + curve.high for curve in curves], axis=0))
        return np.asarray(np.minimum.accumulate(falls) + 1e-12 / counts[1:])
