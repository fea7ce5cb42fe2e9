"""The rows of each task, moved to their centre and brought to a common scale."""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.progress import checkpoint
from mtbayes.theory.problem import MAX_SNR

_BLOCK_CELLS = 1 << 16
_PROBED_ROWS = 16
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
    sigma_given = not np.isnan(sigma)
    labels = training.labels[positions]
    signs = 2.0 * labels[labels != UNLABELED] - 1
    # Subtracting one row first keeps the digits of data that sit far from 0, and equal rows exactly equal.
    origin = training.features[positions[0]] * (not sigma_given)
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused, here or for its sigma
        features, unit = _gather(training.features, positions, origin, sigma, dtype)
        centre = origin.astype(float)
        if not sigma_given:
            mean = project(features.T, np.full(len(features), 1 / len(features)))
            features -= mean.astype(dtype)
            centre += unit * mean
            spread = np.sqrt(np.vecdot(features, features).mean(dtype=float) / len(mean)) or 1.0
            features *= dtype.type(1 / spread)
            unit *= float(spread)
        summaries = _summaries(features, signs)
    if not 1 / _WIDEST_SCALE < unit < _WIDEST_SCALE:
        raise UnsuitableData("The features vary on a scale that is too large or too small. Rescale them.")
    return TaskRows(features, signs, positions, *summaries, centre, unit, not sigma_given, sigma_given)


def _gather(
    source: Floats, positions: Ints, origin: Floats, unit: float, dtype: np.dtype
) -> tuple[Floats, float]:
    """(source[positions] - origin) / unit, in one pass and with no temporary the size of the data.

    A unit of NaN is replaced by a rough one, enough to bring the cells within single precision.
    """
    if np.isnan(unit):
        some = positions[:: 1 + len(positions) // _PROBED_ROWS]
        unit = float(abs(source[some] - origin).max()) or 1.0
    features = np.empty((len(positions), len(origin)), dtype)
    step = max(1, _BLOCK_CELLS // len(origin))
    for start in range(0, len(positions), step):
        checkpoint()
        block = source[positions[start : start + step]]
        block -= origin
        np.divide(block, unit, out=features[start : start + step], casting="same_kind")
    return features, unit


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
