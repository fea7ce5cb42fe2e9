"""The units in which a method sees the columns."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.geometry import squared_norms

LARGEST_VALUE = 1e60  # fourth powers must neither overflow nor vanish
CONSTANT_DATA = "The data are constant: every row is the same. Send at least two different rows."


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """A method sees z = (x - offset) / unit. Every saved model carries these two arrays."""

    offset: Floats = field(default_factory=lambda: np.zeros(1))  # (D,)
    unit: Floats = field(default_factory=lambda: np.ones(1))  # (D,)

    def scale(self, rows: Floats) -> Floats:
        """The result may be `rows` itself: do not write to it."""
        if not self.offset.any() and (self.unit == 1).all():
            return np.asarray(rows, float)
        scaled: Floats = rows - self.offset
        scaled /= self.unit
        return scaled

    def unscale(self, rows: Floats) -> Floats:
        return rows * self.unit + self.offset


Model = TypeVar("Model", bound=Scaling)


def with_scaling(model: Model, scaling: Scaling) -> Model:
    """A model that was fitted on scaled rows, made to take the caller's."""
    return replace(model, offset=scaling.offset, unit=scaling.unit)


def fit_scaling(rows: Floats, *, standard: bool, centre: bool = True) -> Scaling:
    """No change, or unit variance and, with `centre`, zero mean. Rows that no method can use are refused."""
    lowest, highest = rows.min(axis=0), rows.max(axis=0)
    require_moderate(np.stack([lowest, highest]))
    ranges = highest.astype(float) - lowest
    if ranges.max() == 0:
        raise UnsuitableData(CONSTANT_DATA)
    if ranges.max() < 1 / LARGEST_VALUE:
        raise UnsuitableData(
            f"The rows differ by less than {1 / LARGEST_VALUE:g}. Send them in smaller units."
        )
    offset, unit = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    if standard:
        # The deviation of a constant column is rounding error, which must not be blown up.
        unit = np.where(ranges > 1 / LARGEST_VALUE, rows.std(axis=0, dtype=float), 1.0)
        if centre:
            offset = rows.mean(axis=0, dtype=float)
    return Scaling(offset=offset, unit=unit)


def column_variances(rows: Floats) -> Floats:
    return squared_norms((rows - rows.mean(axis=0)).T) / len(rows)


def require_moderate(values: Floats) -> None:
    """Refuse values whose squares could overflow. NaN, which marks a missing entry, passes."""
    if (np.abs(values) > np.float64(LARGEST_VALUE)).any():
        raise UnsuitableData(f"Some values exceed {LARGEST_VALUE:g} in size. Send them in larger units.")
