"""The parameters of the paper's model, for a batch of problems with the same number of tasks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mtbayes.arrays import Bools, Floats

MAX_SNR = MAX_ALPHA = 1e12


@dataclass(frozen=True)
class Problem:
    snr: Floats  # (B, T), 1 / sigma²
    alpha: Floats  # (B, T), rows per dimension
    eta: Floats  # (B, T), the labelled share of the rows
    correlation: Floats  # (B, T, T), positive semidefinite with a unit diagonal

    @classmethod
    def single(cls, snr: ArrayLike, alpha: ArrayLike, eta: ArrayLike, correlation: ArrayLike) -> Self:
        """A batch of one, from (T,) vectors and a (T, T) matrix."""
        return cls(*(np.asarray(values, dtype=float)[None] for values in (snr, alpha, eta, correlation)))

    def __len__(self) -> int:
        return len(self.snr)

    def __getitem__(self, which: slice | Bools) -> "Problem":
        return Problem(self.snr[which], self.alpha[which], self.eta[which], self.correlation[which])

    @property
    def n_tasks(self) -> int:
        return int(self.snr.shape[1])
