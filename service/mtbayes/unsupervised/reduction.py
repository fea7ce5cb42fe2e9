"""What every reduction shares: a model that goes both ways, and how much a round trip loses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.unsupervised.scaling import Scaling


class Reducer(Scaling, ABC):
    """A frozen dataclass of arrays, applied with NumPy alone."""

    completes: ClassVar[bool] = False  # whether `encode` takes NaN for a missing cell

    @property
    @abstractmethod
    def n_components(self) -> int: ...

    @abstractmethod
    def encode(self, rows: Floats) -> Floats:
        """(N, D) scaled rows -> (N, K)."""

    @abstractmethod
    def decode(self, codes: Floats) -> Floats:
        """(N, K) -> (N, D) scaled rows."""


@dataclass(frozen=True)
class Reduction:
    model: Reducer
    embedding: Floats  # (N, K)
    converged: bool = True
    components: Floats | None = None  # (K, D), where the method has them
    explained_variance_ratio: Floats | None = None  # (K,), where the components are orthogonal


def reconstruction_error(rows: Floats, reduction: Reduction) -> float:
    """The mean squared difference between a cell and its value after a round trip."""
    residuals = reduction.model.decode(reduction.embedding)
    residuals -= rows
    return float(np.vdot(residuals, residuals)) / rows.size
