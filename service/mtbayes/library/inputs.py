"""From arrays, sparse matrices and data frames to the `Table` that a file of the same rows would give."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets

from mtbayes.tables.assembly import assemble
from mtbayes.tables.frames import sheet_of
from mtbayes.tables.roles import assign_roles
from mtbayes.tables.sparse_rows import checked_sparse
from mtbayes.tables.table import Coded, ReadOptions, SparseRows, Table
from mtbayes.tables.values import check_distinct_columns, checked_tasks


def as_frame(rows: Any) -> pl.DataFrame | None:
    """Return a pandas or Polars frame as the latter, or None if the rows are no more than a matrix."""
    if isinstance(rows, pl.DataFrame):
        return rows
    if not hasattr(rows, "iloc") or rows.ndim != 2:
        return None
    if not any(isinstance(name, str) for name in rows.columns) and all(
        one.kind in "biuf" for one in rows.dtypes
    ):
        return None
    check_distinct_columns(list(map(str, rows.columns)))
    return pl.DataFrame([_series(str(name), column) for name, column in rows.items()])


def _series(name: str, column: Any) -> pl.Series:
    """Convert a pandas column. Polars' own conversion needs pyarrow for text."""
    if column.dtype.kind == "M":
        return pl.Series(name, column.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return pl.Series(name, column.to_numpy())
    cells = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype == "category":
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.Categorical)
    return pl.Series(name, cells, strict=False)


def table_of_frame(frame: pl.DataFrame, options: ReadOptions) -> Table:
    """Read a frame. A column of the categorical type is a category, unless the options say otherwise."""
    if options.types is None:
        told = {
            options.task,
            *options.ignore,
            *options.numeric,
            *options.categorical,
            *options.date,
            *options.text,
        }
        coded = (name for name, dtype in frame.schema.items() if dtype == pl.Categorical)
        untold = (name for name in coded if name not in told and name.lower() not in ("task", "label", "id"))
        options = replace(options, categorical=[*options.categorical, *untold])
    roles = assign_roles(frame.columns, frame.width, options)
    return assemble(sheet_of(frame, roles), roles, options)


def column_at(task: int, width: int) -> int:
    if not -width <= task < width:
        raise ValueError(f"task: X has no column {task}.")
    return task


def table_of_matrix(matrix: Any, task: str | int | None) -> Table:
    """Read a checked array or sparse matrix, of which column number `task`, if any, holds the tasks."""
    tasks = None
    if isinstance(task, int):
        column = matrix[:, [column_at(task, matrix.shape[1])]]
        codes = (column.toarray() if issparse(column) else column).ravel()
        if (codes % 1 != 0).any():
            raise ValueError(f"task: column {task} of X must hold whole numbers.")
        tasks = checked_tasks(Coded.of(codes.astype(int).tolist()), "X[{}]".format)
        matrix = matrix[:, np.delete(np.arange(matrix.shape[1]), task)]
    elif task is not None:
        raise ValueError("task: X has no column names, so give the position of the column of tasks.")
    if not issparse(matrix):
        return Table(matrix, tasks=tasks, fill=True)
    sparse = SparseRows(checked_sparse(matrix.astype(np.float32)))
    return Table(np.empty((matrix.shape[0], 0)), tasks=tasks, fill=True, sparse=sparse)


def labels_of(y: Any) -> Coded:
    """Read an (N,) array of labels, in which None, NaN and pandas' NA mean that a row has none."""
    cells = [
        None
        if cell is None or (cell == cell) is not True
        else cell  # only a missing value differs from itself
        for cell in (cell.item() if isinstance(cell, np.generic) else cell for cell in y.tolist())
    ]
    known = [cell for cell in cells if cell is not None]
    if len({isinstance(cell, str) for cell in known}) > 1:
        raise ValueError("y: the labels must be all text or all numbers. Use None for a row with no label.")
    check_classification_targets(np.array(known))
    return Coded.of([int(cell) if isinstance(cell, float) else cell for cell in cells])
