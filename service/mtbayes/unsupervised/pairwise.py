"""Matrices of distances or similarities: checking them, and giving their rows coordinates.

The structure test and the pictures need coordinates. They come from classical scaling on a few landmark rows,
which recovers Euclidean distances exactly if the rows span no more than MAX_AXES dimensions.
"""

from collections.abc import Callable

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.geometry import sample_indices
from mtbayes.unsupervised.limits import MAX_DENSE_ROWS, require_at_most
from mtbayes.unsupervised.scaling import require_moderate

LANDMARKS = 500
MAX_AXES = 20
STRONGEST_TIES = 20
GRID_BLUR = 0.4  # in steps: enough to fill the gaps of a grid
ROUNDING = 1e-6  # relative to the largest entry


def checked_distances(matrix: Floats) -> Floats:
    distances = _symmetric(matrix, "distances")
    if distances.min() < -ROUNDING * distances.max():
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        raise UnsuitableData(
            f"The distance at row {row}, column {column} is negative. Send distances of 0 or more."
        )
    if distances.diagonal().max() > ROUNDING * distances.max():
        raise UnsuitableData(
            f"Row {distances.diagonal().argmax()} is not at distance 0 from itself. "
            'If larger means closer, set input to "similarities".'
        )
    np.fill_diagonal(distances, 0)
    return np.maximum(distances, 0, out=distances)


def checked_similarities(matrix: Floats) -> Floats:
    return _symmetric(matrix, "similarities")


def _symmetric(matrix: Floats, what: str) -> Floats:
    """Return a symmetric copy of a matrix that is symmetric up to rounding."""
    n_rows, n_columns = matrix.shape
    if n_rows != n_columns:
        raise UnsuitableData(f"A matrix of {what} must be square, but this one is {n_rows} by {n_columns}.")
    require_at_most(
        n_rows, MAX_DENSE_ROWS, f"The number of rows in a matrix of {what}", "Send features instead."
    )
    extremes = np.array([matrix.min(), matrix.max()], dtype=float)
    require_moderate(extremes)
    if extremes[0] == extremes[1]:
        raise UnsuitableData(
            f"The data are constant: all the {what} are equal. Send at least two different rows."
        )
    skew = np.subtract(matrix, matrix.T, dtype=float)
    if skew.max() > ROUNDING * np.abs(extremes).max():
        row, column = np.unravel_index(skew.argmax(), skew.shape)
        raise UnsuitableData(
            f"The {what} at row {row}, column {column} and at row {column}, column {row} differ. "
            "Send a symmetric matrix, such as the mean of this one and its transpose."
        )
    skew *= -0.5
    return np.add(skew, matrix, out=skew)


def distances_of_similarities(similarities: Floats) -> Floats:
    """Return the largest similarity minus each one: 1 - s for a cosine or a correlation."""
    distances: Floats = similarities.max() - similarities
    np.fill_diagonal(distances, 0)
    return distances


def coordinates_of_distances(distances: Floats, seed: int = 0) -> Floats:
    """(N, N) -> (N, <= MAX_AXES)."""
    rng = np.random.default_rng(seed)
    landmarks = sample_indices(len(distances), LANDMARKS, rng)
    to_landmarks = distances[:, landmarks]
    coordinates = _classical_scaling(to_landmarks, to_landmarks[landmarks])
    # Rows on a grid have their nearest at one same distance. No column shows that grid any more, so blur it.
    nearest = np.where(to_landmarks > 0, to_landmarks, np.inf).min(axis=0)
    if np.isfinite(step := nearest.min()) and np.mean(nearest < (1 + ROUNDING) * step) > 0.5:
        coordinates += GRID_BLUR * step * rng.standard_normal(coordinates.shape)
    first_copy: Ints = (distances == 0).argmax(axis=1)
    return coordinates[first_copy]


def coordinates_of_similarities(similarities: Floats, seed: int = 0) -> Floats:
    """(N, N) -> (N, <= MAX_AXES), from the shortest paths along each row's strongest ties.

    Weak similarities are not used as they are: they flatten out with distance, which would fold one blob up.
    """
    # A kernel peaks on its diagonal and takes many values. Any other matrix is a plain graph.
    peak = similarities.max()
    if similarities.diagonal().min() < peak - ROUNDING * abs(peak) or len(np.unique(similarities[:50])) < 10:
        return _along_strongest_ties(similarities, np.ones_like, seed)
    # Near its peak a smooth kernel falls with the squared distance. Copies of a row must stay copies.
    originals, copy_of = np.unique(similarities.argmax(axis=1), return_inverse=True)
    distinct = similarities[np.ix_(originals, originals)]
    return _along_strongest_ties(distinct, lambda ties: np.sqrt(peak - ties), seed)[copy_of]


def _along_strongest_ties(similarities: Floats, length_of: Callable[[Floats], Floats], seed: int) -> Floats:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    n_rows = len(similarities)
    others = np.where(np.eye(n_rows, dtype=bool), -np.inf, similarities)
    n_ties = min(STRONGEST_TIES, max(1, n_rows // 4))
    weakest = np.partition(others, -n_ties, axis=1)[:, -n_ties, None]
    rows, columns = np.nonzero((others >= weakest) & (others > similarities.min()))
    lengths = length_of(similarities[rows, columns])

    landmarks = sample_indices(n_rows, LANDMARKS, np.random.default_rng(seed))
    graph = csr_array((lengths, (rows, columns)), shape=similarities.shape)
    paths = dijkstra(graph, directed=False, indices=landmarks).T
    paths[np.isinf(paths)] = 2 * paths[np.isfinite(paths)].max() or 1.0  # between disconnected parts
    return _classical_scaling(paths, paths[landmarks])


def _classical_scaling(to_landmarks: Floats, between_landmarks: Floats) -> Floats:
    """(N, L), (L, L) distances -> (N, <= MAX_AXES) coordinates."""
    squares = between_landmarks**2
    means = squares.mean(axis=0)
    spreads, vectors = np.linalg.eigh((means + means[:, None] - means.mean() - squares) / 2)
    # Distances that are not Euclidean give negative spreads, and as many bent axes of about that size.
    kept = np.flatnonzero(spreads > max(1e-9 * spreads[-1], min(-2 * spreads[0], spreads[-1] / 2)))[::-1][
        :MAX_AXES
    ]
    if not len(kept):
        return np.zeros((len(to_landmarks), 1))
    coordinates: Floats = (means - to_landmarks**2) @ vectors[:, kept] / (2 * np.sqrt(spreads[kept]))
    return coordinates
