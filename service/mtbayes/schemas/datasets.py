"""/datasets and /sample."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict

from mtbayes import limits
from mtbayes.schemas.base import (
    FileRequest,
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
from mtbayes.schemas.specification import EXAMPLE, Projected, Specification
from mtbayes.tables.table import Label


class NamedDataset(NoQuery):
    dataset_id: InPath = ""


class Page(Query):
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000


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
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. Needed only when the numbers could be read both ways."""
    sheet: str | None = None
    """The sheet of a workbook that has several tables."""

    def as_arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


class UploadOptions(FileOptions):
    task: str | None = None
    """The column of task names; `task` by default."""
    unlabeled: str | None = None
    """A label that means "no label", beside an empty cell."""
    missing: Literal["refuse", "fill"] = "refuse"
    """With `fill`, a model fitted on these rows puts its training median in each missing cell."""
    categorical: list[str] = Field(default=[])
    """Columns to encode as categories, separated by commas."""
    keep_case: bool = False
    """Keep apart labels, tasks or categories that differ only in letter case. By default they are refused."""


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
    n_features: int
    """Numeric and categorical columns, before encoding."""
    columns: list[str] | None
    """The numeric columns, if they have names."""
    categorical: list[str]
    ignored_columns: list[str]
    tasks: list[DatasetTask]
    class_counts: list[ClassCount]
    """Empty if the labels have too many values to be classes."""
    n_unlabeled: int
    n_missing: int
    has_ids: bool
    expires_at: Timestamp
    """Uploading the same content again puts this off."""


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
