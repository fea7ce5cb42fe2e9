"""The rows of each task, moved to their centre and brought to a common scale."""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.progress import checkpoint
from mtbayes.theory.problem import MAX_SNR

_BLOCK_CELLS = 1 << 16
# Beyond this, weights or the products that predict with them would overflow.
_WIDEST_SCALE = 1e100


@dataclass(frozen=True)
class TaskRows:
    """One task's rows as (row - centre) / unit, the labelled ones first.

    The centre is the mean row, or 0 where that is known to be the midpoint of the classes. The unit is the
    given sigma, or else the root mean square of the centred cells.
    """

    features: Floats  # (N, D), the only copy of the rows that a fit makes
    signs: Floats  # (L,), the V of the labelled rows
    positions: Ints  # (N,), of each row in the training set
    energy: Floats  # (N,), the squared length of each row
    labeled_sum: Floats  # (D,), of V times the row
    centre: Floats  # (D,)
    unit: float
    centred: bool  # on the mean row, which is mean(V) class means away from the midpoint
    sigma_given: bool

    def __len__(self) -> int:
        return len(self.features)

    @property
    def dimension(self) -> int:
        return int(self.features.shape[1])

    @property
    def n_labeled(self) -> int:
        return len(self.signs)

    @property
    def n_free(self) -> int:
        """The rows' degrees of freedom."""
        return len(self) - self.centred

    @property
    def given_snr(self) -> float:
        return min(self.unit**-2, MAX_SNR) if self.sigma_given else np.nan

    @property
    def unlabeled(self) -> Floats:
        return self.features[self.n_labeled :]


def project(features: Floats, direction: Floats) -> Floats:
    """features @ direction, without widening float32 features."""
    return (features @ direction.astype(features.dtype)).astype(float)


def split_by_task(training: TrainingSet, known: KnownParameters) -> list[TaskRows]:
    unlabeled = training.labels == UNLABELED
    order = np.lexsort((unlabeled, training.tasks))
    ends = np.cumsum(np.bincount(training.tasks, minlength=training.n_tasks))
    sigma = np.full(training.n_tasks, np.nan) if known.sigma is None else known.sigma
    # The iteration stops long before single precision shows, and each round reads half the bytes.
    dtype = np.dtype(np.float32) if unlabeled.any() else training.features.dtype
    return [
        _task_rows(training, positions, float(task_sigma), dtype)
        for positions, task_sigma in zip(np.split(order, ends[:-1]), sigma, strict=True)
    ]


def _task_rows(training: TrainingSet, positions: Ints, sigma: float, dtype: np.dtype) -> TaskRows:
    dimension = training.features.shape[1]
    sigma_given = not np.isnan(sigma)
    step = max(1, _BLOCK_CELLS // dimension)
    blocks = [slice(start, start + step) for start in range(0, len(positions), step)]

    # Subtracting one row first keeps the digits of data that sit far from 0, and equal rows exactly equal.
    origin = np.zeros(dimension) if sigma_given else training.features[positions[0]].astype(float)
    total, squares = np.zeros(dimension), 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for block in blocks:
            checkpoint()
            moved = training.features[positions[block]] - origin
            total += moved.sum(axis=0)
            squares += float(np.vdot(moved, moved))
        mean = total / len(positions)
        mean_square = squares / len(positions) / dimension
        spread = float(np.sqrt(max(mean_square - mean @ mean / dimension, 0)))
    centre, unit = (origin, sigma) if sigma_given else (origin + mean, spread or 1.0)
    if not (mean_square < _WIDEST_SCALE**2 and 1 / _WIDEST_SCALE < unit < _WIDEST_SCALE):
        raise UnsuitableData("The features vary on a scale beyond 1e-100 to 1e100. Rescale them.")

    features = np.empty((len(positions), dimension), dtype)
    with np.errstate(over="ignore", invalid="ignore"):  # rows far from a given sigma are refused next
        for block in blocks:
            moved = training.features[positions[block]] - centre
            np.multiply(moved, 1 / unit, out=features[block], casting="same_kind")
        labels = training.labels[positions]
        signs = 2.0 * labels[labels != UNLABELED] - 1
        summaries = _summaries(features, signs)
    return TaskRows(features, signs, positions, *summaries, centre, unit, not sigma_given, sigma_given)


def uncentred(rows: TaskRows) -> TaskRows:
    """The same rows around the caller's origin."""
    features = rows.features + (rows.centre / rows.unit).astype(rows.features.dtype)
    energy, labeled_sum = _summaries(features, rows.signs)
    origin = np.zeros(rows.dimension)
    return replace(
        rows, features=features, energy=energy, labeled_sum=labeled_sum, centre=origin, centred=False
    )


def _summaries(features: Floats, signs: Floats) -> tuple[Floats, Floats]:
    return np.vecdot(features, features).astype(float), project(features[: len(signs)].T, signs)
