"""Which of the caller's columns a classifier owes its results to."""

from dataclasses import astuple

import numpy as np

from mtbayes.classify.importance import Source, importances
from mtbayes.classify.predictor.matrix_form import as_predictor
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.engine.operation import SVG, operation
from mtbayes.errors import InvalidInput
from mtbayes.operations.examples import load_model
from mtbayes.operations.fitting import METHODS
from mtbayes.operations.models import TAG
from mtbayes.schemas.importance import ColumnImportance, ImportanceReply, TaskImportance
from mtbayes.schemas.models import NamedModel
from mtbayes.storage.workspace import Workspace


def _as_svg(request: NamedModel, reply: ImportanceReply, workspace: Workspace) -> bytes:
    from mtbayes.pictures.importance import importance_picture

    return importance_picture({task.name: list(map(astuple, task.columns)) for task in reply.tasks})


@operation("models/{model_id}/importance", TAG, method="GET", formats={SVG: _as_svg}, cached=True)
def get_importance(request: NamedModel, workspace: Workspace) -> ImportanceReply:
    """How much each of your columns matters in each task, measured on held-out rows.

    It takes about as long as three fits. By `Accept`: JSON or SVG.
    """
    model = load_model(request.model_id, workspace)
    if model.fit is None or model.fit.rows is None:
        raise InvalidInput(
            "model_id: importance needs a classifier that was fitted on labels, after release 0.1.0."
        )
    encoding, method = model.encoding, model.description["method"]

    def fit(rows: TrainingSet) -> Predictor:
        return as_predictor(METHODS[method](rows, KnownParameters(), 0).classifier)

    def sparse_name(at: int) -> str:
        return encoding.sparse.columns[at] if encoding.sparse and encoding.sparse.columns else f"sparse[{at}]"

    def name_of(source: Source) -> str:
        if source.sparse is not None:
            return sparse_name(source.sparse)
        return dense[source.dense[0]] if source.text is None else encoding.texts[source.text]

    dense = encoding.sources
    if method == "paper":  # its rows have every level and every sparse column written out
        levels = (name for name, its in encoding.levels.items() for _ in its)
        dense = [*dense[: encoding.n_continuous], *levels, *map(sparse_name, range(encoding.n_sparse))]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(dense))}
    found = importances(model.fit.rows, fit, np.array([numbers[name] for name in dense], int))
    tasks = [
        TaskImportance(
            task, [ColumnImportance(name_of(one.source), one.rise, one.standard_error) for one in columns]
        )
        for task, columns in zip(model.tasks, found, strict=True)
    ]
    return ImportanceReply(request.model_id, tasks)
