"""Saving, showing, exporting and deleting models."""

import inspect
import time
from collections.abc import Sequence
from typing import Any

from mtbayes.arrays import Arrays
from mtbayes.schemas.base import timestamp, to_plain
from mtbayes.schemas.datasets import Page
from mtbayes.schemas.models import ModelList, ModelReply, ModelSummary, NamedArray, WeightsReply
from mtbayes.storage.archive import Json, group_of, grouped
from mtbayes.storage.models import MODELS, Model
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Label


def save_model(
    workspace: Workspace,
    model_id: str,
    method: str,
    encoding: Encoding,
    parameters: Any,
    *,
    tasks: Sequence[str] = (),
    classes: Sequence[Label] = (),
    notes: Json | None = None,
    arrays: Arrays | None = None,
) -> None:
    """The id is the request's fingerprint, so that every worker gives the same fit the same id."""
    summary = ModelSummary(
        model_id, method, list(tasks), list(classes), encoding.n_features, timestamp(time.time())
    )
    model = Model(
        to_plain(summary), encoding, parameters, summary.tasks, summary.classes, notes or {}, arrays or {}
    )
    workspace.save(MODELS, model_id, model)


def list_models(page: Page, workspace: Workspace) -> ModelList:
    return ModelList([ModelSummary(**one) for one in workspace.describe_all(MODELS, page.offset, page.limit)])


def show_model(model_id: str, workspace: Workspace) -> ModelReply:
    model = workspace.load(MODELS, model_id)
    return ModelReply(
        **model.description,
        columns=model.encoding.columns,
        categorical=list(model.encoding.levels),
        fit=model.notes.get("fit"),
    )


def export_weights(model_id: str, workspace: Workspace) -> WeightsReply:
    model = workspace.load(MODELS, model_id)
    return WeightsReply(
        **model.description,
        columns=model.encoding.feature_names,
        fill_values=model.encoding.fill_values,
        formula=inspect.getdoc(model.parameters) or "",
        arrays=[
            NamedArray(name, list(array.shape), array.astype(float).ravel())
            for name, array in group_of("parameters", grouped("parameters", model.parameters)).items()
        ],
    )


def delete_model(model_id: str, workspace: Workspace) -> None:
    workspace.delete(MODELS, model_id)
