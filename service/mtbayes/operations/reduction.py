"""Reducing rows to a few codes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.engine.operation import CSV, SVG, operation
from mtbayes.errors import UnsuitableData
from mtbayes.features import Features
from mtbayes.operations.legend import Legend
from mtbayes.operations.rows import table_of, table_to_fit
from mtbayes.operations.unsupervised import TAG, Prepared, in_the_plane
from mtbayes.operations.unsupervised_rows import Columns, Needs
from mtbayes.schemas import reduction as schemas
from mtbayes.schemas.reduction import ReduceReply, ReduceRequest, TopColumn
from mtbayes.schemas.rows import RowIds
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Table
from mtbayes.tables.writing import write_csv
from mtbayes.unsupervised.autoencoder import fit_autoencoder
from mtbayes.unsupervised.completion import Completion, Guess, fit_completion
from mtbayes.unsupervised.dictionary import fit_dictionary
from mtbayes.unsupervised.nmf import fit_nmf
from mtbayes.unsupervised.pca import fit_pca
from mtbayes.unsupervised.reduction import Reduction, reconstruction_error
from mtbayes.unsupervised.scaling import with_scaling
from mtbayes.unsupervised.topics import Topics, fit_topics, relevance
from mtbayes.unsupervised.units import are_counts, choose_units
from mtbayes.unsupervised.wide import holds_counts

_TOP_COLUMNS = 10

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
    method, table = request.method, table_to_fit(request, workspace)
    encoding = Encoding.learn(table, for_new_rows=request.save)
    features = encoding.features(table, keep_missing=table.fill)
    as_counts = _models_counts(request, encoding, features)
    # Scaling a column of counts would make it something else.
    scale = "none" if as_counts and request.scale == "auto" and not features.texts else request.scale
    needs = Needs(method.centred, method.takes_sparse_rows, as_counts)
    columns, rows = Columns.learn(encoding, features, scale, needs, to_save=request.save)
    data = Prepared(request, workspace, table, encoding, rows, np.arange(len(table)), columns)
    limits.check_reply(method.n_components, sum(rows.shape))

    options = method.model_dump(exclude={"name", "loss"})
    fit = partial(fit_topics if as_counts else METHODS[type(method)], seed=request.seed, **options)
    reduction, completion = fit(rows), None
    if request.save:
        completion = _completion(columns, fit, reduction)
        data.save(method.name, replace(reduction.model, completion=completion))
    error = reconstruction_error(rows, reduction)
    return ReduceReply(
        **data.shared_fields(method.name, reduction.converged, []),
        reconstruction_error=error,
        relative_error=error / float(data.variances.mean()),
        completion_error=completion.error if completion else None,
        loss="kullback_leibler" if as_counts else "squared",
        explained_variance_ratio=reduction.explained_variance_ratio,
        components=reduction.components,
        top_columns=_top_columns(columns, reduction),
        embedding=np.ascontiguousarray(reduction.embedding),
    )


def _models_counts(request: ReduceRequest, encoding: Encoding, features: Features) -> bool:
    """Return whether the method is NMF under the Kullback-Leibler loss."""
    if not isinstance(method := request.method, schemas.Nmf):
        return False
    if method.loss != "auto":
        return method.loss == "kullback_leibler"
    if features.sparse is not None:
        return holds_counts(features.sparse)
    return bool(features.texts) or are_counts(features.dense[:, : encoding.n_continuous])


def _completion(columns: Columns, fit: Callable[..., Reduction], reduction: Reduction) -> Completion | None:
    cells, scaling, legend = columns.cells, columns.scaling, Legend.of(columns.legend.encoding)
    if scaling.gaussian is None or not scaling.gaussian.spread.any():
        return None

    def fit_own(training: Floats) -> Guess:
        n_components = min(reduction.model.n_components, len(training))
        try:
            return with_scaling(
                fit(scaling.scale(training), n_components=n_components).model, scaling
            ).round_trip
        except UnsuitableData:  # the whole table has enough to learn from, but this part of it has not
            return np.nan_to_num

    # Whatever the request's scale, neighbours and errors are measured in units that suit the table.
    unit = choose_units(cells, "auto", levels=legend.encoding.n_levels, blocks=legend.blocks).scaling.unit
    has_own = reduction.model.completes and scaling.wide is None
    return fit_completion(cells, scaling.gaussian, unit, legend.sources, fit_own if has_own else None)


def _top_columns(columns: Columns, reduction: Reduction) -> list[list[TopColumn]] | None:
    if (components := reduction.components) is None or columns.has_axes:
        return None
    is_topics = isinstance(reduction.model, Topics)
    marks = relevance(components, reduction.embedding) if is_topics else np.abs(components)
    tops = (np.argsort(-own)[: min(_TOP_COLUMNS, np.count_nonzero(own > 0))].tolist() for own in marks)
    return [
        [TopColumn(at, *columns.legend.origin(at), float(component[at])) for at in top]
        for component, top in zip(components, tops, strict=True)
    ]
