"""Cutting texts into terms, and counting them.

scikit-learn's `CountVectorizer` gives the same counts, and a test holds these to it. It is not used here as
it takes half a second to load, which the process that answers single predictions cannot spare.
"""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

import numpy as np

from mtbayes.arrays import Sparse
from mtbayes.progress import checkpoint

MAX_TERMS = 200_000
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


def with_pairs(single: list[str]) -> list[str]:
    """Return the tokens, and each pair of neighbours."""
    return [*single, *map(" ".join, pairwise(single))]


def character_ngrams(word: str) -> list[str]:
    """Return the runs of three to five characters of a word, with a space at each end of it."""
    padded = f" {word[:_LONGEST_WORD]} "
    return [padded[at : at + n] for n in _NGRAM_LENGTHS for at in range(len(padded) - n + 1)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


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
        return count_matrix((self.columns(words(text)) for text in texts), len(self.terms))

    def columns(self, terms: Iterable[str]) -> list[int]:
        """Return the position of each term, passing over those that are not in the vocabulary."""
        return [at for at in map(self._index.get, terms) if at is not None]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {term: at for at, term in enumerate(self.terms)}


def count_matrix(rows: Iterable[list[int]], width: int) -> Sparse:
    """Count how often each row names each column."""
    from scipy.sparse import csr_array  # slow to load

    columns, ends = array("i"), array("i", [0])
    for row in rows:
        if not len(ends) % 1024:
            checkpoint()
        columns.fromlist(row)
        ends.append(len(columns))
    parts = np.ones(len(columns), np.float32), np.asarray(columns), np.asarray(ends)
    matrix = csr_array(parts, shape=(len(ends) - 1, width))
    matrix.sum_duplicates()
    return matrix
