"""The rows that a request sends or names, as a Table."""

from dataclasses import replace
from itertools import chain

import numpy as np

from mtbayes import limits
from mtbayes.errors import TooLarge, quoted
from mtbayes.schemas.rows import Rows
from mtbayes.schemas.specification import DEFAULT_TASK_NAMES
from mtbayes.storage.datasets import DATASETS
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.labels import canonical
from mtbayes.tables.table import EMPTY, Coded, Label, Table


def shape_of(rows: Rows, workspace: Workspace) -> tuple[int, int]:
    """The numbers of rows and columns, for an estimate of work. No data set is loaded."""
    if rows.dataset_id is not None:
        description = workspace.describe(DATASETS, rows.dataset_id)
        return description["n_rows"], description["n_features"]
    if rows.features is not None:
        return len(rows.features), rows.features.shape[1] + len(rows.categories or ())
    shapes = [block.features.shape for block in rows.blocks if block.features is not None]
    return sum(shape[0] for shape in shapes), shapes[0][1] + len(rows.blocks[0].categories or ())


def table_of(rows: Rows, workspace: Workspace) -> Table:
    """The cells are checked when an `Encoding` is applied."""
    if rows.dataset_id is not None:
        return workspace.load(DATASETS, rows.dataset_id).table
    if rows.features is not None and not rows.categories:
        return Table(rows.features, rows.columns)
    blocks = rows.blocks
    matrices = [block.features for block in blocks if block.features is not None]
    cells: dict[str, list[list[Label | None]]] = {}
    for column in chain.from_iterable(block.categories or () for block in blocks):
        cells.setdefault(column.name, []).append(column.values)
    categories = {name: Coded.of(list(chain.from_iterable(parts))) for name, parts in cells.items()}
    if len(matrices) == 1:
        return Table(matrices[0], rows.columns, categories)
    limits.check_shape(*shape_of(rows, workspace), "tasks: the table")
    return Table(np.concatenate(matrices), rows.columns, categories)


def table_to_fit(rows: Rows, workspace: Workspace) -> Table:
    """Likewise, for rows that a model learns from. A null among those sent has it fill missing cells."""
    table = table_of(rows, workspace)
    if rows.dataset_id is not None:
        return table
    categories = {name: _one_spelling(name, column) for name, column in table.categories.items()}
    has_gaps = np.isnan(table.features).any() or any(
        (one.codes == EMPTY).any() for one in categories.values()
    )
    return replace(table, categories=categories, fill=bool(has_gaps))


def tasks_of(table: Table) -> Coded:
    return table.tasks or Coded([DEFAULT_TASK_NAMES[0]], np.zeros(len(table), np.int32))


def labels_of(table: Table) -> Coded:
    return table.labels or Coded([], np.full(len(table), EMPTY, np.int32))


def _one_spelling(name: str, column: Coded) -> Coded:
    """As in a file, 1 and "1" are one category."""
    if len(column.values) > limits.CATEGORIES:
        raise TooLarge(
            f"categories: {quoted(name)} has over {limits.CATEGORIES:,} values, which is the limit."
        )
    return Coded.merging([canonical(value) for value in column.values], column.codes)
