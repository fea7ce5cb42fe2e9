"""/models."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from mtbayes.schemas.base import (
    FileRequest,
    FloatVector,
    Id,
    InPath,
    Name,
    NoQuery,
    Reply,
    Request,
    Timestamp,
    documented_as,
)
from mtbayes.schemas.datasets import Page
from mtbayes.schemas.fitting import FitReply
from mtbayes.tables.table import ColumnKind, Label

ModelKind = Literal["classifier", "clustering", "reduction"]


class ModelPage(Page):
    alias: Id | None = None
    """Only the model that this alias points at."""
    kind: ModelKind | None = None
    """Only models of this kind."""


class NamedModel(NoQuery):
    model_id: InPath = ""


class ModelFile(FileRequest):
    """A request whose body is a model's file."""


class DescriptionInFile(Request):
    """All that is taken from the description in an uploaded file."""

    model_config = ConfigDict(extra="ignore")

    method: Name
    tasks: list[Name]
    classes: list[Label]


@dataclass
class ModelSummary(Reply):
    model_id: str
    method: str
    tasks: list[str]
    classes: list[Label]
    n_features: int
    """After encoding."""
    created_at: Timestamp
    dataset_id: str | None = field(default=None, kw_only=True)
    """The data set that it was fitted on, unless the rows were sent with the fit."""


@dataclass
class ListedModel(ModelSummary):
    kind: ModelKind
    aliases: list[str]


@with_config(Reply.__pydantic_config__)
class ModelList(TypedDict):
    models: list[ListedModel]
    damaged: NotRequired[list[str]]
    """The ids of those that do not open, if any. Fit them again, or delete them."""


@dataclass
class ModelColumn(Reply):
    name: str
    type: ColumnKind


@dataclass
class ModelReply(ListedModel):
    columns: list[str] | None
    """The numeric columns that rows must have, if they were named."""
    categorical: list[str]
    column_types: list[ModelColumn]
    """Every named column that it takes."""
    fit: Annotated[dict[str, Any] | None, documented_as(FitReply | None)]
    """The reply of the fit, for a classifier."""


@dataclass
class NamedArray(Reply):
    name: str
    shape: list[int]
    values: FloatVector
    """Flat, row-major."""


@dataclass
class WeightsReply(ModelSummary):
    """All that is needed to use the model elsewhere."""

    columns: list[str] | None
    """The features, with a `column=category` for each encoded one."""
    fill_values: list[float] | None
    lower_bounds: list[float] | None
    """Of each numeric column. A cell beyond its bounds is read as if it lay on them."""
    upper_bounds: list[float] | None
    formula: str
    """How the arrays are used."""
    arrays: list[NamedArray]
