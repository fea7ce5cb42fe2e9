"""Rows that are labelled in two tasks.

One task's classifier has memorised them, so on them its advice to the other looks better than it is.
"""

from itertools import permutations

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints

_MIN_COLUMNS = 20  # with fewer, rows are equal by chance
_MAX_ROWS_PER_COLUMN = 10  # with more, a linear classifier memorises nothing
_HARMLESS_SHARE, _AFFORDABLE_SHARE = 0.1, 0.25


def separate(features: Floats, task_rows: list[Ints]) -> tuple[list[Ints], Bools]:
    """The rows to fit each task on, and (T, T), true where task t must not take advice from task s.

    A task that can spare the shared rows leaves them out, and stays an adviser.
    """
    n_tasks, dimension = len(task_rows), features.shape[1]
    kept, muted = list(task_rows), np.zeros((n_tasks, n_tasks), dtype=bool)
    at_risk = [t for t, rows in enumerate(task_rows) if len(rows) <= _MAX_ROWS_PER_COLUMN * dimension]
    if dimension < _MIN_COLUMNS or len(at_risk) < 2:
        return kept, muted

    # Equal rows have equal sums, which rules out most tables at a fraction of the cost of hashing them.
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.vecdot(features, np.sin(np.arange(1, dimension + 1)).astype(features.dtype))
    sums = np.concatenate([np.unique(sums[task_rows[t]]) for t in at_risk])
    if len(np.unique(sums)) == len(sums):
        return kept, muted

    prints = {t: [hash(features[row].tobytes()) for row in task_rows[t]] for t in at_risk}
    distinct = {t: set(prints[t]) for t in at_risk}
    for task, adviser in permutations(at_risk, 2):
        shared = distinct[task] & distinct[adviser]
        if len(shared) <= _HARMLESS_SHARE * len(task_rows[task]):
            continue
        spared = np.intersect1d(
            kept[adviser], task_rows[adviser][[each not in shared for each in prints[adviser]]]
        )
        if len(spared) >= (1 - _AFFORDABLE_SHARE) * len(task_rows[adviser]):
            kept[adviser] = spared
        else:
            muted[task, adviser] = True
    return kept, muted
