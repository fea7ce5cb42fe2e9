"""Storing tables as data sets, and showing and deleting them."""

import math
import time

import numpy as np

from mtbayes import limits
from mtbayes.engine.operation import Work, no_work, operation
from mtbayes.operations.rows import labels_of, tasks_of
from mtbayes.schemas.base import FileRequest, timestamp, to_plain
from mtbayes.schemas.datasets import (
    ClassCount,
    DatasetList,
    DatasetReply,
    DatasetTask,
    NamedDataset,
    Page,
    UploadOptions,
)
from mtbayes.storage.datasets import DATASETS, Dataset, content_id
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.read import file_format, read_table
from mtbayes.tables.table import EMPTY, ReadOptions, Table

TAG = "Data sets"
_OPENING_SECONDS = 0.005
_SECONDS_PER_BYTE = {"npy": 2e-9, "CSV": 8e-9}
_SECONDS_PER_PACKED_BYTE = 5e-8  # the other formats may be compressed


def reading_work(request: FileRequest, workspace: Workspace) -> Work:
    per_byte = _SECONDS_PER_BYTE.get(file_format(request.file), _SECONDS_PER_PACKED_BYTE)
    return Work(_OPENING_SECONDS + len(request.file) * per_byte)


@operation("datasets", TAG, work=reading_work)
def upload_dataset(request: UploadOptions, workspace: Workspace) -> DatasetReply:
    """Store a file as a data set, and say how it was read."""
    [reply] = store_tables([read_table(request.file, ReadOptions(**request.as_arguments()))], workspace)
    return reply


@operation("datasets", TAG, method="GET", work=no_work)
def list_datasets(request: Page, workspace: Workspace) -> DatasetList:
    """Your data sets, newest first."""
    descriptions, damaged = workspace.describe_all(DATASETS, request.offset, request.limit)
    datasets = [DatasetReply(**one) for one in descriptions]
    return DatasetList(datasets=datasets, damaged=damaged) if damaged else DatasetList(datasets=datasets)


@operation("datasets/{dataset_id}", TAG, method="GET", work=no_work)
def get_dataset(request: NamedDataset, workspace: Workspace) -> DatasetReply:
    """How a data set was read, and when it expires."""
    return DatasetReply(**workspace.describe(DATASETS, request.dataset_id))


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


def _described(table: Table, ttl_seconds: int) -> DatasetReply:
    tasks, labels = tasks_of(table), labels_of(table)
    n_classes = len(labels.values) if len(labels.values) <= limits.CLASSES else 0
    is_labeled = labels.codes != EMPTY
    counts = np.zeros((len(tasks.values), n_classes), int)
    if n_classes:
        np.add.at(counts, (tasks.codes[is_labeled], labels.codes[is_labeled]), 1)

    def class_counts(row: list[int]) -> list[ClassCount]:
        counted = [ClassCount(label, n) for label, n in zip(labels.values, row, strict=False) if n]
        return sorted(counted, key=lambda one: (isinstance(one.label, str), one.label))

    n_labeled = np.bincount(tasks.codes[is_labeled], minlength=len(tasks.values))
    per_task = zip(tasks.values, tasks.counts().tolist(), n_labeled.tolist(), counts.tolist(), strict=True)
    empty_categories = sum(int((column.codes == EMPTY).sum()) for column in table.categories.values())
    return DatasetReply(
        dataset_id=content_id(table),
        n_rows=len(table),
        n_features=table.features.shape[1] + len(table.categories),
        columns=table.columns,
        categorical=list(table.categories),
        ignored_columns=table.ignored_columns,
        tasks=[DatasetTask(str(name), n, labeled, class_counts(row)) for name, n, labeled, row in per_task],
        class_counts=class_counts(counts.sum(axis=0).tolist()),
        n_unlabeled=len(table) - int(n_labeled.sum()),
        n_missing=int(np.isnan(table.features).sum()) + empty_categories if table.fill else 0,
        has_ids=table.ids is not None,
        expires_at=timestamp(math.ceil(time.time()) + ttl_seconds),
    )
