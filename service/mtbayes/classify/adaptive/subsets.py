"""Picking rows."""

import numpy as np

from mtbayes.arrays import Ints


def evenly(rows: Ints, at_most: int) -> Ints:
    """Pick rows from all over, in steps of the golden ratio so as to follow no period of theirs."""
    if len(rows) <= at_most:
        return rows
    return np.asarray(rows[np.unique((np.arange(at_most) * 0.6180339887498949 % 1 * len(rows)).astype(int))])


def spans_of(tasks: Ints, n_tasks: int) -> list[slice]:
    """Return the slice of each task in a sorted array of tasks."""
    starts = np.searchsorted(tasks, np.arange(n_tasks + 1)).tolist()
    return list(map(slice, starts, starts[1:]))
