"""Showing, exporting and deleting models."""

import inspect

from mtbayes.operations.examples import load_model
from mtbayes.schemas.datasets import Page
from mtbayes.schemas.models import ModelList, ModelReply, ModelSummary, NamedArray, WeightsReply
from mtbayes.storage.archive import arrays_of
from mtbayes.storage.models import MODELS
from mtbayes.storage.workspace import Workspace


def list_models(page: Page, workspace: Workspace) -> ModelList:
    return ModelList([ModelSummary(**one) for one in workspace.describe_all(MODELS, page.offset, page.limit)])


def show_model(model_id: str, workspace: Workspace) -> ModelReply:
    model = load_model(model_id, workspace)
    return ModelReply(
        **model.description,
        columns=model.encoding.columns,
        categorical=list(model.encoding.levels),
        fit=model.notes.get("fit"),
    )


def export_weights(model_id: str, workspace: Workspace) -> WeightsReply:
    model = load_model(model_id, workspace)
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


def delete_model(model_id: str, workspace: Workspace) -> None:
    workspace.delete(MODELS, model_id)
