"""/predict and /predict/file."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from mtbayes.schemas.base import FloatMatrix, Id, Name, Reply, examples
from mtbayes.schemas.datasets import FileOptions
from mtbayes.schemas.rows import RowIds, Rows, RowTasks
from mtbayes.tables.table import Label

EXAMPLE_MODEL_ID = "example"  # every server has it
EXAMPLE = {"model_id": EXAMPLE_MODEL_ID, "task": "new", "features": [[1.8, 1.0], [0.0, -0.8]]}


class PredictRequest(Rows):
    model_config = examples(EXAMPLE)

    model_id: Id
    task: Name | None = None
    """The task of every row. Not needed if the model has one task, or the data set a column of tasks."""
    row_tasks: RowTasks | None = None
    """The task of each row."""

    @model_validator(mode="after")
    def _one_way_to_name_tasks(self) -> Self:
        if self.task is not None and self.row_tasks is not None:
            raise ValueError("give task or row_tasks, not both")
        return self


class PredictFileOptions(FileOptions):
    model_id: Annotated[str, Field(examples=[EXAMPLE_MODEL_ID])]
    task: Annotated[str | None, Field(examples=["new"])] = None
    """The task of every row. Not needed if the model has one task, or the file a column of tasks."""


@dataclass
class PredictReply(Reply):
    labels: list[Label]
    classes: list[Label]
    probabilities: FloatMatrix
    """A row per sample, a column per class."""
    ids: RowIds


@dataclass
class InferredLabels(PredictReply):
    """The unlabelled rows of the fit."""

    rows: list[int]
    """Their positions in the data set, or in the tasks' rows laid end to end, from 0."""
    tasks: list[str]
