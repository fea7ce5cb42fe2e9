"""The coordinates that the fit works in: the same whatever the units of the caller's columns."""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.ridge import spread_out
from mtbayes.classify.classifier import TINY, Classifier
from mtbayes.classify.training import TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.progress import checkpoint

_BLOCK_CELLS = 1 << 16  # rows are converted a block at a time, so that no temporary is the size of the data
_MIN_COUNT_COLUMNS = 50  # with fewer, the length of a row is information and not a nuisance
_MIN_ZERO_SHARE = 0.2
_KURTOSIS_POWER = 0.2
_MAX_FENCED_COLUMNS, _FENCE_ROWS, _TAIL, _FENCE_WIDTHS = 200, 500, 0.05, 1.5
_ROUNDING = 1e-13
_SMALLEST_SCALE = 1e-150  # below it, weights or the products that predict with them would overflow
_LABELS_TO_RULE_OUT_SIGNAL = 50


@dataclass(frozen=True)
class FeatureMap:
    """z = (x - origin) * gain; or, for counts, sqrt(x) * gain brought to unit length."""

    counts: bool
    origin: Floats  # (D,), zero for counts
    gain: Floats  # (D,), zero for a constant column
    fences: Floats | None = None  # (2, D); a cell beyond them is fitted as if it lay on them

    def apply(self, features: Floats, rows: Ints) -> Floats:
        """(len(rows), D) in float32, which is enough once offsets and units are gone."""
        mapped = self.columns(features, rows)
        if self.counts:
            mapped /= np.sqrt(np.vecdot(mapped, mapped) + TINY)[:, None]
        return mapped

    def columns(self, features: Floats, rows: Ints) -> Floats:
        """The same, before the rows are brought to unit length."""
        mapped = np.empty((len(rows), features.shape[1]), np.float32)
        step = max(1, _BLOCK_CELLS // features.shape[1])
        gain = self.gain.astype(features.dtype) if self.counts else self.gain
        for start in range(0, len(rows), step):
            checkpoint()
            block = features[rows[start : start + step]]
            if not self.counts:
                block = (block if self.fences is None else block.clip(*self.fences)) - self.origin
            elif block.min() >= 0:
                np.sqrt(block, out=block)
            else:
                block = np.copysign(np.sqrt(np.abs(block)), block)
            np.multiply(block, gain, out=mapped[start : start + step])
        return mapped

    def classifier(self, weights: Floats, intercepts: Floats) -> Classifier:
        """From (T, K, D) weights and (T, K) intercepts that act on z."""
        weights = weights * self.gain
        if self.counts:
            return Classifier(weights, intercepts, self.gain**2)
        return Classifier(weights, intercepts - weights @ self.origin)


@dataclass(frozen=True)
class _Moments:
    """Of the columns of one task. Arrays are (D,), in the rough units that they were taken in."""

    n_rows: int
    mean: Floats
    squares: Floats  # summed, around the mean
    fourth_powers: Floats
    shows_no_signal: bool


def learn_feature_map(training: TrainingSet, task_rows: list[Ints]) -> FeatureMap:
    """Scale each column by its spread within the tasks, and further down if a few rows make that spread.

    Plain standardisation blows up rare words and border pixels; no scaling depends on the units.
    """
    features = training.features
    low, high = features.min(axis=0).astype(float), features.max(axis=0).astype(float)
    counts = _look_like_counts(features, task_rows) and not _has_categories(features, low, high)
    fences = None if counts else _fences(features, task_rows, low, high)
    if fences is not None:
        low, high = fences
    size = np.maximum(np.abs(low), np.abs(high))
    varies = high / 2 - low / 2 > _ROUNDING * size
    if varies.any() and size[varies].max() < _SMALLEST_SCALE:
        raise UnsuitableData("The features vary on a scale that is too small. Rescale them.")
    varies &= size >= _SMALLEST_SCALE
    reach = np.where(varies, np.sqrt(size) if counts else high / 2 - low / 2, 1.0)
    first = np.zeros(len(reach)) if counts else features[0].clip(low, high)
    rough = FeatureMap(counts, first, varies / reach, fences)

    moments = [_moments(training, rows, rough) for rows in task_rows]
    # A task of pure noise, perhaps in other units, has no say in the scales.
    moments = [task for task in moments if not task.shows_no_signal] or moments
    n_rows = sum(task.n_rows for task in moments)
    variance = np.sum([task.squares for task in moments], axis=0) / n_rows
    fourth = np.sum([task.fourth_powers for task in moments], axis=0) / n_rows
    varies &= variance > 1e-30
    variance[~varies] = fourth[~varies] = 1.0
    gain = varies / (reach * np.sqrt(variance) * (fourth / variance**2) ** _KURTOSIS_POWER)
    return replace(rough, origin=first if counts else first + reach * moments[0].mean, gain=gain)


def _look_like_counts(features: Floats, task_rows: list[Ints]) -> bool:
    """Many columns, no negative cell and many zeros: words, histograms, pixels, rectified activations.

    One task with zeros is enough, and a minority with negative cells does not spoil it.
    """
    if features.shape[1] < _MIN_COUNT_COLUMNS:
        return False
    n_nonnegative, any_sparse = 0, False
    for rows in task_rows:
        sample = features[rows[:: 1 + len(rows) * features.shape[1] // _BLOCK_CELLS]]
        if sample.min() >= 0:
            n_nonnegative += 1
            any_sparse |= bool(np.mean(sample == 0) >= _MIN_ZERO_SHARE)
    return any_sparse and 2 * n_nonnegative >= len(task_rows)


def _has_categories(features: Floats, low: Floats, high: Floats) -> bool:
    """Mostly yes-or-no columns, beside a measurement that is never zero: an ordinary table, encoded."""
    if np.mean(high == 1) < 0.5 or not ((low > 0) & (low < high)).any():
        return False
    sample = features[:: 1 + features.size // _BLOCK_CELLS]
    return bool(np.mean(((sample == 0) | (sample == 1)).all(axis=0)) >= 0.5)


def _fences(features: Floats, task_rows: list[Ints], low: Floats, high: Floats) -> Floats | None:
    """(2, D), far beyond the bulk of every task; None if no cell is out there.

    One slip of the decimal point, or -999 for "unknown", would otherwise drown its column.
    """
    if features.shape[1] > _MAX_FENCED_COLUMNS or max(map(len, task_rows)) < 1 / _TAIL:
        return None
    bulks = []
    for rows in task_rows:
        sample = np.sort(features[rows[spread_out(len(rows), _FENCE_ROWS)]], axis=0)
        tail = min(2 + int(_TAIL * len(sample)), (len(sample) - 1) // 2)
        bulks += [sample[tail], sample[-1 - tail]]
    bottom, top = np.min(bulks, axis=0).astype(float), np.max(bulks, axis=0).astype(float)
    margin = np.where(top > bottom, _FENCE_WIDTHS * (top - bottom), np.inf)
    fences = np.array([np.maximum(low, bottom - margin), np.minimum(high, top + margin)])
    return None if np.array_equal(fences, [low, high]) else fences


def _moments(training: TrainingSet, rows: Ints, rough: FeatureMap) -> _Moments:
    n_rows, labels = len(rows), training.labels[rows]
    values = rough.columns(training.features, rows)
    ones = np.ones(n_rows, np.float32)  # a product is several times faster than a sum, and precise enough
    mean = ones @ values / n_rows
    values -= mean
    members = np.equal.outer(np.unique(labels[labels >= 0]), labels).astype(np.float32)
    between = np.sum((members @ values) ** 2 / members.sum(axis=1)[:, None], axis=0)
    np.square(values, out=values)
    squares = (ones @ values).astype(float)
    fourth_powers = (ones @ np.square(values, out=values)).astype(float)

    # Without signal, this is a chi-square with one degree of freedom for each column and class but one.
    varies = squares > 0
    statistic = n_rows * np.sum(between[varies] / squares[varies])
    freedom = varies.sum() * max(len(members) - 1, 0)
    no_signal = members.sum() >= _LABELS_TO_RULE_OUT_SIGNAL and statistic < freedom + 3 * np.sqrt(2 * freedom)
    return _Moments(n_rows, mean, squares, fourth_powers, bool(no_signal))
