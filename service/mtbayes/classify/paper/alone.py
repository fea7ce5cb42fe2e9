"""The error to expect of a task had it been fitted without the others."""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.paper.error import TaskError, error_at, task_errors
from mtbayes.classify.paper.groups import problem_of
from mtbayes.classify.paper.shares import prior_shares
from mtbayes.classify.paper.solution import Solution, solve
from mtbayes.theory.overlaps import solve_overlaps

_NO_OVERLAP = 1e-4


def errors_alone(solution: Solution, errors: list[TaskError], seed: int) -> Floats:
    """Return (T,) errors. The model foresees one where it holds; elsewhere the task is fitted again."""
    tasks, posterior = solution.tasks, solution.posterior
    snr, apart = np.diag(posterior.signal), np.eye(len(tasks))
    problem = problem_of(tasks, snr, apart, solution.positive_share, posterior.beliefs.label_noise)
    overlaps = solve_overlaps(problem).q_u_message_passing[0]

    def alone(task: int, together: TaskError) -> float:
        rows, shares = tasks[task], solution.shares[task]
        if not together.learnable:
            return together.expected
        if not together.by_model:
            return task_errors(solve([rows], None, seed))[0].expected
        if overlaps[task] < _NO_OVERLAP:
            return float(1 - (shares if rows.n_labeled else prior_shares(rows)).max())
        foreseen = error_at(rows, overlaps[task] * np.eye(rows.n_classes - 1), shares, np.zeros(1)).item()
        # Whatever doubt wrong labels cast on the classes is no less for the task alone.
        return float(max(foreseen, together.expected * rows.label_noise_estimated))

    return np.array([alone(task, together) for task, together in enumerate(errors)])
