"""Applying a model to rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.engine.operation import CSV, Work, operation
from mtbayes.errors import InvalidInput
from mtbayes.operations.datasets import reading_work
from mtbayes.operations.examples import load_model
from mtbayes.operations.fitting import TAG
from mtbayes.operations.rows import shape_of, table_of
from mtbayes.schemas.models import NamedModel
from mtbayes.schemas.prediction import (
    InferredLabels,
    PredictFileOptions,
    PredictReply,
    PredictRequest,
)
from mtbayes.schemas.specification import DEFAULT_TASK_NAMES, task_index
from mtbayes.storage.models import InferredRows, Model
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.read import read_table
from mtbayes.tables.table import EMPTY, Coded, Label, ReadOptions, Table
from mtbayes.tables.writing import write_csv
from mtbayes.unsupervised.kmeans import Centres
from mtbayes.unsupervised.mixture import Mixture

_SECONDS_PER_ROW, _SECONDS_PER_CELL, _SECONDS_PER_PRODUCT = 5e-7, 4e-9, 3e-10


def _as_csv(request: Any, reply: PredictReply, workspace: Workspace) -> bytes:
    origin: dict[str, Any] = (
        {"row": reply.rows, "task": reply.tasks} if isinstance(reply, InferredLabels) else {}
    )
    probabilities = {
        f"probability_{label}": reply.probabilities[:, at] for at, label in enumerate(reply.classes)
    }
    return write_csv({"id": reply.ids, **origin, "label": reply.labels, **probabilities})


def work_on(model: Model, n_rows: int, n_columns: int) -> Work:
    """That of giving so many rows their probabilities."""
    width, n_classes = model.encoding.n_features, len(model.classes)
    products = model.parameters.products if isinstance(model.parameters, Predictor) else width * n_classes
    per_row = _SECONDS_PER_ROW + (n_columns + width) * _SECONDS_PER_CELL + products * _SECONDS_PER_PRODUCT
    return Work(n_rows * per_row, reply_numbers=n_rows * (n_classes + 2))


def _predict_work(request: PredictRequest, workspace: Workspace) -> Work:
    model, (n_rows, n_columns) = classifier_of(request.model_id, workspace), shape_of(request, workspace)
    limits.check_reply(n_rows, len(model.classes))
    return work_on(model, n_rows, n_columns)


def _file_work(request: PredictFileOptions, workspace: Workspace) -> Work:
    """The rows are not counted yet, so a cell is taken to be four bytes."""
    model = classifier_of(request.model_id, workspace)
    n_columns = model.encoding.n_numeric + len(model.encoding.levels)
    work = work_on(model, len(request.file) // (4 * n_columns), n_columns)
    return replace(work, seconds=work.seconds + reading_work(request, workspace).seconds)


# Not cached: hashing the rows would cost as much as the prediction.
@operation("predict", TAG, work=_predict_work, formats={CSV: _as_csv}, cached=False)
def predict(request: PredictRequest, workspace: Workspace) -> PredictReply:
    """The label of each row, with the probability of each class."""
    model, table = classifier_of(request.model_id, workspace), table_of(request, workspace)
    return _predict(model, table, tasks_of_rows(model, table, request.task, request.row_tasks))


@operation("predict/file", TAG, work=_file_work, formats={CSV: _as_csv})
def predict_file(options: PredictFileOptions, workspace: Workspace) -> PredictReply:
    """Predict the rows of a file. Columns that the model does not use are passed over."""
    model = classifier_of(options.model_id, workspace)
    encoding = model.encoding
    asked = {
        name: value for name, value in options.as_arguments().items() if name not in ("model_id", "task")
    }
    read_options = ReadOptions(
        **dict[str, Any](encoding.role_columns) | asked,
        categorical=list(encoding.levels),
        missing="refuse" if encoding.fill_values is None else "fill",
        wanted=encoding.columns or [],
    )
    if options.task is not None:
        unused = read_options.task or "task"
        if unused not in (*(encoding.columns or ()), *encoding.levels):
            read_options = replace(read_options, task=None, ignore=[*read_options.ignore, unused])
    table = read_table(options.file, read_options)
    return _predict(model, table, tasks_of_rows(model, table, options.task, None))


def _inferred_rows(model: Model) -> InferredRows:
    none = np.empty(0, int)
    return (model.fit and model.fit.inferred) or InferredRows(
        none, none, np.empty((0, len(model.classes))), None
    )


def _labels_work(request: NamedModel, workspace: Workspace) -> Work:
    model = classifier_of(request.model_id, workspace)
    return Work(reply_numbers=len(_inferred_rows(model).rows) * (len(model.classes) + 8))


@operation("models/{model_id}/labels", "Models", method="GET", work=_labels_work, formats={CSV: _as_csv})
def get_inferred_labels(request: NamedModel, workspace: Workspace) -> InferredLabels:
    """The labels that a semi-supervised fit inferred for its unlabelled rows."""
    model = classifier_of(request.model_id, workspace)
    inferred, names = _inferred_rows(model), model.tasks
    return InferredLabels(
        labels=_likeliest(inferred.probabilities, model.classes),
        classes=model.classes,
        probabilities=inferred.probabilities,
        ids=inferred.ids,
        rows=inferred.rows.tolist(),
        tasks=[names[task] for task in inferred.tasks.tolist()],
    )


def classifier_of(model_id: str, workspace: Workspace) -> Model:
    model = load_model(model_id, workspace)
    if not model.classes:
        raise InvalidInput("model_id: this model does not classify rows. Use /transform.")
    return model


def tasks_of_rows(model: Model, table: Table, task: str | None, row_tasks: list[str] | None) -> int | Ints:
    """The index of every row's task, or of each row's. The request goes before the table's column."""
    if row_tasks is not None:
        column, field = Coded.of(row_tasks), "row_tasks"
        if len(row_tasks) != len(table) or (column.codes == EMPTY).any():
            raise InvalidInput(f"row_tasks: needs a task's name for each of the {len(table)} rows.")
    elif task is None and table.tasks and model.tasks not in ([], [DEFAULT_TASK_NAMES[0]]):
        column, field = table.tasks, "The column of tasks"
    else:
        return task_index(model.tasks, task)
    indexes: Ints = np.array([task_index(model.tasks, str(name), field) for name in column.values])[
        column.codes
    ]
    return indexes


def _predict(model: Model, table: Table, tasks: int | Ints) -> PredictReply:
    limits.check_reply(len(table), len(model.classes))
    probabilities = probabilities_of(model, table, tasks)
    ids = table.ids.cells() if table.ids else None
    return PredictReply(_likeliest(probabilities, model.classes), model.classes, probabilities, ids)


def probabilities_of(model: Model, table: Table, tasks: int | Ints) -> Floats:
    limits.check_shape(len(table), len(model.classes), "The table of probabilities")
    classifier = model.parameters
    assert isinstance(classifier, Predictor | Centres | Mixture)
    features = (
        model.encoding.coded(table) if isinstance(classifier, Predictor) else model.encoding.apply(table)
    )
    if isinstance(tasks, int):
        return classifier.probabilities(features, tasks)
    probabilities = np.empty((len(features), len(model.classes)))
    for task, rows in rows_by_task(tasks):
        probabilities[rows] = classifier.probabilities(features[rows], task)
    return probabilities


def rows_by_task(tasks: Ints) -> Iterator[tuple[int, Bools]]:
    return ((task, tasks == task) for task in np.unique(tasks).tolist() if task != EMPTY)


def _likeliest(probabilities: Floats, classes: list[Label]) -> list[Label]:
    return [classes[index] for index in probabilities.argmax(axis=1).tolist()]
