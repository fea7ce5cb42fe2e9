"""From a training set to a classifier, with the error to expect of it."""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.fit import ErrorEstimate, Fit, Iteration
from mtbayes.classify.paper.assumptions import noise_is_isotropic
from mtbayes.classify.paper.description import describe_solution
from mtbayes.classify.paper.error import TaskError, task_error
from mtbayes.classify.paper.given_sigma import check_given_sigma
from mtbayes.classify.paper.message_passing import held_out_scores
from mtbayes.classify.paper.rows import TaskRows, split_by_task
from mtbayes.classify.paper.solution import Solution, solve, solve_from_labels
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.theory.correlation import to_correlation

_NOTHING_KNOWN = KnownParameters()
_CHANCE = TaskError(0.5, 0.5, 0.5)
_FAINT = 1e-6


def fit_paper(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """The Bayes-optimal classifier of the paper's model, for any mix of labelled and unlabelled rows."""
    if training.n_classes != 2:
        raise UnsuitableData(
            f'The "paper" method takes two classes, and these labels have {training.n_classes}. '
            'Use the method "adaptive", with no sigma.'
        )
    tasks = split_by_task(training, known)
    check_given_sigma(tasks)
    solution = solve(tasks, known.correlation, seed)
    isotropic = noise_is_isotropic(tasks, solution.posterior)
    errors = _task_errors(tasks, solution, isotropic)
    error = ErrorEstimate(*np.array([(e.expected, e.low, e.high) for e in errors]).T)
    model, error = describe_solution(tasks, solution, error, isotropic=isotropic)
    confidence = np.array([e.confidence for e in errors])
    return Fit(
        classifier=_classifier(tasks, solution, confidence),
        error=error,
        error_alone=error.expected,
        correlation=to_correlation(solution.posterior.signal),
        paper_model=model,
        learnable=solution.signal_found,
        up_to_label_swap=solution.up_to_label_swap,
        iteration=solution.iteration,
        inferred_probabilities=_inferred_probabilities(tasks, solution, confidence),
    )


def _task_errors(tasks: list[TaskRows], solution: Solution, isotropic: bool) -> list[TaskError]:
    return [
        task_error(rows, solution.posterior, t, isotropic=isotropic) if solution.signal_found[t] else _CHANCE
        for t, rows in enumerate(tasks)
    ]


def _classifier(tasks: list[TaskRows], solution: Solution, confidence: Floats) -> Classifier:
    """Half the log-odds of a new row is <W_t, (row - centre) / sigma_t> + mean(V) |W_t|² + artanh(E V)."""
    posterior, found = solution.posterior, solution.signal_found
    sigma = posterior.noise * [rows.unit for rows in tasks]
    means = np.where(found[:, None], confidence[:, None] * posterior.means, _FAINT * solution.guesses)
    weights = means / sigma[:, None]
    offsets = confidence * posterior.removed_balance * posterior.overlap + np.arctanh(
        posterior.beliefs.balance
    )
    intercepts = found * offsets - np.vecdot(weights, np.array([rows.centre for rows in tasks]))
    return Classifier(np.stack([-weights, weights], axis=1), np.stack([-intercepts, intercepts], axis=1))


def _inferred_probabilities(tasks: list[TaskRows], solution: Solution, confidence: Floats) -> Floats | None:
    if solution.iteration is None:
        return None
    posterior = solution.posterior
    positions, soft_labels = [], []
    for t, rows in enumerate(tasks):
        scores = confidence[t] * held_out_scores(rows, posterior, t, labeled=False)
        soft_labels.append(
            np.tanh(scores + np.arctanh(posterior.beliefs.balance[t])) * solution.signal_found[t]
        )
        positions.append(rows.positions[rows.n_labeled :])
    in_order = np.concatenate(soft_labels)[np.argsort(np.concatenate(positions))]
    return np.column_stack([1 - in_order, 1 + in_order]) / 2
