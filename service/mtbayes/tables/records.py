"""Rows as objects keyed by column name, and columns as lists. It needs no Polars, which is slow to load."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from mtbayes import limits
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.assembly import assemble
from mtbayes.tables.roles import assign_roles
from mtbayes.tables.sheet import Column, RawColumn, Sheet, as_floats
from mtbayes.tables.table import ReadOptions, Table

_NUMBERS = {int, float, bool, type(None)}


def read_records(records: Sequence[dict[str, Any]], options: ReadOptions) -> Table:
    """Read one object a row. A key that an object lacks is a missing cell. Messages count the rows from 0."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_shape(len(records), len(names))
    return read_columns(names, [[record.get(name) for record in records] for name in names], options)


def read_columns(
    header: list[str] | None, columns: Sequence[Sequence[Any]], options: ReadOptions, **fields: Any
) -> Table:
    """Read columns of one length. `fields` are those of the `Sheet`."""
    if not columns:
        raise UnreadableFile("The rows have no columns.")
    roles, n_rows = assign_roles(header, len(columns), options), len(columns[0])
    limits.check_shape(n_rows, len(columns))
    numeric = [at for at in roles.may_be_numbers if _NUMBERS.issuperset(map(type, columns[at]))]
    rest = set(range(len(columns))).difference(numeric, roles.unread)
    others = {at: _column(columns[at], roles.names[at]) for at in rest}
    numbers = as_floats([columns[at] for at in numeric]).reshape(len(numeric), n_rows).T
    fields = {"row_numbers": np.arange(n_rows)} | fields
    return assemble(
        Sheet(roles.names, np.ascontiguousarray(numbers), numeric, others, **fields), roles, options
    )


def _column(cells: Sequence[Any], name: str) -> Column:
    if {list, dict}.isdisjoint(map(type, cells)):
        return RawColumn.of(cells)
    width = len(next(cell for cell in cells if isinstance(cell, list | dict)))
    limits.check_shape(len(cells), width, f"Column {quoted(name)}")
    rows = [[None] * width if cell is None else cell for cell in cells]
    if all(
        isinstance(row, list) and len(row) == width > 0 and _NUMBERS.issuperset(map(type, row))
        for row in rows
    ):
        return as_floats(rows)
    raise UnreadableFile(
        f"Column {quoted(name)} holds objects, or lists that are not all numbers of one length. "
        "Spread it over plain columns, or leave it out."
    )
