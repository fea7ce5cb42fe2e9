"""What /cluster and /reduce share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from mtbayes.schemas.base import FloatVector, Reply, Seed, Whole
from mtbayes.schemas.rows import RowIds, Rows
from mtbayes.unsupervised.units import Scale

Iterations = Annotated[int, Field(ge=1, le=100_000), Whole]

# Two groups of points, enough for the structure test to tell them apart.
EXAMPLE_ROWS = [[group * 6 + row % 4 / 2, group * 3 + row // 4 / 2] for group in (0, 1) for row in range(12)]


class UnsupervisedRequest(Rows):
    scale: Scale = "auto"
    """`auto` standardises measurements in different units, and leaves pixels, counts, embeddings and
    coordinates as they are. `standard` gives every column a variance of 1, and `none` changes nothing."""
    save: bool = False
    """Keep the model, to apply it to new rows."""
    seed: Seed = 0


@dataclass
class DominantColumn(Reply):
    """The column with the most variance after scaling. Near a share of 1, the result is about it alone."""

    index: int
    name: str | None
    variance_share: float


@dataclass
class ScalingReply(Reply):
    """The method saw (x - offset) / unit in each column that is neither sparse nor text."""

    applied: Literal["none", "standard", "mixed"]
    reason: str
    """What was done to the columns, and why."""
    offset: FloatVector
    unit: FloatVector


@dataclass
class NamedColumn(Reply):
    """One of the caller's columns, or one value in it."""

    index: int
    """Among the encoded columns: numbers, dates, vectors, categories, sparse columns, and then words."""
    column: str | None
    """Null if it has no name."""
    value: str | None
    """The category, the word, the part of a date or the position in a vector."""


@dataclass
class UnsupervisedReply(Reply):
    method: str
    converged: bool
    warnings: list[str]
    scaling: ScalingReply | None
    """Null for a matrix of distances or similarities."""
    dominant_column: DominantColumn | None
    """Null for a matrix of distances or similarities."""
    columns: list[str] | None
    """The columns that the method saw, if they are named, with a `column=value` for a category or a word."""
    ids: RowIds
    model_id: str | None
    """With `save`."""
