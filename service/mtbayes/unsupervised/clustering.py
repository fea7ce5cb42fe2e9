"""What every clustering method shares: checking the size, choosing the number of clusters, and the test."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.choice import Candidate, Shape, assess, explains_all, with_bic
from mtbayes.unsupervised.geometry import column_variances, distinct_rows, squared_distances, squared_norms
from mtbayes.unsupervised.limits import MAX_CLUSTERS, require_affordable, require_at_most
from mtbayes.unsupervised.scaling import CONSTANT_DATA, Scaling
from mtbayes.unsupervised.structure import Evidence, Structure, find_valleys, gather_evidence

FAR_LEVEL = 0.03
TAIL = 3.0  # ordinary rows are taken to thin out with this power of the distance, which is slowly


@dataclass(frozen=True)
class Partition:
    """Each method's result adds its own fields to these."""

    labels: Ints  # (N,) from 0
    converged: bool

    def rearranged(self, positions: Ints, n_clusters: int) -> Self:
        """Put the rows at (N,) `positions` first to last, and number the clusters as they then appear."""
        labels = self.labels[positions]
        _, first_rows = np.unique(np.append(labels, np.arange(n_clusters)), return_index=True)
        clusters = np.argsort(first_rows)
        return replace(self._details_rearranged(positions, clusters), labels=np.argsort(clusters)[labels])

    def _details_rearranged(self, positions: Ints, clusters: Ints) -> Self:
        """Do likewise with the method's own fields. `clusters` (K,) has the old numbers in the new order."""
        return self


@dataclass(frozen=True, kw_only=True)
class Assigner(Scaling, ABC):
    """A model that puts new rows in its clusters."""

    radii: Floats | None = None  # (K,) beyond which a row is far from each middle; format 1 has none

    @property
    @abstractmethod
    def middles(self) -> Floats:
        """(K, D)."""

    @abstractmethod
    def memberships(self, rows: Floats) -> Floats:
        """(N, D) scaled rows -> (N, K)."""

    def with_radii(self, rows: Floats, labels: Ints) -> Self:
        """Measure the clusters on the rows that they were fitted to.

        A radius lies as far beyond the cluster's last row as that is beyond its median one. A tiny cluster
        gets that of a usual one.
        """
        distances = np.sqrt(squared_norms(rows - self.middles[labels]))
        usual = max(np.median(distances), 1e-6 * np.sqrt(column_variances(rows).sum()))
        members = (np.append(distances[labels == cluster], usual) for cluster in range(len(self.middles)))
        radii = np.array([2 * own.max() - np.median(own) for own in members])
        radii = np.maximum(radii, 2 * np.quantile(distances, 0.95) - usual)
        return replace(self, radii=radii + usual / 10)  # rows that are all equally far must stay inside

    def are_far(self, rows: Floats, n_training: int) -> Bools:
        """(N, D) scaled rows -> (N,): which are far from every cluster, or none if chance explains them all.

        A large batch of ordinary rows is bound to reach further than `n_training` rows did.
        """
        if self.radii is None:
            return np.zeros(len(rows), bool)
        origin = self.middles[0]
        squares = squared_distances(rows - origin, self.middles - origin)
        remoteness = (np.sqrt(squares) / self.radii).min(axis=1)
        farthest = np.sort(remoteness[remoteness > 1])[::-1]
        # The odds that a row so remote is a new one and not a training row, and so for the first few at once.
        odds = len(rows) / n_training * farthest**-TAIL
        chances = (odds / (1 + odds)) ** np.arange(1, len(farthest) + 1)
        return np.asarray((remoteness > 1) & (chances < FAR_LEVEL).any())


P = TypeVar("P", bound=Partition)


@dataclass(frozen=True)
class Clustering(Generic[P]):
    partition: P
    n_clusters: int
    structure: Structure
    candidates: tuple[Candidate, ...] = ()  # if the number was chosen


def cluster(
    rows: Floats,
    split: Callable[[int], P],
    n_clusters: int | None,
    *,
    max_clusters: int = 10,
    evidence: Evidence | None = None,
    shape: Shape = "round",
    may_overlap: Callable[[], bool] = bool,
) -> Clustering[P]:
    """Partition (N, D) rows with `split`, which takes a number of clusters, and test the result.

    With `n_clusters` None, the number is chosen between 1 and `max_clusters`. Give the `evidence` unless
    every cell is a measurement. `shape` is that of the clusters that the method finds.
    `may_overlap` is asked, if there is no valley, whether to offer clusters all the same.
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
    evidence = evidence or gather_evidence(rows, seed=0)
    if n_clusters is None:
        return _choose(evidence, split, min(max_clusters, available), shape, may_overlap)
    partition = split(n_clusters)
    tested = partition if n_clusters > 1 else split(2)  # one cluster has no border to look at
    return Clustering(partition, n_clusters, Structure(find_valleys(evidence, tested.labels).p_value))


def _choose(
    evidence: Evidence, split: Callable[[int], P], most: int, shape: Shape, may_overlap: Callable[[], bool]
) -> Clustering[P]:
    """Return the candidate with the best score, or one cluster if the rows could be one blob of noise."""
    candidates, bics, n_hidden = list[Candidate](), list[float](), 1
    cuts_long_clusters = shape == "round" or evidence.scores.shape[1] == 1  # on a line, every method does
    for count in range(2, most + 1):
        partition = split(count)
        candidates.append(assess(evidence, partition.labels, count, shape, n_hidden))
        if n_hidden and cuts_long_clusters and explains_all(candidates[-1], evidence, partition.labels):
            n_hidden = 0
        bics.append(getattr(partition, "bic", 0.0))
        if candidates[-1] is max(candidates, key=lambda one: one.score):
            kept = {count: partition}  # only one, as each may be large
        progress.checkpoint(count / (most + 1))
    candidates = with_bic(candidates, bics)
    best = max(candidates, key=lambda one: one.score)
    # Every candidate is another chance for noise to pass, so they share the level, the simplest first.
    shares = 1 / np.arange(1, most) / np.sum(1 / np.arange(1, most))
    structure = Structure(min(1.0, float(np.min([one.p_value for one in candidates] / shares))))
    count = best.n_clusters if structure.found or may_overlap() else 1
    return Clustering(kept.get(count) or split(count), count, structure, tuple(candidates))


def _count_distinct(rows: Floats, enough: int) -> int:
    """Count the distinct rows, stopping at `enough` or more: the first few rows usually settle it."""
    at_the_top = len(distinct_rows(rows[: 4 * enough])[0])
    return at_the_top if at_the_top >= enough else len(distinct_rows(rows)[0])
