"""A few rows of a table, as cells that a person can read."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import orjson

from mtbayes.arrays import Ints
from mtbayes.tables.alignment import cells_of
from mtbayes.tables.table import Coded, SparseRows, Table, numbered_columns

Role = Literal["id", "task", "label", "ignored", "feature"]


def excerpt(table: Table, rows: Ints) -> list[tuple[str, Role, list[Any]]]:
    """Return each column's name and role, and its cells in these rows. A missing cell is None."""

    def coded(column: Coded) -> list[Any]:
        return [None if code < 0 else column.values[code] for code in column.codes[rows].tolist()]

    def plain(cells: Any) -> list[Any]:
        return [None if cell != cell else cell for cell in cells.tolist()]

    special: dict[Role, Coded | None] = {"id": table.ids, "task": table.tasks, "label": table.labels}
    names = table.columns or numbered_columns(table.features.shape[1])
    dated = replace(table, dates={name: column[rows] for name, column in table.dates.items()})
    features = [
        *zip(names, map(plain, table.features[rows].T), strict=True),
        *((name, cells_of(dated, name, "date")) for name in table.dates),
        *((name, coded(column)) for name, column in table.categories.items()),
        *((name, column[rows].tolist()) for name, column in table.texts.items()),
        *((name, list(map(_vector, block[rows]))) for name, block in table.vectors.items()),
        *([("sparse", _stored_cells(table.sparse, rows))] if table.sparse else []),
    ]
    return [
        *((table.role_columns.get(role, role), role, coded(one)) for role, one in special.items() if one),
        *((name, "ignored", plain(column[rows])) for name, column in table.identifiers.items()),
        *((name, "feature", cells) for name, cells in features),
    ]


def _vector(numbers: Any) -> str | None:
    return None if np.isnan(numbers).all() else orjson.dumps(numbers.tolist()).decode()


def _stored_cells(sparse: SparseRows, rows: Ints) -> list[str]:
    """Write each row as svmlight does, with a column's name where it has one."""
    matrix = sparse.matrix

    def written(row: int) -> str:
        stored = slice(*matrix.indptr[row : row + 2])
        pairs = zip(matrix.indices[stored].tolist(), matrix.data[stored].tolist(), strict=True)
        return " ".join(f"{sparse.columns[at] if sparse.columns else at}:{value:.7g}" for at, value in pairs)

    return list(map(written, rows.tolist()))
