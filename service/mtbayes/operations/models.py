"""Showing, exporting and deleting models."""

import inspect
from dataclasses import fields
from typing import Any

import numpy as np

from mtbayes.arrays import Arrays
from mtbayes.classify.predictor.matrix_form import MatrixForm
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.engine.operation import Work, no_work, operation
from mtbayes.errors import InvalidInput, NotFound
from mtbayes.operations.examples import load_model
from mtbayes.schemas.models import (
    ListedModel,
    ModelColumn,
    ModelKind,
    ModelList,
    ModelPage,
    ModelReply,
    NamedArray,
    NamedModel,
    WeightsReply,
)
from mtbayes.storage.aliases import Alias
from mtbayes.storage.archive import Json
from mtbayes.storage.models import MODELS, Model
from mtbayes.storage.workspace import ID, Workspace

TAG = "Models"


def _listed(description: Json, aliases: list[Alias]) -> ListedModel:
    kind: ModelKind = (
        "classifier" if description["tasks"] else "clustering" if description["classes"] else "reduction"
    )
    names = sorted(alias.name for alias in aliases if alias.model_id == description["model_id"])
    return ListedModel(**description, kind=kind, aliases=names)


@operation("models", TAG, method="GET", work=no_work)
def list_models(request: ModelPage, workspace: Workspace) -> ModelList:
    """Your models, newest first."""
    aliases, _ = workspace.storage.aliases.read_all(workspace.owner)

    def wanted(description: Json) -> bool:
        model = _listed(description, aliases)
        return request.kind in (None, model.kind) and request.alias in (None, *model.aliases)

    descriptions, damaged = workspace.describe_all(MODELS, request.offset, request.limit, wanted)
    models = [_listed(one, aliases) for one in descriptions]
    return ModelList(models=models, damaged=damaged) if damaged else ModelList(models=models)


@operation("models/{model_id}", TAG, method="GET", work=no_work)
def get_model(request: NamedModel, workspace: Workspace) -> ModelReply:
    """What a model takes and gives, and the reply of its fit."""
    aliases, _ = workspace.storage.aliases.read_all(workspace.owner)
    model = load_model(request.model_id, workspace)
    return ModelReply(
        **vars(_listed(model.description, aliases)),
        columns=model.encoding.columns,
        categorical=list(model.encoding.levels),
        column_types=[ModelColumn(*pair) for pair in model.encoding.types.items()],
        fit=model.fit.reply if model.fit else None,
    )


def _weights_work(request: NamedModel, workspace: Workspace) -> Work:
    model = load_model(request.model_id, workspace)
    if isinstance(model.parameters, Predictor):
        return Work(reply_numbers=model.parameters.linear.intercepts.size * model.encoding.n_features)
    return Work(reply_numbers=sum(array.size for array in _arrays_of(model.parameters).values()))


@operation("models/{model_id}/weights", TAG, method="GET", work=_weights_work)
def get_weights(request: NamedModel, workspace: Workspace) -> WeightsReply:
    """A model's arrays, with the formula that uses them.

    A classifier needs the method `linear` or `paper`.
    """
    model = load_model(request.model_id, workspace)
    exported, cells = _exported(model)
    return WeightsReply(
        **model.description,
        fill_values=cells.get("fill_values", model.encoding.fill_values),
        lower_bounds=cells.get("lower_bounds"),
        upper_bounds=cells.get("upper_bounds"),
        columns=model.encoding.feature_names,
        formula=inspect.getdoc(exported) or "",
        arrays=[
            NamedArray(name, list(array.shape), array.astype(float).ravel())
            for name, array in _arrays_of(exported).items()
        ],
    )


def _exported(model: Model) -> tuple[Any, dict[str, Any]]:
    """Return a dataclass of arrays, and the fields of the reply that say what is done to the cells first."""
    if not isinstance(predictor := model.parameters, Predictor):
        if predictor.wide:
            raise InvalidInput(
                "model_id: this model reads text or sparse columns, so it has no plain arrays."
            )
        return predictor, {}
    if predictor.curved:
        raise InvalidInput(
            "model_id: this classifier has curved parts, such as trees or a kernel, so it is no matrix of "
            'weights. Fit it with "method": "linear" to export it.'
        )
    transform, cells = predictor.transform, {}
    if model.encoding.fill_values is not None:
        cells["fill_values"] = transform.fill.tolist()
    if len(transform.lower) and np.isfinite(transform.lower).all():
        cells |= {"lower_bounds": transform.lower.tolist(), "upper_bounds": transform.upper.tolist()}
    return MatrixForm.of(predictor, model.encoding.n_levels, model.encoding.n_sparse), cells


def _arrays_of(record: Any) -> Arrays:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name: np.asarray(value)
        for name, value in values.items()
        if isinstance(value, np.ndarray | np.generic)
    }


@operation("models/{model_id}", TAG, method="DELETE", work=no_work)
def delete_model(request: NamedModel, workspace: Workspace) -> None:
    """Delete a model. One that has an alias is refused."""
    if not ID.fullmatch(request.model_id):
        raise NotFound(MODELS.missing)
    with workspace.storage.aliases.deleting(workspace.owner, request.model_id):
        workspace.delete(MODELS, request.model_id)
