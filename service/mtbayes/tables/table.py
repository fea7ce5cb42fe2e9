"""The rows of a file or of a request, whatever form they came in."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats, Ints
from mtbayes.errors import TooLarge

Label = str | int | bool
EMPTY = -1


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
        kept: dict[Label, int] = {}
        cleaned = (clean(value) if isinstance(value, str) else value for value in values)
        new_codes = [EMPTY if v is None or v == "" else kept.setdefault(v, len(kept)) for v in cleaned]
        if any(isinstance(value, str) and len(value) > limits.TEXT_LENGTH for value in kept):
            raise TooLarge(f"A label, task, category or id is longer than {limits.TEXT_LENGTH} characters.")
        return cls(list(kept), np.array([*new_codes, EMPTY], np.int32)[codes])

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
    categorical: Sequence[str] = ()
    unlabeled: str | None = None
    missing: Literal["refuse", "fill"] = "refuse"
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    keep_case: bool = False
    # Set when reading for a model. Other columns are then left out, and a named role may be absent.
    wanted: Sequence[str] | None = None


@dataclass(frozen=True)
class Table:
    features: Floats  # (N, D), the numeric columns; NaN marks a missing cell
    columns: list[str] | None = None
    categories: dict[str, Coded] = field(default_factory=dict)
    labels: Coded | None = None
    tasks: Coded | None = None
    ids: Coded | None = None
    fill: bool = False  # whether a model fitted on it fills missing cells
    role_columns: dict[str, str] = field(default_factory=dict)  # the names given for label, task and id
    ignored_columns: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.features)
