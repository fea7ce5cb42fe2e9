"""Rows and labels, as callers send them."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from mtbayes import limits
from mtbayes.schemas.base import Id, Name, Request, whole
from mtbayes.schemas.matrix import Matrix
from mtbayes.tables.table import Label, clean
from mtbayes.tables.values import check_distinct_columns

_LABEL_TYPES = [{"type": "string"}, {"type": "integer"}, {"type": "boolean"}]


def _checked_labels(labels: list[Any]) -> list[Any]:
    types = set(map(type, labels)) - {type(None)}
    if float in types:
        labels = [whole(label) for label in labels]
        types = set(map(type, labels)) - {type(None)}
    if len(types) > 1 or not types <= {str, int, bool}:
        raise ValueError("must be all text, all integers or all booleans")
    if types == {int} and any(abs(label) >= 2**53 for label in set(labels) - {None}):
        raise ValueError("integers must be below 2^53; send larger ones as text")
    return labels


def _checked_label(label: Any) -> Any:
    return _checked_labels([label])[0]


def _checked_columns(names: list[str]) -> list[str]:
    names = [clean(name) for name in names]
    check_distinct_columns(names)
    return names


# Checked by hand: a Pydantic union is slow on a long list, and reports each wrong value three times.
LabelValue = Annotated[Any, AfterValidator(_checked_label), WithJsonSchema({"anyOf": _LABEL_TYPES})]
Labels = Annotated[
    list[Annotated[Any, WithJsonSchema({"anyOf": [*_LABEL_TYPES, {"type": "null"}]})]],
    AfterValidator(_checked_labels),
]
Classes = Annotated[
    list[Annotated[Any, WithJsonSchema({"anyOf": _LABEL_TYPES})]],
    Field(min_length=2, max_length=limits.CLASSES),
    AfterValidator(_checked_labels),
]
Columns = Annotated[
    list[str], Field(max_length=limits.COLUMNS, fail_fast=True), AfterValidator(_checked_columns)
]
RowTasks = Annotated[list[str], Field(fail_fast=True)]
RowIds = list[Label | None] | None


class CategoricalColumn(Request):
    name: Name
    values: Labels


class Cells(Request):
    """Rows sent in the request."""

    features: Matrix | None = None
    """A row per sample. Null is a missing cell: a fit on such rows learns to fill them."""
    categories: Annotated[list[CategoricalColumn], Field(fail_fast=True)] | None = None
    """The categorical columns that go with `features`."""

    @model_validator(mode="after")
    def _cell_per_row(self) -> Self:
        if self.features is None:
            if self.categories is not None:
                raise ValueError("categories go with features; a data set has its own")
            return self
        if not self.features.size and not self.categories:
            raise ValueError("features: needs at least one column")
        for position, column in enumerate(self.categories or ()):
            self.check_length(column.values, f"categories[{position}].values")
        if self.categories:
            check_distinct_columns([column.name for column in self.categories])
        return self

    def check_length(self, values: list[Any] | None, field: str) -> None:
        if self.features is not None and values is not None and len(values) != len(self.features):
            raise ValueError(f"{field} has {len(values)} values for {len(self.features)} rows of features")


class Rows(Cells):
    """The rows of every route: either `features` or `dataset_id`."""

    columns: Columns | None = None
    """The names of the columns of `features`. Named columns may come in any order."""
    dataset_id: Id | None = None

    @property
    def blocks(self) -> Sequence[Cells]:
        """What was sent, to be laid end to end. There is none beside `dataset_id`."""
        return () if self.features is None else (self,)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        blocks = self.blocks
        if self.dataset_id is None and not blocks:
            raise ValueError("give features or dataset_id")
        if self.dataset_id is not None and blocks:
            raise ValueError("give features or dataset_id, not both")
        if self.columns is not None:
            if self.dataset_id is not None:
                raise ValueError("columns go with features; a data set has its own")
            if self.features is not None and len(self.columns) != self.features.shape[1]:
                raise ValueError(
                    f"columns: {len(self.columns)} names for {self.features.shape[1]} columns of features"
                )
        return self
