"""/predict and /predict/file."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from mtbayes.schemas.base import FloatMatrix, Id, Name, Reply, examples
from mtbayes.schemas.datasets import FileOptions
from mtbayes.schemas.miss_costs import MissCost, MissCosts
from mtbayes.schemas.rows import RowIds, Rows, RowTasks
from mtbayes.tables.table import Label

EXAMPLE_MODEL_ID = "example"  # every server has it
EXAMPLE = {"model_id": EXAMPLE_MODEL_ID, "task": "new", "features": [[1.8, 1.0], [0.0, -0.8]]}

UnknownTask = Annotated[
    Literal["refuse", "borrow"],
    Field(
        description="With `borrow`, a task that the model never saw is classified as one with no label is."
    ),
]


class PredictRequest(Rows):
    model_config = examples(EXAMPLE)

    model_id: Id
    task: Name | None = None
    """The task of every row. Not needed if the model has one task, or the data set a column of tasks."""
    row_tasks: RowTasks | None = None
    """The task of each row."""
    unknown_task: UnknownTask = "refuse"
    miss_costs: MissCosts | None = None
    """In place of all the model's stored costs."""

    @model_validator(mode="after")
    def _one_way_to_name_tasks(self) -> Self:
        if self.task is not None and self.row_tasks is not None:
            raise ValueError("give task or row_tasks, not both")
        return self


def _cost(text: str) -> MissCost:
    label, _, cost = text.rpartition(":")
    try:
        return MissCost(label=label, cost=float(cost))
    except ValueError:
        raise ValueError("must be a label, a colon and a cost above 0, as in late:5") from None


def _checked_cost(text: str) -> str:
    _cost(text)
    return text


class PredictFileOptions(FileOptions):
    model_id: Annotated[str, Field(examples=[EXAMPLE_MODEL_ID])]
    task: Annotated[str | None, Field(examples=["new"])] = None
    """The task of every row. Not needed if the model has one task, or the file a column of tasks."""
    unknown_task: UnknownTask = "refuse"
    miss_costs: list[Annotated[str, AfterValidator(_checked_cost)]] = Field(default=[])
    """In place of all the model's stored costs: `label:cost`, repeated for each class."""

    @property
    def costs(self) -> list[MissCost] | None:
        return list(map(_cost, self.miss_costs)) or None


@dataclass
class PredictReply(Reply):
    model_id: str
    """The model that answered: its id, also when an alias was asked for."""
    labels: list[Label]
    """The likeliest class of each row or, with `miss_costs`, that of least expected cost."""
    classes: list[Label]
    probabilities: FloatMatrix
    """A row per sample, a column per class."""
    ids: RowIds
    warnings: list[str]
    """Each names a column that is unlike training, or a task that is new. Empty when all is well."""


@dataclass
class InferredLabels(PredictReply):
    """The unlabelled rows of the fit."""

    rows: list[int]
    """Their positions in the data set, or in the tasks' rows laid end to end, from 0."""
    tasks: list[str]
