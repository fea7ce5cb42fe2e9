"""A model as one file, which moves between servers and to or from Python."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from blake3 import blake3

from mtbayes import limits
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.engine.operation import BINARY, Work, operation
from mtbayes.errors import Cancelled, TimedOut, UnreadableFile, UnsuitableData
from mtbayes.operations.datasets import reading_work
from mtbayes.operations.examples import load_model
from mtbayes.operations.models import TAG, get_model
from mtbayes.operations.prediction import probabilities_of
from mtbayes.operations.saving import save_model
from mtbayes.operations.unsupervised_rows import rows_for
from mtbayes.progress import if_it_dies
from mtbayes.schemas.base import documented_as
from mtbayes.schemas.models import DescriptionInFile, ModelFile, ModelReply, NamedModel
from mtbayes.storage.archive import pack, unpack
from mtbayes.storage.models import MODELS, Model
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Coded, SparseRows, Table
from mtbayes.unsupervised.reduction import Reducer

_NO_MODEL = (
    "The body is no model's file, or one that was changed, cut short or saved by a later release. Send one "
    "from GET /models/{model_id}/file or from MultitaskClassifier.save, as it is."
)


@operation("models/{model_id}/file", TAG, method="GET", media_type=BINARY, work=lambda *_: Work(0.01))
def download_model(request: NamedModel, workspace: Workspace) -> Annotated[bytes, documented_as(str)]:
    """A model as one `.npz` file, with no pickle in it. It holds a sample of the training rows."""
    return b"".join(pack(MODELS.to_archive(load_model(request.model_id, workspace))))


@operation("models", TAG, work=reading_work)
def upload_model(request: ModelFile, workspace: Workspace) -> ModelReply:
    """Store a model from its file. The same file always gets the same id."""
    model_id = blake3(request.file).hexdigest(16)
    try:
        with if_it_dies(UnreadableFile(_NO_MODEL)):
            model = MODELS.from_archive(unpack(request.file))
            said = DescriptionInFile.model_validate(model.description)
            fit = model.fit and replace(model.fit, reply=model.fit.reply | {"model_id": model_id})
            _try_out(model)
    except (Cancelled, TimedOut, UnsuitableData):  # the last is for lack of its text model
        raise
    except Exception:  # a wrong file fails in as many ways as it has parts
        raise UnreadableFile(_NO_MODEL) from None
    save_model(
        workspace,
        model_id,
        said.method,
        model.encoding,
        model.parameters,
        tasks=said.tasks,
        classes=said.classes,
        fit=fit,
    )
    return get_model.run(NamedModel(model_id=model_id), workspace)


def _try_out(model: Model) -> None:
    """Use the model here, in a child, as the server later will in its own process. A wrong one raises."""
    encoding, parameters, n_classes = model.encoding, model.parameters, len(model.classes)
    rows = encoding.features(_one_row(encoding))
    encoding.warnings(rows)
    pack(MODELS.to_archive(model))
    if isinstance(parameters, Reducer):
        parameters.encode(rows_for(parameters, encoding, rows))
        is_sound = not (model.tasks or n_classes or model.fit)
    else:
        found = [probabilities_of(model, rows, task) for task in range(len(model.tasks) or 1)]
        is_sound = all(one.shape == (1, n_classes) and np.isfinite(one).all() for one in found)
        n_tasks = len(parameters.linear.weights) if isinstance(parameters, Predictor) else 0
        is_sound &= n_tasks == len(model.tasks)
    for task in range(len(model.tasks)):
        if model.fit:
            model.fit.curve.at(task, np.array([1]))
    if not is_sound:
        raise ValueError("its description and its arrays disagree")


def _one_row(encoding: Encoding) -> Table:
    from scipy.sparse import csr_array

    limits.check_shape(1, encoding.n_continuous)
    limits.check_sparse(1, encoding.n_sparse, 0)
    layout = encoding.sparse
    sparse = (
        SparseRows(csr_array(np.eye(1, layout.width, dtype=np.float32)), layout.columns) if layout else None
    )
    return Table(
        np.ones((1, encoding.n_numeric)),
        encoding.columns,
        {name: Coded.of([*levels[:1]] or ["new"]) for name, levels in encoding.levels.items()},
        dates={name: np.ones(1) for name in encoding.date_parts},
        vectors={name: np.ones((1, width)) for name, width in encoding.vector_widths.items()},
        texts={name: np.array(["some words"], object) for name in encoding.texts},
        sparse=sparse,
    )
