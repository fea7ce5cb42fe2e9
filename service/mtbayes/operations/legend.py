"""From the columns that an unsupervised method sees back to the caller's own."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from mtbayes.arrays import Ints
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import folded
from mtbayes.unsupervised.wide import WideColumns

_COORDINATES = ({"lat", "latitude"}, {"lon", "lng", "long", "longitude"}), ({"easting"}, {"northing"})


@dataclass(frozen=True)
class Run:
    """Neighbouring columns: either several of the caller's, or the values of one."""

    width: int
    column: str | None = None
    names: Sequence[str] | None = None  # of the columns, or of the values if there is a `column`
    pattern: str = "{}={}"


@dataclass(frozen=True)
class Legend:
    """The columns are the encoding's dense ones, with a 0/1 column for each level, and then the wide ones."""

    encoding: Encoding
    runs: list[Run]

    @classmethod
    def of(cls, encoding: Encoding, wide: WideColumns | None = None) -> Self:
        runs = [Run(encoding.n_numeric, names=encoding.columns)]
        runs += [Run(len(parts), name, parts, "{}:{}") for name, parts in encoding.date_parts.items()]
        runs += [Run(width, name, None, "{}[{}]") for name, width in encoding.vector_widths.items()]
        sparse = [Run(encoding.sparse.width, names=encoding.sparse.columns)] if encoding.sparse else []
        runs += [] if encoding.n_sparse else sparse  # a few sparse columns are held among the dense ones
        runs += [Run(len(levels), name, levels) for name, levels in encoding.levels.items()]
        if wide:
            runs += sparse if encoding.n_sparse else []
            pairs = zip(encoding.texts, wide.vocabularies, strict=True)
            runs += [Run(len(vocabulary.terms), name, vocabulary.terms) for name, vocabulary in pairs]
        return cls(encoding, runs)

    def origin(self, index: int) -> tuple[str | None, str | None]:
        """Return the caller's name for a column, and the category, word, part or position that it holds."""
        at = bisect_right(self._starts, index) - 1
        run, place = self.runs[at], index - self._starts[at]
        name = run.names[place] if run.names else None
        return (name, None) if run.column is None else (run.column, str(place) if name is None else name)

    def names(self) -> list[str] | None:
        """Return a name for each column, if the caller named them all."""
        names: list[str] = []
        for run in self.runs:
            if run.column is not None:
                names += [run.pattern.format(run.column, value) for value in run.names or range(run.width)]
            elif run.width and run.names is None:
                return None
            else:
                names += run.names or ()
        return names

    @cached_property
    def sources(self) -> Ints:
        """(D,): a number for each column, shared by those that come from one of the caller's."""
        widths = [width for run in self.runs for width in ([run.width] if run.column else [1] * run.width)]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def blocks(self) -> list[Ints]:
        """Return the groups of columns that are known to share a unit: vectors, and places on a map."""
        encoding, blocks = self.encoding, []
        names = [folded(name) for name in encoding.columns or ()]
        for axes in _COORDINATES:
            found = [[at for at, name in enumerate(names) if name in spellings] for spellings in axes]
            if all(len(places) == 1 for places in found):
                blocks.append(np.ravel(found))
        first = encoding.n_numeric + len(encoding.date_parts)
        return blocks + [
            np.flatnonzero(self.sources == first + at) for at in range(len(encoding.vector_widths))
        ]

    @property
    def cyclic(self) -> list[int]:
        """Return the columns that hold the month, the weekday or the hour of a date."""
        parts = (part for parts in self.encoding.date_parts.values() for part in parts)
        return [at for at, part in enumerate(parts, self.encoding.n_numeric) if part != "days"]

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((run.width for run in self.runs[:-1]), initial=0))
