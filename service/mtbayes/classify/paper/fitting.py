"""From a training set to a classifier, with the error to expect of it."""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.fit import ErrorEstimate, Fit, HeldOut
from mtbayes.classify.paper.alone import errors_alone
from mtbayes.classify.paper.classes import label_log_probabilities, log_likelihoods, normalised
from mtbayes.classify.paper.description import describe
from mtbayes.classify.paper.error import TaskError, task_errors
from mtbayes.classify.paper.given_sigma import checked_rows
from mtbayes.classify.paper.message_passing import held_out_log_likelihoods
from mtbayes.classify.paper.solution import Solution, solve
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

_NOTHING_KNOWN = KnownParameters()
# Where no signal was found the probabilities are the shares to three decimals, yet lean the likelier way:
# a true signal that is too weak to prove is then still used.
_FAINT = 1e-5
# Each round inverts a matrix with a row for each task and each class but one.
MAX_CLASS_MEANS = 2000


def fit_paper(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """Fit the Bayes-optimal classifier of the paper's model to any mix of labelled and unlabelled rows."""
    if training.n_tasks * (training.n_classes - 1) > MAX_CLASS_MEANS:
        raise UnsuitableData(
            f'The method "paper" takes tasks x (classes - 1) up to {MAX_CLASS_MEANS:,}, and here there are '
            f'{training.n_tasks} tasks and {training.n_classes} classes. Use the method "adaptive".'
        )
    solution = solve(checked_rows(training, known), known.correlation, seed)
    return fit_of(solution, task_errors(solution), known, seed)


def fit_of(solution: Solution, errors: list[TaskError], known: KnownParameters, seed: int) -> Fit:
    error = ErrorEstimate(*np.array([(task.expected, task.low, task.high) for task in errors]).T)
    model, error = describe(solution, known, error)
    factors = np.array([task.score_factor for task in errors])
    inferred = _held_out(solution, factors, labeled=False).probabilities
    return Fit(
        classifier=_classifier(solution, factors),
        error=error,
        error_alone=error.expected if len(errors) == 1 else errors_alone(solution, errors, seed),
        correlation=solution.estimated_correlation if known.correlation is None else known.correlation,
        paper_model=model,
        learnable=np.array([task.learnable for task in errors]),
        up_to_label_swap=solution.up_to_label_swap,
        iteration=solution.iteration,
        inferred_probabilities=inferred if len(inferred) else None,
        held_out=_held_out(solution, factors, labeled=True),
    )


def _classifier(solution: Solution, factors: Floats) -> Classifier:
    """A new row has the score W_t (row - centre) / sigma_t + W_t W_t' mean(V), and that gives its logits."""
    posterior, found, codes = solution.posterior, solution.signal_found, solution.tasks[0].corners
    sigma = posterior.noise * [rows.unit for rows in solution.tasks]
    centres = np.array([rows.centre for rows in solution.tasks])
    means = np.where(
        found[:, None, None], factors[:, None, None] * posterior.means, _FAINT * solution.guesses
    )
    weights = codes @ (means / sigma[:, None, None])
    at_centre = np.hstack(
        [
            log_likelihoods(one @ removed[:, None], one)
            for one, removed in zip(posterior.overlap, posterior.removed, strict=True)
        ]
    )
    offsets = (found * factors * at_centre).T + np.log(solution.shares)
    offsets -= offsets.mean(axis=1, keepdims=True)
    return Classifier(weights, offsets - np.vecdot(weights, centres[:, None]))


def _held_out(solution: Solution, factors: Floats, labeled: bool) -> HeldOut:
    """Return the labelled or the unlabelled rows in their order, with their true classes' probabilities."""
    positions = np.concatenate(
        [np.split(rows.positions, [rows.n_labeled])[not labeled] for rows in solution.tasks]
    )
    logits = [
        solution.signal_found[t]
        * factors[t]
        * held_out_log_likelihoods(rows, solution.posterior, t, labeled=labeled)
        + np.log(shares[:, None])
        for t, (rows, shares) in enumerate(zip(solution.tasks, solution.shares, strict=True))
    ]
    order = np.argsort(positions)
    return HeldOut(positions[order], normalised(np.hstack(logits))[0].T[order])


def held_out_logits(solution: Solution) -> Floats:
    """Return (L, K) leave-one-out logits of the labels as given, some of which may be wrong."""
    posterior = solution.posterior
    positions = np.concatenate([rows.positions[: rows.n_labeled] for rows in solution.tasks])
    logits = [
        label_log_probabilities(
            held_out_log_likelihoods(rows, posterior, t, labeled=True) + np.log(shares[:, None]),
            posterior.beliefs.label_noise[t],
        )
        for t, (rows, shares) in enumerate(zip(solution.tasks, solution.shares, strict=True))
    ]
    in_order: Floats = np.hstack(logits).T[np.argsort(positions)]
    in_order -= in_order.mean(axis=1, keepdims=True)
    return in_order
