"""How much a classifier owes to each of the caller's columns, by permutation (Breiman, 2001).

A sample of the labelled rows is kept with the model. The method is fitted to it again in folds. A column's
importance is the rise in the log loss of the held-out rows when they get that column from other rows of
their task. That works for any learner, and gives no credit for what a model has only learnt by heart.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.subsets import fairly
from mtbayes.classify.classifier import softmax
from mtbayes.classify.fit import Fit
from mtbayes.classify.predictor.forest import Forest
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.terms import Kernel
from mtbayes.classify.predictor.views import RareLevels, SparseColumns
from mtbayes.classify.training import TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.features import Features
from mtbayes.progress import checkpoint

_KEPT_ROWS, _KEPT_BYTES = 3000, 4 << 20
_FOLDS, _MAX_COLUMNS = 3, 64
_SHUFFLED_ROWS, _MAX_SHUFFLES = 3000, 20  # for each column
_LEAST_PROBABILITY = 1e-3  # or one confident mistake would decide


@dataclass(frozen=True)
class Source:
    """One of the caller's columns, by its places in the three parts of `Features`."""

    dense: Sequence[int] = ()
    sparse: int | None = None
    text: int | None = None


@dataclass(frozen=True)
class Importance:
    source: Source
    rise: float  # in nats a row
    standard_error: float


def rows_to_keep(training: TrainingSet, fit: Fit) -> TrainingSet | None:
    """Choose among the rows that the fit scored, which leave out copies. Some tasks may get none."""
    if fit.held_out is None or not len(fit.held_out.rows):
        return None
    size = training.features.nbytes + sum(sum(map(len, column)) for column in training.texts)
    size += 0 if training.sparse is None else 8 * training.sparse.nnz
    n_rows = min(_KEPT_ROWS, _KEPT_BYTES * len(training.labels) // (size + 1))
    return training.take(fairly(fit.held_out.rows, training.tasks, n_rows, n_rows))


def importances(
    kept: TrainingSet, fit: Callable[[TrainingSet], Predictor], dense_sources: Ints
) -> list[list[Importance]]:
    """Return each task's columns, the most important first. (D,) numbers group the dense ones by source."""
    if np.sort(np.bincount(kept.labels, minlength=2))[-2] < _FOLDS:
        raise UnsuitableData(f"model_id: importance needs {_FOLDS} labels or more of each of two classes.")
    present, tasks, sizes = np.unique(kept.tasks, return_inverse=True, return_counts=True)
    training, rng = replace(kept, tasks=tasks, n_tasks=len(present)), np.random.default_rng(0)
    folds = np.where(sizes[tasks] > 1, np.argsort(np.lexsort([kept.labels, tasks])) % _FOLDS, -1)

    rises: dict[Source, Floats] = defaultdict(lambda: np.zeros(len(tasks)))
    for fold in range(_FOLDS):
        predictor = fit(training.take(np.flatnonzero(folds != fold)))
        sources = _sources(predictor, training, dense_sources)
        for task in np.unique(tasks[folds == fold]).tolist():
            theirs = np.flatnonzero(tasks == task)
            hidden = theirs[folds[theirs] == fold]
            n_shuffles = int(np.clip(_SHUFFLED_ROWS // (len(present) * len(theirs)), 1, _MAX_SHUFFLES))
            others = np.searchsorted(theirs, hidden) + rng.integers(1, len(theirs), (n_shuffles, len(hidden)))
            donors = training.rows[theirs[others.ravel() % len(theirs)]]
            found = _rises(predictor, task, training.take(np.tile(hidden, n_shuffles)), donors, sources)
            for source, of_rows in zip(sources, found, strict=True):
                rises[source][hidden] = of_rows.reshape(n_shuffles, -1).mean(axis=0)

    by_task: list[list[Importance]] = [[] for _ in range(kept.n_tasks)]
    for task in present[sizes > 1].tolist():
        theirs = np.flatnonzero(kept.tasks == task)
        measured = (
            Importance(
                source, float(rise[theirs].mean()), float(rise[theirs].std(ddof=1) / len(theirs) ** 0.5)
            )
            for source, rise in rises.items()
        )
        by_task[task] = sorted(measured, key=lambda one: -one.rise)
    return by_task


def _rises(
    predictor: Predictor, task: int, hidden: TrainingSet, donors: Features, sources: list[Source]
) -> list[Floats]:
    """Return for each source how much each row's loss rises when that column is its donor's."""

    def losses(logits: Floats) -> Floats:
        return np.asarray(
            -np.log(softmax(logits.copy())[range(len(logits)), hidden.labels] + _LEAST_PROBABILITY)
        )

    # Texts are slow to read, and a dense column leaves their part of the logits as it is.
    of_dense = replace(predictor, viewed=tuple(t for t in predictor.viewed if isinstance(t.view, RareLevels)))
    logits = predictor.logits(hidden.rows, task)
    rest, before = logits - of_dense.logits(hidden.rows, task), losses(logits)
    rises: list[Floats] = []
    for source in sources:
        checkpoint()
        rows = _swapped(hidden.rows, donors, source)
        after = rest + of_dense.logits(rows, task) if source.dense else predictor.logits(rows, task)
        rises.append(losses(after) - before)
    return rises


def _swapped(rows: Features, donors: Features, source: Source) -> Features:
    if source.text is not None:
        texts = (donors.texts[at] if at == source.text else own for at, own in enumerate(rows.texts))
        return replace(rows, texts=tuple(texts))
    if source.sparse is not None:
        assert rows.sparse is not None
        change = donors.sparse - rows.sparse
        change.data[change.indices != source.sparse] = 0
        return replace(rows, sparse=rows.sparse + change)
    dense = rows.dense.copy()
    dense[:, source.dense] = donors.dense[:, source.dense]
    return replace(rows, dense=dense)


def _sources(predictor: Predictor, training: TrainingSet, dense_sources: Ints) -> list[Source]:
    """List every text, and the other columns that the predictor leans on most, if there are too many."""
    transform, n_dense = predictor.transform, int(dense_sources.max(initial=-1)) + 1
    of_coordinates = dense_sources[np.append(np.arange(len(transform.fill)), transform.level_columns)]
    uses = [(of_coordinates, np.sum(predictor.linear.weights**2, axis=(0, 2)) * (transform.gain > 0))]
    for term in predictor.curved:
        if isinstance(term, Kernel):
            uses.append((of_coordinates, term.landmarks.relevance.sum(axis=1)))
        elif isinstance(term, Forest):
            uses.append((dense_sources[term.columns], np.diff(term.first_bins)))
    for each in predictor.viewed:
        if isinstance(each.view, RareLevels):
            uses.append((dense_sources[each.view.columns], each.view.n_levels))
        elif isinstance(each.view, SparseColumns):
            cells, use = each.view.matrix(training.rows), np.sum(each.weights**2, axis=(0, 2))
            uses.append(
                (n_dense + each.view.columns, use * np.bincount(cells.indices, cells.data**2, len(use)))
            )
    numbers, places = np.unique(np.concatenate([at for at, _ in uses]), return_inverse=True)
    shares = np.bincount(places, np.concatenate([use / (use.sum() + 1e-30) for _, use in uses]))
    return [
        *(
            Source(dense=tuple(np.flatnonzero(dense_sources == at).tolist()))
            if at < n_dense
            else Source(sparse=at - n_dense)
            for at in numbers[np.argsort(-shares, kind="stable")[:_MAX_COLUMNS]].tolist()
        ),
        *(Source(text=at) for at in range(len(training.texts))),
    ]
