"""Similarity graphs for spectral clustering: symmetric (N, N) weights with no loops, sparse or dense."""

from typing import Any, TypeAlias

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.geometry import BLOCK_CELLS, squared_distances, squared_norms
from mtbayes.unsupervised.limits import MAX_DENSE_ROWS, require_affordable, require_at_most

Graph: TypeAlias = Any  # a NumPy array or a SciPy sparse array

NEIGHBOURS = 12
DECAY = 1.5  # the log of an edge's weight at the typical distance to the middle neighbour
LIGHTEST = 0.005  # so that an outlier is not cut off for free
SPARSE_SHARE = 0.03  # with fewer edges than this share of all pairs, sparse algebra is faster
NEGLIGIBLE = 1e-12  # an edge this much lighter than the heaviest is lost in rounding


def neighbour_graph(rows: Floats, n_neighbors: int | None = None, *, weighted: bool = True) -> Graph:
    """Join each row to its nearest, of which it is itself the first. A one-sided edge counts half.

    With `weighted`, long edges are light, so that a few stray rows do not bridge two clusters.
    """
    from scipy.sparse import csr_array

    n_rows, n_columns = rows.shape
    if n_neighbors and n_neighbors > n_rows:
        raise UnsuitableData(
            f"n_neighbors is {n_neighbors}, but there are only {n_rows} rows. Ask for fewer."
        )
    count = n_neighbors or _default_neighbours(n_rows)
    by_tree = n_columns <= 6  # beyond that, matrix products beat a search tree
    require_affordable(
        "spectral clustering",
        cells=10 * n_rows * count,
        operations=0 if by_tree else n_rows**2 * (n_columns + 30),
        advice="Use k-means, send fewer rows, or reduce the columns first.",
    )
    centred = rows - rows.mean(axis=0)
    # A nudge decides between equally near neighbours, so that rounding does not.
    centred += 1e-6 * centred.std() * np.random.default_rng(0).uniform(-1, 1, rows.shape)
    distances, neighbours = (_search_tree if by_tree else _search_all)(centred, count - 1)
    weights = np.ones(distances.shape)
    if weighted:
        typical = np.mean(distances[:, min(count // 2, count - 2)] ** 2) + 1e-9 * centred.var()
        weights = np.exp(-DECAY * distances**2 / typical) + LIGHTEST
    one_sided = csr_array(
        (weights.ravel(), neighbours.ravel(), np.arange(n_rows + 1) * (count - 1)), (n_rows, n_rows)
    )
    return (one_sided + one_sided.T) / 2


def _search_tree(rows: Floats, count: int) -> tuple[Floats, Ints]:
    """Distances and indices, (N, count), of each row's nearest other rows."""
    from scipy.spatial import KDTree

    distances, neighbours = KDTree(rows).query(rows, count + 1)
    return distances[:, 1:], neighbours[:, 1:]


def _search_all(rows: Floats, count: int) -> tuple[Floats, Ints]:
    """Search by matrix products, which beat a tree in many dimensions."""
    neighbours = np.empty((len(rows), count), int)
    distances = np.empty(neighbours.shape)
    left, right = (
        np.column_stack([-2 * rows, np.ones(len(rows))]),
        np.column_stack([rows, squared_norms(rows)]),
    )
    step = max(64, BLOCK_CELLS // len(rows))
    for start in range(0, len(rows), step):
        progress.checkpoint()
        block = slice(start, start + step)
        remoteness = left[block] @ right.T  # the squared distance, less a constant for each row
        np.fill_diagonal(remoteness[:, block], np.inf)
        neighbours[block] = np.argpartition(remoteness, count - 1, axis=1)[:, :count]
        distances[block] = np.take_along_axis(remoteness, neighbours[block], axis=1) + right[block, -1:]
    order = distances.argsort(axis=1)
    distances = np.sqrt(np.maximum(np.take_along_axis(distances, order, axis=1), 0))
    return distances, np.take_along_axis(neighbours, order, axis=1)


def _default_neighbours(n_rows: int) -> int:
    """In a small table the usual number would reach across every cluster."""
    return min(NEIGHBOURS, n_rows, max(3, n_rows // 4))


def rbf_graph(rows: Floats, gamma: float | None = None) -> Graph:
    """Weights exp(-gamma |x - y|²). By default they fall to 1/e at a typical row's fifth neighbour."""
    require_at_most(
        len(rows),
        MAX_DENSE_ROWS,
        "The number of rows for an RBF graph, which holds every pair,",
        "Use the neighbour graph.",
    )
    centred = rows - rows.mean(axis=0)
    weights = squared_distances(centred, centred)
    if gamma is None:
        rank = max(1, (_default_neighbours(len(rows)) - 1) // 2)
        reach = float(np.partition(weights, rank, axis=1)[:, rank].mean())
        gamma = 1 / max(reach, 1e-9 * float(weights.mean()))
    weights *= -gamma
    return _without_loops(np.exp(np.maximum(weights, -100, out=weights), out=weights))


def given_graph(similarities: Floats) -> Graph:
    """Return the caller's own symmetric weights."""
    if similarities.min() < 0:
        row, column = np.unravel_index(similarities.argmin(), similarities.shape)
        raise UnsuitableData(
            f"The similarity at row {row}, column {column} is negative. A graph needs weights of 0 or more."
        )
    return _without_loops(similarities.copy())


def _without_loops(weights: Floats) -> Graph:
    from scipy.sparse import csr_array

    np.fill_diagonal(weights, 0)
    weights[weights <= max(NEGLIGIBLE * weights.max(), 1e-40)] = 0
    n_edges = np.count_nonzero(weights)
    if n_edges == 0:
        raise UnsuitableData("The graph has no edge. Lower gamma, or send some similarities above 0.")
    return csr_array(weights) if n_edges < SPARSE_SHARE * weights.size else weights
