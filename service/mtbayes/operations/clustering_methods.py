"""The registry of clustering methods: from a method's schema to its fit, and from the fit to its reply."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.operations.unsupervised import Prepared
from mtbayes.schemas import clustering as schemas
from mtbayes.schemas.base import Reply
from mtbayes.storage.results import Result
from mtbayes.unsupervised import agglomerative, graphs
from mtbayes.unsupervised.agglomerative import Tree, TreeCut
from mtbayes.unsupervised.choice import Shape
from mtbayes.unsupervised.clustering import Assigner, P
from mtbayes.unsupervised.gaussian import Gaussian
from mtbayes.unsupervised.kmeans import KMeansFit, fit_kmeans
from mtbayes.unsupervised.mixture import MixtureFit, fit_mixture
from mtbayes.unsupervised.pairwise import distances_of_similarities
from mtbayes.unsupervised.scaling import with_scaling
from mtbayes.unsupervised.spectral import GraphCut, graph_cutter
from mtbayes.unsupervised.structure import mostly_known

_COVARIANCE_CELLS = 1_000_000


@dataclass(frozen=True)
class Clusterer(Generic[P]):
    """A method, ready to run on one request's rows."""

    split: Callable[[int], P]  # from a number of clusters
    n_clusters: int | None
    describe: Callable[[P], Reply]
    model: Callable[[P], Assigner] | None = None
    shape: Shape = "round"


def _kmeans(method: schemas.KMeans, data: Prepared) -> Clusterer[KMeansFit]:
    def describe(fit: KMeansFit) -> Reply:
        return schemas.KMeansDetails(data.scaling.unscale(fit.model.centres), fit.inertia)

    options = method.model_dump(include={"restarts", "max_iterations"})
    split = partial(fit_kmeans, data.rows, seed=data.request.seed, **options)
    return Clusterer(split, method.n_clusters, describe, model=lambda fit: fit.model)


def _gaussian_mixture(method: schemas.GaussianMixture, data: Prepared) -> Clusterer[MixtureFit]:
    def describe(fit: MixtureFit) -> Reply:
        mixture = with_scaling(fit.model, data.scaling).unscaled()
        fields: list[Any] = [mixture.weights.tolist(), mixture.means, mixture.column_variances()]
        if mixture.means.size * mixture.means.shape[1] <= _COVARIANCE_CELLS:
            fields += [mixture.full_covariances(), *mixture.principal_axes()]
        components = [schemas.MixtureComponent(*values) for values in zip(*fields, strict=True)]
        return schemas.MixtureDetails(
            np.ascontiguousarray(fit.memberships), components, fit.log_likelihood, fit.bic
        )

    options = method.model_dump(include={"covariance_type", "restarts", "max_iterations"})
    options |= {
        "training": _without_guesses(data, method.n_clusters or method.max_clusters),
        "least_variances": data.categories.least_variances(data.rows),
    }
    split = partial(fit_mixture, data.rows, seed=data.request.seed, **options)
    return Clusterer(
        split,
        method.n_clusters,
        describe,
        lambda fit: fit.model,
        "round" if method.covariance_type == "spherical" else "elongated",
    )


def _without_guesses(data: Prepared, n_clusters: int) -> Floats | None:
    """Filled cells lie on a plane, where a component would be as likely as one wishes. Draw them instead."""
    if data.columns is None or not np.isnan(rows := data.columns.with_gaps(data.rows)).any():
        return None
    kept = rows[mostly_known(rows)]
    kept = kept if len(kept) > 2 * n_clusters else rows
    return Gaussian.fit(kept).drawn(kept, np.random.default_rng(data.request.seed))


def _agglomerative(method: schemas.Agglomerative, data: Prepared) -> Clusterer[TreeCut]:
    def describe(cut: TreeCut) -> Reply:
        merges = cut.tree.merges
        return schemas.TreeDetails(merges[:, :2].astype(int), merges[:, 2].copy(), merges[:, 3].astype(int))

    tree = _cached_tree(method, data)
    n_clusters = method.n_clusters if method.height is None else tree.clusters_at(method.height)
    return Clusterer(
        partial(agglomerative.cut_tree, tree),
        n_clusters,
        describe,
        shape="any" if method.linkage == "single" else "round",
    )


def _cached_tree(method: schemas.Agglomerative, data: Prepared) -> Tree:
    """The tree is cached under the request without whatever only affects the cut."""
    request, owner, results = data.request, data.workspace.owner, data.workspace.storage.results
    fields = {name: value for name, value in request if name not in ("seed", "picture", "fingerprint")}
    fields["method"] = schemas.Agglomerative(name=method.name, linkage=method.linkage)
    key = f"{schemas.ClusterRequest.model_construct(**fields).fingerprint}.tree"
    result = results.recall(owner, key) or results.fetch(owner, key)
    if result is None:
        result = Result(_build_tree(method, data).merges.tobytes(), depends_on={})
        results.share(owner, key, result)
    results.remember(owner, key, result)
    return Tree(np.frombuffer(result.body).reshape(-1, 4))


def _build_tree(method: schemas.Agglomerative, data: Prepared) -> Tree:
    if data.matrix is None:
        return agglomerative.tree_of_rows(
            _for_chains(data) if method.linkage == "single" else data.rows, method.linkage
        )
    distances = distances_of_similarities(data.matrix) if data.similarities else data.matrix
    return agglomerative.tree_of_distances(distances, method.linkage)


def _spectral(method: schemas.Spectral, data: Prepared) -> Clusterer[GraphCut]:
    def describe(cut: GraphCut) -> Reply:
        return schemas.SpectralDetails(
            cut.eigenvalues, cut.n_connected_components, cut.cut_weight, cut.cut_cost
        )

    if data.matrix is not None:
        graph = graphs.given_graph(data.matrix)
    elif method.graph == "rbf":
        graph = graphs.rbf_graph(_for_chains(data), method.gamma)
    else:
        graph = graphs.neighbour_graph(
            _for_chains(data), method.n_neighbors, weighted=method.weights == "distance"
        )
    most, normalized = method.n_clusters or method.max_clusters, method.laplacian == "normalized"
    split = graph_cutter(graph, data.rows, most, normalized=normalized, seed=data.request.seed)
    return Clusterer(split, method.n_clusters, describe, shape="any")


def _for_chains(data: Prepared) -> Floats:
    return data.categories.drawn_together(data.rows) if data.request.scale == "auto" else data.rows


METHODS: dict[type, Callable[[Any, Prepared], Clusterer[Any]]] = {
    schemas.KMeans: _kmeans,
    schemas.Agglomerative: _agglomerative,
    schemas.GaussianMixture: _gaussian_mixture,
    schemas.Spectral: _spectral,
}
