"""Views: the ways in which text, sparse columns and rare categories become a matrix for a linear term."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from mtbayes.arrays import Floats, Ints, Sparse
from mtbayes.classify.predictor.transform import TINY
from mtbayes.errors import UnsuitableData, quoted
from mtbayes.features import Features
from mtbayes.text import embedder
from mtbayes.text.words import FilledCells, Vocabulary, tokens, with_pairs

_SKETCH_BITS = 6


@dataclass(frozen=True)
class Ngrams:
    """The square root of each term's count over the text's length in tokens, times the term's gain.

    The terms are tokens, pairs of tokens, and the runs of characters of those tokens that are not known. A
    known token's weight includes that of its characters, which spares a prediction most of its work. The last
    column says how far the text is missing: 1 if it has no known token, and 0 if half of them are known.
    """

    name: ClassVar[str] = "ngrams"
    products: ClassVar[int] = 100_000

    column: int  # among the texts
    words: Vocabulary
    characters: Vocabulary
    gain: Floats  # (V,), of the words, the characters and that column

    def matrix(self, features: Features) -> Sparse:
        return self.cells(features).matrix()

    def cells(self, features: Features) -> FilledCells:
        lengths: list[int] = []
        unknown: list[str] = []
        unknown_rows: list[int] = []

        def of_words(text: str) -> list[int]:
            found = tokens(text)
            new = list(self.words.unknown(found))
            unknown.extend(new)
            unknown_rows.extend([len(lengths)] * len(new))
            lengths.append(length := max(len(found), 1))
            missing = [len(self.gain) - 1] * (length - 2 * (len(found) - len(new)))
            return self.words.columns(with_pairs(found)) + missing

        def of_characters() -> Iterator[tuple[Ints, Ints]]:
            rows = np.array(unknown_rows)
            for owners, ngrams in self.characters.ngram_index.find(unknown):
                yield rows[owners], len(self.words.terms) + ngrams

        cells = FilledCells.counting(
            map(of_words, features.texts[self.column]), len(self.gain), of_characters()
        )
        shares = cells.values / np.array(lengths, np.float32)[cells.rows]
        return cells._replace(values=np.sqrt(shares) * self.gain[cells.columns])


@dataclass(frozen=True)
class Embedding:
    """A text's sentence embedding, by the one embedder that the weights were fitted to."""

    name: ClassVar[str] = "embedding"
    products: ClassVar[int] = 50_000_000

    column: int  # among the texts
    embedder: str
    digest: str  # of its files

    def matrix(self, features: Features) -> Floats:
        loaded = embedder.current()
        if loaded is None or loaded.digest != self.digest:
            raise UnsuitableData(
                f"This model needs the sentence embedder {quoted(self.embedder)}, with the files that it had "
                f"at the fit, and the server has {'none' if loaded is None else 'another'}. "
                "Set MTBAYES_TEXT_MODEL to it, or fit again."
            )
        return loaded.embed(features.texts[self.column].tolist())


@dataclass(frozen=True)
class SparseColumns:
    """The sparse cells c as c * gain or, with `roots`, as sign(c) sqrt(|c|) * gain at unit length."""

    name: ClassVar[str] = "sparse"
    products: ClassVar[int] = 10_000

    columns: Ints  # (V,), sorted: those that have a cell in training, of perhaps many more
    gain: Floats  # (V,)
    roots: bool

    def matrix(self, features: Features) -> Sparse:
        from scipy.sparse import csr_array  # slow to load

        sent = features.sparse
        assert sent is not None
        cells = np.copysign(np.sqrt(np.abs(sent.data)), sent.data) if self.roots else sent.data
        places = self._places(sent.indices)
        cells = cells * self.gain[places] * (self.columns[places] == sent.indices)
        if self.roots:
            rows = np.repeat(np.arange(sent.shape[0], dtype=np.int32), np.diff(sent.indptr))
            cells /= np.sqrt(np.bincount(rows, np.square(cells)) + TINY).astype(np.float32)[rows]
        return csr_array((cells, places, sent.indptr), shape=(sent.shape[0], len(self.columns)))

    def _places(self, columns: Ints) -> Ints:
        """Return the place of each column among the known ones. Any other gets that of a known one."""
        if len(columns) < self.columns[-1] // 64:
            return np.minimum(np.searchsorted(self.columns, columns), len(self.columns) - 1).astype(np.int32)
        table = np.zeros(self.columns[-1] + 1, np.int32)  # for many cells, far faster than a search
        table[self.columns] = np.arange(len(self.columns))
        return table.take(columns, mode="clip")


@dataclass(frozen=True)
class RareLevels:
    """A 0/1 column for every level of the categories that have too many for the dense transform."""

    name: ClassVar[str] = "levels"
    products: ClassVar[int] = 2_000

    columns: Ints  # (C,), among the dense ones
    n_levels: Ints  # (C,)

    def matrix(self, features: Features) -> Sparse:
        from scipy.sparse import csr_array  # slow to load

        places = features.dense[:, self.columns] + self.starts
        known = ~np.isnan(places)
        ends = np.append(0, np.cumsum(known.sum(axis=1))).astype(np.int32)
        parts = np.ones(ends[-1], np.float32), places[known].astype(np.int32), ends
        return csr_array(parts, shape=(len(features), self.n_levels.sum()))

    @cached_property
    def starts(self) -> Ints:
        return np.asarray(np.cumsum(self.n_levels) - self.n_levels)


View = Ngrams | Embedding | SparseColumns | RareLevels


@dataclass(frozen=True)
class Viewed:
    """The term view.matrix(rows) @ weights[task] of the logits."""

    view: View
    weights: Floats  # (T, V, K)

    def logits(self, features: Features, task: int) -> Floats:
        if isinstance(self.view, Ngrams):
            return self.view.cells(features).times(self.weights[task])
        return np.asarray(self.view.matrix(features) @ self.weights[task])

    def mapped(self, matrices: Floats) -> Self:
        return replace(self, weights=self.weights @ matrices.astype(np.float32))


def sketch(matrix: Sparse | Floats) -> Floats:
    """Return a few dense columns that roughly keep the distances between the rows (a count sketch)."""
    from scipy.sparse import csr_array  # slow to load

    if isinstance(matrix, np.ndarray):
        return matrix
    hashes = (matrix.indices.astype(np.uint32) + 1) * np.uint32(0x9E3779B1)
    hashes = (hashes ^ hashes >> 15) * np.uint32(0x85EBCA6B) >> (31 - _SKETCH_BITS)
    parts = np.where(hashes & 1, matrix.data, -matrix.data), (hashes >> 1).astype(np.int32), matrix.indptr
    return np.asarray(csr_array(parts, shape=(matrix.shape[0], 1 << _SKETCH_BITS)).toarray())
