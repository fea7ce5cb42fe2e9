"""What a saved model does to the caller's rows before its method sees them."""

from dataclasses import dataclass, field, fields, replace
from typing import TypeVar

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.gaussian import Gaussian
from mtbayes.unsupervised.wide import WideColumns

LARGEST_VALUE = 1e60  # fourth powers must neither overflow nor vanish
CONSTANT_DATA = "The data are constant: every row is the same. Send at least two different rows."


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """A method sees z = (x - offset) / unit, and then the columns that `wide` makes, if there are any."""

    offset: Floats = field(default_factory=lambda: np.zeros(1))  # (D,)
    unit: Floats = field(default_factory=lambda: np.ones(1))  # (D,)
    gaussian: Gaussian | None = None  # fills the missing cells of x; a model of format 1 has none
    wide: WideColumns | None = None

    def scale(self, rows: Floats) -> Floats:
        """The result may be `rows` itself: do not write to it."""
        if not self.offset.any() and (self.unit == 1).all():
            return np.asarray(rows, float)
        scaled: Floats = rows - self.offset
        scaled /= self.unit
        return scaled

    def unscale(self, rows: Floats) -> Floats:
        return rows * self.unit + self.offset

    def widened(self, n_columns: int) -> "Scaling":
        """Return a scaling of all the columns that a method sees, which leaves the wide ones as they are."""
        added = (0, n_columns - len(self.unit))
        return Scaling(offset=np.pad(self.offset, added), unit=np.pad(self.unit, added, constant_values=1))


Model = TypeVar("Model", bound=Scaling)


def with_scaling(model: Model, scaling: Scaling) -> Model:
    """Return a model that was fitted on scaled rows, made to take the caller's."""
    return replace(model, **{one.name: getattr(scaling, one.name) for one in fields(Scaling)})


def require_moderate(values: Floats) -> None:
    """Refuse values whose squares could overflow. NaN, which marks a missing entry, passes."""
    if (np.abs(values) > np.float64(LARGEST_VALUE)).any():
        raise UnsuitableData(f"Some values exceed {LARGEST_VALUE:g} in size. Send them in larger units.")
