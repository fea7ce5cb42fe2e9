"""From a training set to a classifier, with the error to expect of it."""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.fit import ErrorEstimate, Fit
from mtbayes.classify.paper.alone import errors_alone
from mtbayes.classify.paper.description import describe
from mtbayes.classify.paper.error import TaskError, task_errors
from mtbayes.classify.paper.given_sigma import checked_rows
from mtbayes.classify.paper.message_passing import held_out_scores
from mtbayes.classify.paper.solution import Solution, solve
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

_NOTHING_KNOWN = KnownParameters()
# Where no signal was found the probabilities are one half to three decimals, yet lean the likelier way:
# a true signal that is too weak to prove is then still used.
_FAINT = 1e-5


def fit_paper(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """The Bayes-optimal classifier of the paper's model, for any mix of labelled and unlabelled rows."""
    if training.n_classes != 2:
        raise UnsuitableData(
            f'The method "paper" takes two classes, and these labels have {training.n_classes}. '
            'Use the method "adaptive", with no sigma.'
        )
    solution = solve(checked_rows(training, known), known.correlation, seed)
    return fit_of(solution, task_errors(solution), known, seed)


def fit_of(solution: Solution, errors: list[TaskError], known: KnownParameters, seed: int) -> Fit:
    error = ErrorEstimate(*np.array([(task.expected, task.low, task.high) for task in errors]).T)
    model, error = describe(solution, known, error)
    factors = np.array([task.score_factor for task in errors])
    return Fit(
        classifier=_classifier(solution, factors),
        error=error,
        error_alone=error.expected if len(errors) == 1 else errors_alone(solution, errors, seed),
        correlation=solution.estimated_correlation if known.correlation is None else known.correlation,
        paper_model=model,
        learnable=np.array([task.learnable for task in errors]),
        up_to_label_swap=solution.up_to_label_swap,
        iteration=solution.iteration,
        inferred_probabilities=None if solution.iteration is None else _inferred(solution, factors),
    )


def _classifier(solution: Solution, factors: Floats) -> Classifier:
    """Half the log-odds of a new row is <W_t, (row - centre) / sigma_t> + mean(V) |W_t|² + artanh(E V)."""
    posterior, found = solution.posterior, solution.signal_found
    sigma = posterior.noise * [rows.unit for rows in solution.tasks]
    centres = np.array([rows.centre for rows in solution.tasks])
    means = np.where(found[:, None], factors[:, None] * posterior.means, _FAINT * solution.guesses)
    weights = means / sigma[:, None]
    offsets = factors * posterior.removed_balance * posterior.overlap + np.arctanh(posterior.beliefs.balance)
    intercepts = found * offsets - np.vecdot(weights, centres)
    return Classifier(np.stack([-weights, weights], axis=1), np.stack([-intercepts, intercepts], axis=1))


def _inferred(solution: Solution, factors: Floats) -> Floats:
    """(U, 2), in the order of the training set. A row's own soft label has no part in its score."""
    posterior = solution.posterior
    positions, soft_labels = [], []
    for t, rows in enumerate(solution.tasks):
        scores = factors[t] * held_out_scores(rows, posterior, t, labeled=False)
        soft_labels.append(
            solution.signal_found[t] * np.tanh(scores + np.arctanh(posterior.beliefs.balance[t]))
        )
        positions.append(rows.positions[rows.n_labeled :])
    in_order = np.concatenate(soft_labels)[np.argsort(np.concatenate(positions))]
    return np.column_stack([(1 - in_order) / 2, (1 + in_order) / 2])


def held_out_logits(solution: Solution) -> Floats:
    """Return the (L, K) leave-one-out logits of the labelled rows, in the order of the training set."""
    posterior = solution.posterior
    positions = np.concatenate([rows.positions[: rows.n_labeled] for rows in solution.tasks])
    halves = [
        held_out_scores(rows, posterior, t, labeled=True) + np.arctanh(posterior.beliefs.balance[t])
        for t, rows in enumerate(solution.tasks)
    ]
    return np.outer(np.concatenate(halves)[np.argsort(positions)], [-1.0, 1.0])
