"""The rows of a file or of a request, whatever form they came in."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Bools, Floats, Ints, Sparse, Texts
from mtbayes.errors import TooLarge
from mtbayes.tables.dates import Order
from mtbayes.tables.numbers import Mark

Label = str | int | bool
ColumnKind = Literal["number", "date", "vector", "category", "text", "ignored"]
EMPTY = -1
ROW_COLUMN = "row"  # in a sheet of labels for rows that have no ids, their positions
DATASET_COLUMN = "dataset_id"  # beside it, the data set in which they count


def clean(text: str) -> str:
    """Text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text).strip()


def folded(text: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


@dataclass(frozen=True)
class Coded:
    """A column of repeated values."""

    values: list[Label]  # distinct, in order of first appearance
    codes: Ints  # (N,), an index into `values`, or EMPTY

    @classmethod
    def of(cls, cells: Sequence[Label | None]) -> Self:
        distinct: dict[Label | None, int] = {}
        codes = [distinct.setdefault(cell, len(distinct)) for cell in cells]
        return cls.merging(list(distinct), np.array(codes, np.int32))

    @classmethod
    def merging(cls, values: Sequence[Label | None], codes: Ints) -> Self:
        """Merge the values that are the same once cleaned. None and blank text become EMPTY."""
        cleaned: list[Any] = [clean(value) if isinstance(value, str) else value for value in values]
        kept = [value for value in dict.fromkeys(cleaned) if value is not None and value != ""]
        if max((len(value) for value in kept if isinstance(value, str)), default=0) > limits.TEXT_LENGTH:
            raise TooLarge(f"A label, task, category or id is longer than {limits.TEXT_LENGTH} characters.")
        if len(kept) < len(cleaned):  # seldom so for ids, which are as many as the rows
            places = {value: at for at, value in enumerate(kept)}
            codes = np.array([*(places.get(value, EMPTY) for value in cleaned), EMPTY])[codes]
        return cls(kept, codes.astype(np.int32))

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def cells(self) -> list[Label | None]:
        cells: list[Label | None] = np.array([*self.values, None], object)[self.codes].tolist()
        return cells


def spelling(label: Label) -> str:
    """A label as a text file holds it, so that 1 in one file is "1" in another."""
    return str(label).lower() if isinstance(label, bool) else clean(str(label))


@dataclass(frozen=True)
class ReadOptions:
    """What the caller says about a file. A role left as None goes to the column of that name, if any."""

    label: str | None = None
    task: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    date: Sequence[str] = ()
    text: Sequence[str] = ()
    unlabeled: str | None = None
    missing: Literal["refuse", "fill"] = "fill"
    header: bool | None = None
    decimal: Mark | None = None
    date_order: Order | None = None
    quotes: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    keep_case: bool = False
    # These are set when reading for a model. Other columns are then left out, and a named role may be absent.
    types: Mapping[str, ColumnKind] | None = None
    date_orders: Mapping[str, Order] = field(default_factory=dict)
    decimal_marks: Mapping[str, Mark] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    headerless_columns: Sequence[str] = ()
    never_filled: Collection[str] = ()  # numbers for want of a cell in training, which may now hold anything


class TypeChoice(NamedTuple):
    """The type of a column, and why it has it."""

    kind: ColumnKind
    reason: str


@dataclass(frozen=True)
class SparseRows:
    """Columns that are mostly zero."""

    matrix: Sparse  # (N, V), float32
    columns: list[str] | None = None
    open_ended: bool = False  # no width was given, so V is only that of the last cell


@dataclass(frozen=True)
class Table:
    """Each column is held by its type. NaN marks a missing cell."""

    features: Floats  # (N, D), the columns of numbers
    columns: list[str] | None = None  # their names
    categories: dict[str, Coded] = field(default_factory=dict)
    labels: Coded | None = None
    tasks: Coded | None = None
    ids: Coded | None = None
    fill: bool = False  # whether a model fitted on it takes missing cells
    role_columns: dict[str, str] = field(default_factory=dict)  # the names given for label, task and id
    dates: dict[str, Floats] = field(default_factory=dict)  # (N,), in seconds since 1970
    vectors: dict[str, Floats] = field(default_factory=dict)  # (N, d)
    texts: dict[str, Texts] = field(default_factory=dict)
    # What only looked like an identifier is no feature, but is kept: a model of other rows may need it.
    identifiers: dict[str, Floats | Texts] = field(default_factory=dict)
    sparse: SparseRows | None = None
    date_orders: dict[str, Order] = field(default_factory=dict)  # of the columns where it matters
    decimal_marks: dict[str, Mark] = field(default_factory=dict)  # of the numbers with grouped thousands
    units: dict[str, str] = field(default_factory=dict)  # of the numbers with a unit or a currency
    headerless_columns: list[str] = field(default_factory=list)  # of a file with no header, in their order
    type_choices: dict[str, TypeChoice] = field(default_factory=dict)  # on a file's named columns; not stored
    skipped_rows: Sequence[int] = ()  # the numbers of a file's rows of units, notes and totals; not stored

    def __len__(self) -> int:
        return len(self.features)

    @property
    def n_columns(self) -> int:
        """Count the columns that a model would use, with a vector as one."""
        named = len(self.dates) + len(self.vectors) + len(self.categories) + len(self.texts)
        return int(self.features.shape[1] + named + (self.sparse.matrix.shape[1] if self.sparse else 0))

    @property
    def types(self) -> dict[str, ColumnKind]:
        """Return the type of each column that has a name, but for sparse ones."""
        others = (self.dates, self.vectors, self.categories, self.texts, self.identifiers)
        return types_by_name(self.columns or (), *others)

    def gaps(self) -> dict[str, Bools]:
        """Return where the cells are missing, for each column that has any. Free text has none."""
        gaps = {name: column.codes == EMPTY for name, column in self.categories.items()}
        gaps |= {name: np.isnan(column) for name, column in self.dates.items()}
        gaps |= {name: np.isnan(block).any(axis=1) for name, block in self.vectors.items()}
        if self.features.size and np.isnan(self.features.min()):
            names = self.columns or numbered_columns(self.features.shape[1])
            gaps |= dict(zip(names, np.isnan(self.features).T, strict=True))
        return {name: rows for name, rows in gaps.items() if rows.any()}


def types_by_name(*groups: Iterable[str]) -> dict[str, ColumnKind]:
    """Take the names of the numbers, dates, vectors, categories, texts and identifiers, in that order."""
    return {name: kind for kind, names in zip(get_args(ColumnKind), groups, strict=False) for name in names}


def numbered_columns(width: int) -> list[str]:
    """Return the names that stand in where a file has none."""
    return [f"column_{position + 1}" for position in range(width)]
