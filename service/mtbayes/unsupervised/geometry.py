"""Small operations on rows that several methods share."""

import numpy as np

from mtbayes.arrays import Floats, Ints

BLOCK_CELLS = 2**18  # of a matrix of distances at a time, to stay in the processor's cache


def squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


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


def plane_of(rows: Floats) -> Floats:
    """(N, D) -> (N, <= 2), along the two widest axes of a sample: enough for a picture."""
    centred: Floats = rows - rows.mean(axis=0)
    sample = centred[sample_indices(len(rows), 1000, np.random.default_rng(0))]
    directions: Floats = sample.T @ principal_scores(sample, 2)
    directions /= np.sqrt(squared_norms(directions.T))
    return centred @ directions if directions.size else centred[:, :2]


def distinct_rows(rows: Floats) -> tuple[Ints, Ints]:
    """The index of the first copy of each distinct row, and its number of copies."""
    # Equal rows have equal fingerprints, and sorting one integer is far cheaper than sorting rows.
    bits = np.add(rows, 0.0, dtype=np.float64).view(np.uint64)  # adding zero turns -0.0 into 0.0
    bits ^= bits >> np.uint64(32)
    multipliers = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    bits *= multipliers
    bits ^= bits >> np.uint64(29)
    _, first, copies = np.unique(bits @ multipliers, return_index=True, return_counts=True)
    return first, copies
