"""The error to expect of a task had it been fitted without the others."""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.paper.error import NORMAL_QUANTILES, TaskError, error_at, task_errors
from mtbayes.classify.paper.solution import Solution, solve

_MAX_ROUNDS, _TOLERANCE = 200, 1e-4


def errors_alone(solution: Solution, errors: list[TaskError], seed: int) -> Floats:
    """(T,). The model foresees it where it holds; elsewhere the task is fitted again."""

    def alone(task: int, together: TaskError) -> float:
        if not together.learnable:
            return together.expected
        if together.by_model:
            return _foreseen(solution, task)
        return task_errors(solve([solution.tasks[task]], None, seed))[0].expected

    return np.array([alone(task, together) for task, together in enumerate(errors)])


def _foreseen(solution: Solution, task: int) -> float:
    """The paper's fixed point for one task, extended to uneven classes, E V = m, and to centred rows:

    q = snr² d / (1 + snr d)
    d = alpha (eta + (1 - eta) E tanh²(q V + sqrt(q) Z + artanh m)), less alpha m² if centred
    """
    rows, posterior = solution.tasks[task], solution.posterior
    snr, balance = posterior.signal[task, task], posterior.beliefs.balance[task]
    signs = np.array([1.0, -1.0])
    shares = (1 + signs * balance) / 2
    overlap = snr
    for _ in range(_MAX_ROUNDS):
        fields = overlap * signs[:, None] + np.sqrt(overlap) * NORMAL_QUANTILES + np.arctanh(balance)
        sureness = shares @ np.mean(np.tanh(fields) ** 2, axis=1)
        weight = rows.n_labeled + len(rows.unlabeled) * sureness - rows.centred * len(rows) * balance**2
        gain = snr * max(weight, 0) / rows.dimension
        last, overlap = overlap, snr * gain / (1 + gain)
        if overlap < _TOLERANCE:
            return float(shares.min()) if rows.n_labeled else 0.5
        if last - overlap < _TOLERANCE * overlap:
            break
    return float(error_at(np.sqrt([overlap]), np.sqrt(overlap), balance, rows)[0])
