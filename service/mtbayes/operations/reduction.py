"""Reducing rows to a few codes."""

from collections.abc import Callable

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.engine.operation import CSV, SVG, operation
from mtbayes.operations.rows import table_of
from mtbayes.operations.unsupervised import TAG, in_the_plane, prepare_features
from mtbayes.schemas import reduction as schemas
from mtbayes.schemas.reduction import ReduceReply, ReduceRequest
from mtbayes.schemas.rows import RowIds
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.table import Table
from mtbayes.tables.writing import write_csv
from mtbayes.unsupervised.autoencoder import fit_autoencoder
from mtbayes.unsupervised.dictionary import fit_dictionary
from mtbayes.unsupervised.nmf import fit_nmf
from mtbayes.unsupervised.pca import fit_pca
from mtbayes.unsupervised.reduction import Reduction, reconstruction_error

METHODS: dict[type, Callable[..., Reduction]] = {
    schemas.Pca: fit_pca,
    schemas.DictionaryLearning: fit_dictionary,
    schemas.Nmf: fit_nmf,
    schemas.AutoencoderNetwork: fit_autoencoder,
}


def code_names(n_components: int) -> list[str]:
    return [f"component_{index}" for index in range(n_components)]


def rows_as_csv(rows: Floats, names: list[str] | None, ids: RowIds) -> bytes:
    names = names or [f"column_{index}" for index in range(rows.shape[1])]
    return write_csv([("id", ids), *zip(names, rows.T, strict=True)])


def rows_as_svg(rows: Floats, names: list[str] | None, title: str, source: Table) -> bytes:
    """A data set's labels play no part in a reduction, but they colour its picture."""
    from mtbayes.pictures.scatter import scatter

    points, axes = in_the_plane(rows, names)
    if source.labels:
        return scatter(points, axes, title, source.labels.codes, source.labels.values)
    return scatter(points, axes, title)


def _as_csv(request: ReduceRequest, reply: ReduceReply, workspace: Workspace) -> bytes:
    return rows_as_csv(reply.embedding, code_names(reply.embedding.shape[1]), reply.ids)


def _as_svg(request: ReduceRequest, reply: ReduceReply, workspace: Workspace) -> bytes:
    count = reply.embedding.shape[1]
    size = f"{count} component{'s' * (count > 1)}"
    title = f"{reply.method}, {size}: {reply.relative_error:.0%} of the variance lost"
    return rows_as_svg(reply.embedding, code_names(count), title, table_of(request, workspace))


@operation("reduce", TAG, formats={CSV: _as_csv, SVG: _as_svg})
def reduce(request: ReduceRequest, workspace: Workspace) -> ReduceReply:
    """Describe each row by a few numbers, from which it can be rebuilt."""
    method = request.method
    data = prepare_features(request, workspace, centre=method.centred)
    reduction = METHODS[type(method)](data.rows, seed=request.seed, **method.model_dump(exclude={"name"}))
    data.save(method.name, reduction.model)
    error = reconstruction_error(data.rows, reduction)
    assert data.variances is not None
    return ReduceReply(
        **data.shared_fields(method.name, reduction.converged, []),
        reconstruction_error=error,
        relative_error=error / float(data.variances.mean()),
        explained_variance_ratio=reduction.explained_variance_ratio,
        components=reduction.components,
        embedding=np.ascontiguousarray(reduction.embedding),
    )
