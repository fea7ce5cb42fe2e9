"""Cutting texts into terms, and counting them.

scikit-learn's `CountVectorizer` gives the same counts, and a test holds these to it. It is not used here as
it takes half a second to load, which the process that answers single predictions cannot spare.
"""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, filterfalse, pairwise
from typing import NamedTuple, Self

import numpy as np

from mtbayes.arrays import Floats, Ints, Sparse
from mtbayes.progress import checkpoint
from mtbayes.text.ngrams import NgramIndex

MAX_TERMS = 200_000
# Thai, Lao, kana and Han are written with no spaces, so each character is a word.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")
# \w leaves out the accents and vowel signs that combine with a letter.
_WORD = "[\\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0eff]+"
_WORDS, _TOKENS = re.compile(_WORD), re.compile(_WORD + r"|\S")


def words(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return _WORDS.findall(_folded(text))


def tokens(text: str) -> list[str]:
    """Return the words of a text, with its punctuation and symbols."""
    return _TOKENS.findall(_folded(text))


def with_pairs(single: list[str]) -> list[str]:
    """Return the tokens, and each pair of neighbours."""
    return [*single, *map(" ".join, pairwise(single))]


def inverse_frequency(n_rows: Floats | Ints, n_total: int) -> Floats:
    """Return the smoothed inverse document frequency of terms that are in so many of all the rows."""
    return np.asarray(1 + np.log((1 + n_total) / (1 + n_rows)))


def _folded(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded if folded.isascii() else " ".join(_UNSPACED.split(folded))


@dataclass(frozen=True)
class Vocabulary:
    """The terms that are counted."""

    terms: list[str]

    @classmethod
    def learn(cls, texts: Iterable[str]) -> Self:
        """Keep the words that are in the most texts."""
        return cls.commonest(Counter(chain.from_iterable(dict.fromkeys(words(text)) for text in texts)))

    @classmethod
    def commonest(cls, frequencies: Counter[str], at_most: int = MAX_TERMS) -> Self:
        return cls([term for term, _ in frequencies.most_common(at_most)])

    def counts(self, texts: Iterable[str]) -> Sparse:
        """Return the (N, V) float32 counts of the words."""
        return FilledCells.counting((self.columns(words(text)) for text in texts), len(self.terms)).matrix()

    def columns(self, terms: Iterable[str]) -> list[int]:
        """Return the position of each term, passing over those that are not in the vocabulary."""
        return [at for at in map(self._index.get, terms) if at is not None]

    def unknown(self, terms: Iterable[str]) -> Iterator[str]:
        return filterfalse(self._index.__contains__, terms)

    @cached_property
    def ngram_index(self) -> NgramIndex:
        """Return the index of a vocabulary of character n-grams."""
        return NgramIndex(self.terms)

    @cached_property
    def _index(self) -> dict[str, int]:
        return dict(zip(self.terms, count()))


class FilledCells(NamedTuple):
    """The filled cells of a sparse matrix, row after row.

    For one row, SciPy's checks cost more than the work.
    """

    shape: tuple[int, int]
    rows: Ints
    columns: Ints
    values: Floats

    @classmethod
    def counting(cls, named: Iterable[list[int]], width: int, more: Iterable[tuple[Ints, Ints]] = ()) -> Self:
        """Count how often each row names each column. Blocks of `more` rows and columns are read after."""
        columns, lengths = array("q"), array("q")
        for row in named:
            if not len(lengths) % 1024:
                checkpoint()
            columns.fromlist(row)
            lengths.append(len(row))
        blocks = [np.repeat(width * np.arange(len(lengths)), lengths) + columns]
        blocks += (width * rows + their_columns for rows, their_columns in more)
        keys = np.concatenate(blocks)
        del blocks, columns
        keys, counts = np.unique(keys, return_counts=True)
        rows, found = np.divmod(keys, width)
        return cls((len(lengths), width), rows, found, counts.astype(np.float32))

    def matrix(self) -> Sparse:
        from scipy.sparse import csr_array  # slow to load

        ends = np.searchsorted(self.rows, np.arange(self.shape[0] + 1)).astype(np.int32)
        return csr_array((self.values, self.columns.astype(np.int32), ends), shape=self.shape)

    def times(self, weights: Floats) -> Floats:
        """Return the (N, K) product with (V, K) weights."""
        products = weights[self.columns].T * self.values
        return np.array([np.bincount(self.rows, each, self.shape[0]) for each in products], float).T
