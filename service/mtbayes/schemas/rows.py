"""Rows and labels, as callers send them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from mtbayes import limits
from mtbayes.arrays import Floats, Ints
from mtbayes.schemas.base import Id, Name, Request, Whole, whole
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


class SparseMatrix(Request):
    """Rows that are mostly zero, in the three arrays of SciPy's CSR form."""

    data: Annotated[list[float], Field(fail_fast=True)]
    """The cells that are not zero, row after row."""
    indices: Annotated[list[Annotated[int, Field(ge=0, lt=limits.SPARSE_COLUMNS)]], Field(fail_fast=True)]
    """The column of each, from 0."""
    indptr: Annotated[list[int], Field(min_length=2, fail_fast=True)]
    """Where each row starts in `data`, and then the length of `data`."""
    n_columns: Annotated[int, Field(ge=1, le=limits.SPARSE_COLUMNS), Whole] | None = None
    """By default, as many as are needed."""
    columns: Annotated[list[str], Field(min_length=1, fail_fast=True)] | None = None
    """Their names, such as a vocabulary. Named columns may come in any order."""

    @cached_property
    def arrays(self) -> tuple[Floats, Ints, Ints]:
        """Return `data`, `indices` and `indptr`, converted once."""
        data, indices = np.fromiter(self.data, float), np.fromiter(self.indices, np.int32)
        return data, indices, np.fromiter(self.indptr, np.int32)

    @property
    def width(self) -> int:
        return self.n_columns or len(self.columns or ()) or int(self.arrays[1].max(initial=0)) + 1

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(self.indices) != len(self.data):
            raise ValueError(f"indices has {len(self.indices)} values for {len(self.data)} of data")
        if self.indptr[0] != 0 or self.indptr[-1] != len(self.data) or self.indptr != sorted(self.indptr):
            raise ValueError("indptr must rise from 0 to the length of data")
        if self.arrays[1].max(initial=0) >= self.width:
            raise ValueError(f"indices must be below the number of columns, {self.width}")
        if self.columns is not None:
            check_distinct_columns(self.columns)
            if len(self.columns) != self.width:
                raise ValueError(f"columns has {len(self.columns)} names for {self.width} columns")
        return self


class Cells(Request):
    """Rows sent in the request."""

    records: Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)] | None = None
    """An object for each row, keyed by column name and read as a file's rows are."""
    features: Matrix | None = None
    """In place of `records`: a list of numbers for each row. Null is a missing cell."""
    sparse: SparseMatrix | None = None
    """In place of `features`, or beside it: columns that are mostly zero."""
    categories: Annotated[list[CategoricalColumn], Field(fail_fast=True)] | None = None
    """The categorical columns that go with `features` or `sparse`."""

    @property
    def n_rows(self) -> int:
        """Count the rows that are sent here, if any."""
        if self.features is not None:
            return len(self.features)
        return len(self.sparse.indptr) - 1 if self.sparse else len(self.records or ())

    @model_validator(mode="after")
    def _cell_per_row(self) -> Self:
        if self.features is None and self.sparse is None:
            if self.categories is not None:
                raise ValueError("categories go with features; records and data sets have their own")
            return self
        if self.records:
            raise ValueError("give records, or features and sparse, not both")
        if self.sparse:
            self.check_length(self.sparse.indptr[1:], "sparse")
        elif self.features is not None and not self.features.size and not self.categories:
            raise ValueError("features: needs at least one column")
        if self.categories:
            for position, column in enumerate(self.categories):
                self.check_length(column.values, f"categories[{position}].values")
            check_distinct_columns([column.name for column in self.categories])
        return self

    def check_length(self, values: list[Any] | None, field: str) -> None:
        if values is not None and self.n_rows not in (0, len(values)):
            raise ValueError(f"{field} has {len(values)} values for {self.n_rows} rows")

    def check_like(self, first: "Cells", path: str) -> None:
        """Check that these rows can be laid under those of the first task."""

        def parts(cells: Cells) -> dict[str, object]:
            return {
                "records": cells.records is None,
                "features": None if cells.features is None else cells.features.shape[1],
                "sparse": cells.sparse and (cells.sparse.n_columns, cells.sparse.columns),
                "categories": {column.name for column in cells.categories or ()},
            }

        own, needed = parts(self), parts(first)
        if own["features"] != needed["features"] and None not in (own["features"], needed["features"]):
            raise ValueError(
                f"{path}.features: {own['features']} columns where tasks[0] has {needed['features']}"
            )
        if differing := next((name for name in own if own[name] != needed[name]), None):
            raise ValueError(f"{path}.{differing}: every task needs the same columns, sent in the same way")


class Rows(Cells):
    """The rows of every route: `records`, `features`, `sparse` or `dataset_id`."""

    columns: Columns | None = None
    """The names of the columns of `features`. Named columns may come in any order."""
    dataset_id: Id | None = None

    @property
    def blocks(self) -> Sequence[Cells]:
        """What was sent, to be laid end to end. There is none beside `dataset_id`."""
        return (self,) if self.n_rows else ()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        blocks = self.blocks
        if self.dataset_id is None and not blocks:
            raise ValueError("give records, sparse, features or dataset_id")
        if self.dataset_id is not None and blocks:
            raise ValueError("send the rows or give dataset_id, not both")
        if self.columns is not None:
            if not blocks or (features := blocks[0].features) is None:
                raise ValueError("columns go with features; records and data sets have their own")
            if len(self.columns) != features.shape[1]:
                raise ValueError(
                    f"columns: {len(self.columns)} names for {features.shape[1]} columns of features"
                )
        return self
