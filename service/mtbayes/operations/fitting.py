"""Fitting a classifier, storing it, and saying what to expect of it."""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.adaptive.selection import allowing_for_selection
from mtbayes.classify.expectation import outlook
from mtbayes.classify.fit import Fit, PaperModel
from mtbayes.classify.importance import rows_to_keep
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.predictor.matrix_form import as_predictor
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.simulation import FitFunction
from mtbayes.classify.suggestion import SHORTLIST_ROWS, Shortlist, shortlist
from mtbayes.classify.training import UNLABELED
from mtbayes.engine.operation import operation
from mtbayes.errors import UnsuitableData, quoted
from mtbayes.operations.miss_costs import costs_by_class
from mtbayes.operations.saving import save_model
from mtbayes.operations.task_reports import task_report
from mtbayes.operations.training import Training, prepare
from mtbayes.schemas.base import to_plain
from mtbayes.schemas.fitting import (
    FitReply,
    FitRequest,
    FittedTask,
    Method,
    SemiSupervisedRequest,
)
from mtbayes.schemas.specification import Specification, TaskSpecification
from mtbayes.storage.models import FitRecord, InferredRows
from mtbayes.storage.workspace import Workspace
from mtbayes.theory.problem import MAX_SNR

TAG = "Classifiers"
METHODS: dict[Method, FitFunction] = {"paper": fit_paper, "adaptive": fit_adaptive, "linear": fit_linear}
_SHORTLISTED_ROWS = 10_000  # over all the tasks of a model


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
    if method == "paper":
        fit = allowing_for_selection(fit, rows)
    fit, curve, expected = outlook(fit, rows, miss_costs)
    tasks = [task_report(fit, task, each, training) for task, each in enumerate(expected)]
    described = fit.paper_model
    reply = FitReply(
        model_id=request.fingerprint,
        method=method,
        classes=training.classes,
        n_features=training.encoding.n_features,
        ignored_columns=training.ignored_columns,
        tasks=tasks,
        correlation_matrix=fit.correlation,
        correlation_projected=training.correlation_projected,
        specification=None if isinstance(described, str) else _specification(described, tasks, training),
        no_specification_reason=described if isinstance(described, str) else None,
        rounds=fit.iteration.rounds if fit.iteration else None,
        converged=fit.iteration.converged if fit.iteration else None,
    )
    encoding = training.encoding
    predictor = as_predictor(fit.classifier, encoding.n_levels, encoding.fill_values)
    record = FitRecord(
        to_plain(reply),
        curve,
        _inferred(fit, training, miss_costs, request),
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


def _inferred(
    fit: Fit, training: Training, miss_costs: Floats | None, request: FitRequest
) -> InferredRows | None:
    """Keep the unlabelled rows' probabilities, and a shortlist of each task's for /suggest-labels."""
    if (probabilities := fit.inferred_probabilities) is None:
        return None
    rows, unlabeled = training.rows, np.flatnonzero(training.rows.labels == UNLABELED)
    tasks, classifier, seed = rows.tasks[unlabeled], fit.classifier, request.seed
    size = min(SHORTLIST_ROWS, _SHORTLISTED_ROWS // len(np.unique(tasks)))

    def shortlist_of(mine: Bools) -> Shortlist | None:
        def coordinates_of(some: Ints) -> Floats:
            features = rows.rows[unlabeled[mine][some]]
            return classifier.coordinates(features) if isinstance(classifier, Predictor) else features.dense

        return shortlist(probabilities[mine], miss_costs, coordinates_of, size, seed) if mine.any() else None

    ids = replace(training.ids, codes=training.ids.codes[unlabeled]).cells() if training.ids else None
    shortlists = tuple(shortlist_of(tasks == task) for task in range(rows.n_tasks))
    return InferredRows(
        unlabeled, tasks.astype(np.int16), probabilities, ids, shortlists, bool(request.labels)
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
