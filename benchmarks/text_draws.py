"""Simulated sparse rows and texts: words of Zipf's law, each of which leans towards a class."""

import numpy as np
from scipy.sparse import csr_array

from mtbayes.classify.training import TrainingSet
from mtbayes.features import Features


def draw_counts(n_rows, width=2000, length=30, n_classes=2, lean=0.5, seed=0):
    """Return (N, width) counts and their labels."""
    rng = np.random.default_rng(seed)
    chances = np.exp(lean * rng.normal(size=(n_classes, width))) / (20 + np.arange(width))
    labels, columns = rng.integers(n_classes, size=n_rows), np.empty((n_rows, length), np.int32)
    for label, of_class in enumerate(chances):
        mine = labels == label
        columns[mine] = rng.choice(width, (mine.sum(), length), p=of_class / of_class.sum())
    ends = np.arange(n_rows + 1, dtype=np.int32) * length
    counts = csr_array((np.ones(columns.size, np.float32), columns.ravel(), ends), shape=(n_rows, width))
    counts.sum_duplicates()
    return counts, labels


def as_texts(counts):
    """Spell each column as a word of its own, and each row as a text."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (counts.shape[1], 6))
    words = np.array(list(map("".join, letters)), object)
    rows = np.split(np.arange(counts.nnz), counts.indptr[1:-1])
    texts = (rng.permutation(words[counts.indices[row]].repeat(counts.data[row].astype(int))) for row in rows)
    return np.array(list(map(" ".join, texts)), object)


def only(sparse=None, text=None):
    """Return rows with no dense column."""
    n_rows = len(text) if sparse is None else sparse.shape[0]
    return Features(np.empty((n_rows, 0)), sparse, () if text is None else (text,))


def training_set(rows, labels, tasks=None, n_levels=()):
    tasks = np.zeros(len(labels), int) if tasks is None else tasks
    n_classes = max(labels.max() + 1, 2)
    return TrainingSet(
        rows.dense, labels, tasks, n_classes, tasks.max() + 1, n_levels, rows.sparse, rows.texts
    )
