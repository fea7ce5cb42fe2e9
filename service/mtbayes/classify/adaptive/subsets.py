"""Picking rows."""

import numpy as np

from mtbayes.arrays import Ints


def evenly(rows: Ints, at_most: int) -> Ints:
    """Pick rows from all over, in steps of the golden ratio so as to follow no period of theirs."""
    if len(rows) <= at_most:
        return rows
    return np.asarray(rows[np.unique((np.arange(at_most) * 0.6180339887498949 % 1 * len(rows)).astype(int))])


def fairly(rows: Ints, tasks: Ints, at_most: int, per_task: int) -> Ints:
    """Pick rows in the order of their (N,) tasks.

    The small tasks keep all theirs, and the others as many each.
    """
    sizes = np.sort(np.bincount(tasks[rows], minlength=1))
    levels = (at_most - np.cumsum(sizes) + sizes) // np.arange(len(sizes), 0, -1)
    each = min(int(levels.max()), per_task)
    return np.concatenate([evenly(rows[tasks[rows] == task], each) for task in range(len(sizes))])


def spans_of(tasks: Ints, n_tasks: int) -> list[slice]:
    """Return the slice of each task in a sorted array of tasks."""
    starts = np.searchsorted(tasks, np.arange(n_tasks + 1)).tolist()
    return list(map(slice, starts, starts[1:]))
