"""What /cluster and /reduce share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from mtbayes.schemas.base import Reply, Seed, Whole
from mtbayes.schemas.rows import RowIds, Rows

Iterations = Annotated[int, Field(ge=1, le=100_000), Whole]

# Two groups of points, enough for the structure test to tell them apart.
EXAMPLE_ROWS = [[group * 6 + row % 4 / 2, group * 3 + row // 4 / 2] for group in (0, 1) for row in range(12)]


class UnsupervisedRequest(Rows):
    scale: Literal["none", "standard"] = "none"
    """`standard` gives every column a variance of 1, so that their units do not decide the result."""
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
class UnsupervisedReply(Reply):
    method: str
    converged: bool
    warnings: list[str]
    dominant_column: DominantColumn | None
    """Null for a matrix of distances or similarities."""
    columns: list[str] | None
    """The features, if they are named, with a `column=category` for each encoded one."""
    ids: RowIds
    model_id: str | None
    """With `save`."""
