"""Rows as a model reads them."""

from dataclasses import dataclass
from typing import Self

from mtbayes.arrays import Bools, Floats, Ints, Sparse, Texts


@dataclass(frozen=True)
class Features:
    """N rows in up to three forms, side by side. The arrays are shared: never write to them."""

    dense: Floats  # (N, D), the numbers and then the codes of categories; NaN is a missing cell
    sparse: Sparse | None = None  # (N, V)
    texts: tuple[Texts, ...] = ()  # (N,) for each column of free text

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        sparse = None if self.sparse is None else self.sparse[rows]
        return type(self)(self.dense[rows], sparse, tuple(column[rows] for column in self.texts))
