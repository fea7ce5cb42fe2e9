"""How a Table becomes the matrix that a model reads. It is learnt at the fit and stored with the model."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.errors import InvalidInput, quoted
from mtbayes.tables.labels import canonical
from mtbayes.tables.roles import NameIndex
from mtbayes.tables.table import Coded, Table
from mtbayes.tables.values import checked_numbers


@dataclass(frozen=True)
class Encoding:
    """The numeric columns come first, then a 0/1 column for each level of each categorical column."""

    n_numeric: int
    columns: list[str] | None = None
    fill_values: list[float] | None = None  # the training medians
    levels: dict[str, list[str]] = field(default_factory=dict)
    role_columns: dict[str, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, table: Table) -> Self:
        return cls(
            n_numeric=table.features.shape[1],
            columns=table.columns,
            fill_values=_medians(table.features) if table.fill else None,
            levels={name: sorted(map(canonical, coded.values)) for name, coded in table.categories.items()},
            role_columns=table.role_columns,
        )

    @property
    def n_features(self) -> int:
        return self.n_numeric + sum(map(len, self.levels.values()))

    @property
    def feature_names(self) -> list[str] | None:
        encoded = [f"{name}={level}" for name, levels in self.levels.items() for level in levels]
        return None if self.columns is None else self.columns + encoded

    @property
    def n_levels(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels.values()))

    def coded(self, table: Table, keep_missing: bool = False) -> Floats:
        """Return the numbers, and then a code for each category. NaN is a missing cell or a new category.

        It may be the table's own array: do not write to it.
        """
        numbers = checked_numbers(
            self._numeric(table), allow_missing=keep_missing or self.fill_values is not None
        )
        if not self.levels:
            return numbers
        matrix = np.empty((len(table), self.n_numeric + len(self.levels)), numbers.dtype)
        matrix[:, : self.n_numeric] = numbers
        for at, (name, index) in enumerate(self._level_indexes.items(), self.n_numeric):
            column = _categorical(table, name)
            codes = [*(index.find(canonical(value)) for value in column.values), None]
            matrix[:, at] = np.array(codes, float)[column.codes]
        return matrix

    def apply(self, table: Table, keep_missing: bool = False) -> Floats:
        """Return the (N, n_features) matrix, filled and with 0/1 columns. Do not write to it either."""
        coded = self.coded(table, keep_missing)
        numbers = coded[:, : self.n_numeric]
        if self.fill_values is not None and not keep_missing:
            numbers = np.where(np.isnan(numbers), np.array(self.fill_values, numbers.dtype), numbers)
        if not self.levels:
            return numbers
        limits.check_shape(len(table), self.n_features, "With its categories encoded, the table")
        matrix = np.zeros((len(table), self.n_features), numbers.dtype)
        matrix[:, : self.n_numeric] = numbers
        places = coded[:, self.n_numeric :] + np.cumsum([self.n_numeric, *self.n_levels[:-1]])
        known = ~np.isnan(places)
        matrix[np.nonzero(known)[0], places[known].astype(int)] = 1
        return matrix

    @cached_property
    def _level_indexes(self) -> dict[str, NameIndex]:
        return {name: NameIndex(levels) for name, levels in self.levels.items()}

    def _numeric(self, table: Table) -> Floats:
        """By name where both sides have names, else by position."""
        if self.columns is not None and table.columns is not None and table.columns != self.columns:
            index = NameIndex(table.columns)
            positions = [index.find(name) for name in self.columns]
            # A column stands in for another spelling only where that leaves no doubt: 't' is not also 'T'.
            uses, present = Counter(positions), set(table.columns)
            pairs = zip(self.columns, positions, strict=True)
            if absent := [name for name, at in pairs if at is None or (uses[at] > 1 and name not in present)]:
                raise InvalidInput(f"columns: the model needs {quoted(*absent)}, which the rows do not have.")
            return table.features.take(np.array(positions, np.intp), axis=1)
        if table.features.shape[1] != self.n_numeric:
            raise InvalidInput(
                f"features: {table.features.shape[1]} columns, where the model needs {self.n_numeric}."
            )
        return table.features


ENCODING_TYPES: dict[str, type] = {"encoding": Encoding}  # by the names under which they are stored


def _categorical(table: Table, name: str) -> Coded:
    if name in table.categories:
        return table.categories[name]
    position = NameIndex(table.categories).find(name)
    if position is None:
        raise InvalidInput(
            f"The model needs the categorical column {quoted(name)}. Send it in `categories`, in a file, "
            "or in a data set uploaded with that column as categorical."
        )
    return list(table.categories.values())[position]


def _medians(features: Floats) -> list[float]:
    present = (column[~np.isnan(column)] for column in features.T)
    return [float(np.median(values)) if len(values) else 0.0 for values in present]
