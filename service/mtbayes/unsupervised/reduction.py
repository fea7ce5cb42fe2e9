"""What every reduction shares: a model that goes both ways, and how much a round trip loses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mtbayes.arrays import Floats, Sparse
from mtbayes.unsupervised.completion import Completion
from mtbayes.unsupervised.geometry import column_variances
from mtbayes.unsupervised.scaling import Scaling


@dataclass(frozen=True, kw_only=True)
class Reducer(Scaling, ABC):
    """A frozen dataclass of arrays, applied with NumPy alone."""

    completes: ClassVar[bool] = False  # whether `encode` takes NaN for a missing cell

    completion: Completion | None = None  # a model of format 1 has none

    @property
    @abstractmethod
    def n_components(self) -> int: ...

    @abstractmethod
    def encode(self, rows: Floats) -> Floats:
        """(N, D) scaled rows -> (N, K)."""

    @abstractmethod
    def decode(self, codes: Floats) -> Floats:
        """(N, K) -> (N, D) scaled rows."""

    def round_trip(self, rows: Floats) -> Floats:
        """Take (N, D) rows in the caller's units to their codes, and back."""
        return self.unscale(self.decode(self.encode(self.scale(rows))))


@dataclass(frozen=True)
class Reduction:
    model: Reducer
    embedding: Floats  # (N, K)
    converged: bool = True
    components: Floats | None = None  # (K, D), where the method has them
    explained_variance_ratio: Floats | None = None  # (K,), where the components are orthogonal


def reconstruction_error(rows: Floats | Sparse, reduction: Reduction) -> float:
    """Return the mean squared difference between a cell and its value after a round trip."""
    codes, decode = reduction.embedding, reduction.model.decode
    if isinstance(rows, np.ndarray):
        residuals = decode(codes)
        residuals -= rows
        return float(np.vdot(residuals, residuals)) / rows.size
    # Only linear methods take sparse rows, so the square can be expanded and no cell written out.
    assert reduction.components is not None
    basis, centre = reduction.components, codes.mean(axis=0)
    bias, codes = decode(centre[None])[0] - rows.mean(axis=0), codes - centre
    change = np.vdot(codes.T @ codes, basis @ basis.T) - 2 * np.vdot(rows @ basis.T, codes)
    return max(0.0, float(column_variances(rows).sum() + bias @ bias + change / len(codes)) / len(bias))
