"""/evaluate."""

from dataclasses import dataclass

from mtbayes.schemas.base import IntMatrix, Reply, examples
from mtbayes.schemas.prediction import EXAMPLE, PredictRequest
from mtbayes.schemas.rows import Labels, LabelValue
from mtbayes.tables.table import Label


class EvaluateRequest(PredictRequest):
    model_config = examples(EXAMPLE | {"labels": ["yes", "no"]})

    labels: Labels | None = None
    """The true labels, unless the data set has them. Rows with none are left out."""
    positive: LabelValue | None = None
    """Of two classes, the one that the curves are for. By default the dearer to miss, or else the rarer."""


@dataclass
class ClassEvaluation(Reply):
    label: Label
    recall: float | None
    """The share of its rows that are given it. Null if it has none."""
    precision: float | None
    """The share of the rows given it that have it. Null if none is given it."""


@dataclass
class ThresholdPoint(Reply):
    threshold: float
    """A row is called positive if its probability of that class is at least this."""
    recall: float | None
    precision: float | None
    error: float
    cost: float


@dataclass
class CalibrationPoint(Reply):
    probability: float
    """The mean within one tenth of the range: of the positive class, or else of each row's likeliest."""
    observed: float
    """The share of those rows that had that class."""
    n_rows: int


@dataclass
class TaskEvaluation(Reply):
    name: str
    n_rows: int
    error: float
    error_interval: list[float]
    """The two ends of its 90% interval."""
    baseline_error: float
    """That of always naming the class that is largest among these rows."""
    cost: float
    """The mean for a row. With no `miss_costs` it equals `error`."""
    baseline_cost: float
    """That of the cheapest class to name always."""
    balanced_error: float
    """The mean of the error within each class present."""
    auc: float | None
    """One against the rest, averaged over classes; null if only one class is present."""
    log_loss: float
    confusion: IntMatrix
    """A row per true class, a column per predicted class."""
    classes: list[ClassEvaluation]
    thresholds: list[ThresholdPoint]
    """Rising, in even steps of recall. Empty unless there are two classes, and the positive one has rows."""
    calibration: list[CalibrationPoint]


@dataclass
class EvaluateReply(Reply):
    model_id: str
    """The model that answered: its id, also when an alias was asked for."""
    classes: list[Label]
    positive: Label | None
    """The class that `thresholds` and `calibration` are for. Null with more than two."""
    tasks: list[TaskEvaluation]
