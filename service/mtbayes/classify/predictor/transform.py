"""The map from a caller's rows to the coordinates that the learners work in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from mtbayes.arrays import Floats, Ints
from mtbayes.progress import checkpoint

TINY = 1e-30  # keeps the length of an empty row above zero
_BLOCK_CELLS = 1 << 16


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut the rows into slices so small that a temporary of this width stays in the processor's cache."""
    step = max(1, _BLOCK_CELLS // max(width, 1))
    for start in range(0, n_rows, step):
        checkpoint()
        yield slice(start, start + step)


def by_blocks(function: Callable[[Floats], Floats], rows: Floats, width: int) -> Floats:
    """Return `function(rows)`, of which each row depends on one of these, computed in such slices."""
    if len(rows) * width <= _BLOCK_CELLS:
        return function(rows)
    for block in blocks(len(rows), width):
        part = function(rows[block])
        if not block.start:
            whole = np.empty((len(rows), *part.shape[1:]), part.dtype)
        whole[block] = part
    return whole


@dataclass(frozen=True)
class Transform:
    """A row has M numbers and then the codes of its categories. It becomes D = M + L coordinates.

    The numbers are clipped and filled, and L levels of the categories each get a 0/1 column. That gives the
    cells c, and z = (c - origin) * gain. With `roots`, z = sign(c) sqrt(|c|) * gain, at unit length.
    """

    lower: Floats  # (M,)
    upper: Floats  # (M,)
    fill: Floats  # (M,)
    level_columns: Ints  # (L,), where in a row each level's category is
    level_codes: Ints  # (L,)
    origin: Floats  # (D,), zero with `roots`
    gain: Floats  # (D,), zero for a constant column
    roots: bool = False

    @classmethod
    def identity(cls, width: int) -> Self:
        bounds, zeros, none = np.full(width, np.inf), np.zeros(width), np.empty(0, int)
        return cls(-bounds, bounds, zeros, none, none, zeros, np.ones(width))

    def cells(self, features: Floats) -> Floats:
        """Return the (N, D) cells, which are still in the caller's units."""
        lower, upper, fill, _, _ = self._as_rows
        numbers = np.maximum(features[:, : lower.size], lower)
        np.minimum(numbers, upper, out=numbers)
        if np.count_nonzero(gaps := np.isnan(numbers)):
            np.copyto(numbers, fill, where=gaps)
        if not len(self.level_codes):
            return numbers
        return np.concatenate([numbers, features[:, self.level_columns] == self.level_codes], axis=1)

    def apply(self, features: Floats, dtype: DTypeLike = np.float32) -> Floats:
        """Return the (N, D) coordinates. Single precision is enough once offsets and units are gone."""
        return by_blocks(lambda rows: self._scaled(rows).astype(dtype, order="C"), features, len(self.gain))

    def _scaled(self, features: Floats) -> Floats:
        cells, (_, _, _, origin, gain) = self.cells(features), self._as_rows
        if self.roots:
            cells = signed_root(cells) * gain
            cells /= np.sqrt(np.vecdot(cells, cells) + TINY)[:, None]
        else:
            cells -= origin
            cells *= gain
        return cells

    @cached_property
    def _as_rows(self) -> tuple[Floats, ...]:
        """NumPy takes half the time on one row if it has nothing to broadcast."""
        return tuple(one[None] for one in (self.lower, self.upper, self.fill, self.origin, self.gain))


def signed_root(cells: Floats) -> Floats:
    """Return sign(c) sqrt(|c|). The cells may be overwritten."""
    if cells.min(initial=0) >= 0:
        return np.sqrt(cells, out=cells)
    return np.copysign(np.sqrt(np.abs(cells)), cells)
