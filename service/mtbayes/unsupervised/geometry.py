"""Small operations on rows that several methods share."""

import numpy as np

from mtbayes.arrays import Floats, Ints, Sparse

BLOCK_CELLS = 2**18  # of a matrix of distances at a time, to stay in the processor's cache


def squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


def column_variances(rows: Floats | Sparse) -> Floats:
    means = rows.mean(axis=0)
    if not isinstance(rows, np.ndarray):
        return np.asarray(np.maximum(rows.power(2).mean(axis=0) - means**2, 0))
    step = max(1, BLOCK_CELLS // 4 // max(rows.shape[1], 1))
    blocks = (squared_norms((rows[at : at + step] - means).T) for at in range(0, len(rows), step))
    return np.asarray(sum(blocks) / len(rows))


def known_moments(rows: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the variance of each column's cells that are not NaN. An empty column has 0."""
    origin = np.nan_to_num(np.fmin.reduce(rows)).astype(float)  # so that a constant column is exactly that
    above = rows - origin
    if not np.isnan(height := above.mean(axis=0)).any():
        return origin + height, column_variances(above)
    counts = np.maximum(np.count_nonzero(~np.isnan(rows), axis=0), 1)
    height = np.nansum(above, axis=0) / counts
    return origin + height, np.nansum(np.square(above - height), axis=0) / counts


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """(N, D), (M, D) -> (N, M). Centre the rows first: far from the origin the expansion cancels."""
    distances: Floats = rows @ (-2 * others.T)
    distances += squared_norms(rows)[:, None]
    distances += squared_norms(others)
    return np.maximum(distances, 0, out=distances)


def memberships_of(labels: Ints, n_clusters: int) -> Floats:
    """(N,) labels -> (N, K) of zeros and ones."""
    return np.asarray(labels[:, None] == np.arange(n_clusters), float)


def cluster_means(rows: Floats, labels: Ints, n_clusters: int) -> Floats:
    """(N, D) -> (K, D). An empty cluster sits at the origin."""
    from scipy.sparse import csc_array

    memberships = csc_array((np.ones(len(rows)), labels, np.arange(len(rows) + 1)), (n_clusters, len(rows)))
    means: Floats = memberships @ rows / np.maximum(np.bincount(labels, minlength=n_clusters), 1)[:, None]
    return means


def whitened_within(rows: Floats, labels: Ints) -> Floats:
    """Return (N, D) rows in the metric that makes their clusters round, on average."""
    residuals = rows - cluster_means(rows, labels, labels.max() + 1)[labels]
    spreads, axes = np.linalg.eigh(residuals.T @ residuals)
    return np.asarray(rows @ axes / np.sqrt(np.abs(spreads) + 1e-12 * np.square(rows).sum()))


def number_by_first_row(labels: Ints) -> Ints:
    """Renumber clusters in the order in which they appear, so that equal partitions have equal labels."""
    _, first_rows, positions = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[positions]


def sample_indices(n_rows: int, at_most: int, rng: np.random.Generator) -> Ints:
    """Indices of up to `at_most` different rows, in random order."""
    return rng.choice(n_rows, min(n_rows, at_most), replace=False)


def principal_scores(rows: Floats, at_most: int) -> Floats:
    """(N, D) -> (N, <= at_most): coordinates along the widest axes, flat ones left out."""
    centred = rows - rows.mean(axis=0)
    if len(rows) < rows.shape[1]:
        spreads, vectors = np.linalg.eigh(centred @ centred.T)
        scores = vectors[:, -at_most:] * np.sqrt(np.abs(spreads[-at_most:]))
    else:
        spreads, vectors = np.linalg.eigh(centred.T @ centred)
        scores = centred @ vectors[:, -at_most:]
    kept = np.flatnonzero(spreads[-at_most:] > 1e-12 * spreads[-1])
    return np.asarray(scores[:, kept[::-1]])


def principal_axes(rows: Floats, at_most: int) -> tuple[Floats, Floats]:
    """(N, D) centred rows -> the variances (A,) and directions (A, D) of their widest axes."""
    if min(rows.shape) > 3 * at_most:
        from sklearn.utils.extmath import randomized_svd

        _, lengths, axes = randomized_svd(rows, at_most, n_iter=2, random_state=0)
        return lengths**2 / len(rows), axes
    scores = principal_scores(rows, at_most)
    axes = scores.T @ rows
    return squared_norms(scores.T) / len(rows), axes / np.sqrt(squared_norms(axes))[:, None]


def canonical_order(rows: Floats) -> Ints:
    """Return an order of the (N, D) rows that looks random, and depends only on which rows there are.

    A column's unit and origin play no part in it, and neither does a constant column. NaN is a missing cell.
    """
    lowest = np.fmin.reduce(rows).astype(float)
    ranges = np.fmax.reduce(rows) - lowest
    rng, direction = np.random.default_rng(0), np.zeros(len(ranges))
    varying = ranges > 1e-300
    direction[varying] = rng.uniform(1, 2, np.count_nonzero(varying)) / ranges[varying]
    shifted = rows - lowest
    if np.isnan(keys := shifted @ direction).any():
        keys = np.where(np.isnan(shifted), -np.nan_to_num(ranges), shifted) @ direction
    return np.argsort(keys)[np.random.default_rng(0).permutation(len(rows))]


def plane_of(rows: Floats) -> Floats:
    """(N, D) -> (N, <= 2), along the two widest axes of a sample: enough for a picture."""
    centred: Floats = rows - rows.mean(axis=0)
    sample = centred[sample_indices(len(rows), 1000, np.random.default_rng(0))]
    directions: Floats = sample.T @ principal_scores(sample, 2)
    directions /= np.sqrt(squared_norms(directions.T))
    return centred @ directions if directions.size else centred[:, :2]


def distinct_rows(rows: Floats) -> tuple[Ints, Ints]:
    """Return the index of the first copy of each distinct row, and its number of copies."""
    # Equal rows have equal fingerprints, and sorting one integer is far cheaper than sorting rows.
    bits = np.add(rows, 0.0, dtype=np.float64).view(np.uint64)  # adding zero turns -0.0 into 0.0
    bits ^= bits >> np.uint64(32)
    multipliers = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    bits *= multipliers
    bits ^= bits >> np.uint64(29)
    _, first, copies = np.unique(bits @ multipliers, return_index=True, return_counts=True)
    return first, copies
