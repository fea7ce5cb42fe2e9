"""Ward's tree in linear memory, by matrix products. With many columns this outruns fastcluster.

Two clusters that are each other's nearest merge sooner or later whatever else happens, so every such pair
merges at once, and a few dozen rounds build the tree.
"""

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.geometry import BLOCK_CELLS, squared_norms


def ward_merges(rows: Floats) -> Floats:
    """(N, D) -> (N - 1, 4), in SciPy's format."""
    centres, sizes = rows - rows.mean(axis=0), np.ones(len(rows))
    members = np.arange(len(rows))  # one row of each cluster stands for it
    nearest, costs = np.zeros(len(rows), int), np.zeros(len(rows))
    stale = np.ones(len(rows), bool)  # the cluster or its nearest has merged since the last search
    due = np.arange(len(rows))
    links = []
    while len(centres) > 1:
        progress.checkpoint()
        nearest[due], costs[due] = _search(centres, sizes, due)
        stale[due] = False
        kept = np.flatnonzero(~stale & ~stale[nearest] & (nearest[nearest] == np.arange(len(centres))))
        kept = kept[kept < nearest[kept]]
        if not len(kept) and stale.any():
            due = np.flatnonzero(stale)
            continue
        if not len(kept):  # rounding broke ties in a circle; the cheapest pair is always safe
            kept = costs.argmin(axis=0, keepdims=True)
        absorbed = nearest[kept]

        shift = centres[absorbed] - centres[kept]
        heights = np.sqrt(2 * squared_norms(shift) / (1 / sizes[kept] + 1 / sizes[absorbed]))
        links.append(np.column_stack([members[kept], members[absorbed], heights]))
        sizes[kept] += sizes[absorbed]
        centres[kept] += shift * (sizes[absorbed] / sizes[kept])[:, None]

        merged, alive = np.zeros(len(centres), bool), np.ones(len(centres), bool)
        merged[kept] = merged[absorbed] = True
        alive[absorbed] = False
        stale |= merged | merged[nearest]
        # A search can wait while the cluster is nobody's nearest, since it is not about to merge.
        wanted = merged.copy()
        wanted[nearest[~stale]] = True
        due = np.flatnonzero((stale & wanted)[alive])
        nearest = np.maximum(np.cumsum(alive) - 1, 0)[nearest[alive]]
        centres, sizes, members = centres[alive], sizes[alive], members[alive]
        costs, stale = costs[alive], stale[alive]
    return _as_tree(np.vstack(links))


def _search(centres: Floats, sizes: Floats, queries: Ints) -> tuple[Ints, Floats]:
    """Return each query's cheapest partner, and that cost: |c_i - c_j|² / (1 / n_i + 1 / n_j)."""
    norms, ones = squared_norms(centres), np.ones(len(centres))
    left = np.column_stack([-2 * centres[queries], ones[queries], norms[queries]])
    right = np.column_stack([centres, norms, ones])
    nearest, costs = np.empty(len(queries), int), np.empty(len(queries))
    step = max(64, BLOCK_CELLS // len(centres))
    for size in np.unique(sizes[queries]):
        alike, weights = np.flatnonzero(sizes[queries] == size), 1 / (1 / size + 1 / sizes)
        for start in range(0, len(alike), step):
            block = alike[start : start + step]
            table = left[block] @ right.T
            table *= weights
            table[np.arange(len(block)), queries[block]] = np.inf
            nearest[block] = table.argmin(axis=1)
            costs[block] = table[np.arange(len(block)), nearest[block]]
    return nearest, costs


def _as_tree(links: Floats) -> Floats:
    """(N - 1, 3) of two rows and a height -> merges by height, between numbered nodes."""
    n_rows = len(links) + 1
    parents, sizes = list(range(2 * n_rows - 1)), [1] * n_rows

    def top(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    merges = []
    for one, other, height in links[np.argsort(links[:, 2], kind="stable")].tolist():
        left, right = sorted((top(int(one)), top(int(other))))
        parents[left] = parents[right] = len(sizes)
        sizes.append(sizes[left] + sizes[right])
        merges.append((left, right, height, sizes[-1]))
    return np.array(merges, dtype=float)
