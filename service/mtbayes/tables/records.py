"""Rows as objects keyed by column name, and columns as lists. It needs no Polars, which is slow to load."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from mtbayes import limits
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.assembly import assemble
from mtbayes.tables.roles import assign_roles, opens_object
from mtbayes.tables.sheet import Column, RawColumn, Sheet, as_floats
from mtbayes.tables.table import ReadOptions, Table, folded
from mtbayes.tables.values import check_distinct_columns

_NUMBERS = {int, float, bool, type(None)}


def read_records(records: Sequence[dict[str, Any]], options: ReadOptions) -> Table:
    """Read one object a row. A key that an object lacks is a missing cell. Messages count the rows from 0."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_shape(len(records), len(names))
    cells = [record.get(name) for record in records for name in names]  # row by row, as they lie in memory
    columns = [cells[at :: len(names)] for at in range(len(names))]
    del cells
    return read_columns(names, columns, options)


def read_columns(
    header: list[str] | None, columns: Sequence[Sequence[Any]], options: ReadOptions, **fields: Any
) -> Table:
    """Read columns of one length. `fields` are those of the `Sheet`."""
    if not columns:
        raise UnreadableFile("The rows have no columns.")
    if header and any(map(_may_hold_objects, columns)):
        flat = list(_flattened(header, columns, options))
        header, columns = [name for name, _ in flat], [cells for _, cells in flat]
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


def _may_hold_objects(cells: Sequence[Any]) -> bool:
    return isinstance(next((cell for cell in cells if cell is not None), {}), dict)


def _flattened(
    header: list[str], columns: Sequence[Sequence[Any]], options: ReadOptions
) -> Iterator[tuple[str, Sequence[Any]]]:
    """Spread each column of objects over columns named `column.key`, as `pandas.json_normalize` does."""
    known_keys: dict[str, list[str]] = {}  # of the objects that a model knows, which may be null in every row
    for name in options.types or ():
        for dot in re.finditer(r"\.", name):
            known_keys.setdefault(folded(name[: dot.start()]), []).append(name[dot.end() :])
    stack, n_columns = list(zip(header, columns, strict=True))[::-1], len(header)
    while stack:
        name, cells = stack.pop()
        keys: list[str] = []
        if {dict, type(None)}.issuperset(map(type, cells)) and opens_object(name, options):
            keys = list(dict.fromkeys(chain.from_iterable(filter(None, cells))))
            if not keys and name not in (options.types or ()):
                keys = [key for key in known_keys.get(folded(name), ()) if f"{name}.{key}" not in header]
            cells = cells if keys else [None] * len(cells)
        if not keys:
            yield name, cells
            continue
        check_distinct_columns([name])  # before a long one is copied for every key
        limits.check_shape(len(cells), n_columns := n_columns + len(keys) - 1)
        stack += [
            (f"{name}.{key}", [cell.get(key) if cell else None for cell in cells]) for key in keys[::-1]
        ]


def _column(cells: Sequence[Any], name: str) -> Column:
    if {list, dict}.isdisjoint(map(type, cells)):
        return RawColumn.of(cells)
    lists = [cell for cell in cells if cell not in (None, [])]
    if all(isinstance(cell, list) for cell in lists):
        kinds = set(map(type, chain.from_iterable(lists)))
        if kinds <= {str}:  # such as tags
            return RawColumn.of([", ".join(cell) if cell else None for cell in cells])
        if kinds <= _NUMBERS and len(set(map(len, lists))) == 1:
            limits.check_shape(len(cells), len(lists[0]), f"Column {quoted(name)}")
            return as_floats([cell or [None] * len(lists[0]) for cell in cells])
    raise UnreadableFile(
        f"Column {quoted(name)} holds objects, or lists, that are unlike from row to row or lie in a list. "
        "Spread it over plain columns, or leave it out."
    )
