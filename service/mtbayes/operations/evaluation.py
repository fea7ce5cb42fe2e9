"""Scoring a model on labelled rows."""

import math
from dataclasses import astuple, replace

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify import evaluation
from mtbayes.classify.training import UNLABELED
from mtbayes.engine.operation import CSV, SVG, Work, operation
from mtbayes.errors import InvalidInput, quoted
from mtbayes.operations.fitting import TAG
from mtbayes.operations.miss_costs import costs_in_force
from mtbayes.operations.prediction import (
    borrowing_tasks,
    classifier_of,
    probabilities_of,
    rows_by_task,
    tasks_of_rows,
    work_on,
)
from mtbayes.operations.rows import labels_of, shape_of, table_of
from mtbayes.operations.training import class_indexes
from mtbayes.schemas.evaluation import (
    CalibrationPoint,
    ClassEvaluation,
    EvaluateReply,
    EvaluateRequest,
    TaskEvaluation,
    ThresholdPoint,
)
from mtbayes.schemas.specification import DEFAULT_TASK_NAMES
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.table import EMPTY, Coded, Label, spelling
from mtbayes.tables.writing import write_csv

_CSV_MEASURES = (
    "threshold",
    "recall",
    "precision",
    "error",
    "cost",
    "baseline_error",
    "baseline_cost",
    "auc",
    "log_loss",
)


def _evaluate_work(request: EvaluateRequest, workspace: Workspace) -> Work:
    """Add the ranking of the rows for each class, and each task's curves, to the work of predicting."""
    model = classifier_of(request.model_id, workspace)
    work = work_on(model, *shape_of(request, workspace))
    return replace(work, seconds=work.seconds + 1e-7 * work.reply_numbers + 3e-4 * len(model.tasks))


def _as_csv(request: EvaluateRequest, reply: EvaluateReply, workspace: Workspace) -> bytes:
    """Write a line for each class of a task, as the costs decide, and then one for each threshold."""
    lines = [
        vars(task) | {"task": task.name, "label": reply.positive, "threshold": math.nan} | vars(part)
        for task in reply.tasks
        for part in (*task.classes, *task.thresholds)
    ]
    texts = {name: [line[name] for line in lines] for name in ("task", "label", "n_rows")}
    return write_csv(
        texts | {name: np.array([line[name] for line in lines], float) for name in _CSV_MEASURES}
    )


def _as_svg(request: EvaluateRequest, reply: EvaluateReply, workspace: Workspace) -> bytes:
    from mtbayes.pictures.evaluation import TaskCurves, evaluation_picture

    tasks = [
        TaskCurves(
            task.name,
            np.array([(one.recall, one.precision) for one in task.classes], float),
            np.array([astuple(point)[:3] for point in task.thresholds]).reshape(-1, 3),
            np.array([astuple(point) for point in task.calibration]),
        )
        for task in reply.tasks
    ]
    return evaluation_picture(tasks, reply.classes, reply.positive)


@operation("evaluate", TAG, work=_evaluate_work, formats={CSV: _as_csv, SVG: _as_svg})
def evaluate(request: EvaluateRequest, workspace: Workspace) -> EvaluateReply:
    """Score a model on labelled rows, task by task.

    By `Accept`: JSON, CSV, or an SVG of recall and precision beside the calibration curve.
    """
    model = classifier_of(request.model_id, workspace)
    table = table_of(request, workspace, model.encoding)
    labels = labels_of(table) if request.labels is None else Coded.of(request.labels)
    if len(labels.codes) != len(table):
        raise InvalidInput(f"labels: {len(labels.codes)} values for {len(table)} rows.")
    if not labels.values:
        raise InvalidInput("labels: no row has one. Send `labels`, or a data set with a label column.")
    borrowing = borrowing_tasks(request, model, table)
    classes, names = model.classes, [*model.tasks, *borrowing] or DEFAULT_TASK_NAMES
    truth = class_indexes(labels, classes, "the model's classes", no_label=[])
    costs = costs_in_force(model, request.miss_costs)
    positive = _positive(request.positive, classes, truth, costs)
    tasks = tasks_of_rows(model, table, request.task, request.row_tasks, borrowing)
    probabilities = probabilities_of(model, model.encoding.features(table), tasks)
    reports = [
        _report(names[task], classes, probabilities[rows], truth[rows], positive, costs)
        for task, rows in rows_by_task(np.where(truth == UNLABELED, EMPTY, tasks))
    ]
    return EvaluateReply(request.model_id, classes, None if positive is None else classes[positive], reports)


def _positive(given: Label | None, classes: list[Label], truth: Ints, costs: Floats | None) -> int | None:
    """Return the index of the one of two classes that the curves are for."""
    spellings = [spelling(label) for label in classes]
    if given is not None:
        if len(classes) != 2 or spelling(given) not in spellings:
            raise InvalidInput(f"positive: it names one of two classes. The model has {quoted(*classes)}.")
        return spellings.index(spelling(given))
    if len(classes) != 2:
        return None
    if costs is not None and costs[0] != costs[1]:
        return int(costs.argmax())
    return int(np.sum(truth == 1) <= np.sum(truth == 0))


def _report(
    name: str,
    classes: list[Label],
    probabilities: Floats,
    truth: Ints,
    positive: int | None,
    costs: Floats | None,
) -> TaskEvaluation:
    scores = evaluation.evaluate(probabilities, truth, costs)
    outcomes, thresholds = scores.outcomes, []
    if positive is not None:
        points = evaluation.over_thresholds(probabilities, truth, positive, costs)
        thresholds = [ThresholdPoint(*point) for point in points.tolist()]
    return TaskEvaluation(
        name=name,
        n_rows=len(truth),
        error=outcomes.error,
        error_interval=list(scores.error_interval),
        baseline_error=outcomes.baseline_error,
        cost=outcomes.cost,
        baseline_cost=outcomes.baseline_cost,
        balanced_error=scores.balanced_error,
        auc=scores.auc,
        log_loss=scores.log_loss,
        confusion=scores.confusion,
        classes=list(map(ClassEvaluation, classes, outcomes.recall, outcomes.precision)),
        thresholds=thresholds,
        calibration=[
            CalibrationPoint(*point) for point in evaluation.calibration_curve(probabilities, truth, positive)
        ],
    )
