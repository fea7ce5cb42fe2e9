"""How a Table becomes the matrix that a model reads. It is learnt at the fit and stored with the model."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.errors import InvalidInput, quoted
from mtbayes.tables.labels import canonical
from mtbayes.tables.roles import NameIndex
from mtbayes.tables.table import EMPTY, Coded, Table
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

    def apply(self, table: Table, keep_missing: bool = False) -> Floats:
        """(N, n_features). It may be the table's own array: do not write to it."""
        numbers = self._numeric(table)
        numbers = checked_numbers(numbers, allow_missing=keep_missing or self.fill_values is not None)
        if self.fill_values is not None and not keep_missing:
            numbers = np.where(np.isnan(numbers), np.array(self.fill_values, numbers.dtype), numbers)
        if not self.levels:
            return numbers
        limits.check_shape(len(table), self.n_features, "With its categories encoded, the table")
        matrix = np.zeros((len(table), self.n_features), numbers.dtype)
        matrix[:, : self.n_numeric] = numbers
        offset = self.n_numeric
        for name, levels in self.levels.items():
            column, index = _categorical(table, name), NameIndex(levels)
            found = (index.find(canonical(value)) for value in column.values)
            level = np.array([*(EMPTY if at is None else at for at in found), EMPTY])[column.codes]
            known = np.flatnonzero(level != EMPTY)  # a new or missing category has no column
            matrix[known, offset + level[known]] = 1
            offset += len(levels)
        return matrix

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


def _categorical(table: Table, name: str) -> Coded:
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
