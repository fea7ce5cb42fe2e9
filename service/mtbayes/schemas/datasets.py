"""/datasets and /sample."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import BeforeValidator, Field, model_validator, with_config
from typing_extensions import TypedDict

from mtbayes import limits
from mtbayes.schemas.base import (
    FileRequest,
    Id,
    InPath,
    NoQuery,
    Query,
    Reply,
    Request,
    Seed,
    Timestamp,
    Whole,
    examples,
)
from mtbayes.schemas.rows import LabelValue
from mtbayes.schemas.specification import EXAMPLE, Projected, Specification
from mtbayes.tables.dates import Order
from mtbayes.tables.numbers import Mark
from mtbayes.tables.table import ColumnKind, Label

EXAMPLE_DATASET_ID = "example"  # every server has it, for a merge


class NamedDataset(NoQuery):
    dataset_id: InPath = ""


class Page(Query):
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000


def _mark(value: Any) -> Any:
    return {".": "point", ",": "comma"}.get(value, value)


class FileOptions(FileRequest):
    """How to read a file, where it does not say so itself."""

    label: str | None = None
    """The column of labels; `label` by default."""
    id: str | None = None
    """The column of row ids; `id` by default. It is never a feature."""
    ignore: list[str] = Field(default=[])
    """Columns to leave out, separated by commas."""
    header: bool | None = None
    """Whether the first row names the columns. Needed only when the names are numbers."""
    decimal: Annotated[Mark, BeforeValidator(_mark)] | None = None
    """The decimal mark. Needed only when the numbers could be read both ways."""
    thousands: Annotated[Mark, BeforeValidator(_mark)] | None = None
    """The mark between thousands, which makes the other one the decimal mark."""
    date_order: Order | None = None
    """Whether the day or the month comes first. Needed only when the dates could be read both ways."""
    quotes: bool | None = None
    """Whether double quotes enclose cells. Needed only when the rows could be read both ways."""
    encoding: str | None = None
    """That of a text file which is not UTF-8, such as `cp1252` or `utf-16`."""
    sheet: str | None = None
    """The sheet of a workbook that has several tables."""

    @model_validator(mode="after")
    def _two_marks(self) -> Self:
        if self.thousands and self.thousands == self.decimal:
            raise ValueError("decimal and thousands must differ")
        return self

    def as_arguments(self, *left_out: str) -> dict[str, Any]:
        """Return those that were given, as `ReadOptions` takes them."""
        given = self.model_dump(exclude_defaults=True, exclude=set(left_out))
        if thousands := given.pop("thousands", None):
            given["decimal"] = "comma" if thousands == "point" else "point"
        return given


class UploadOptions(FileOptions):
    task: str | None = None
    """The column of task names; `task` by default."""
    unlabeled: str | None = None
    """A label that means "no label", beside an empty cell and `?`."""
    missing: Literal["refuse", "fill"] = "fill"
    """With `refuse`, a missing cell is refused, here and by a model fitted on these rows."""
    numeric: list[str] = Field(default=[])
    """Columns to read as numbers, whatever they look like, separated by commas."""
    categorical: list[str] = Field(default=[])
    """Columns to read as categories."""
    date: list[str] = Field(default=[])
    """Columns to read as dates."""
    text: list[str] = Field(default=[])
    """Columns to read as free text."""
    keep_case: bool = False
    """Keep apart labels, tasks and categories that differ only in letter case."""


class RowLabel(Request):
    id: LabelValue | None = None
    """The row's id."""
    row: Annotated[int, Field(ge=0, lt=limits.ROWS), Whole] | None = None
    """In place of `id`: its position from 0, with the data sets laid end to end."""
    label: LabelValue | None
    """Null takes the label away."""

    @model_validator(mode="after")
    def _one_row(self) -> Self:
        if (self.id is None) == (self.row is None):
            raise ValueError("give either id or row")
        return self


class MergeRequest(Request):
    model_config = examples({"dataset_ids": [EXAMPLE_DATASET_ID], "labels": [{"id": "c", "label": "yes"}]})

    dataset_ids: Annotated[list[Id], Field(min_length=1, max_length=limits.MERGED_DATASETS)]
    """Their rows are laid end to end, and their columns are matched by name."""
    labels: Annotated[list[RowLabel], Field(fail_fast=True)] = Field(default=[])
    """Labels for rows that are already there."""


@dataclass
class ColumnType(Reply):
    name: str
    type: ColumnKind
    reason: str
    n_missing: int


@dataclass
class ClassCount(Reply):
    label: Label
    count: int


@dataclass
class DatasetTask(Reply):
    name: str
    n_rows: int
    n_labeled: int
    class_counts: list[ClassCount]


@dataclass
class DatasetReply(Reply):
    dataset_id: str
    """A hash of the content as read."""
    n_rows: int
    skipped_rows: list[int]
    """The rows of a file that were left out as units, notes or totals, from 1 as in a spreadsheet."""
    n_features: int
    """The columns that a model would use, before encoding."""
    n_sparse_cells: int
    """The cells that a sparse matrix stores."""
    columns: list[str] | None
    """The numeric columns, if they have names."""
    categorical: list[str]
    ignored_columns: list[str]
    column_types: list[ColumnType]
    """How each column of a table was read, but for those of the labels, the tasks and the ids."""
    tasks: list[DatasetTask]
    class_counts: list[ClassCount]
    """Empty if the labels have too many values to be classes."""
    n_unlabeled: int
    n_missing: int
    has_ids: bool
    expires_at: Timestamp
    """Uploading the same content again puts this off, as does an alias of a model that was fitted on it."""


@with_config(Reply.__pydantic_config__)
class DatasetList(TypedDict):
    datasets: list[DatasetReply]
    damaged: NotRequired[list[str]]
    """The ids of those that do not open, if any. Upload them again, or delete them."""


class SampleRequest(Request):
    model_config = examples({"specification": EXAMPLE | {"dimension": 200}})

    specification: Specification
    """With `dimension`."""
    test_rows: Annotated[int, Field(ge=1, le=limits.ROWS), Whole] = 1000
    """Fresh labelled rows for each task."""
    seed: Seed = 0


@dataclass
class SampleReply(Reply):
    dataset_id: str
    """The training rows, with the classes -1 and 1, or more from 0."""
    test_dataset_id: str
    training: DatasetReply
    test: DatasetReply
    correlation_projected: Projected
