"""Showing, exporting and deleting models."""

import inspect

from mtbayes.engine.operation import Work, no_work, operation
from mtbayes.operations.examples import load_model
from mtbayes.schemas.datasets import Page
from mtbayes.schemas.models import ModelList, ModelReply, ModelSummary, NamedArray, NamedModel, WeightsReply
from mtbayes.storage.archive import arrays_of
from mtbayes.storage.models import MODELS
from mtbayes.storage.workspace import Workspace

TAG = "Models"


@operation("models", TAG, method="GET", work=no_work)
def list_models(request: Page, workspace: Workspace) -> ModelList:
    """Your models, newest first."""
    descriptions, damaged = workspace.describe_all(MODELS, request.offset, request.limit)
    models = [ModelSummary(**one) for one in descriptions]
    return ModelList(models=models, damaged=damaged) if damaged else ModelList(models=models)


@operation("models/{model_id}", TAG, method="GET", work=no_work)
def get_model(request: NamedModel, workspace: Workspace) -> ModelReply:
    """What a model takes and gives, and the reply of its fit."""
    model = load_model(request.model_id, workspace)
    return ModelReply(
        **model.description,
        columns=model.encoding.columns,
        categorical=list(model.encoding.levels),
        fit=model.notes.get("fit"),
    )


def _weights_work(request: NamedModel, workspace: Workspace) -> Work:
    arrays = arrays_of(load_model(request.model_id, workspace).parameters)
    return Work(reply_numbers=sum(array.size for array in arrays.values()))


@operation("models/{model_id}/weights", TAG, method="GET", work=_weights_work)
def get_weights(request: NamedModel, workspace: Workspace) -> WeightsReply:
    """A model's arrays, with the formula that uses them."""
    model = load_model(request.model_id, workspace)
    return WeightsReply(
        **model.description,
        columns=model.encoding.feature_names,
        fill_values=model.encoding.fill_values,
        formula=inspect.getdoc(model.parameters) or "",
        arrays=[
            NamedArray(name, list(array.shape), array.astype(float).ravel())
            for name, array in arrays_of(model.parameters).items()
        ],
    )


@operation("models/{model_id}", TAG, method="DELETE", work=no_work)
def delete_model(request: NamedModel, workspace: Workspace) -> None:
    """Delete a model."""
    workspace.delete(MODELS, request.model_id)
