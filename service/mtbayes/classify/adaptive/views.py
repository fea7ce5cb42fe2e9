"""Learning the views of a training set's text, sparse columns and rare categories."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats, Sparse
from mtbayes.classify.adaptive.bases import row_basis
from mtbayes.classify.adaptive.representation import held_out_loss
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.predictor.views import Embedding, Ngrams, RareLevels, SparseColumns, View, Viewed
from mtbayes.classify.training import UNLABELED, TrainingSet
from mtbayes.errors import TooLarge
from mtbayes.progress import checkpoint
from mtbayes.text import embedder
from mtbayes.text.ngrams import commonest_ngrams
from mtbayes.text.words import (
    MAX_TERMS,
    Vocabulary,
    inverse_frequency,
    tokens,
    with_pairs,
)

_MAX_CHARACTERS = 100_000_000  # in all the texts of a fit
_MAX_WEIGHTS = 50_000_000  # for the n-grams of all the tasks and classes
_TEXTS_FOR_VOCABULARY = 50_000
_CELLS_AT_ONCE = 1 << 22  # as bincount copies its arguments at 8 bytes a cell
_PILOT_ROWS, _ROOTS_LEAD = 400, 0.02  # the lead is a share of the labels' variance


@dataclass(frozen=True)
class ViewedRows:
    """A view, and the training rows as the learners get them."""

    view: View
    matrix: Sparse  # (N, V); its rows have a mean squared length of about 1
    expansion: Sparse | None = None  # (V, V), from weights on the matrix to those on the view

    def term(self, weights: Iterable[Floats]) -> Viewed:
        """Make a term of each task's (V, K) weights on the matrix."""
        folded = [each if self.expansion is None else self.expansion @ each for each in weights]
        return Viewed(self.view, np.array(folded, np.float32))


def learn_sparse_views(training: TrainingSet, transform: Transform) -> list[ViewedRows]:
    """Return the views in which some cell is filled."""
    if (size := sum(sum(map(len, column)) for column in training.texts)) > _MAX_CHARACTERS:
        raise TooLarge(f"The texts have {size:,} characters; the limit of a fit is {_MAX_CHARACTERS:,}.")
    views = [
        _ngrams(training, column) for column, texts in enumerate(training.texts) if any(map(str.strip, texts))
    ]
    if training.sparse is not None and training.sparse.nnz:
        views.append(_sparse_columns(training))
    if (levels := _rare_levels(training, transform)) is not None:
        views.append(ViewedRows(levels, levels.matrix(training.rows)))
    return [each for each in views if each.matrix.data.any()]


def embeddings(training: TrainingSet) -> list[Embedding]:
    """Return a view of each text column, if this process has an embedder."""
    if not training.texts or (loaded := embedder.current()) is None:
        return []
    return [Embedding(column, loaded.name, loaded.digest) for column in range(len(training.texts))]


def _ngrams(training: TrainingSet, column: int) -> ViewedRows:
    """Weigh the terms by their inverse document frequency. The words count for as much as the characters."""
    from scipy.sparse import csr_array, diags_array, vstack  # slow to load

    words, characters = _vocabularies(training, column)
    expansion, n_words = _expansion(words, characters), len(words.terms)
    width = expansion.shape[0]
    view = Ngrams(column, words, characters, np.ones(width, np.float32))
    matrix = view.matrix(training.rows) @ expansion
    n_rows, squares = _column_sums(matrix)
    gain = np.append(inverse_frequency(n_rows[:-1], matrix.shape[0]), 1).astype(np.float32)
    for part in (slice(n_words), slice(n_words, -1)):
        gain[part] /= np.sqrt(2 * squares[part] @ gain[part] ** 2 / matrix.shape[0]) + 1e-9
    matrix.data *= gain[matrix.indices]
    # A missing text counts as the mean one, for as long as the training rows hold few to learn from.
    mean = matrix.mean(axis=0) / (1 + squares[-1])
    as_mean = vstack(
        [csr_array((width - 1, width), dtype=np.float32), csr_array(mean[None], dtype=np.float32)]
    )
    return ViewedRows(
        replace(view, gain=gain), matrix, diags_array(1 / gain) @ expansion @ diags_array(gain) + as_mean
    )


def _vocabularies(training: TrainingSet, column: int) -> tuple[Vocabulary, Vocabulary]:
    """Return the commonest tokens and pairs, and the commonest runs of characters."""
    texts = training.texts[column][
        evenly(np.flatnonzero(training.texts[column] != ""), _TEXTS_FOR_VOCABULARY)
    ]
    terms = Counter(chain.from_iterable(with_pairs(tokens(text)) for text in texts))
    checkpoint()
    single = Counter({term: frequency for term, frequency in terms.items() if " " not in term})
    if len(single) > MAX_TERMS:  # which bounds the memory
        single = Counter(dict(single.most_common(MAX_TERMS)))
    room = min(MAX_TERMS, _MAX_WEIGHTS // (2 * len(training.texts) * training.n_tasks * training.n_classes))
    return Vocabulary.commonest(terms, room), Vocabulary(commonest_ngrams(single, room))


def _expansion(words: Vocabulary, characters: Vocabulary) -> Sparse:
    """Return the square matrix that keeps every column of `Ngrams`, and adds to each token its characters."""
    from scipy.sparse import csr_array  # slow to load

    first = len(words.terms)
    diagonal = np.arange(first + len(characters.terms) + 1)
    single = np.flatnonzero([" " not in term for term in words.terms])
    found = characters.ngram_index.find([words.terms[at] for at in single.tolist()])
    cells = np.hstack(
        [(diagonal, diagonal), *((single[owners], first + ngrams) for owners, ngrams in found)],
        dtype=np.int32,
    )
    return csr_array((np.ones(cells.shape[1], np.float32), tuple(cells)))


def _sparse_columns(training: TrainingSet) -> ViewedRows:
    """Scale each column by its cells and its rarity, and let a sample choose whether to take roots."""
    assert training.sparse is not None
    n_total, columns = len(training.labels), np.unique(training.sparse.indices)
    width = len(columns)
    if (size := training.n_tasks * training.n_classes * width) > limits.CELLS:
        raise TooLarge(
            f"The model would have {size:,} weights, one for each task, class and sparse column; "
            f"the limit is {limits.CELLS:,}."
        )
    n_rows, squares = _column_sums(
        SparseColumns(columns, np.ones(width, np.float32), roots=False).matrix(training.rows)
    )
    per_unit = np.sqrt(np.divide(n_rows, squares, out=np.zeros(len(squares)), where=squares > 1e-60))
    rarity = inverse_frequency(n_rows, n_total)
    plain = SparseColumns(
        columns,
        (per_unit * rarity * np.sqrt(n_total / (n_rows @ rarity**2 + 1))).astype(np.float32),
        roots=False,
    )
    roots = SparseColumns(columns, (np.sqrt(per_unit) * rarity).astype(np.float32), roots=True)

    rows = evenly(np.flatnonzero(training.labels != UNLABELED), _PILOT_ROWS)
    view = roots
    if len(rows) > 1:
        sample = training.take(rows)
        losses = [held_out_loss(row_basis(one.matrix(sample.rows))[0], sample) for one in (plain, roots)]
        view = plain if losses[0] + _ROOTS_LEAD < losses[1] else roots
    return ViewedRows(view, view.matrix(training.rows))


def _rare_levels(training: TrainingSet, transform: Transform) -> RareLevels | None:
    """Take the categories of which some level that occurs has no dense column."""
    columns = len(transform.fill) + np.arange(len(training.n_levels))
    dense = np.bincount(transform.level_columns, minlength=training.features.shape[1])
    left_out = [
        n > dense[at] and len(np.unique(cells[~np.isnan(cells)])) > dense[at]
        for at, n, cells in zip(
            columns, training.n_levels, training.features.T[len(transform.fill) :], strict=True
        )
    ]
    return RareLevels(columns[left_out], np.array(training.n_levels)[left_out]) if any(left_out) else None


def _column_sums(matrix: Sparse) -> tuple[Floats, Floats]:
    """Return each column's number of filled cells, and their sum of squares."""
    sums = np.zeros((2, matrix.shape[1]))
    for start in range(0, matrix.nnz, _CELLS_AT_ONCE):
        columns, cells = (part[start : start + _CELLS_AT_ONCE] for part in (matrix.indices, matrix.data))
        sums += [
            np.bincount(columns, w, matrix.shape[1]) for w in (cells != 0, np.square(cells, dtype=float))
        ]
    return sums[0], sums[1]
