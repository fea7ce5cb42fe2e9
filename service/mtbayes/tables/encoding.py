"""How a Table becomes the rows that a model reads. It is learnt at the fit and stored with the model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Bools, Floats, Sparse
from mtbayes.errors import InvalidInput, TooLarge, UnsuitableData, quoted
from mtbayes.features import Features
from mtbayes.tables.alignment import aligned
from mtbayes.tables.dates import DATE_PARTS, Order, date_part
from mtbayes.tables.drift import Drift, EncodedRows
from mtbayes.tables.labels import LevelIndex, canonical
from mtbayes.tables.numbers import Mark
from mtbayes.tables.sparse_rows import SparseLayout, as_single, checked_sparse
from mtbayes.tables.table import (
    EMPTY,
    ColumnKind,
    ReadOptions,
    SparseRows,
    Table,
    numbered_columns,
    types_by_name,
)
from mtbayes.tables.values import checked_numbers

_CELLS_FOR_MEDIANS, _LEAST_ROWS_FOR_MEDIANS = 500_000, 100


@dataclass(frozen=True)
class Encoding:
    """The dense columns are numbers, parts of dates, cells of vectors, narrow sparse rows, and categories."""

    n_numeric: int
    columns: list[str] | None = None  # the names of those numbers
    fill_values: list[float] | None = None  # the training medians of the dense columns before the categories
    levels: dict[str, list[str]] = field(default_factory=dict)
    role_columns: dict[str, str] = field(default_factory=dict)
    date_parts: dict[str, list[str]] = field(default_factory=dict)  # those that vary in training
    vector_widths: dict[str, int] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    sparse: SparseLayout | None = None
    date_orders: dict[str, Order] = field(default_factory=dict)
    headerless_columns: list[str] = field(default_factory=list)
    drift: Drift | None = None
    units: dict[str, str] = field(default_factory=dict)
    decimal_marks: dict[str, Mark] = field(default_factory=dict)

    @classmethod
    def learn(cls, table: Table, for_new_rows: bool = True) -> Self:
        """Learn from the training rows. Without `for_new_rows`, nothing is learnt of gaps or of drift."""
        encoding = cls(
            n_numeric=table.features.shape[1],
            columns=table.columns,
            levels={name: sorted(map(canonical, coded.values)) for name, coded in table.categories.items()},
            role_columns=table.role_columns,
            date_parts={name: _varying_parts(seconds) for name, seconds in table.dates.items()},
            vector_widths={name: block.shape[1] for name, block in table.vectors.items()},
            texts=list(table.texts),
            sparse=SparseLayout.of(table.sparse) if table.sparse else None,
            date_orders=table.date_orders,
            headerless_columns=table.headerless_columns,
            units=table.units,
            decimal_marks=table.decimal_marks,
        )
        return encoding._for_new_rows(table)[0] if for_new_rows else encoding

    @classmethod
    def learn_with_rows(cls, table: Table) -> tuple[Self, Features]:
        """Return the encoding and the training rows as it gives them, which are encoded only once."""
        return cls.learn(table, for_new_rows=False)._for_new_rows(table)

    def _for_new_rows(self, table: Table) -> tuple[Self, Features]:
        rows = self.features(table, keep_missing=table.fill)
        drift = Drift.learn(
            rows, table.tasks.codes if table.tasks else None, self.n_levels, self._date_columns
        )
        fill_values = _medians(rows.dense[:, : self.n_continuous]) if table.fill else None
        return replace(self, fill_values=fill_values, drift=drift), rows

    @cached_property
    def types(self) -> dict[str, ColumnKind]:
        """Return the type of each named column that the model takes."""
        return types_by_name(self.columns or (), self.date_parts, self.vector_widths, self.levels, self.texts)

    @cached_property
    def n_continuous(self) -> int:
        """Count the dense columns before the categories."""
        return int(self._date_columns.stop) + sum(self.vector_widths.values()) + len(self._narrow_columns)

    @cached_property
    def n_sparse(self) -> int:
        """Count the columns of `Features.sparse`. Their names, if any, are `sparse.columns`."""
        return self.sparse.width if self.sparse and not self.sparse.is_narrow else 0

    @cached_property
    def n_levels(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels.values()))

    @cached_property
    def n_features(self) -> int:
        """Count the columns, with one for each level of a category and one for each text."""
        return self.n_continuous + sum(self.n_levels) + self.n_sparse + len(self.texts)

    @cached_property
    def sources(self) -> list[str]:
        """Return the caller's name for each column of `Features.dense`. A date or a vector has several."""
        return [
            *(self.columns or numbered_columns(self.n_numeric)),
            *(name for name, parts in self.date_parts.items() for _ in parts),
            *(name for name, width in self.vector_widths.items() for _ in range(width)),
            *self._narrow_columns,
            *self.levels,
        ]

    @property
    def feature_names(self) -> list[str] | None:
        """Return a name for each column that `apply` gives, if the caller named them."""
        sparse = self.sparse.columns if self.sparse else []
        if sparse is None or (self.columns is None and self.n_numeric):
            return None
        return [
            *(self.columns or ()),
            *(f"{name}:{part}" for name, parts in self.date_parts.items() for part in parts),
            *(f"{name}[{at}]" for name, width in self.vector_widths.items() for at in range(width)),
            *self._narrow_columns,
            *(f"{name}={level}" for name, levels in self.levels.items() for level in levels),
            *(sparse if self.n_sparse else ()),
        ]

    @cached_property
    def read_options(self) -> ReadOptions:
        """Return how to read new rows: by the stored types, not by a new guess."""
        unseen = np.isnan(self.drift.extremes[0]) if self.drift else ()
        return ReadOptions(
            **dict[str, Any](self.role_columns),
            missing="refuse" if self.fill_values is None else "fill",
            types=self.types,
            date_orders=self.date_orders,
            decimal_marks=self.decimal_marks,
            units=self.units,
            levels=self.levels,
            headerless_columns=self.headerless_columns,
            never_filled=set(compress(self.columns or (), unseen)),
        )

    def features(self, table: Table, keep_missing: bool = False) -> Features:
        """Return the rows, with a code for each category. NaN is a missing cell or a new category."""
        skipped_rows, table = table.skipped_rows, self._aligned(table)
        blocks = [checked_numbers(table.features, keep_missing or self.fill_values is not None)]
        blocks += [
            date_part(table.dates[name], part) for name, parts in self.date_parts.items() for part in parts
        ]
        blocks += [self._vector(table, name) for name in self.vector_widths]
        sparse = self.sparse.arrange(table.sparse) if self.sparse and table.sparse else None
        if sparse is not None and not self.n_sparse:
            _check_dense(*sparse.shape)
            blocks, sparse = [*blocks, sparse.toarray()], None
        new_levels = None
        for at, (name, index) in enumerate(self._level_indexes.items()):
            column = table.categories[name]
            codes = list(map(index.find, column.values))
            blocks.append(np.array([*codes, None], np.float32)[column.codes])
            if None in codes:
                new_levels = (
                    np.zeros((len(table), len(self.levels)), bool) if new_levels is None else new_levels
                )
                new_levels[:, at] = np.isnan(blocks[-1]) & (column.codes != EMPTY)
        dense = blocks[0] if len(blocks) == 1 else np.column_stack([one for one in blocks if one.size])
        texts = tuple(table.texts[name] for name in self.texts)
        return EncodedRows(dense, sparse, texts, new_levels, skipped_rows)

    def warnings(self, rows: Features, far: Bools | None = None) -> list[str]:
        """Return a sentence for each way in which the rows are unlike the training rows, or were left out.

        A model of clusters adds which rows are `far` from all of them.
        """
        found = self.drift.warnings(rows, lambda: [*self.sources, *self.texts], far) if self.drift else []
        if isinstance(rows, EncodedRows) and rows.skipped_rows:
            numbers = quoted(*rows.skipped_rows)
            return [
                f"These rows of the file are units, notes or totals, and get no answer: {numbers}.",
                *found,
            ]
        return found

    def apply(self, table: Table, keep_missing: bool = False) -> Floats:
        """Return the rows for a method that takes only dense numbers. Do not write to them."""
        return self.densified(self.features(table, keep_missing), keep_missing)

    def densified(self, rows: Features, keep_missing: bool = False) -> Floats:
        """Return the (N, n_features) matrix, filled and with a 0/1 column for each level of each category."""
        if self.texts:
            raise UnsuitableData(
                f"This method takes no free text. Upload the rows with the option ignore for "
                f"{quoted(*self.texts)}."
            )
        numbers = rows.dense[:, : self.n_continuous]
        if self.fill_values is not None and not keep_missing and (gaps := np.isnan(numbers)).any():
            numbers = np.where(gaps, np.array(self.fill_values, numbers.dtype), numbers)
        if self.n_features == self.n_continuous:
            return numbers
        _check_dense(len(rows), self.n_features)
        matrix = np.zeros((len(rows), self.n_features), numbers.dtype)
        matrix[:, : self.n_continuous] = numbers
        places = rows.dense[:, self.n_continuous :] + np.cumsum([self.n_continuous, *self.n_levels])[:-1]
        known = ~np.isnan(places)
        matrix[np.nonzero(known)[0], places[known].astype(int)] = 1
        if rows.sparse is not None:
            cells = rows.sparse.tocoo()
            matrix[cells.row, cells.col + self.n_features - cells.shape[1]] = cells.data
        return matrix

    @cached_property
    def _level_indexes(self) -> dict[str, LevelIndex]:
        return {name: LevelIndex(levels) for name, levels in self.levels.items()}

    @property
    def _narrow_columns(self) -> list[str]:
        if not (self.sparse and self.sparse.is_narrow):
            return []
        return self.sparse.columns or [f"sparse[{at}]" for at in range(self.sparse.width)]

    @property
    def _date_columns(self) -> slice:
        return slice(self.n_numeric, self.n_numeric + sum(map(len, self.date_parts.values())))

    def _aligned(self, table: Table) -> Table:
        """Match the columns by name where both sides have names, and else by position."""
        if (table.sparse is None) != (self.sparse is None):
            table = self._in_the_other_form(table)
        if table.columns is None and len(self.types) == len(self.vector_widths) == 1 and not table.vectors:
            table = replace(
                table, features=table.features[:, :0], vectors=dict.fromkeys(self.types, table.features)
            )
        by_name = self.columns is not None and table.columns is not None
        others = (
            self.date_parts.keys() <= table.dates.keys(),
            self.vector_widths.keys() <= table.vectors.keys(),
            self.levels.keys() <= table.categories.keys(),
            all(name in table.texts for name in self.texts),
        )
        if not all(others) or (by_name and (table.columns != self.columns or table.units)):
            types = {name: kind for name, kind in self.types.items() if by_name or kind != "number"}
            named = aligned(table, types, self.read_options)
            table = named if by_name else replace(named, features=table.features)
        if table.features.shape[1] != self.n_numeric:
            raise InvalidInput(
                f"features: {table.features.shape[1]} columns, where the model needs {self.n_numeric}."
            )
        return table

    def _in_the_other_form(self, table: Table) -> Table:
        """Take dense numbers for a model of sparse ones, or the reverse."""
        if self.sparse and not self.n_numeric:
            sparse = SparseRows(checked_sparse(as_single(table.features)), table.columns)
            return replace(table, features=table.features[:, :0], columns=None, sparse=sparse)
        if table.sparse and not table.features.size:
            _check_dense(len(table), self.n_numeric)
            matrix: Sparse = SparseLayout(self.n_numeric, self.columns).arrange(table.sparse)
            return replace(table, features=matrix.toarray(), columns=None, sparse=None)
        raise InvalidInput(f"sparse: the model was fitted {'with' if self.sparse else 'without'} it.")

    def _vector(self, table: Table, name: str) -> Floats:
        block, width = table.vectors[name], self.vector_widths[name]
        if not block.size:  # every cell is missing
            return np.full((len(table), width), np.nan)
        if block.shape[1] != width:
            raise InvalidInput(f"Column {quoted(name)} has lists of {block.shape[1]} numbers, not {width}.")
        return checked_numbers(block, allow_missing=True)


# By the names under which they are stored.
ENCODING_TYPES: dict[str, type] = {"encoding": Encoding, "sparse_layout": SparseLayout, "drift": Drift}


def _check_dense(n_rows: int, width: int) -> None:
    try:
        limits.check_shape(n_rows, width, "with every zero and every category written out, the table")
    except TooLarge as error:
        raise TooLarge(f"This method needs dense rows, and {error}") from None


def _varying_parts(seconds: Floats) -> list[str]:
    present = seconds[~np.isnan(seconds)]
    return [part for part in DATE_PARTS if part == "days" or len(np.unique(date_part(present, part))) > 1]


def _medians(numbers: Floats) -> list[float]:
    """Return each column's median. In a large table, that of a column with no gap is from a sample."""
    if not numbers.size:
        return []
    n_rows = max(_CELLS_FOR_MEDIANS // numbers.shape[1], _LEAST_ROWS_FOR_MEDIANS)
    ordered = np.sort(numbers[:: 1 + (len(numbers) - 1) // n_rows].T)
    middle = ordered.shape[1] // 2
    medians = (ordered[:, middle].astype(float) + ordered[:, ~middle]) / 2
    for at in np.flatnonzero(np.isnan(numbers.min(axis=0))).tolist():
        present = numbers[~np.isnan(numbers[:, at]), at]
        medians[at] = np.median(present) if len(present) else 0.0
    return list(medians.tolist())
