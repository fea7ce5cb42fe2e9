"""Storing a fitted model."""

import time
from collections.abc import Sequence
from typing import Any

from mtbayes.arrays import Arrays
from mtbayes.schemas.base import timestamp, to_plain
from mtbayes.schemas.models import ModelSummary
from mtbayes.storage.archive import Json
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
