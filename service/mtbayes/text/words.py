"""Cutting texts into terms, and counting them.

scikit-learn's `CountVectorizer` gives the same counts, and a test holds these to it. It is not used here as
it takes half a second to load, which the process that answers single predictions cannot spare.
"""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise, repeat
from typing import Self

import numpy as np

from mtbayes.arrays import Ints, Sparse
from mtbayes.progress import checkpoint

Analyzer = Callable[[str], list[str]]

_MAX_TERMS = 200_000
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han, where a character is a term
_MARKS = (
    "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0dff"  # vowel signs, which \w leaves out
)
_WORD = f"[{_UNSPACED}]|(?:[^\\W{_UNSPACED}]+|[{_MARKS}]+)+"
_WORDS, _TOKENS = re.compile(_WORD), re.compile(_WORD + r"|\S")
_NGRAM_LENGTHS = (3, 4, 5)
_LONGEST_WORD = 40  # characters; the rest of a longer one, such as a hash, gives no n-grams


def words(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return _WORDS.findall(_folded(text))


def tokens(text: str) -> list[str]:
    """Return the words of a text, with its punctuation and symbols."""
    return _TOKENS.findall(_folded(text))


def tokens_and_pairs(text: str) -> list[str]:
    """Return the tokens of a text, and each pair of neighbours."""
    single = tokens(text)
    return [*single, *map(" ".join, pairwise(single))]


def character_ngrams(word: str) -> list[str]:
    """Return the runs of three to five characters of a word, with a space at each end of it."""
    padded = f" {word[:_LONGEST_WORD]} "
    return [padded[at : at + n] for n in _NGRAM_LENGTHS for at in range(len(padded) - n + 1)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@dataclass(frozen=True)
class Vocabulary:
    """The terms that are counted. Every method takes the analyzer that cuts a text into terms."""

    terms: list[str]

    @classmethod
    def learn(cls, texts: Iterable[str], analyzer: Analyzer = words) -> Self:
        """Keep the terms that are in the most texts."""
        vocabulary, counts = cls.of_all(texts, analyzer)
        return vocabulary.subset(commonest(counts))

    @classmethod
    def of_all(cls, texts: Iterable[str], analyzer: Analyzer = words) -> tuple[Self, Sparse]:
        """Return the vocabulary of every term in the texts, with their (N, V) counts."""
        index: dict[str, int] = defaultdict(count().__next__)
        columns, ends = _columns(map(index.__getitem__, analyzer(text)) for text in texts)
        return cls(list(index)), _matrix(columns, ends, len(index))

    def subset(self, kept: Ints) -> Self:
        return type(self)([self.terms[at] for at in kept.tolist()])

    def counts(self, texts: Iterable[str], analyzer: Analyzer = words) -> Sparse:
        """Return the (N, V) float32 counts. Terms that are not in the vocabulary are passed over."""
        find = self._index.get
        columns, ends = _columns(map(find, analyzer(text), repeat(-1)) for text in texts)
        known = columns >= 0
        return _matrix(columns[known], np.append(0, np.cumsum(known))[ends], len(self.terms))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {term: at for at, term in enumerate(self.terms)}


def commonest(counts: Sparse, min_rows: int = 1) -> Ints:
    """Return the columns that are filled in the most rows, in their order."""
    n_rows = np.bincount(counts.indices, minlength=counts.shape[1])
    kept = np.sort(np.argsort(-n_rows, kind="stable")[:_MAX_TERMS])
    return np.asarray(kept[n_rows[kept] >= min_rows])


def _columns(rows: Iterable[Iterable[int]]) -> tuple[Ints, Ints]:
    """Lay the rows end to end, and return that with the place where each ends, after a first 0."""
    columns, ends = array("i"), array("i", [0])
    for row in rows:
        if not len(ends) % 1024:
            checkpoint()
        columns.extend(row)
        ends.append(len(columns))
    return np.asarray(columns), np.asarray(ends)


def _matrix(columns: Ints, ends: Ints, width: int) -> Sparse:
    from scipy.sparse import csr_array  # slow to load

    ones = np.ones(len(columns), np.float32)
    matrix = csr_array((ones, columns, ends.astype(np.int32)), shape=(len(ends) - 1, width))
    matrix.sum_duplicates()
    return matrix
