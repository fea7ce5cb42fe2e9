"""Scoring a model on labelled rows."""

from dataclasses import replace

import numpy as np

from mtbayes.classify import evaluation
from mtbayes.classify.training import UNLABELED
from mtbayes.engine.operation import Work, operation
from mtbayes.errors import InvalidInput
from mtbayes.operations.fitting import TAG
from mtbayes.operations.prediction import (
    classifier_of,
    probabilities_of,
    rows_by_task,
    tasks_of_rows,
    work_on,
)
from mtbayes.operations.rows import labels_of, shape_of, table_of
from mtbayes.operations.training import class_indexes
from mtbayes.schemas.evaluation import EvaluateReply, EvaluateRequest, TaskEvaluation
from mtbayes.schemas.specification import DEFAULT_TASK_NAMES
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.table import EMPTY, Coded


def _evaluate_work(request: EvaluateRequest, workspace: Workspace) -> Work:
    """Ranking the rows for each class costs about as much as writing their probabilities would."""
    model = classifier_of(request.model_id, workspace)
    work = work_on(model, *shape_of(request, workspace))
    return replace(work, seconds=work.seconds + 1e-4 * len(model.classes) * len(model.tasks))


@operation("evaluate", TAG, work=_evaluate_work)
def evaluate(request: EvaluateRequest, workspace: Workspace) -> EvaluateReply:
    """Score a model on labelled rows, task by task."""
    model, table = classifier_of(request.model_id, workspace), table_of(request, workspace)
    labels = labels_of(table) if request.labels is None else Coded.of(request.labels)
    if len(labels.codes) != len(table):
        raise InvalidInput(f"labels: {len(labels.codes)} values for {len(table)} rows.")
    if not labels.values:
        raise InvalidInput("labels: no row has one. Send `labels`, or a data set with a label column.")
    truth = class_indexes(labels, model.classes, "the model's classes", no_label=[])
    tasks = tasks_of_rows(model, table, request.task, request.row_tasks)
    probabilities = probabilities_of(model, table, tasks)
    reports = []
    for task, rows in rows_by_task(np.where(truth == UNLABELED, EMPTY, tasks)):
        scores = vars(evaluation.evaluate(probabilities[rows], truth[rows]))
        reports.append(TaskEvaluation(name=(model.tasks or [DEFAULT_TASK_NAMES[0]])[task], **scores))
    return EvaluateReply(model.classes, reports)
