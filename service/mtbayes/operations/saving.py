"""Storing a fitted model."""

import time
from collections.abc import Sequence

from mtbayes.schemas.base import timestamp, to_plain
from mtbayes.schemas.models import ModelSummary
from mtbayes.storage.datasets import DATASETS
from mtbayes.storage.models import MODELS, FitRecord, Model, Parameters
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Label


def save_model(
    workspace: Workspace,
    model_id: str,
    method: str,
    encoding: Encoding,
    parameters: Parameters,
    *,
    tasks: Sequence[str] = (),
    classes: Sequence[Label] = (),
    fit: FitRecord | None = None,
) -> None:
    """The id is the request's fingerprint, so that every worker gives the same fit the same id."""
    summary = ModelSummary(
        model_id,
        method,
        list(tasks),
        list(classes),
        encoding.n_features,
        timestamp(time.time()),
        dataset_id=workspace.id_in_use(DATASETS),
    )
    workspace.save(MODELS, model_id, Model(to_plain(summary), encoding, parameters, fit))
