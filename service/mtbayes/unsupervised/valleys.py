"""Three ways to count the rows in the valley between two clusters.

Each places rows on an axis where one cluster is at 0 and the other at 1, and compares the number of rows
around 1/2 with the smaller of those around 0 and 1. One blob, whatever its shape, has no dip in the middle.
All return a p-value for each of the (P, 2) `pairs` of cluster numbers.
"""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.geometry import cluster_means, squared_distances, whitened_within

HALF_WINDOW = 1 / 6
NEIGHBOURS = 3


def between_centres(rows: Floats, labels: Ints, pairs: Ints, n_clusters: int) -> Floats:
    """The axis joins the two means. This sees round clusters."""
    centres = cluster_means(rows, labels, n_clusters)
    gaps = squared_distances(centres, centres)
    distances = squared_distances(centres, rows)  # (K, N)
    # Leave each row out of its own mean, or in many dimensions it digs a valley by pulling that mean along.
    sizes = np.bincount(labels, minlength=n_clusters)
    distances[labels, np.arange(len(rows))] *= (sizes / np.maximum(sizes - 1, 1))[labels] ** 2

    p_values = np.ones(len(pairs))
    for pair, (i, j) in enumerate(pairs):
        if gaps[i, j] == 0 or min(sizes[i], sizes[j]) < 2:
            continue
        position = 0.5 + (distances[i] - distances[j]) / (2 * gaps[i, j])
        # Keep the tube of rows that would belong to i or j if slid along the axis to the middle: its width
        # is the same everywhere, so a third cluster can neither fill the valley nor carve one.
        slid = distances + np.outer(gaps[j] - gaps[i], 0.5 - position)
        nearest = slid[sizes > 0].min(axis=0)
        in_tube = np.minimum(slid[i], slid[j]) <= nearest
        p_values[pair] = dip_p_value(position[in_tube], flat_ratio=0.9)
    return p_values


def across_elongation(rows: Floats, labels: Ints, pairs: Ints, n_clusters: int) -> Floats:
    """Join the means in the metric that makes clusters round. This sees tilted, elongated ones.

    There must be many more rows than columns, or such a metric separates any labels.
    """
    return between_centres(whitened_within(rows, labels), labels, pairs, n_clusters)


def between_neighbours(distances: Floats, labels: Ints, pairs: Ints) -> Floats:
    """The axis is the difference in distance to each cluster's nearest rows. This sees rings and moons.

    `distances` is (H, N - H), from the first H rows to the others: each half is measured against the other.
    """
    first, second = labels[: len(distances)], labels[len(distances) :]
    reach = {
        cluster: np.concatenate(
            [_reach(distances[:, second == cluster]), _reach(distances[first == cluster].T)]
        )
        for cluster in np.unique(pairs)
        if min(np.sum(first == cluster), np.sum(second == cluster)) >= NEIGHBOURS
    }
    p_values = np.ones(len(pairs))
    for pair, (i, j) in enumerate(pairs):
        if i not in reach or j not in reach:
            continue
        lean, detour = reach[i] - reach[j], reach[i] + reach[j]
        start, end = np.median(lean[labels == i]), np.median(lean[labels == j])
        if start < 0 < end:
            own = (labels == i) | (labels == j)
            counted = own | (detour <= np.median(detour[own]))  # other clusters' rows may lie in the valley
            # This axis bends with the clusters, which thins its middle: only a deep dip counts.
            p_values[pair] = dip_p_value((lean[counted] - start) / (end - start), flat_ratio=0.5)
    return p_values


def _reach(distances: Floats) -> Floats:
    """(N, M) -> (N,): the mean distance to the few nearest."""
    reach: Floats = np.partition(distances, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS].mean(axis=1)
    return reach


def dip_p_value(position: Floats, flat_ratio: float) -> float:
    """Return the chance of so few rows in the middle, at `flat_ratio` times the density of the ends."""
    from scipy.special import bdtr

    start, middle, end = (np.count_nonzero(np.abs(position - at) < HALF_WINDOW) for at in (0, 0.5, 1))
    return float(bdtr(middle, middle + min(start, end), flat_ratio / (1 + flat_ratio)))
