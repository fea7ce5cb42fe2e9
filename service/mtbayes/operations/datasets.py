"""Storing tables as data sets, and showing and deleting them."""

import math
import time
from typing import Any

import numpy as np

from mtbayes import limits
from mtbayes.engine.operation import Work, no_work, operation
from mtbayes.errors import InvalidInput, TooLarge
from mtbayes.operations.rows import labels_of, tasks_of
from mtbayes.schemas.base import FileRequest, timestamp, to_plain
from mtbayes.schemas.datasets import (
    EXAMPLE_DATASET_ID,
    ClassCount,
    ColumnType,
    DatasetList,
    DatasetReply,
    DatasetTask,
    MergeRequest,
    NamedDataset,
    Page,
    UploadOptions,
)
from mtbayes.schemas.specification import DEFAULT_TASK_NAMES
from mtbayes.storage.archive import Json
from mtbayes.storage.datasets import DATASETS, Dataset, content_id
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.label_changes import Change, changes_in, in_known_classes, is_label_sheet, relabelled
from mtbayes.tables.merging import merged, size_of_texts_and_vectors
from mtbayes.tables.read import blaming_lost_line_ends, file_format, read_table
from mtbayes.tables.table import EMPTY, ReadOptions, Table

TAG = "Data sets"
_OPENING_SECONDS = 0.005
_SECONDS_PER_BYTE = {"npy": 2e-9, "CSV": 8e-9}
_SECONDS_PER_PACKED_BYTE = 5e-8  # the other formats may be compressed
_SECONDS_PER_MERGED_CELL = 1e-6  # some are ids or text
_EXAMPLE = b'{"id": ["a", "b", "c"], "x": [0.2, 1.9, 2.2], "label": ["no", "yes", null]}'


def reading_work(request: FileRequest, workspace: Workspace) -> Work:
    per_byte = _SECONDS_PER_BYTE.get(file_format(request.file), _SECONDS_PER_PACKED_BYTE)
    return Work(_OPENING_SECONDS + len(request.file) * per_byte)


@operation("datasets", TAG, work=reading_work)
def upload_dataset(request: UploadOptions, workspace: Workspace) -> DatasetReply:
    """Store a file as a data set, and say how it was read."""
    with blaming_lost_line_ends(request.file):
        table = read_table(request.file, ReadOptions(**request.as_arguments()))
    [reply] = store_tables([table], workspace)
    return reply


def _merging_work(request: MergeRequest, workspace: Workspace) -> Work:
    """Refuse from the descriptions alone what would be past the limits."""
    stored = (one for one in request.dataset_ids if one != EXAMPLE_DATASET_ID)
    described = [_reply(workspace.describe(DATASETS, one)) for one in stored]
    n_rows, n_stored = sum(one.n_rows for one in described), sum(one.n_sparse_cells for one in described)
    width = 1 if n_stored else max((one.n_features for one in described), default=1)
    limits.check_shape(n_rows, width, "The merged table")
    limits.check_sparse(n_rows, width, n_stored)
    return Work(_OPENING_SECONDS + (n_rows * width + n_stored) * _SECONDS_PER_MERGED_CELL)


def _to_merge(dataset_id: str, workspace: Workspace) -> Table:
    if dataset_id == EXAMPLE_DATASET_ID:
        return read_table(_EXAMPLE, ReadOptions())
    return workspace.load(DATASETS, dataset_id).table


# Not cached: each call puts off the expiry, as an upload does.
@operation("datasets/merge", TAG, work=_merging_work, cached=False)
def merge_datasets(request: MergeRequest, workspace: Workspace) -> DatasetReply:
    """Join data sets into a new one, and set the labels of rows that are already there.

    A later data set of only labels, with ids or a column `row`, sets those labels. The CSV of
    /suggest-labels is one, once it is filled in.
    """
    if len(set(request.dataset_ids)) < len(request.dataset_ids):
        raise InvalidInput("dataset_ids: one is given twice, which would double its rows.")
    tables: list[Table] = []
    changes: dict[str, Change] = {}
    spans: dict[str, range] = {}
    size = 0
    for at, dataset_id in enumerate(request.dataset_ids):
        table = _to_merge(dataset_id, workspace)
        if (size := size + size_of_texts_and_vectors(table)) > limits.FILE_BYTES:
            raise TooLarge(
                f"The merged texts and vectors would pass the limit of {limits.FILE_BYTES:,} bytes."
            )
        if is_label_sheet(table, tables[0] if tables else None):
            changes |= changes_in(table, f"dataset_ids[{at}]", spans)
        else:
            start = sum(map(len, tables))
            spans[dataset_id] = range(start, start + len(table))
            tables.append(table)
    if not tables:
        raise InvalidInput("dataset_ids: they hold only labels. Add the data set of the rows.")
    table = merged(tables, DEFAULT_TASK_NAMES[0])
    changes = in_known_classes(changes, table, (one.label for one in request.labels))
    changes |= {f"labels[{at}]": (one.id, one.row, one.label) for at, one in enumerate(request.labels)}
    if changes:
        table = relabelled(table, changes)
    [reply] = store_tables([table], workspace)
    return reply


@operation("datasets", TAG, method="GET", work=no_work)
def list_datasets(request: Page, workspace: Workspace) -> DatasetList:
    """Your data sets, newest first."""
    descriptions, damaged = workspace.describe_all(DATASETS, request.offset, request.limit)
    datasets = list(map(_reply, descriptions))
    return DatasetList(datasets=datasets, damaged=damaged) if damaged else DatasetList(datasets=datasets)


@operation("datasets/{dataset_id}", TAG, method="GET", work=no_work)
def get_dataset(request: NamedDataset, workspace: Workspace) -> DatasetReply:
    """How a data set was read, and when it expires."""
    return _reply(workspace.describe(DATASETS, request.dataset_id))


@operation("datasets/{dataset_id}", TAG, method="DELETE", work=no_work)
def delete_dataset(request: NamedDataset, workspace: Workspace) -> None:
    """Delete a data set. Models fitted on it stay."""
    workspace.delete(DATASETS, request.dataset_id)


def store_tables(tables: list[Table], workspace: Workspace) -> list[DatasetReply]:
    """All of them are stored, or none."""
    replies = [_described(table, workspace.settings.dataset_ttl_seconds) for table in tables]
    pairs = zip(replies, tables, strict=True)
    workspace.save_all(
        DATASETS, {reply.dataset_id: Dataset(to_plain(reply), table) for reply, table in pairs}
    )
    return replies


def _reply(description: Json) -> DatasetReply:
    """Add what format 1 did not store."""
    return DatasetReply(**dict[str, Any](column_types=[], n_sparse_cells=0, skipped_rows=[]) | description)


def _described(table: Table, ttl_seconds: int) -> DatasetReply:
    tasks, labels = tasks_of(table), labels_of(table)
    n_classes = len(labels.values) if len(labels.values) <= limits.CLASSES else 0
    # A row for each task, with the count of rows that have no label and then that of each class.
    column = labels.codes + 1 if n_classes else labels.codes != EMPTY
    shape = len(tasks.values), max(n_classes, 1) + 1
    tally = np.bincount(tasks.codes * shape[1] + column, minlength=math.prod(shape)).reshape(shape)
    counts, n_labeled = tally[:, 1 : n_classes + 1], tally[:, 1:].sum(axis=1)

    def class_counts(row: list[int]) -> list[ClassCount]:
        counted = [ClassCount(label, n) for label, n in zip(labels.values, row, strict=False) if n]
        return sorted(counted, key=lambda one: (isinstance(one.label, str), one.label))

    per_task = zip(tasks.values, tally.sum(axis=1).tolist(), n_labeled.tolist(), counts.tolist(), strict=True)
    n_missing = {name: int(np.count_nonzero(rows)) for name, rows in table.gaps().items()}
    column_types = [
        ColumnType(name, *choice, n_missing.get(name, 0)) for name, choice in table.type_choices.items()
    ]
    return DatasetReply(
        dataset_id=content_id(table),
        n_rows=len(table),
        skipped_rows=list(table.skipped_rows),
        n_features=table.n_columns,
        n_sparse_cells=int(table.sparse.matrix.nnz) if table.sparse else 0,
        columns=table.columns,
        categorical=list(table.categories),
        ignored_columns=[one.name for one in column_types if one.type == "ignored"],
        column_types=column_types,
        tasks=[DatasetTask(str(name), n, labeled, class_counts(row)) for name, n, labeled, row in per_task],
        class_counts=class_counts(counts.sum(axis=0).tolist()),
        n_unlabeled=len(table) - int(n_labeled.sum()),
        n_missing=sum(n_missing.values()),
        has_ids=table.ids is not None,
        expires_at=timestamp(math.ceil(time.time()) + ttl_seconds),
    )
