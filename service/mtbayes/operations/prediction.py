"""Applying a model to rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.decisions import decide
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.views import Ngrams
from mtbayes.engine.operation import CSV, Work, operation
from mtbayes.errors import InvalidInput, quoted
from mtbayes.features import Features
from mtbayes.operations.datasets import reading_work
from mtbayes.operations.examples import load_model
from mtbayes.operations.fitting import TAG
from mtbayes.operations.miss_costs import costs_in_force
from mtbayes.operations.rows import shape_of, table_of
from mtbayes.operations.unsupervised_rows import place_rows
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
from mtbayes.tables.read import blaming_lost_line_ends, read_table
from mtbayes.tables.roles import NameIndex
from mtbayes.tables.table import EMPTY, Coded, Label, Table
from mtbayes.tables.values import checked_tasks
from mtbayes.tables.writing import write_csv
from mtbayes.unsupervised.clustering import Assigner

_SECONDS_PER_ROW, _SECONDS_PER_CELL, _SECONDS_PER_PRODUCT = 5e-7, 4e-9, 3e-10
_SECONDS_PER_KEY, _SECONDS_PER_VALUE = 1e-5, 5e-7
_BYTES_PER_CELL, _CELLS_PER_TEXT = 4, 10  # a sparse row counts as a text
_BORROW = ' With `unknown_task: "borrow"`, a new task borrows from them.'


def _as_csv(request: Any, reply: PredictReply, workspace: Workspace) -> bytes:
    origin: dict[str, Any] = (
        {"row": reply.rows, "task": reply.tasks} if isinstance(reply, InferredLabels) else {}
    )
    probabilities = {
        f"probability_{label}": reply.probabilities[:, at] for at, label in enumerate(reply.classes)
    }
    return write_csv({"id": reply.ids, **origin, "label": reply.labels, **probabilities})


def work_on(model: Model, n_rows: int, n_columns: int) -> Work:
    """Estimate the work of giving so many rows, of so many cells, their probabilities."""
    encoding, n_classes = model.encoding, len(model.classes)
    width = encoding.n_continuous + len(encoding.levels)
    if isinstance(model.parameters, Predictor):
        products = model.parameters.products
    else:
        products = encoding.n_features * n_classes + len(encoding.texts) * Ngrams.products
    per_row = _SECONDS_PER_ROW + (n_columns + width) * _SECONDS_PER_CELL + products * _SECONDS_PER_PRODUCT
    return Work(n_rows * per_row, reply_numbers=n_rows * (n_classes + 2))


def _predict_work(request: PredictRequest, workspace: Workspace) -> Work:
    model, (n_rows, n_columns) = classifier_of(request.model_id, workspace), shape_of(request, workspace)
    limits.check_reply(n_rows, len(model.classes))
    work = work_on(model, n_rows, n_columns)
    if request.records:
        work.seconds += n_columns * (_SECONDS_PER_KEY + n_rows * _SECONDS_PER_VALUE)
    return work


def _file_work(request: PredictFileOptions, workspace: Workspace) -> Work:
    """The rows are not counted yet, so they are taken to be short."""
    model = classifier_of(request.model_id, workspace)
    encoding = model.encoding
    n_cells = (
        encoding.n_continuous
        + len(encoding.levels)
        + _CELLS_PER_TEXT * (len(encoding.texts) + bool(encoding.n_sparse))
    )
    work = work_on(model, len(request.file) // (_BYTES_PER_CELL * n_cells), n_cells)
    return replace(work, seconds=work.seconds + reading_work(request, workspace).seconds)


# Not cached: hashing the rows would cost as much as the prediction.
@operation("predict", TAG, work=_predict_work, formats={CSV: _as_csv}, cached=False)
def predict(request: PredictRequest, workspace: Workspace) -> PredictReply:
    """The label of each row, with the probability of each class, and a warning if the rows have drifted."""
    model = classifier_of(request.model_id, workspace)
    table = table_of(request, workspace, model.encoding)
    return _predict(request, model, table, request.row_tasks, costs_in_force(model, request.miss_costs))


@operation("predict/file", TAG, work=_file_work, formats={CSV: _as_csv})
def predict_file(options: PredictFileOptions, workspace: Workspace) -> PredictReply:
    """Predict the rows of a file. Columns that the model does not use are passed over."""
    model = classifier_of(options.model_id, workspace)
    asked = options.as_arguments("model_id", "task", "unknown_task", "miss_costs")
    reading = replace(model.encoding.read_options, **asked)
    if options.task is not None and (unused := reading.task or "task") not in model.encoding.types:
        reading = replace(reading, task=None, ignore=[*reading.ignore, unused])
    with blaming_lost_line_ends(options.file):
        return _predict(
            options, model, read_table(options.file, reading), None, costs_in_force(model, options.costs)
        )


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
        model_id=request.model_id,
        labels=_chosen(inferred.probabilities, model.classes, costs_in_force(model)),
        classes=model.classes,
        probabilities=inferred.probabilities,
        ids=inferred.ids,
        warnings=[],
        rows=inferred.rows.tolist(),
        tasks=[names[task] for task in inferred.tasks.tolist()],
    )


def classifier_of(model_id: str, workspace: Workspace) -> Model:
    model = load_model(model_id, workspace)
    if not model.classes:
        raise InvalidInput("model_id: this model does not classify rows. Use /transform.")
    return model


def _named_tasks(
    model: Model, table: Table, task: str | None, row_tasks: list[str] | None
) -> tuple[Coded, str] | None:
    """Return each row's task and its source, unless one holds for all. The request goes before the table."""
    if row_tasks is not None:
        column = Coded.of(row_tasks)
        if len(row_tasks) != len(table) or (column.codes == EMPTY).any():
            raise InvalidInput(f"row_tasks: needs a task's name for each of the {len(table)} rows.")
        return column, "row_tasks"
    if task is None and table.tasks and model.tasks not in ([], [DEFAULT_TASK_NAMES[0]]):
        return table.tasks, "The column of tasks"
    return None


def borrowing_tasks(request: PredictRequest | PredictFileOptions, model: Model, table: Table) -> list[str]:
    """Return the rows' tasks that the model never saw, if the request lets them borrow from the others."""
    if request.unknown_task == "refuse" or not model.tasks:
        return []
    named, known = (
        _named_tasks(model, table, request.task, getattr(request, "row_tasks", None)),
        NameIndex(model.tasks),
    )
    names = checked_tasks(named[0], str).values if named else [request.task] if request.task else []
    return [str(name) for name in names if known.find(str(name)) is None]


def tasks_of_rows(
    model: Model, table: Table, task: str | None, row_tasks: list[str] | None, borrowing: Sequence[str] = ()
) -> int | Ints:
    """Return the index of every row's task, or of each row's. Those `borrowing` follow the model's own."""
    names = [*model.tasks, *borrowing]
    advice = _BORROW if names else ""
    if not (named := _named_tasks(model, table, task, row_tasks)):
        return task_index(names, task, "task", advice)
    column, field = named
    indexes = [task_index(names, str(name), field, advice) for name in column.values]
    return indexes[0] if len(indexes) == 1 else np.array(indexes)[column.codes]


def _predict(
    request: PredictRequest | PredictFileOptions,
    model: Model,
    table: Table,
    row_tasks: list[str] | None,
    costs: Floats | None,
) -> PredictReply:
    classes, borrowing = model.classes, borrowing_tasks(request, model, table)
    tasks = tasks_of_rows(model, table, request.task, row_tasks, borrowing)
    limits.check_reply(len(table), len(classes))
    rows = model.encoding.features(table)
    if isinstance(model.parameters, Assigner):
        probabilities, warnings = place_rows(model.parameters, model.encoding, rows)
    else:
        probabilities, warnings = probabilities_of(model, rows, tasks), model.encoding.warnings(rows)
    if borrowing:
        warnings.insert(
            0, f"The model never saw the task {quoted(*borrowing)}, and borrows from the others for it."
        )
    ids = table.ids.cells() if table.ids else None
    return PredictReply(
        request.model_id, _chosen(probabilities, classes, costs), classes, probabilities, ids, warnings
    )


def probabilities_of(model: Model, rows: Features, tasks: int | Ints) -> Floats:
    """Return the (N, K) probabilities. Every task past the model's own is one that it never saw."""
    classifier, n_classes, n_tasks = model.parameters, len(model.classes), len(model.tasks)
    limits.check_shape(len(rows), n_classes, "The table of probabilities")
    if not isinstance(classifier, Predictor):
        assert isinstance(classifier, Assigner)
        return place_rows(classifier, model.encoding, rows)[0]
    if isinstance(tasks, int):
        return classifier.probabilities(rows, min(tasks, n_tasks))
    probabilities = np.empty((len(rows), n_classes))
    for task, chosen in rows_by_task(np.minimum(tasks, n_tasks)):
        probabilities[chosen] = classifier.probabilities(rows if chosen.all() else rows[chosen], task)
    return probabilities


def rows_by_task(tasks: Ints) -> Iterator[tuple[int, Bools]]:
    return ((task, tasks == task) for task in np.unique(tasks).tolist() if task != EMPTY)


def _chosen(probabilities: Floats, classes: list[Label], costs: Floats | None) -> list[Label]:
    return [classes[index] for index in decide(probabilities, costs).tolist()]
