"""The parameters of the model, for a batch of problems with the same number of tasks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mtbayes.arrays import Bools, Floats, Ints

MAX_SNR = MAX_ALPHA = 1e12
MIN_SHARE = 1e-6
MAX_CLASSES = 100

# The paper's own values, which stand in for arrays until they are broadcast.
_EVEN: Any = np.float64(0.5)
_NONE: Any = np.float64(0)
_TWO: Any = np.int64(2)
_NO: Any = np.False_


@dataclass
class Problem:
    """Shapes are (B, T). The fields with a default extend the paper's model, and are broadcast to that."""

    snr: Floats  # 1 / sigma²
    alpha: Floats  # rows per dimension
    eta: Floats  # the labelled share of the rows
    correlation: Floats  # (B, T, T), positive semidefinite with a unit diagonal
    positive_share: Floats = _EVEN  # of two classes; more are of equal size, and leave it at 0.5
    label_noise: Floats = _NONE  # the chance that a label is wrong, below 1 - 1 / K
    n_classes: Ints = _TWO  # the same in every task
    center_known: Bools = _NO  # whether the midpoint of the class means is known
    added_eta: Floats = _NONE  # the part of eta whose labels come from a second source
    added_noise: Floats = _NONE  # the label_noise of that source

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            if getattr(values, "shape", ())[:2] != self.snr.shape:
                setattr(self, name, np.full(self.snr.shape, values))

    @classmethod
    def single(
        cls, snr: ArrayLike, alpha: ArrayLike, eta: ArrayLike, correlation: ArrayLike, **extensions: Any
    ) -> Self:
        """Make a batch of one, from (T,) vectors and a (T, T) matrix."""
        required = (np.asarray(values, dtype=float)[None] for values in (snr, alpha, eta, correlation))
        return cls(*required, **extensions)

    def __len__(self) -> int:
        return len(self.snr)

    def __getitem__(self, which: slice | Bools | Ints) -> "Problem":
        return Problem(*(values[which] for values in vars(self).values()))

    def repeated(self, times: int) -> "Problem":
        """Copy each problem so many times in a row. The copies may be written to."""
        return Problem(*(values.repeat(times, axis=0) for values in vars(self).values()))

    @property
    def n_tasks(self) -> int:
        return int(self.snr.shape[1])

    @property
    def extended(self) -> Bools:
        """(B, T), true where a task is outside the paper's model of two even classes with right labels."""
        outside: Bools = (self.positive_share != 0.5) | (self.n_classes > 2)
        return outside | (self.label_noise + self.added_noise > 0)

    @property
    def class_variance(self) -> Floats:
        """(B, T), the variance k that the classes add along a class mean, per unit of snr: 1 in the paper."""
        variance: Floats = 8 * self.positive_share * (1 - self.positive_share) / self.n_classes
        return variance

    @property
    def growth_rate(self) -> Floats:
        """(B, T), alpha k², which is the slope of d at q_u = 0 in a task with no label."""
        rate: Floats = self.alpha * self.class_variance**2
        return rate

    @property
    def seeds(self) -> Bools:
        """(B, T), true where a task's rows point to its class means even before any class is inferred.

        Labels do. So does the mean row, which leans towards the larger class, if the midpoint is known.
        """
        seeds: Bools = (self.eta > 0) | (self.center_known & (self.positive_share != 0.5))
        return seeds


def useless_noise(n_classes: Any) -> Any:
    """Return the label noise at which a label says nothing of the class."""
    return (n_classes - 1) / n_classes
