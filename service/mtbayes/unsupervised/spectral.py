"""Spectral clustering: cut a similarity graph where it is thinnest, by k-means on its eigenvectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.clustering import Partition
from mtbayes.unsupervised.geometry import cluster_means, memberships_of, number_by_first_row
from mtbayes.unsupervised.graphs import Graph
from mtbayes.unsupervised.kmeans import Centres, fit_kmeans
from mtbayes.unsupervised.laplacian import Spectrum, smallest_eigenpairs


@dataclass(frozen=True)
class GraphCut(Partition):
    eigenvalues: Floats  # the smallest of the Laplacian, ascending
    n_connected_components: int
    cut_weight: float  # of all the edges between clusters
    cut_cost: (
        float  # the sum over clusters of the weight leaving, over its volume (normalised) or size (plain)
    )


def graph_cutter(
    graph: Graph, rows: Floats, most_clusters: int, *, normalized: bool = True, seed: int = 0
) -> Callable[[int], GraphCut]:
    """Return a function that cuts the graph into up to `most_clusters` clusters, from one solution.

    The (N, D) `rows` only matter if the graph has more connected components than clusters are asked for.
    """

    @cache
    def spectrum() -> Spectrum:
        return smallest_eigenpairs(graph, max(most_clusters, 2), normalized=normalized, seed=seed)

    return lambda n_clusters: _cut(graph, spectrum(), rows, n_clusters, seed)


def _cut(graph: Graph, spectrum: Spectrum, rows: Floats, n_clusters: int, seed: int) -> GraphCut:
    n_components = int(spectrum.components.max()) + 1
    if n_components >= n_clusters:
        labels = _group_components(spectrum.components, rows, n_clusters)
    else:
        labels = fit_kmeans(spectrum.vectors[:, :n_clusters], n_clusters, seed=seed).labels
    labels = number_by_first_row(labels)
    memberships = memberships_of(labels, int(labels.max()) + 1)
    leaving = np.sum(memberships * (graph @ (1 - memberships)), axis=0)
    return GraphCut(
        labels,
        spectrum.converged,
        eigenvalues=spectrum.values,
        n_connected_components=n_components,
        cut_weight=float(leaving.sum() / 2),
        cut_cost=float(np.sum(leaving / (spectrum.masses @ memberships))),
    )


def _group_components(components: Ints, rows: Floats, n_clusters: int) -> Ints:
    """Any grouping of whole components cuts no edge: the largest stay apart, the rest join the nearest."""
    means = cluster_means(rows, components, int(components.max()) + 1)
    cluster_of_component = Centres(means[:n_clusters]).memberships(means).argmax(axis=1)
    cluster_of_component[:n_clusters] = np.arange(n_clusters)
    labels: Ints = cluster_of_component[components]
    return labels
