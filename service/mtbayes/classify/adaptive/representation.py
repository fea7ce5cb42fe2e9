"""Learning the transform: what is clipped and filled, the scale of each column, and whether to take roots."""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.ridge_path import ridge_path
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.predictor.transform import Transform, blocks, signed_root
from mtbayes.classify.training import UNLABELED, TrainingSet
from mtbayes.errors import UnsuitableData

_MAX_LEVELS = 300  # that get a dense 0/1 column, over all the categories; the rest are a sparse view
_PILOT_CELLS, _PILOT_ROWS, _PILOT_COLUMNS = 20_000, (90, 1000), 256
_ZEROS_LEAD, _LENGTH_COST = 0.2, 4.0  # as shares of the labels' variance
_ZERO_PROBE_ROWS = 20
_SAMPLE_CELLS = 1 << 16
_TAIL, _FENCE_WIDTHS = 0.05, 1.5
_KURTOSIS_POWER = 0.1
_ROUNDING = 1e-13
_SMALLEST_SCALE = 1e-150  # below it, weights or the products that predict with them would overflow
_LABELS_TO_RULE_OUT_SIGNAL = 50


def learn_transform(training: TrainingSet) -> Transform:
    """Offer standardised columns and, for rows with no negative cell, their square roots at unit length.

    The second suits counts and pixels, where the length of a row is a nuisance. A ridge regression of a
    sample chooses by its leave-one-out error.
    """
    if not training.features.shape[1]:
        return Transform.identity(0)
    return _scaled(training, _unscaled(training, roots=_prefers_roots(training)))


def _prefers_roots(training: TrainingSet) -> bool:
    dimension = training.features.shape[1]
    size = int(np.clip(_PILOT_CELLS // dimension, *_PILOT_ROWS))
    rows = evenly(np.flatnonzero(training.labels != UNLABELED), size)
    if len(rows) < 2:
        rows = evenly(np.arange(len(training.labels)), size)
    cells = training.features[rows]
    if np.mean((cells < 0).any(axis=1)) >= 0.5 or sum(training.n_levels) > _MAX_LEVELS:
        return False
    # Zeros in any task speak for counts, but not those of 0/1 columns or of categories.
    counted = (cells * (cells - 1) != 0).any(axis=0) & (
        np.arange(dimension) < dimension - len(training.n_levels)
    )
    probes = (
        training.features[evenly(of_task, _ZERO_PROBE_ROWS)][:, counted]
        for of_task in _task_rows(training.tasks)
    )
    zeros = max(np.sum(probe == 0) / max(probe.size, 1) for probe in probes)
    cost = _LENGTH_COST / dimension  # unit length discards one dimension, which the curved learners may miss
    if (training.labels[rows] == UNLABELED).any():
        return bool(_ZEROS_LEAD * zeros > cost)
    columns = np.arange(dimension) if training.n_levels else evenly(np.arange(dimension), _PILOT_COLUMNS)
    sample = replace(
        training, features=cells[:, columns], labels=training.labels[rows], tasks=np.zeros_like(rows)
    )
    standard, roots = (
        held_out_loss(
            _scaled(sample, _unscaled(sample, roots)).apply(sample.features),
            replace(sample, tasks=training.tasks[rows]),
        )
        for roots in (False, True)
    )
    return bool(standard - roots + _ZEROS_LEAD * zeros > cost)


def held_out_loss(z: Floats, sample: TrainingSet) -> float:
    """Return the share of the labels' variance that is left by the best ridge, in leave-one-out scores."""
    for rows in _task_rows(sample.tasks):
        z[rows] -= z[rows].mean(axis=0)
    path = ridge_path(z, sample.labels, sample.n_classes, len(z))
    losses = np.sum((path.targets - path.held_out(path.coefficients, path.leverage)) ** 2, axis=(1, 2))
    return float(losses.min() / (np.sum(path.targets**2) + 1))


def _task_rows(tasks: Ints) -> list[Ints]:
    return [np.flatnonzero(tasks == task) for task in np.flatnonzero(np.bincount(tasks))]


def _unscaled(training: TrainingSet, roots: bool) -> Transform:
    """Return a transform whose gain only brings the cells within single precision."""
    n_numbers = training.features.shape[1] - len(training.n_levels)
    numbers = training.features[:, :n_numbers]
    low, high = numbers.min(axis=0).astype(float), numbers.max(axis=0).astype(float)
    fill = np.full(n_numbers, np.nan)
    for column in np.flatnonzero(np.isnan(low)):
        present = numbers[:, column][~np.isnan(numbers[:, column])]
        low[column], fill[column], high[column] = (
            np.quantile(present, [0, 0.5, 1]) if len(present) else (0, 0, 0)
        )
    # A column with no gap in training gets the median of a sample, for the gaps of new rows.
    probe = np.sort(
        numbers[evenly(np.arange(len(numbers)), max(_SAMPLE_CELLS // max(n_numbers, 1), 32))], axis=0
    )
    fill = np.where(
        np.isnan(fill), probe[[(len(probe) - 1) // 2, len(probe) // 2]].mean(axis=0, dtype=float), fill
    )

    lower, upper = np.full(n_numbers, -np.inf), np.full(n_numbers, np.inf)
    if not roots:
        lower, upper = _fences(training, fill, low, high)
        low, high = np.maximum(low, lower), np.minimum(high, upper)
    size = np.maximum(np.abs(low), np.abs(high))
    varies = high - low > _ROUNDING * size
    if varies.any() and size[varies].max() < _SMALLEST_SCALE:
        raise UnsuitableData("The features vary on a scale that is too small. Rescale them.")
    varies &= size >= _SMALLEST_SCALE
    gain = varies / np.where(varies, np.sqrt(size) if roots else high - low, 1)

    columns, codes = _commonest_levels(training)
    origin = np.append(fill * (not roots), np.zeros(len(codes)))
    return Transform(lower, upper, fill, columns, codes, origin, np.append(gain, np.ones(len(codes))), roots)


def _fences(training: TrainingSet, fill: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return bounds far beyond the bulk of every task, or the range of a mostly constant column.

    One slip of the decimal point, or -9999 for "unknown", would otherwise drown its column.
    """
    bulks = []
    for rows in _task_rows(training.tasks):
        probe = training.features[
            evenly(rows, max(_SAMPLE_CELLS // len(training.features.T), 100)), : len(fill)
        ]
        probe = np.sort(np.where(np.isnan(probe), fill.astype(probe.dtype), probe), axis=0)
        tail = min(2 + int(_TAIL * len(probe)), len(probe) // 4)
        bulks += [probe[tail], probe[-1 - tail]]
    bottom, top = np.min(bulks, axis=0).astype(float), np.max(bulks, axis=0).astype(float)
    bottom, top = np.where(top > bottom, [bottom, top], [low, high])
    return bottom - _FENCE_WIDTHS * (top - bottom), top + _FENCE_WIDTHS * (top - bottom)


def _commonest_levels(training: TrainingSet) -> tuple[Ints, Ints]:
    """Return the column and the code of each level that gets a 0/1 column."""
    first = training.features.shape[1] - len(training.n_levels)
    levels = [np.empty((3, 0), int)]
    for column in range(first, training.features.shape[1]):
        cells = training.features[:, column]
        codes, counts = np.unique(cells[~np.isnan(cells)].astype(int), return_counts=True)
        levels.append(np.array([np.full(len(codes), column), codes, counts]))
    columns, codes, counts = np.hstack(levels)
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_LEVELS])
    return columns[kept], codes[kept]


def _scaled(training: TrainingSet, rough: Transform) -> Transform:
    """Scale each column by its spread within the tasks, and further down if a few rows make that spread.

    Plain standardisation blows up rare words and border pixels.
    """
    moments = [_moments(training, rows, rough) for rows in _task_rows(training.tasks)]
    # A task of pure noise, perhaps in other units, has no say in the scales.
    telling = [task for task, shows_signal in moments if shows_signal] or [task for task, _ in moments]
    n_rows, sums, squares, fourth_powers = np.sum(telling, axis=0)
    variance, fourth = squares / n_rows, fourth_powers / n_rows
    varies = variance > 1e-30
    variance[~varies] = fourth[~varies] = 1.0
    gain = varies * rough.gain / (np.sqrt(variance) * (fourth / variance**2) ** _KURTOSIS_POWER)
    mean = np.divide(sums / n_rows, rough.gain, out=np.zeros(len(gain)), where=varies & (not rough.roots))
    return replace(rough, origin=rough.origin + mean, gain=gain)


def _moments(training: TrainingSet, rows: Ints, rough: Transform) -> tuple[Floats, bool]:
    """Return a task's (4, D) count, sum and central sums of powers 2 and 4, and if it may hold signal."""
    rows = evenly(rows, max(30 * _SAMPLE_CELLS // len(rough.gain), 2000))
    values = np.empty((len(rows), len(rough.gain)), np.float32)
    for block in blocks(*values.shape):
        cells = rough.cells(training.features[rows[block]])
        np.multiply(
            signed_root(cells) if rough.roots else cells - rough.origin, rough.gain, out=values[block]
        )
    ones, labels = np.ones(len(rows), np.float32), training.labels[rows]
    sums = ones @ values  # a product is several times faster than a sum, and precise enough
    values -= sums / len(rows)
    members = np.equal.outer(np.unique(labels[labels != UNLABELED]), labels).astype(np.float32)
    between = np.sum((members @ values) ** 2 / members.sum(axis=1)[:, None], axis=0)
    squares = ones @ np.square(values, out=values)
    fourth_powers = ones @ np.square(values, out=values)

    # Without signal, this is a chi-square with one degree of freedom for each column and class but one.
    statistic = len(rows) * np.sum(between[squares > 0] / squares[squares > 0])
    freedom = np.sum(squares > 0) * max(len(members) - 1, 0)
    no_signal = members.sum() >= _LABELS_TO_RULE_OUT_SIGNAL and statistic < freedom + 3 * np.sqrt(2 * freedom)
    return np.array([np.full(len(sums), len(rows)), sums, squares, fourth_powers], float), not no_signal
