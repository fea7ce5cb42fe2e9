"""Models that every server has, so that the examples in /docs run as shown."""

from dataclasses import replace
from typing import Any

import orjson

from mtbayes.engine.operation import Operation
from mtbayes.operations import fitting, reduction
from mtbayes.schemas.parsing import parse
from mtbayes.schemas.prediction import EXAMPLE_MODEL_ID
from mtbayes.schemas.reduction import EXAMPLE_REDUCER_ID
from mtbayes.settings import DEFAULT_OWNER, Settings
from mtbayes.storage.models import MODELS, Model
from mtbayes.storage.workspace import Storage, Workspace

# Each is what the first example of an operation gives.
_MADE_BY: dict[str, Operation[Any, Any]] = {
    EXAMPLE_MODEL_ID: fitting.fit_supervised,
    EXAMPLE_REDUCER_ID: reduction.reduce,
}


_fitted: dict[str, Model] = {}


def load_model(model_id: str, workspace: Workspace) -> Model:
    """One of the owner's models, or an example."""
    if model_id not in _MADE_BY:
        return workspace.load(MODELS, model_id)
    if model_id not in _fitted:
        workspace.before_waiting()
        _fitted[model_id] = _fit_the_example(model_id)
    return _fitted[model_id]


def _fit_the_example(model_id: str) -> Model:
    operation = _MADE_BY[model_id]
    body = orjson.dumps(operation.request.model_json_schema()["examples"][0])
    scratch = Workspace(Storage(Settings.model_construct(store_url="memory:///")), DEFAULT_OWNER)
    model = scratch.load(MODELS, operation.run(parse(operation.request, body), scratch).model_id)
    named = {"model_id": model_id}  # its hash is in no store, and differs between machines
    fit = model.fit and replace(model.fit, reply=model.fit.reply | named)
    return replace(model, description=model.description | named, fit=fit)
