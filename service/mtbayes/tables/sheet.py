"""A file's columns before their types are known. Every reader of tables gives this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.numbers import Mark
from mtbayes.tables.table import EMPTY


@dataclass(frozen=True)
class RawColumn:
    """Cells of any kind, with each distinct one held once."""

    values: list[Any]  # text, numbers or booleans, in order of first appearance
    codes: Ints  # (N,), an index into `values`, or EMPTY

    @classmethod
    def of(cls, cells: Sequence[Any]) -> Self:
        distinct: dict[Any, int] = {None: EMPTY}
        codes = [distinct.setdefault(cell, len(distinct) - 1) if cell == cell else EMPTY for cell in cells]
        return cls(list(distinct)[1:], np.array(codes, np.int32))

    def __getitem__(self, rows: Bools) -> Self:
        return self.of(np.array([*self.values, None], object)[self.codes[rows]].tolist())

    def first_row(self, value: int) -> int:
        return int((self.codes == value).argmax())


# An array holds what the file itself has typed: (N,) datetime64, or (N, d) vectors.
Column = RawColumn | NDArray[Any]


@dataclass(frozen=True)
class Sheet:
    """Columns are known by their positions in the file."""

    names: list[str]
    numbers: Floats  # (N, M), the columns that are numbers already; NaN is a missing cell
    number_positions: list[int]
    others: dict[int, Column]
    row_numbers: Ints  # (N,), as the caller's own tools show them
    typed_by_hand: bool = False  # text or a sheet, whose cells carry no type
    usual_mark: Mark = "point"  # the decimal mark to expect of such a file
    seen_mark: Mark | None = None  # the one that its numbers show
    categories: set[int] = field(default_factory=set)  # that the file declares
    skipped_rows: Sequence[int] = ()  # the numbers of rows of units, notes and totals
    lost_its_totals: bool = False  # so that what is now the last row is not tried as one too

    def __len__(self) -> int:
        return len(self.row_numbers)

    def without_totals(self, rows: Sequence[int]) -> Self:
        """Leave out these rows, and the empty ones that set them off from the first or last row of data."""
        is_total = np.isin(np.arange(len(self)), rows)
        is_filled = ~np.isnan(self.numbers).all(axis=1)
        for column in self.others.values():
            is_filled |= not isinstance(column, RawColumn) or column.codes != EMPTY
        kept = ~is_total & between_data(is_filled & ~is_total)
        return replace(
            self,
            numbers=self.numbers[kept],
            others={at: column[kept] for at, column in self.others.items()},
            row_numbers=self.row_numbers[kept],
            skipped_rows=sorted([*self.skipped_rows, *self.row_numbers[is_total].tolist()]),
            lost_its_totals=True,
        )

    def at(self, row: int, position: int) -> str:
        return f"Row {self.row_numbers[row]}, column {quoted(self.names[position])}"

    def raw(self, position: int) -> Column:
        if position in self.others:
            return self.others[position]
        return RawColumn.of(self.numbers[:, self.number_positions.index(position)].tolist())


def between_data(is_data: Bools) -> Bools:
    """Mark every row from the first with data to the last."""
    return np.asarray((np.cumsum(is_data) > 0) & (np.cumsum(is_data[::-1])[::-1] > 0))


def as_floats(cells: Sequence[Any]) -> Floats:
    """Convert numbers, or rows of them, with NaN for None."""
    try:
        return np.array(cells, float)
    except OverflowError:
        raise UnreadableFile("A whole number has hundreds of digits. Correct or remove it.") from None
