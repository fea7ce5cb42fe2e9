"""/suggest-labels."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from mtbayes import limits
from mtbayes.schemas.base import Name, Reply, Seed, Whole, examples
from mtbayes.schemas.prediction import EXAMPLE, PredictRequest
from mtbayes.schemas.rows import RowIds


class SuggestRequest(PredictRequest):
    """Rows as /predict takes them, or none for the model's own unlabelled ones."""

    model_config = examples(EXAMPLE | {"features": [*EXAMPLE["features"], [1.1, 0.1]], "count": 1})

    task: Name | None = None
    """Whose rows to pick from. If no row sent is said to be of it, all are. By default, of every task."""
    count: Annotated[int, Field(ge=1, le=limits.BATCH), Whole]
    """How many rows to pick. There are fewer in the reply if fewer lack a label."""
    seed: Seed = 0

    @property
    def sends_rows(self) -> bool:
        return bool(self.blocks) or (self.dataset_id, self.columns, self.row_tasks) != (None, None, None)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.sends_rows:
            super()._one_source()  # type: ignore[operator]
        return self


@dataclass
class SuggestReply(Reply):
    model_id: str
    """The model that answered: its id, also when an alias was asked for."""
    rows: list[int]
    """The best first. Positions from 0 among the rows sent, or else among those of the fit."""
    dataset_id: str | None
    """The data set in which those positions count, if one holds the rows and their labels."""
    ids: RowIds
    row_tasks: list[str]
