"""The rows of each task, moved to their centre and brought to a common scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.progress import checkpoint
from mtbayes.theory.problem import MAX_SNR
from mtbayes.theory.simplex import corners

_BLOCK_CELLS = 1 << 16
_PROBED_ROWS = 16
# Beyond this, weights or the products that predict with them would overflow.
_WIDEST_SCALE = 1e100


@dataclass(frozen=True)
class ScaledRows:
    """One task's rows as (row - centre) / unit, the labelled ones first.

    The centre is the mean row, or 0 where that is known to be the midpoint of the classes. The unit is the
    given sigma, or else the root mean square of the centred cells. A class is written as its corner of the
    simplex, a vector V of J = K - 1 numbers: -1 or +1 for two classes.
    """

    features: Floats  # (N, D), the only copy of the rows that a fit makes
    labels: Ints  # (L,)
    positions: Ints  # (N,), of each row in the training set
    energy: Floats  # (N,), the squared length of each row
    labeled_sum: Floats  # (J, D), of V times the row
    centre: Floats  # (D,)
    unit: float
    centred: bool  # on the mean row, which is mean(V) class means away from the midpoint
    sigma_given: bool
    may_lie_around_origin: bool  # nothing was said of the midpoint, so the rows may show that it is 0
    given_share: float  # of the second of two classes, or NaN
    given_label_noise: float  # or NaN
    labels_doubted: bool  # so that the labelled rows have soft labels too

    @cached_property
    def total_energy(self) -> float:
        return float(self.energy.sum())

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def dimension(self) -> int:
        return int(self.features.shape[1])

    @cached_property
    def n_labeled(self) -> int:
        return len(self.labels)

    @cached_property
    def n_sure(self) -> int:
        """Return the number of rows, at the front, whose class is taken as known.

        The others are the soft rows.
        """
        return 0 if self.labels_doubted else self.n_labeled

    @property
    def label_noise_estimated(self) -> bool:
        return self.labels_doubted and bool(np.isnan(self.given_label_noise))

    @cached_property
    def n_classes(self) -> int:
        return len(self.labeled_sum) + 1

    @property
    def corners(self) -> Floats:
        return corners(self.n_classes)

    @cached_property
    def label_counts(self) -> Ints:
        return np.bincount(self.labels, minlength=self.n_classes)

    @cached_property
    def n_free(self) -> int:
        """Return the rows' degrees of freedom."""
        return len(self) - self.centred

    @property
    def given_snr(self) -> float:
        return min(self.unit**-2, MAX_SNR) if self.sigma_given else np.nan

    @property
    def soft_rows(self) -> Floats:
        return self.features[self.n_sure :]


def project(features: Floats, directions: Floats) -> Floats:
    """Return directions @ features.T, without widening float32 features."""
    return (directions.astype(features.dtype) @ features.T).astype(float)


def split_by_task(training: TrainingSet, known: KnownParameters) -> list[ScaledRows]:
    unlabeled = training.labels == UNLABELED
    order = np.lexsort((unlabeled, training.tasks))
    ends = np.cumsum(np.bincount(training.tasks, minlength=training.n_tasks))
    # The iteration stops long before single precision shows, and each round reads half the bytes.
    dtype = np.dtype(np.float32) if unlabeled.any() else training.features.dtype
    return [
        _task_rows(training, known, task, positions, dtype)
        for task, positions in enumerate(np.split(order, ends[:-1]))
    ]


def _task_rows(
    training: TrainingSet, known: KnownParameters, task: int, positions: Ints, dtype: np.dtype
) -> ScaledRows:
    sigma, label_noise, share = (
        np.nan if values is None else float(values[task])
        for values in (known.sigma, known.label_noise, known.positive_share)
    )
    sigma_given = not np.isnan(sigma)
    center_known = sigma_given if known.center_known is None else known.center_known
    centred = not np.broadcast_to(center_known, training.n_tasks)[task]
    labels = training.labels[positions]
    labels = labels[labels != UNLABELED]
    # Subtracting one row first keeps the digits of data that sit far from 0, and equal rows exactly equal.
    origin = training.features[positions[0]] * centred
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused, here or for its sigma
        features, unit = _gather(training.features, positions, origin, sigma, dtype)
        centre = origin.astype(float)
        if centred:
            mean = project(features.T, np.full(len(features), 1 / len(features)))
            features -= mean.astype(dtype)
            centre += unit * mean
        if not sigma_given:
            spread = np.sqrt(np.vecdot(features, features).mean(dtype=float) / len(origin)) or 1.0
            features *= dtype.type(1 / spread)
            unit *= float(spread)
        energy, labeled_sum = _summaries(features, corners(training.n_classes)[labels])
    if not 1 / _WIDEST_SCALE < unit < _WIDEST_SCALE:
        raise UnsuitableData("The features vary on a scale that is too large or too small. Rescale them.")
    return ScaledRows(
        features,
        labels,
        positions,
        energy,
        labeled_sum,
        centre,
        unit,
        centred,
        sigma_given,
        may_lie_around_origin=centred and known.center_known is None,
        given_share=share,
        given_label_noise=label_noise,
        labels_doubted=label_noise > 0,
    )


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


def uncentred(rows: ScaledRows) -> ScaledRows:
    """Return the same rows around the caller's origin."""
    features = rows.features + (rows.centre / rows.unit).astype(rows.features.dtype)
    energy, labeled_sum = _summaries(features, rows.corners[rows.labels])
    origin = np.zeros(rows.dimension)
    return replace(
        rows, features=features, energy=energy, labeled_sum=labeled_sum, centre=origin, centred=False
    )


def _summaries(features: Floats, codes: Floats) -> tuple[Floats, Floats]:
    return np.vecdot(features, features).astype(float), project(features[: len(codes)].T, codes.T)
