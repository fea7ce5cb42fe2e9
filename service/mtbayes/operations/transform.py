"""Taking new rows to a saved reduction's codes, and back."""

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.engine.operation import CSV, SVG, Work, operation
from mtbayes.errors import InvalidInput, UnsuitableData
from mtbayes.operations.examples import load_model
from mtbayes.operations.reduction import code_names, rows_as_csv, rows_as_svg
from mtbayes.operations.rows import shape_of, table_of
from mtbayes.operations.unsupervised import TAG
from mtbayes.schemas.reduction import TransformReply, TransformRequest
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Table
from mtbayes.unsupervised.reduction import Reducer
from mtbayes.unsupervised.scaling import require_moderate

_LEAST_SECONDS, _SECONDS_PER_PRODUCT = 0.002, 2e-7  # sparse and non-negative codes take hundreds of passes


def _work(request: TransformRequest, workspace: Workspace) -> Work:
    model, (n_rows, _) = load_model(request.model_id, workspace), shape_of(request, workspace)
    if not isinstance(model.parameters, Reducer):
        return Work(_LEAST_SECONDS)
    width, n_codes = model.encoding.n_features, model.parameters.n_components
    written = width if request.inverse or request.denoise or request.complete else n_codes
    return Work(_LEAST_SECONDS + n_rows * width * n_codes * _SECONDS_PER_PRODUCT, n_rows * written)


def _as_csv(request: TransformRequest, reply: TransformReply, workspace: Workspace) -> bytes:
    return rows_as_csv(reply.features, reply.columns, reply.ids)


def _as_svg(request: TransformRequest, reply: TransformReply, workspace: Workspace) -> bytes:
    return rows_as_svg(reply.features, reply.columns, "transformed rows", table_of(request, workspace))


@operation("transform", TAG, work=_work, formats={CSV: _as_csv, SVG: _as_svg})
def transform(request: TransformRequest, workspace: Workspace) -> TransformReply:
    """Apply a model saved by /reduce: rows to codes, codes to rows, or there and back."""
    model, table = load_model(request.model_id, workspace), table_of(request, workspace)
    reducer, encoding = model.parameters, model.encoding
    if not isinstance(reducer, Reducer):
        raise InvalidInput("model_id: this model does not reduce rows. Use /predict.")
    if request.complete and not reducer.completes:
        raise InvalidInput("complete: only a dictionary fills missing cells. Save one with /reduce.")
    limits.check_shape(len(table), max(reducer.n_components, encoding.n_features), "The result")
    names, ids = code_names(reducer.n_components), table.ids.cells() if table.ids else None

    if request.inverse:
        codes: Floats = Encoding(reducer.n_components, names).apply(table).astype(float)
        require_moderate(codes)
        return TransformReply(reducer.unscale(reducer.decode(codes)), encoding.feature_names, ids)
    rows = _rows_for(reducer, encoding, table)
    scaled = reducer.scale(rows)
    require_moderate(scaled)
    codes = reducer.encode(scaled)
    if not (request.denoise or request.complete):
        return TransformReply(np.ascontiguousarray(codes), names, ids)
    rebuilt = reducer.unscale(reducer.decode(codes))
    features = np.where(np.isnan(rows), rebuilt, rows) if request.complete else rebuilt
    return TransformReply(features, encoding.feature_names, ids)


def _rows_for(reducer: Reducer, encoding: Encoding, table: Table) -> Floats:
    rows = encoding.apply(table, keep_missing=reducer.completes)
    if reducer.completes and (empty := np.isnan(rows).all(axis=1)).any():
        raise UnsuitableData(f"features: row {empty.argmax()} is all null. Give it at least one value.")
    return rows
