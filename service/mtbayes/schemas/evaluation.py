"""/evaluate."""

from dataclasses import dataclass

from mtbayes.schemas.base import IntMatrix, Reply, examples
from mtbayes.schemas.prediction import EXAMPLE, PredictRequest
from mtbayes.schemas.rows import Labels
from mtbayes.tables.table import Label


class EvaluateRequest(PredictRequest):
    model_config = examples(EXAMPLE | {"labels": ["yes", "no"]})

    labels: Labels | None = None
    """The true labels, unless the data set has them. Rows with none are left out."""


@dataclass
class TaskEvaluation(Reply):
    name: str
    n_rows: int
    error: float
    error_interval: list[float]
    """The two ends of its 90% interval."""
    balanced_error: float
    """The mean of the error within each class present."""
    auc: float | None
    """One against the rest, averaged over classes; null if only one class is present."""
    log_loss: float
    confusion: IntMatrix
    """A row per true class, a column per predicted class."""


@dataclass
class EvaluateReply(Reply):
    classes: list[Label]
    tasks: list[TaskEvaluation]
