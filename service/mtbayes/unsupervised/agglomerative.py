"""Agglomerative clustering: merge the two closest clusters until one is left, then cut the tree."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.clustering import Partition
from mtbayes.unsupervised.geometry import distinct_rows, number_by_first_row
from mtbayes.unsupervised.limits import MAX_PAIRWISE_ROWS, require_affordable, require_at_most
from mtbayes.unsupervised.ward import ward_merges

Linkage = Literal["ward", "single", "complete", "average", "centroid"]

NEED_ALL_DISTANCES = ("complete", "average")
FEW_ROWS = 2_000  # all their distances cost nothing, and ties then fall as they do in SciPy
MANY_COLUMNS = 8


@dataclass(frozen=True)
class Tree:
    """Row i of `merges` makes node N + i: its two children, their distance and its size, as in SciPy."""

    merges: Floats  # (N - 1, 4); nodes below N are rows

    def clusters_at(self, height: float) -> int:
        """Return how many clusters are left when merging stops at the first distance above `height`."""
        return 1 + int(np.count_nonzero(np.maximum.accumulate(self.merges[:, 2]) > height))


@dataclass(frozen=True)
class TreeCut(Partition):
    tree: Tree

    def _details_rearranged(self, positions: Ints, clusters: Ints) -> Self:
        nodes = np.append(np.argsort(positions), len(positions) + np.arange(len(positions) - 1))
        children = np.sort(nodes[self.tree.merges[:, :2].astype(int)], axis=1)
        return replace(self, tree=Tree(np.column_stack([children, self.tree.merges[:, 2:]])))


def tree_of_rows(rows: Floats, linkage: Linkage = "ward") -> Tree:
    """Return the tree of (N, D) rows under Euclidean distance."""
    import fastcluster
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    n_rows, n_columns = rows.shape
    if linkage in NEED_ALL_DISTANCES:
        require_at_most(
            n_rows,
            MAX_PAIRWISE_ROWS,
            f"The number of rows for {linkage} linkage, which holds every distance,",
            "Use ward or single linkage, or k-means.",
        )
    require_affordable(
        "agglomerative clustering",
        cells=n_rows,
        operations=5 * n_rows**2 * (n_columns + 30),
        advice="Use k-means, or send fewer rows or columns.",
    )
    if n_rows <= FEW_ROWS:
        return Tree(hierarchy.linkage(_restore_ties(pdist(rows), rows), linkage))
    if linkage in NEED_ALL_DISTANCES:
        return Tree(fastcluster.linkage(pdist(rows), linkage, preserve_input=False))
    # Copies of a row all have the same nearest neighbour, so rounds of mutual neighbours would crawl.
    if linkage == "ward" and n_columns >= MANY_COLUMNS and distinct_rows(rows)[1].max() < 20:
        return Tree(ward_merges(rows))
    return Tree(fastcluster.linkage_vector(rows - rows.mean(axis=0), linkage))


def _restore_ties(distances: Floats, rows: Floats) -> Floats:
    """Far from the origin, rounding parts equal distances and so reorders merges. Make them equal again."""
    rounding = 4 * np.spacing(np.abs(rows).max())
    if rounding > 1e-12 * distances.max():
        order = np.argsort(distances)
        ascending = distances[order]
        is_new = np.diff(ascending, prepend=-np.inf) > rounding
        restored = ascending[is_new][np.cumsum(is_new) - 1]
        if (ascending - restored).max() < 10 * rounding:  # or else the distances are dense, not tied
            distances[order] = restored
    return distances


def tree_of_distances(distances: Floats, linkage: Linkage = "ward") -> Tree:
    """Return the tree of an (N, N) matrix.

    Ward and centroid linkage take the distances for Euclidean ones.
    """
    import fastcluster
    from scipy.spatial.distance import squareform

    return Tree(fastcluster.linkage(squareform(distances, checks=False), linkage, preserve_input=False))


def cut_tree(tree: Tree, n_clusters: int) -> TreeCut:
    """Undo the last merges. Going by order, not height, gives exactly `n_clusters` despite ties."""
    n_rows = len(tree.merges) + 1
    children = tree.merges[: n_rows - n_clusters, :2].astype(int)
    tops = np.arange(2 * n_rows - 1)
    tops[children] = n_rows + np.arange(len(children))[:, None]
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    return TreeCut(number_by_first_row(tops[:n_rows]), converged=True, tree=tree)
