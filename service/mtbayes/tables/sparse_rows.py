"""Building, checking and rearranging sparse matrices. SciPy loads on first use, as it is slow to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mtbayes import limits
from mtbayes.arrays import Sparse
from mtbayes.errors import InvalidInput, UnreadableFile
from mtbayes.tables.table import SparseRows

_NARROW_COLUMNS = 500


@dataclass(frozen=True)
class SparseLayout:
    """The sparse columns that a model was fitted on."""

    width: int
    columns: list[str] | None = None
    open_ended: bool = False
    is_narrow: bool = False  # so few columns are really a table, and a model reads them as dense numbers

    @classmethod
    def of(cls, rows: SparseRows) -> Self:
        n_rows, width = rows.matrix.shape
        is_narrow = width <= _NARROW_COLUMNS and n_rows * width <= limits.CELLS // 2
        return cls(width, rows.columns, rows.open_ended, is_narrow)

    def arrange(self, rows: SparseRows) -> Sparse:
        """Return the matrix with these columns, by name or by position. Other columns are dropped."""
        matrix, width = rows.matrix, rows.matrix.shape[1]
        if self.columns is not None and rows.columns is not None and rows.columns != self.columns:
            places = np.array([self._positions.get(name, -1) for name in rows.columns])
            if places.max() < 0:
                raise InvalidInput("columns: the rows have none of the model's sparse columns.")
            return _with_cells_moved(matrix, places[matrix.indices], self.width)
        if width == self.width:
            return matrix
        if not (rows.open_ended if width < self.width else self.open_ended):
            raise InvalidInput(f"The sparse rows have {width:,} columns, where {self.width:,} are needed.")
        return _with_cells_moved(
            matrix, np.where(matrix.indices < self.width, matrix.indices, -1), self.width
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.columns or ())}


def as_single(values: Any) -> NDArray[np.float32]:
    """Convert to single precision. What overflows is infinite, which `checked_sparse` refuses."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32)


def checked_sparse(matrix: Sparse) -> Sparse:
    """Return a float32 matrix by rows, in the one form that equal matrices share."""
    from scipy import sparse

    rows = sparse.csr_array(matrix)
    n_rows, width = rows.shape
    limits.check_sparse(n_rows, width, rows.nnz)
    if not n_rows or not width:
        raise UnreadableFile("The sparse matrix has no rows, or no columns.")
    rows.sum_duplicates()
    rows.eliminate_zeros()
    rows.indices, rows.indptr = (part.astype(np.int32, copy=False) for part in (rows.indices, rows.indptr))
    if not (fits := np.abs(rows.data) <= limits.SINGLE_MAGNITUDE).all():
        row = int(np.searchsorted(rows.indptr, fits.argmin(), "right")) - 1
        raise InvalidInput(
            f"Row {row}, column {rows.indices[fits.argmin()]} (counting from 0) is NaN, infinite, or beyond "
            f"{limits.SINGLE_MAGNITUDE:g}. A sparse matrix has no missing cells."
        )
    return rows


def by_rows(values: Any, indices: Any, indptr: Any, width: int) -> Sparse:
    """Build a matrix from arrays that are known to fit together."""
    from scipy import sparse

    return sparse.csr_array((values, indices, indptr), (len(indptr) - 1, width))


def stacked(matrices: list[Sparse]) -> Sparse:
    """Lay the rows end to end, as wide as the widest."""
    from scipy import sparse

    if len(matrices) == 1:
        return matrices[0]
    width = max(matrix.shape[1] for matrix in matrices)
    limits.check_sparse(sum(one.shape[0] for one in matrices), width, sum(one.nnz for one in matrices))
    return sparse.vstack([by_rows(one.data, one.indices, one.indptr, width) for one in matrices], "csr")


def _with_cells_moved(matrix: Sparse, places: NDArray[Any], width: int) -> Sparse:
    """Move each stored cell to the column in `places`, or drop it where that is negative."""
    kept = places >= 0
    indptr = np.concatenate([[0], np.cumsum(kept)])[matrix.indptr].astype(np.int32)
    moved = by_rows(matrix.data[kept], places[kept].astype(np.int32), indptr, width)
    moved.sort_indices()
    return moved
