"""Clustering rows, and saying whether the clusters are more than noise."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from mtbayes.arrays import Ints
from mtbayes.engine.operation import CSV, SVG, operation
from mtbayes.operations.clustering_methods import METHODS
from mtbayes.operations.legend import Legend
from mtbayes.operations.rows import table_of, table_to_fit
from mtbayes.operations.unsupervised import TAG, Prepared, in_the_plane
from mtbayes.operations.unsupervised_rows import Columns, Needs, in_canonical_order
from mtbayes.schemas.clustering import (
    CandidateReply,
    ClusterReply,
    ClusterRequest,
    Profile,
    StructureReply,
    Trait,
)
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.writing import write_csv
from mtbayes.unsupervised import clustering, pairwise
from mtbayes.unsupervised.overlap import suggests_groups
from mtbayes.unsupervised.profiles import contrasts, typical_rows
from mtbayes.unsupervised.structure import Evidence, gather_evidence

_TRAITS = 8  # of each cluster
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
    rows = rows[np.argsort(data.order)]
    axes = reply.columns if data.matrix is None else ["first coordinate", "second coordinate"]
    return scatter(*in_the_plane(rows, axes), title, reply.labels, groups)


@operation("cluster", TAG, formats={CSV: _as_csv, SVG: _as_svg})
def cluster(request: ClusterRequest, workspace: Workspace) -> ClusterReply:
    """Group the rows. Every method finds clusters even in noise, so `structure` says if these are more."""
    method, data = request.method, _prepare(request, workspace)
    clusterer = METHODS[type(method)](method, data)
    result = clustering.cluster(
        data.rows,
        clusterer.split,
        clusterer.n_clusters,
        max_clusters=method.max_clusters,
        evidence=_evidence(data),
        shape=clusterer.shape,
        may_overlap=partial(_may_overlap, data),
    )
    partition = result.partition.rearranged(np.argsort(data.order), result.n_clusters)
    labels, structure = partition.labels[data.order], result.structure  # the labels of `data.rows`
    sizes = np.bincount(labels, minlength=result.n_clusters)
    if request.save and clusterer.model:
        data.save(method.name, clusterer.model(partition).with_radii(data.rows, labels), result.n_clusters)

    warnings = []
    if result.n_clusters > 1 and not structure.found:
        warnings.append("These clusters may be arbitrary: one blob of noise could be cut the same way.")
    if not structure.found and len(data.rows) < _ROWS_FOR_A_VERDICT * max(result.n_clusters, 2):
        warnings.append("With so few rows the test misses even clear clusters.")
    if clusterer.n_clusters is None and result.n_clusters == method.max_clusters:
        warnings.append("The number of clusters reached max_clusters, so there may be more.")
    if not sizes.all():
        warnings.append("Some clusters are empty. Ask for fewer.")
    details: dict[str, Any] = {method.name: clusterer.describe(partition)}
    return ClusterReply(
        **data.shared_fields(method.name, partition.converged, warnings),
        n_clusters=result.n_clusters,
        structure=StructureReply(structure.p_value, structure.found),
        candidates=[CandidateReply(**asdict(one)) for one in result.candidates],
        profiles=_profiles(data, labels, result.n_clusters),
        sizes=sizes,
        labels=partition.labels,
        **details,
    )


def _evidence(data: Prepared) -> Evidence:
    if data.columns is None:
        return gather_evidence(data.rows, data.request.seed, embedded=True)
    return gather_evidence(data.columns.with_gaps(data.rows), data.request.seed, categories=data.categories)


def _may_overlap(data: Prepared) -> bool:
    if data.columns is None or not data.columns.cells.size:
        return False
    cells, units = data.columns.cells, data.columns.units
    sources = Legend.of(data.encoding).sources
    return suggests_groups(cells, units.scaling.unit, sources, units.categories.steps > 0)


def _profiles(data: Prepared, labels: Ints, n_clusters: int) -> list[Profile]:
    traits: list[list[Trait]] = [[] for _ in range(n_clusters)]
    if columns := data.columns:
        n_sparse = int(data.encoding.n_sparse > 0)
        blocks = [
            columns.cells,
            *columns.parts[:n_sparse],
            *(counts > 0 for counts in columns.parts[n_sparse:]),
        ]
        for own, found in zip(
            traits, contrasts(blocks, labels, n_clusters, data.encoding.n_continuous, _TRAITS), strict=True
        ):
            for one in found:
                own.append(
                    Trait(
                        one.index, *columns.legend.origin(one.index), one.mean, one.mean_elsewhere, one.effect
                    )
                )
    typical = [
        None if row is None else int(data.order[row]) for row in typical_rows(data.rows, labels, n_clusters)
    ]
    return list(map(Profile, typical, traits))


def _prepare(request: ClusterRequest, workspace: Workspace) -> Prepared:
    """Put the rows in an order of their own, so that the one they came in changes nothing."""
    if request.input == "features":
        table = table_to_fit(request, workspace)
        encoding = Encoding.learn(table, for_new_rows=request.save)
        features = encoding.features(table, keep_missing=table.fill)
        order = in_canonical_order(features)
        columns, rows = Columns.learn(encoding, features[order], request.scale, Needs(), to_save=request.save)
        return Prepared(request, workspace, table, encoding, rows, order, columns)
    table = table_of(request, workspace)
    encoding, similarities = Encoding.learn(table, for_new_rows=False), request.input == "similarities"
    matrix = (pairwise.checked_similarities if similarities else pairwise.checked_distances)(
        encoding.apply(table)
    )
    order = np.argsort(matrix.sum(axis=1), kind="stable")
    matrix = matrix[np.ix_(order, order)]
    coordinates = pairwise.coordinates_of_similarities if similarities else pairwise.coordinates_of_distances
    return Prepared(
        request,
        workspace,
        table,
        encoding,
        coordinates(matrix, request.seed),
        order,
        None,
        matrix,
        similarities,
    )
