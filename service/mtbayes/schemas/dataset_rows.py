"""/datasets/{dataset_id}/rows."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from mtbayes import limits
from mtbayes.schemas.base import InPath, Query, Reply
from mtbayes.tables.excerpt import Role

_MOST_ROWS = 1000


class RowsQuery(Query):
    dataset_id: InPath = ""
    rows: list[Annotated[int, Field(ge=0, lt=limits.ROWS)]] = Field(default=[], max_length=_MOST_ROWS)
    """Positions from 0, as /suggest-labels gives them: `rows=3&rows=7`. By default the first five."""


@dataclass
class ColumnCells(Reply):
    name: str
    role: Role
    cells: list[Any]
    """One for each row. A date, a vector and a sparse row are text, and a missing cell is null."""


@dataclass
class RowsReply(Reply):
    rows: list[int]
    columns: list[ColumnCells]
    """All but those that the upload was told to ignore, and the index of a data frame."""
    likely_labels: list[str]
    """If no column holds the labels: those that could, the likeliest first."""
