"""What sets each cluster apart: the columns in which its rows differ most from all the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints, Sparse
from mtbayes.unsupervised.geometry import cluster_means, column_variances, squared_norms

LEAST_EFFECT = 0.2  # Cohen's "small"


@dataclass(frozen=True)
class Contrast:
    """One column, in one cluster and outside it."""

    index: int
    mean: float
    mean_elsewhere: float
    effect: float  # the difference of the two, over the column's deviation


def contrasts(
    blocks: Sequence[Floats | Sparse], labels: Ints, n_clusters: int, n_signed: int, at_most: int
) -> list[list[Contrast]]:
    """Return each cluster's strongest contrasts, over the columns of (N, ...) `blocks` laid side by side.

    Past the first `n_signed` columns only an excess counts: a cluster is known by the words that it uses.
    """
    found: list[list[Contrast]] = [[] for _ in range(n_clusters)]
    start = 0
    for block in blocks:
        origin, block, counts, deviations = _measured(block, labels, n_clusters)
        total, count = block.sum(axis=0), counts.sum(axis=0)
        signed = start + np.arange(block.shape[1]) < n_signed
        for cluster, own in enumerate(counts):
            inside = block[np.flatnonzero(labels == cluster)].sum(axis=0)
            means = inside / np.maximum(own, 1), (total - inside) / np.maximum(count - own, 1)
            effects = (means[0] - means[1]) / np.where(deviations > 0, deviations, np.inf)
            strengths = np.where(signed, np.abs(effects), effects) * ((own > 0) & (own < count))
            telling = np.flatnonzero(strengths >= LEAST_EFFECT)
            for at in telling[np.argsort(-strengths[telling])[:at_most]].tolist():
                mean, elsewhere = (float(origin[at] + one[at]) for one in means)
                found[cluster].append(Contrast(start + at, mean, elsewhere, float(effects[at])))
        start += block.shape[1]
    return [sorted(own, key=lambda one: -abs(one.effect))[:at_most] for own in found]


def _measured(
    block: Floats | Sparse, labels: Ints, n_clusters: int
) -> tuple[Floats, Floats | Sparse, Floats, Floats]:
    """Return an origin, the cells less it, how many are known in each cluster, and the deviations."""
    counts = np.bincount(labels, minlength=n_clusters)[:, None].astype(float)
    if not isinstance(block, np.ndarray):
        block = block.astype(float)
        return np.zeros(block.shape[1]), block, counts, np.sqrt(column_variances(block))
    origin = np.nan_to_num(np.fmin.reduce(block)).astype(float)
    block = block - origin
    if np.isnan(block.sum()):  # a filled cell says nothing of its cluster
        missing = np.isnan(block)
        counts = np.round(counts * cluster_means(1.0 - missing, labels, n_clusters))
        block[missing] = 0
    count = np.maximum(counts.sum(axis=0), 1)
    variances = np.einsum("ij,ij->j", block, block) / count - (block.sum(axis=0) / count) ** 2
    return origin, block, counts, np.sqrt(np.maximum(variances, 0))


def typical_rows(rows: Floats, labels: Ints, n_clusters: int) -> list[int | None]:
    """Return the row of each cluster that is nearest to its mean, or None if it is empty."""
    remoteness = cluster_means(rows, labels, n_clusters)[labels]
    remoteness = squared_norms(np.subtract(rows, remoteness, out=remoteness))
    members = (np.flatnonzero(labels == cluster) for cluster in range(n_clusters))
    return [int(own[remoteness[own].argmin()]) if len(own) else None for own in members]
