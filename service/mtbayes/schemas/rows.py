"""Rows and labels, as callers send them."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from mtbayes import limits
from mtbayes.schemas.base import Id, Name, Request, whole
from mtbayes.schemas.matrix import MatrixWithGaps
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
RowIds = list[Label | None] | None


class CategoricalColumn(Request):
    name: Name
    values: Labels


class Rows(Request):
    """Either `features` or `dataset_id`."""

    features: MatrixWithGaps | None = None
    """A row per sample. A cell may be null only for a model that fills missing values."""
    columns: Columns | None = None
    """The names of the columns of `features`. Named columns may come in any order."""
    categories: Annotated[list[CategoricalColumn], Field(fail_fast=True)] | None = None
    """The categorical columns that go with `features`."""
    dataset_id: Id | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.features is None:
            if self.dataset_id is None:
                raise ValueError("give features or dataset_id")
            if self.columns is not None or self.categories is not None:
                raise ValueError("columns and categories go with features; a data set has its own")
            return self
        if self.dataset_id is not None:
            raise ValueError("give features or dataset_id, not both")
        n_rows, width = self.features.shape
        if not width and not self.categories:
            raise ValueError("features: needs at least one column")
        if self.columns is not None and len(self.columns) != width:
            raise ValueError(f"columns: {len(self.columns)} names for {width} columns of features")
        for position, column in enumerate(self.categories or ()):
            if len(column.values) != n_rows:
                raise ValueError(
                    f"categories[{position}].values: {len(column.values)} values for {n_rows} rows"
                )
        return self
