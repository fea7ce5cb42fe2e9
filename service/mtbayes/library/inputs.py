"""From arrays, sparse matrices and data frames to the `Table` that a file of the same rows would give."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from mtbayes.errors import quoted
from mtbayes.library.requests import as_value_errors
from mtbayes.tables.assembly import assemble
from mtbayes.tables.frames import sheet_of
from mtbayes.tables.labels import in_one_case
from mtbayes.tables.roles import assign_roles
from mtbayes.tables.sparse_rows import checked_sparse
from mtbayes.tables.table import Coded, ReadOptions, SparseRows, Table
from mtbayes.tables.values import check_distinct_columns, checked_tasks


def as_frame(rows: Any) -> pl.DataFrame | None:
    """Return a frame, a series or a list of dicts as a Polars frame, or None if the rows are a matrix."""
    if isinstance(rows, pl.DataFrame):
        return rows
    if isinstance(rows, pl.LazyFrame):
        return rows.collect()
    if type(rows) is dict:  # a sparse matrix may be a subclass
        raise ValueError("X: a dict is no table. Pass a frame, or a list with a dict for each row.")
    if isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows):
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)
    if hasattr(rows, "to_frame"):
        return as_frame(rows.to_frame())
    if not hasattr(rows, "iloc"):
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
    if column.dtype.kind == "m":
        return pl.Series(name, column.dt.total_seconds().to_numpy())
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return pl.Series(name, column.to_numpy())
    cells = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype == "category":
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.Categorical)
    return pl.Series(name, cells, strict=False)


def table_of_frame(frame: pl.DataFrame, options: ReadOptions) -> Table:
    """Read a frame. A column of the categorical type is a category, unless the options say otherwise.

    The labels come apart from the rows, so a column that is called "label" is one like any other.
    """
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
        untold = (name for name in coded if name not in told and name.lower() not in ("task", "id"))
        options = replace(options, categorical=[*options.categorical, *untold])
    roles = assign_roles(frame.columns, frame.width, options)
    roles = replace(roles, special={role: at for role, at in roles.special.items() if role != "label"})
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
        rest = np.delete(np.arange(matrix.shape[1]), task)
        matrix = matrix[:, rest] if issparse(matrix) else np.delete(matrix, task, axis=1)  # keeps rows whole
    elif task is not None:
        raise ValueError("task: X has no column names, so give the position of the column of tasks.")
    if not issparse(matrix):
        return Table(matrix, tasks=tasks, fill=True)
    sparse = SparseRows(checked_sparse(matrix.astype(np.float32)))
    return Table(np.empty((matrix.shape[0], 0)), tasks=tasks, fill=True, sparse=sparse)


def read_labels(y: Any, n_rows: int) -> tuple[list[Any], Coded]:
    """Return the labels as the caller spelt them, and as the service holds them.

    NaN and pandas' NA become None, which means "no label". The service's numbers are whole, and its text
    has no space around it.
    """
    if np.ma.isMaskedArray(y):
        y = y.tolist()
    if not isinstance(y, np.ndarray):  # NumPy would turn True into 1.0 beside a gap, and a gap into "nan"
        y = np.asarray(y.to_list() if isinstance(y, pl.Series) else y, object)
    plain = (
        cell.item() if isinstance(cell, np.generic) else cell for cell in column_or_1d(y, warn=True).tolist()
    )
    cells = [cell if (cell == cell) is True else None for cell in plain]  # only a gap differs from itself
    known = [cell for cell in cells if cell is not None]
    if odd := set(map(type, known)) - {str, int, float, bool}:
        raise ValueError(f"Unknown label type in y: {odd.pop().__name__}. Use text, integers or booleans.")
    if len({isinstance(cell, str) for cell in known}) > 1:
        raise ValueError("y: the labels must be all text or all numbers. Use None for a row with no label.")
    check_classification_targets(np.array(known))
    if len(cells) != n_rows:
        raise ValueError(f"y has {len(cells)} labels for {n_rows} rows.")
    with as_value_errors():
        return cells, Coded.of([int(cell) if isinstance(cell, float) else cell for cell in cells])


def refuse_leak(frame: pl.DataFrame, y: Any, cells: list[Any]) -> None:
    """Refuse a frame that still has the column of labels, as the model would only learn to copy it."""
    suspects = {"label", str(getattr(y, "name", None) or "label").lower()}
    for column in (frame[name] for name in frame.columns if name.lower() in suspects):
        if all(label in (None, cell) for cell, label in zip(column, cells, strict=True)):
            raise ValueError(f"X: its column {column.name!r} holds the labels of y. Drop it.")


def refuse_two_spellings(labels: Coded) -> None:
    """Refuse labels such as 'yes' beside 'YES', which are seldom meant as two classes."""
    if doubled := set(labels.values) - set(in_one_case(labels).values):
        raise ValueError(
            f"y: {quoted(*sorted(doubled))} differs from another label only in letter case. Spell them "
            "alike, or list all the classes in `classes`."
        )
