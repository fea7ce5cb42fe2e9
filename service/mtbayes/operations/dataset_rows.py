"""Showing rows of a data set, so that a person can check or label them."""

import numpy as np

from mtbayes import limits
from mtbayes.engine.operation import CSV, Work, operation
from mtbayes.errors import InvalidInput
from mtbayes.operations.datasets import TAG
from mtbayes.operations.rows import shape_of
from mtbayes.schemas.dataset_rows import ColumnCells, RowsQuery, RowsReply
from mtbayes.schemas.rows import Rows
from mtbayes.storage.datasets import DATASETS
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.excerpt import excerpt
from mtbayes.tables.inference import likely_labels
from mtbayes.tables.writing import write_csv

_FIRST_ROWS = 5
_OPENING_SECONDS, _SECONDS_PER_STORED_CELL, _SECONDS_PER_SHOWN_CELL = 0.005, 2e-8, 2e-6


def _work(request: RowsQuery, workspace: Workspace) -> Work:
    n_rows, width = shape_of(Rows.model_construct(dataset_id=request.dataset_id), workspace)
    n_shown = len(request.rows) or _FIRST_ROWS
    limits.check_reply(n_shown, width)
    per_column = n_rows * _SECONDS_PER_STORED_CELL + n_shown * _SECONDS_PER_SHOWN_CELL
    return Work(_OPENING_SECONDS + width * per_column, n_shown * width)


def _as_csv(request: RowsQuery, reply: RowsReply, workspace: Workspace) -> bytes:
    return write_csv([("row", reply.rows), *((column.name, column.cells) for column in reply.columns)])


@operation("datasets/{dataset_id}/rows", TAG, method="GET", work=_work, formats={CSV: _as_csv})
def get_dataset_rows(request: RowsQuery, workspace: Workspace) -> RowsReply:
    """Some rows of a data set as they were read, such as those that /suggest-labels picked.

    By `Accept`: JSON or CSV.
    """
    table = workspace.load(DATASETS, request.dataset_id).table
    rows = request.rows or list(range(min(_FIRST_ROWS, len(table))))
    if max(rows) >= len(table):
        raise InvalidInput(f"rows: the data set has {len(table):,}, which are counted from 0.")
    columns = [ColumnCells(*column) for column in excerpt(table, np.array(rows))]
    return RowsReply(rows, columns, [] if table.labels else likely_labels(table))
