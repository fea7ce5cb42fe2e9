"""Taking new rows to a saved reduction's codes, and back."""

from dataclasses import replace

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.engine.operation import CSV, SVG, Work, operation
from mtbayes.errors import InvalidInput
from mtbayes.features import Features
from mtbayes.operations.examples import load_model
from mtbayes.operations.legend import Legend
from mtbayes.operations.reduction import code_names, rows_as_csv, rows_as_svg
from mtbayes.operations.rows import shape_of, table_of
from mtbayes.operations.unsupervised import TAG
from mtbayes.operations.unsupervised_rows import dense_cells, rows_for
from mtbayes.schemas.reduction import TransformReply, TransformRequest
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.unsupervised.reduction import Reducer
from mtbayes.unsupervised.scaling import require_moderate

_LEAST_SECONDS, _SECONDS_PER_PRODUCT = 0.002, 2e-7  # sparse and non-negative codes take hundreds of passes
_SECONDS_PER_DONOR, _SECONDS_PER_DONOR_CELL = 1e-8, 2e-10


def _work(request: TransformRequest, workspace: Workspace) -> Work:
    model, (n_rows, _) = load_model(request.model_id, workspace), shape_of(request, workspace)
    if not isinstance(model.parameters, Reducer):
        return Work(_LEAST_SECONDS)
    width, n_codes = model.encoding.n_features, model.parameters.n_components
    written = width if request.inverse or request.denoise or request.complete else n_codes
    per_row = width * n_codes * _SECONDS_PER_PRODUCT
    if (request.complete or model.parameters.completes) and (completion := model.parameters.completion):
        per_row += (
            len(completion.donors) * _SECONDS_PER_DONOR + completion.donors.size * _SECONDS_PER_DONOR_CELL
        )
    return Work(_LEAST_SECONDS + n_rows * per_row, n_rows * written)


def _as_csv(request: TransformRequest, reply: TransformReply, workspace: Workspace) -> bytes:
    return rows_as_csv(reply.features, reply.columns, reply.ids)


def _as_svg(request: TransformRequest, reply: TransformReply, workspace: Workspace) -> bytes:
    return rows_as_svg(reply.features, reply.columns, "transformed rows", table_of(request, workspace))


@operation("transform", TAG, work=_work, formats={CSV: _as_csv, SVG: _as_svg})
def transform(request: TransformRequest, workspace: Workspace) -> TransformReply:
    """Apply a model saved by /reduce: rows to codes, codes to rows, or there and back."""
    model = load_model(request.model_id, workspace)
    table = table_of(request, workspace, None if request.inverse else model.encoding)
    reducer, encoding = model.parameters, model.encoding
    if not isinstance(reducer, Reducer):
        raise InvalidInput("model_id: this model does not reduce rows. Use /predict.")
    if reducer.wide and (request.inverse or request.denoise):
        raise InvalidInput("This model has text or sparse columns, which cannot be rebuilt from codes.")
    limits.check_shape(len(table), max(reducer.n_components, len(reducer.unit)), "The result")
    names, error, warnings = Legend.of(encoding).names(), None, list[str]()

    if request.inverse:
        codes: Floats = Encoding(reducer.n_components, code_names(reducer.n_components)).apply(table)
        require_moderate(codes)
        rows = reducer.unscale(reducer.decode(codes.astype(float)))
    elif request.complete:
        features = encoding.features(table, keep_missing=True)
        rows, warnings = _completed(reducer, encoding, features)
        warnings += encoding.warnings(_without_gaps(features, rows, encoding))
        error = reducer.completion.error if reducer.completion else None
    else:
        keep_missing = reducer.completes and not reducer.wide
        features = encoding.features(table, keep_missing=keep_missing or reducer.gaussian is not None)
        if keep_missing and reducer.completion:  # the known cells alone may be too faint for any code
            codes = reducer.encode(reducer.scale(_completed(reducer, encoding, features)[0]))
        else:
            codes = reducer.encode(rows_for(reducer, encoding, features, keep_missing=keep_missing))
        rows, warnings = codes, encoding.warnings(features)
        if request.denoise:
            rows = reducer.unscale(reducer.decode(codes))
        else:
            names = code_names(reducer.n_components)
    ids = table.ids.cells() if table.ids else None
    return TransformReply(np.ascontiguousarray(rows), names, ids, error, warnings, request.model_id)


def _without_gaps(features: Features, completed: Floats, encoding: Encoding) -> Features:
    """Return the rows as the check for drift is to see them: here a missing cell is no surprise."""
    guesses = np.pad(completed[:, : encoding.n_continuous], ((0, 0), (0, len(encoding.n_levels))))
    return replace(features, dense=np.where(np.isnan(features.dense), guesses, features.dense))


def _completed(reducer: Reducer, encoding: Encoding, features: Features) -> tuple[Floats, list[str]]:
    """Return the rows with their missing cells filled, and any warnings."""
    cells = dense_cells(encoding, features, keep_missing=True).astype(float)
    require_moderate(cells)
    own, warnings = reducer.round_trip if reducer.completes and not reducer.wide else None, []
    if reducer.completion and reducer.gaussian:
        # The levels of a missing category are missing too, and get their chances.
        levels, unknown = (
            cells[:, encoding.n_continuous :],
            np.isnan(features.dense[:, encoding.n_continuous :]),
        )
        levels[np.repeat(unknown, encoding.n_levels, axis=1)] = np.nan
        rows = reducer.completion.complete(cells, reducer.gaussian, own)
        for chances in np.split(rows, np.cumsum([encoding.n_continuous, *encoding.n_levels]), axis=1)[1:-1]:
            chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1e-12)
    elif own:
        rows = np.where(np.isnan(cells), own(cells), cells)
    elif reducer.wide:
        raise InvalidInput(
            "complete: text and sparse columns have no missing cells, and no other one varies."
        )
    else:
        raise InvalidInput("complete: an earlier release saved this model without that. Fit it again.")
    if (empty := np.isnan(cells).all(axis=1)).any():
        warnings.append(
            f"Rows with no value at all ({empty.sum():,}, from row {empty.argmax()}) got the means."
        )
    if reducer.wide:
        warnings.append("Text and sparse columns play no part in completion, and are not in the reply.")
    return rows, warnings
