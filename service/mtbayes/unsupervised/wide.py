"""Sparse rows and free text, as columns that a method can use.

PCA and NMF take them as one sparse matrix. The other methods need a few dense columns, and get the rows'
places along the matrix's leading singular vectors: latent semantic analysis.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints, Sparse
from mtbayes.features import Features
from mtbayes.text.words import Vocabulary, inverse_frequency
from mtbayes.unsupervised.geometry import column_variances, squared_norms

LATENT_AXES = 30
SHARED = 1.4  # an axis this much wider than independent columns would make it joins columns that go together
MAX_AXIS_COLUMNS = 100_000  # the commonest ones


@dataclass(frozen=True)
class WideColumns:
    """The parts are the sparse columns, if there are any, and then the words of each column of text."""

    vocabularies: tuple[Vocabulary, ...]
    rarities: tuple[Floats | None, ...]  # for each part that is weighted by TF-IDF, the IDF of its columns
    kept: Ints | None = None  # (V,) the columns that the axes are made of
    axes: Floats | None = None  # (A, V)
    weight: float = 1.0  # beside the dense columns

    @classmethod
    def learn(cls, rows: Features, *, weigh_words: bool, weigh_counts: bool) -> tuple[Self, list[Sparse]]:
        """Return the columns, with the parts that `parts` would give for these rows."""
        parts, vocabularies = [] if rows.sparse is None else [rows.sparse], []
        weighted = [weigh_counts and holds_counts(part) for part in parts]
        for texts in rows.texts:
            vocabulary = Vocabulary.learn(texts)
            counts = vocabulary.counts(texts)
            # A word that only one row has cannot show what rows have in common.
            kept = np.flatnonzero(_n_rows(counts) >= min(2, _n_rows(counts).max(initial=0)))
            vocabularies.append(Vocabulary([vocabulary.terms[at] for at in kept.tolist()]))
            parts.append(counts[:, kept])
            weighted.append(weigh_words)
        rarities = (_rarity(part) if weigh else None for part, weigh in zip(parts, weighted, strict=True))
        return cls(tuple(vocabularies), tuple(rarities)), parts

    def parts(self, rows: Features) -> list[Sparse]:
        counts = [one.counts(texts) for one, texts in zip(self.vocabularies, rows.texts, strict=True)]
        return counts if rows.sparse is None else [rows.sparse, *counts]

    def with_axes(self, parts: list[Sparse]) -> Self:
        from sklearn.utils.extmath import randomized_svd

        matrix = self.apply(parts)
        n_rows = _n_rows(matrix)
        used = np.flatnonzero(n_rows)
        kept = np.sort(used[np.argsort(-n_rows[used], kind="stable")[:MAX_AXIS_COLUMNS]])
        if not len(kept):
            return replace(self, kept=kept, axes=np.zeros((1, 0)))
        _, lengths, axes = randomized_svd(matrix[:, kept], LATENT_AXES, random_state=0)
        return replace(self, kept=kept, axes=axes[lengths >= 1e-6 * lengths[0]].astype(np.float32))

    def lone_axes(self, parts: list[Sparse]) -> Bools:
        """(A,): which axes only tell if a row has some word or other, as a category would."""
        assert self.axes is not None
        matrix = replace(self, axes=None).apply(parts)[:, self.kept]
        if_independent = np.square(self.axes) @ column_variances(matrix)
        return np.asarray(column_variances(matrix @ self.axes.T) < SHARED * if_independent)

    def weighing(self, variance: float, parts: list[Sparse]) -> Self:
        """Return the columns with that much variance in all."""
        own = float(column_variances(self.apply(parts)).sum())
        return replace(self, weight=(variance / own) ** 0.5) if own > 0 else self

    def apply(self, parts: list[Sparse]) -> Floats | Sparse:
        """Return the (N, A) places along the axes, or without axes the (N, V) sparse matrix."""
        from scipy.sparse import hstack

        pairs = zip(parts, self.rarities, strict=True)
        weighted = [part if rarity is None else _tf_idf(part, rarity) for part, rarity in pairs]
        matrix = hstack(weighted, format="csr", dtype=float)
        if self.axes is None:
            return matrix * self.weight
        places = matrix[:, self.kept] @ self.axes.T
        if all(rarity is not None for rarity in self.rarities):
            # Or the rows that the axes say little about would gather at the origin, as if they were alike.
            places /= np.maximum(np.sqrt(squared_norms(places)), 1e-9)[:, None]
        return places * self.weight


def holds_counts(matrix: Sparse) -> bool:
    return bool((matrix.data >= 0).all() and (matrix.data == np.floor(matrix.data)).all())


def _n_rows(matrix: Sparse) -> Ints:
    """Count the rows that fill each column."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def _rarity(counts: Sparse) -> Floats:
    return inverse_frequency(_n_rows(counts), counts.shape[0]).astype(np.float32)


def _tf_idf(counts: Sparse, rarity: Floats) -> Sparse:
    """Damp repeats, weigh rare columns more, and give each row a length of 1."""
    weighted = counts.astype(float)
    weighted.data = np.log1p(np.maximum(weighted.data, 0)) * rarity[weighted.indices]
    lengths = np.sqrt(weighted.power(2).sum(axis=1))
    weighted.data /= np.repeat(np.maximum(lengths, 1e-9), np.diff(weighted.indptr))
    return weighted
