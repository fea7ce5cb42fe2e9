"""Decision trees in a form that NumPy scores quickly, for one row as for many.

This is the idea of QuickScorer (Lucchese et al., 2015). Each leaf of a tree is a bit. A cell falls in a bin
of its column, and the bin has a mask of the leaves that such a row can reach. The AND of a row's masks leaves
one bit in each tree, so no tree is walked.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.predictor.transform import by_blocks


@dataclass(frozen=True)
class Forest:
    """S trees with up to L leaves, which read C columns of the row as sent, and the task."""

    columns: Ints  # (C,)
    edges: Floats  # (B,), the upper edge of each bin; those of a column end with infinity and NaN
    first_bins: Ints  # (C + 1,), where each column's bins start, and B
    masks: Ints  # (B, S)
    task_masks: Ints  # (T, S)
    leaves: Floats  # (S, L)
    classes: Floats  # (S, K), how each tree counts towards each class
    weights: Floats  # (T, K, K), on the sum of the trees in each task

    @property
    def products(self) -> int:
        return 100 * len(self.columns) + 10 * len(self.leaves)

    def logits(self, features: Floats, z: Floats, task: int) -> Floats:
        def sum_of_trees(bins: Any) -> Floats:
            reached = np.bitwise_and.reduce(self.masks.take(bins.T, axis=0))
            reached &= self.task_masks[task, None]
            values = self.leaves.take(np.bitwise_count(reached - 1) + self._first_leaves, mode="clip")
            return np.asarray(values.dot(self.classes))

        bins: Any = self._bins(features).T
        return np.asarray(by_blocks(sum_of_trees, bins, len(self.leaves)).dot(self.weights[task]))

    def _bins(self, features: Floats) -> Ints:
        """Return the (C, N) bin of each cell."""
        if len(features) == 1 and len(self.columns):  # one pass over all the edges beats a search in each
            below = features.take(self._column_of_edge) <= self.edges
            n_below = np.add.reduceat(below, self.first_bins[:-1], dtype=np.intp)
            return np.asarray(self._last_bins - n_below)[:, None]
        found = list(map(np.ndarray.searchsorted, self._edges_by_column, features.T[self.columns]))
        return np.array(found, np.intp).reshape(len(found), len(features)) + self.first_bins[:-1, None]

    def mapped(self, matrices: Floats) -> Self:
        return replace(self, weights=self.weights @ matrices)

    @cached_property
    def _edges_by_column(self) -> list[Floats]:
        return np.split(self.edges, self.first_bins[1:-1])

    @cached_property
    def _column_of_edge(self) -> Ints:
        return np.repeat(self.columns, np.diff(self.first_bins))

    @cached_property
    def _last_bins(self) -> Ints:
        return self.first_bins[1:] - 1

    @cached_property
    def _first_leaves(self) -> Ints:
        return np.arange(0, self.leaves.size, self.leaves.shape[1])[None]
