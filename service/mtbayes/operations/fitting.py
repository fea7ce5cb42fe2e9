"""Fitting a classifier, storing it, and saying what to expect of it."""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Ints
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.fit import Fit, PaperModel
from mtbayes.classify.importance import rows_to_keep
from mtbayes.classify.learning_curve import learning_curve
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.predictor.matrix_form import MatrixForm
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.simulation import FitFunction
from mtbayes.classify.training import UNLABELED
from mtbayes.engine.operation import operation
from mtbayes.errors import UnsuitableData, quoted
from mtbayes.operations.costs import costs_by_class
from mtbayes.operations.saving import save_model
from mtbayes.operations.training import Training, prepare
from mtbayes.schemas.base import to_plain
from mtbayes.schemas.fitting import (
    FitReply,
    FitRequest,
    FittedTask,
    LearnerShare,
    Method,
    SemiSupervisedRequest,
)
from mtbayes.schemas.specification import Specification, TaskSpecification
from mtbayes.storage.models import FitRecord, InferredRows
from mtbayes.storage.workspace import Workspace
from mtbayes.theory.problem import MAX_SNR

TAG = "Classifiers"
METHODS: dict[Method, FitFunction] = {"paper": fit_paper, "adaptive": fit_adaptive, "linear": fit_linear}


@operation("fit-supervised", TAG)
def fit_supervised(request: FitRequest, workspace: Workspace) -> FitReply:
    """Fit a classifier for each task, borrowing from the others as far as that helps."""
    training = prepare(request, workspace)
    unlabeled = training.rows.labels == UNLABELED
    if unlabeled.all():
        raise UnsuitableData(
            "labels: no row has one. If a file's labels are in a column not called 'label', upload it with "
            "label=that name. To fit with no labels, use /fit-semi-supervised with unsupervised: true."
        )
    if unlabeled.any():
        task = training.tasks[training.rows.tasks[unlabeled.argmax()]]
        raise UnsuitableData(
            f"labels: {unlabeled.sum():,} rows have none, the first in task {quoted(task)}. "
            "Use /fit-semi-supervised, which learns from them too."
        )
    return _fit(request, training, workspace)


@operation("fit-semi-supervised", TAG)
def fit_semi_supervised(request: SemiSupervisedRequest, workspace: Workspace) -> FitReply:
    """Fit on labelled and unlabelled rows together, or with no label at all."""
    training = prepare(request, workspace)
    no_label = (training.rows.labels == UNLABELED).all()
    if no_label and not request.unsupervised:
        raise UnsuitableData(
            "labels: no row has one. If that is meant, pass unsupervised: true. If a file's labels are in a "
            "column not called 'label', upload it with label=that name."
        )
    if request.unsupervised and not no_label:
        raise UnsuitableData(
            "unsupervised: it is for rows with no label at all, and some have one. Leave it out."
        )
    return _fit(request, training, workspace)


def _fit(request: FitRequest, training: Training, workspace: Workspace) -> FitReply:
    method, rows = request.method or "adaptive", training.rows
    miss_costs = costs_by_class(request.miss_costs, training.classes)
    fit = METHODS[method](rows, training.known, request.seed)
    unlabeled = np.flatnonzero(rows.labels == UNLABELED)
    n_unlabeled = np.bincount(rows.tasks[unlabeled], minlength=rows.n_tasks)
    n_labeled = np.bincount(rows.tasks, minlength=rows.n_tasks) - n_unlabeled
    tasks = [
        _report(fit, task, name, int(n_labeled[task]), int(n_unlabeled[task]), training)
        for task, name in enumerate(training.tasks)
    ]
    described = fit.paper_model
    reply = FitReply(
        model_id=request.fingerprint,
        method=method,
        classes=training.classes,
        n_features=training.encoding.n_features,
        tasks=tasks,
        correlation_matrix=fit.correlation,
        correlation_projected=training.correlation_projected,
        specification=None if isinstance(described, str) else _specification(described, tasks, training),
        no_specification_reason=described if isinstance(described, str) else None,
        rounds=fit.iteration.rounds if fit.iteration else None,
        converged=fit.iteration.converged if fit.iteration else None,
    )
    predictor, encoding = fit.classifier, training.encoding
    if not isinstance(predictor, Predictor):
        form = MatrixForm(predictor.weights, predictor.intercepts, np.empty(0))
        predictor = form.predictor(encoding.n_levels, encoding.fill_values)
    record = FitRecord(
        to_plain(reply),
        learning_curve(fit, rows),
        _inferred(fit, unlabeled, training),
        miss_costs,
        rows_to_keep(rows, fit),
    )
    save_model(
        workspace,
        reply.model_id,
        method,
        encoding,
        predictor,
        tasks=training.tasks,
        classes=training.classes,
        fit=record,
    )
    return reply


def _inferred(fit: Fit, unlabeled: Ints, training: Training) -> InferredRows | None:
    if fit.inferred_probabilities is None:
        return None
    ids = replace(training.ids, codes=training.ids.codes[unlabeled]).cells() if training.ids else None
    return InferredRows(
        unlabeled, training.rows.tasks[unlabeled].astype(np.int16), fit.inferred_probabilities, ids
    )


def _note(fit: Fit, task: int, training: Training) -> str | None:
    """Say what a task's figures rest on, where that is not plain."""
    labels = training.rows.labels[training.rows.tasks == task]
    counts = np.bincount(labels[labels != UNLABELED], minlength=len(training.classes))
    if not fit.learnable[task]:
        return "Nothing can be learned from these rows: they show no signal above the noise."
    if fit.up_to_label_swap[task]:
        return "No label says which class is which, so they are found only up to a swap."
    if not counts.any():
        assumption = (
            "positively correlated with them" if training.known.correlation is None else "correlated as given"
        )
        return (
            "This task has no label of its own. It is classified through the other tasks, on the assumption "
            f"that its classes are {assumption}, which its rows cannot confirm."
        )
    if absent := [label for label, count in zip(training.classes, counts, strict=True) if not count]:
        return (
            f"This task has no label of {quoted(*absent)}. What the model knows of that comes from the other "
            "tasks, and the expected error cannot check it."
        )
    if isinstance(fit.paper_model, PaperModel) and fit.paper_model.label_noise[task] > 0:
        return (
            f"About {fit.paper_model.label_noise[task]:.0%} of this task's labels are taken to be wrong. The "
            "errors are against the true classes; against labels like these, more mistakes will be counted."
        )
    return None


def _report(
    fit: Fit, task: int, name: str, n_labeled: int, n_unlabeled: int, training: Training
) -> FittedTask:
    return FittedTask(
        name=name,
        n_labeled=n_labeled,
        n_unlabeled=n_unlabeled,
        expected_error=float(fit.error.expected[task]),
        expected_error_interval=[float(fit.error.low[task]), float(fit.error.high[task])],
        expected_error_alone=float(fit.error_alone[task]),
        bayes_risk=None if isinstance(fit.paper_model, str) else float(fit.paper_model.bayes_risk[task]),
        learnable=bool(fit.learnable[task]),
        up_to_label_swap=bool(fit.up_to_label_swap[task]),
        note=_note(fit, task, training),
        learners=[
            LearnerShare(*item) for item in (fit.learners[task] if fit.learners else {"paper": 1.0}).items()
        ],
    )


def _specification(model: PaperModel, tasks: list[FittedTask], training: Training) -> Specification:
    snr = np.clip(model.snr, 1 / MAX_SNR**2, MAX_SNR).tolist()  # a specification has no snr of 0
    return Specification(
        tasks=[
            TaskSpecification(
                name=task.name,
                snr=snr[at],
                labeled=task.n_labeled,
                unlabeled=task.n_unlabeled,
                positive_share=float(model.positive_share[at]),
                label_noise=float(model.label_noise[at]),
            )
            for at, task in enumerate(tasks)
        ],
        dimension=training.encoding.n_features,
        correlation_matrix=model.correlation.tolist(),
        n_classes=len(training.classes),
        center_known=model.center_known,
    )
