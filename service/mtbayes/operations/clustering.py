"""Clustering rows, and saying whether the clusters are more than noise."""

from typing import Any

import numpy as np

from mtbayes.engine.operation import CSV, SVG, operation
from mtbayes.operations.clustering_methods import METHODS
from mtbayes.operations.rows import table_of
from mtbayes.operations.unsupervised import TAG, Prepared, in_the_plane, prepare_features
from mtbayes.schemas.clustering import ClusterReply, ClusterRequest, StructureReply
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.writing import write_csv
from mtbayes.unsupervised import clustering, pairwise
from mtbayes.unsupervised.scaling import Scaling

_ROWS_FOR_A_VERDICT = 15  # in each cluster


def _as_csv(request: ClusterRequest, reply: ClusterReply, workspace: Workspace) -> bytes:
    memberships = reply.gaussian_mixture.memberships.T if reply.gaussian_mixture else ()
    soft = {f"probability_{label}": column for label, column in enumerate(memberships)}
    found = np.full(len(reply.labels), reply.structure.found)  # the warning must survive the export
    return write_csv({"id": reply.ids, "label": reply.labels, **soft, "structure_found": found})


def _as_svg(request: ClusterRequest, reply: ClusterReply, workspace: Workspace) -> bytes:
    from mtbayes.pictures.dendrogram import dendrogram
    from mtbayes.pictures.scatter import scatter

    p_value = "p < 0.001" if reply.structure.p_value < 0.001 else f"p = {reply.structure.p_value:.2g}"
    verdict = "structure found" if reply.structure.found else "no evidence of more than noise"
    title = f"{reply.method}, {reply.n_clusters} cluster{'s' * (reply.n_clusters > 1)}: {verdict} ({p_value})"
    groups = [f"cluster {label}" for label in range(reply.n_clusters)]
    if (tree := reply.agglomerative) and request.picture != "clusters":
        return dendrogram(tree.children, tree.heights, tree.sizes, reply.labels, groups, reply.ids, title)

    data = _prepare(request, workspace)
    rows = data.scaling.unscale(data.rows) if data.rows.shape[1] <= 2 else data.rows
    axes = reply.columns if data.matrix is None else ["first coordinate", "second coordinate"]
    return scatter(*in_the_plane(rows, axes), title, reply.labels, groups)


@operation("cluster", TAG, formats={CSV: _as_csv, SVG: _as_svg})
def cluster(request: ClusterRequest, workspace: Workspace) -> ClusterReply:
    """Group the rows. Every method finds clusters even in noise, so `structure` says if these are more."""
    method, data = request.method, _prepare(request, workspace)
    plan = METHODS[type(method)](method, data)
    result = clustering.cluster(
        data.rows,
        plan.split,
        plan.n_clusters,
        max_clusters=method.max_clusters,
        embedded=data.matrix is not None,
        seed=request.seed,
    )
    partition, structure = result.partition, result.structure
    sizes = np.bincount(partition.labels, minlength=result.n_clusters)
    if plan.model:
        data.save(method.name, plan.model(partition), result.n_clusters)

    warnings = []
    if result.n_clusters > 1 and not structure.found:
        warnings.append("These clusters may be arbitrary: one blob of noise could be cut the same way.")
    if not structure.found and len(data.rows) < _ROWS_FOR_A_VERDICT * max(result.n_clusters, 2):
        warnings.append("With so few rows the test misses even clear clusters.")
    if plan.n_clusters is None and result.n_clusters == method.max_clusters:
        warnings.append("The number of clusters reached max_clusters, so there may be more.")
    if not sizes.all():
        warnings.append("Some clusters are empty. Ask for fewer.")
    details: dict[str, Any] = {method.name: plan.describe(partition)}
    return ClusterReply(
        **data.shared_fields(method.name, partition.converged, warnings),
        n_clusters=result.n_clusters,
        structure=StructureReply(structure.p_value, structure.found),
        sizes=sizes,
        labels=partition.labels,
        **details,
    )


def _prepare(request: ClusterRequest, workspace: Workspace) -> Prepared:
    if request.input == "features":
        return prepare_features(request, workspace)
    table = table_of(request, workspace)
    encoding, similarities = Encoding.learn(table), request.input == "similarities"
    if similarities:
        matrix = pairwise.checked_similarities(encoding.apply(table))
        rows = pairwise.coordinates_of_similarities(matrix, request.seed)
    else:
        matrix = pairwise.checked_distances(encoding.apply(table))
        rows = pairwise.coordinates_of_distances(matrix, request.seed)
    return Prepared(request, workspace, table, encoding, Scaling(), rows, None, matrix, similarities)
