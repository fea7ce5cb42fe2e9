"""Storing tables as data sets, and finding the rows that a request names."""

import math
import time

import numpy as np

from mtbayes import limits
from mtbayes.operations.operation import Lane, lane_for_size, off_the_loop
from mtbayes.schemas.base import timestamp, to_plain
from mtbayes.schemas.datasets import ClassCount, DatasetList, DatasetReply, DatasetTask, Page, UploadOptions
from mtbayes.schemas.rows import Rows
from mtbayes.schemas.specification import DEFAULT_TASK_NAMES
from mtbayes.storage.datasets import DATASETS, Dataset, content_id
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.read import file_format, read_table
from mtbayes.tables.table import EMPTY, Coded, ReadOptions, Table


def file_lane(data: bytes) -> Lane:
    """A small compressed file can hold a large table."""
    return off_the_loop(lane_for_size(len(data))) if file_format(data) in ("CSV", "npy") else Lane.HEAVY


def upload_dataset(data: bytes, options: UploadOptions, workspace: Workspace) -> DatasetReply:
    return store_table(read_table(data, ReadOptions(**options.as_arguments())), workspace)


def store_table(table: Table, workspace: Workspace) -> DatasetReply:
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
    reply = DatasetReply(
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
        expires_at=timestamp(math.ceil(time.time()) + workspace.storage.settings.dataset_ttl_seconds),
    )
    workspace.save(DATASETS, reply.dataset_id, Dataset(to_plain(reply), table))
    return reply


def show_dataset(dataset_id: str, workspace: Workspace) -> DatasetReply:
    return DatasetReply(**workspace.describe(DATASETS, dataset_id))


def list_datasets(page: Page, workspace: Workspace) -> DatasetList:
    return DatasetList(
        [DatasetReply(**one) for one in workspace.describe_all(DATASETS, page.offset, page.limit)]
    )


def delete_dataset(dataset_id: str, workspace: Workspace) -> None:
    workspace.delete(DATASETS, dataset_id)


def table_of(rows: Rows, workspace: Workspace) -> Table:
    """The rows as sent or as stored. Their cells are checked when an `Encoding` is applied."""
    if rows.features is None:
        return workspace.load(DATASETS, str(rows.dataset_id)).table
    categories = {column.name: Coded.of(column.values) for column in rows.categories or ()}
    return Table(rows.features, rows.columns, categories)


def tasks_of(table: Table) -> Coded:
    return table.tasks or Coded([DEFAULT_TASK_NAMES[0]], np.zeros(len(table), np.int32))


def labels_of(table: Table) -> Coded:
    return table.labels or Coded([], np.full(len(table), EMPTY, np.int32))
