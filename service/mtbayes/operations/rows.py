"""The rows that a request sends or names, as a Table."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from mtbayes import limits
from mtbayes.errors import InvalidInput, TooLarge, UnreadableFile, quoted
from mtbayes.schemas.rows import Rows, SparseMatrix
from mtbayes.schemas.specification import DEFAULT_TASK_NAMES
from mtbayes.storage.datasets import DATASETS
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.labels import canonical
from mtbayes.tables.records import read_records
from mtbayes.tables.sparse_rows import as_single, by_rows, checked_sparse, stacked
from mtbayes.tables.table import EMPTY, Coded, Label, ReadOptions, SparseRows, Table


def shape_of(rows: Rows, workspace: Workspace) -> tuple[int, int]:
    """Return the numbers of rows and of cells in a row, for an estimate of work. No data set is loaded."""
    if rows.dataset_id is not None:
        description = workspace.describe(DATASETS, rows.dataset_id)
        n_rows, n_stored = description["n_rows"], description.get("n_sparse_cells")
        return n_rows, 1 + n_stored // n_rows if n_stored else description["n_features"]
    blocks, n_rows, n_stored = rows.blocks, 0, 0
    for block in blocks:
        n_rows += block.n_rows
        n_stored += len(block.sparse.data) if block.sparse else 0
    if (first := blocks[0]).records:
        return n_rows, len(first.records[0])
    n_numeric = 0 if first.features is None else first.features.shape[1]
    return n_rows, n_numeric + len(first.categories or ()) + n_stored // n_rows


def table_of(rows: Rows, workspace: Workspace, encoding: Encoding | None = None) -> Table:
    """Return the rows. Pass a model's encoding, so that its types decide how records are read."""
    if rows.dataset_id is not None:
        table = workspace.load(DATASETS, rows.dataset_id).table
        if not table.n_columns:
            raise InvalidInput(
                "dataset_id: it has labels but no feature columns. Pass it to /datasets/merge."
            )
        return table
    if rows.features is not None and not rows.categories and not rows.sparse:
        return Table(rows.features, rows.columns)
    blocks = rows.blocks
    if blocks[0].records:
        return _of_records([record for block in blocks for record in block.records or ()], encoding)
    limits.check_shape(*shape_of(rows, workspace))
    matrices = [np.empty((block.n_rows, 0)) if block.features is None else block.features for block in blocks]
    cells: dict[str, list[Label | None]] = {}
    for column in chain.from_iterable(block.categories or () for block in blocks):
        cells.setdefault(column.name, []).extend(column.values)
    return Table(
        matrices[0] if len(matrices) == 1 else np.concatenate(matrices),
        rows.columns,
        {name: Coded.of(values) for name, values in cells.items()},
        sparse=_sparse([block.sparse for block in blocks if block.sparse]),
    )


def table_to_fit(rows: Rows, workspace: Workspace) -> Table:
    """Return the rows that a model learns from. It takes missing cells, unless an upload says not."""
    table = table_of(rows, workspace)
    if rows.dataset_id is not None:
        return table
    categories = {name: _one_spelling(name, column) for name, column in table.categories.items()}
    return replace(table, categories=categories, fill=True)


def _of_records(records: list[dict[str, Any]], encoding: Encoding | None) -> Table:
    if encoding and encoding.columns is None and encoding.n_numeric:
        raise InvalidInput("records: the model's columns have no names to match. Send `features`.")
    try:
        return read_records(records, encoding.read_options if encoding else ReadOptions())
    except UnreadableFile as error:
        options = " For options, send the records as a file." * bool(re.search(r"\w=|option", str(error)))
        raise InvalidInput(f"records: {error}{options}") from None


def _sparse(sent: list[SparseMatrix]) -> SparseRows | None:
    if not sent:
        return None
    matrices = [by_rows(as_single(one.arrays[0]), *one.arrays[1:], one.width) for one in sent]
    first = sent[0]
    return SparseRows(
        checked_sparse(stacked(matrices)), first.columns, not (first.n_columns or first.columns)
    )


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
