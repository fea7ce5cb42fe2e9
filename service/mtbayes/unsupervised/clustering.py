"""What every clustering method shares: checking the size, choosing the number of clusters, and the test."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.geometry import distinct_rows
from mtbayes.unsupervised.limits import MAX_CLUSTERS, require_affordable, require_at_most
from mtbayes.unsupervised.scaling import CONSTANT_DATA, LARGEST_VALUE, Scaling, require_moderate
from mtbayes.unsupervised.structure import LEVEL, Evidence, Structure, find_valleys, gather_evidence

CLEAR_VALLEY = 0.02  # the p-value under which a border counts in favour of a number of clusters


@dataclass(frozen=True)
class Partition:
    """Each method's result adds its own fields to these."""

    labels: Ints  # (N,) from 0
    converged: bool


class Assigner(Scaling, ABC):
    """A model that puts new rows in its clusters."""

    @abstractmethod
    def memberships(self, rows: Floats) -> Floats:
        """(N, D) scaled rows -> (N, K)."""

    def probabilities(self, features: Floats, task: int = 0) -> Floats:
        """As a classifier's, whose classes are the clusters."""
        require_moderate(features)
        scaled = self.scale(features)
        return self.memberships(np.clip(scaled, -LARGEST_VALUE, LARGEST_VALUE))


P = TypeVar("P", bound=Partition)


@dataclass(frozen=True)
class Clustering(Generic[P]):
    partition: P
    n_clusters: int
    structure: Structure


def cluster(
    rows: Floats,
    split: Callable[[int], P],
    n_clusters: int | None,
    *,
    max_clusters: int = 10,
    embedded: bool = False,
    seed: int = 0,
) -> Clustering[P]:
    """Partition (N, D) rows with `split`, which takes a number of clusters, and test the result.

    With `n_clusters` None, the number is chosen between 1 and `max_clusters`. `embedded` says that the rows
    only stand for a matrix between samples.
    """
    most = n_clusters or max_clusters
    available = _count_distinct(rows, enough=max(most, 2))
    if available < 2:
        raise UnsuitableData(CONSTANT_DATA)
    if n_clusters and n_clusters > available:
        raise UnsuitableData(
            f"n_clusters is {n_clusters}, but there are only {available} distinct rows. Ask for fewer."
        )
    require_at_most(most, MAX_CLUSTERS, "The number of clusters", "Ask for fewer.")
    require_affordable("clustering", cells=len(rows) * most, operations=0, advice="Ask for fewer clusters.")
    evidence = gather_evidence(rows, seed, embedded=embedded)
    if n_clusters is None:
        return _choose(evidence, split, min(max_clusters, available))
    partition = split(n_clusters)
    tested = partition if n_clusters > 1 else split(2)  # one cluster has no border to look at
    return Clustering(partition, n_clusters, Structure(find_valleys(evidence, tested.labels).p_value))


def _choose(evidence: Evidence, split: Callable[[int], P], most: int) -> Clustering[P]:
    """The fewest clusters that show the most valleys, less the borders with none; one if all is noise."""
    counts = range(2, most + 1)
    # Every candidate is another chance for noise to pass, so they share the level, the simplest first.
    shares = 1 / np.arange(1, most) / np.sum(1 / np.arange(1, most))
    best, best_merit, p_value = None, -np.inf, 1.0
    for count, share in zip(counts, shares, strict=True):
        partition = split(count)
        valleys = find_valleys(evidence, partition.labels)
        p_value = min(p_value, valleys.p_value / float(share))
        clear = np.count_nonzero(valleys.borders < CLEAR_VALLEY)
        merit = float(clear - (len(valleys.borders) - clear))
        if valleys.p_value < LEVEL and merit > best_merit:
            best, best_merit = (partition, count), merit
        progress.checkpoint(count / (most + 1))
    if best is None or p_value >= LEVEL:
        best = (split(1), 1)
    return Clustering(*best, Structure(p_value))


def _count_distinct(rows: Floats, enough: int) -> int:
    """The number of distinct rows, or any number from `enough` up: the first few rows usually settle it."""
    at_the_top = len(distinct_rows(rows[: 4 * enough])[0])
    return at_the_top if at_the_top >= enough else len(distinct_rows(rows)[0])
