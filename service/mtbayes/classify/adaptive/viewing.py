"""The linear learners' turn on each view.

Their candidates join those of the dense columns in one combiner.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mtbayes.arrays import Floats, Ints, Sparse
from mtbayes.classify.adaptive.bases import ToColumns, regress, row_basis
from mtbayes.classify.adaptive.inputs import Candidates, Inputs, SomeRows
from mtbayes.classify.adaptive.subsets import fairly
from mtbayes.classify.predictor.predictor import Predictor, Term
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.predictor.views import Embedding, View, Viewed
from mtbayes.classify.training import TrainingSet

# The exact basis costs the cube of its rows. These are the most in all, and in one task.
_SCORED, _UNLABELED = (3000, 1500), (1000, 1000)
_EMBEDDED = (10_000, 10_000)
_HIDDEN_SHARES = (0.05, 0.125)  # of the labels: the least that get coordinates, and the most in one fold
_MAX_OWN_COORDINATES = 64

Basis = tuple[Inputs, ToColumns]


def rows_in_exact_basis(training: TrainingSet, labeled: Ints) -> Ints:
    """Choose the labelled rows that the exact basis spans."""
    return fairly(labeled, training.tasks, *_SCORED)


def bases_of(
    inputs: Inputs, sparse_views: Sequence[tuple[View, Sparse]], embedded: Sequence[Embedding]
) -> Iterator[tuple[View, Basis]]:
    for view, matrix in sparse_views:
        yield from ((view, basis) for basis in _sparse_bases(inputs, matrix))
    yield from ((view, _embedding_basis(inputs, view)) for view in embedded)


def _sparse_bases(inputs: Inputs, matrix: Sparse) -> Iterator[Basis]:
    """Yield the exact basis of the scored rows and, if that leaves labels out, one learnt from all."""
    unlabeled = fairly(inputs.unlabeled, inputs.training.tasks, *_UNLABELED)
    z, to_columns = row_basis(matrix[np.concatenate([inputs.scored, unlabeled])])
    yield _with_coordinates(inputs, z, inputs.scored, unlabeled), to_columns
    if len(inputs.labeled) > len(inputs.scored):
        yield _regression_basis(inputs, matrix, unlabeled)


def _embedding_basis(inputs: Inputs, view: Embedding) -> Basis:
    labeled = inputs.sample(_EMBEDDED[0])
    unlabeled = fairly(inputs.unlabeled, inputs.training.tasks, *_EMBEDDED)
    z = view.matrix(inputs.training.rows[np.concatenate([labeled, unlabeled])])
    return _with_coordinates(inputs, z, labeled, unlabeled), lambda weights: weights


def _regression_basis(inputs: Inputs, matrix: Sparse, unlabeled: Ints) -> Basis:
    """Take as coordinates the scores of a regression on all the labels, and of one on each large task's.

    A labelled row's coordinates come from regressions that did not see it.
    """
    training, n_labels = inputs.training, len(inputs.labeled)
    labeled = inputs.sample(int(_HIDDEN_SHARES[0] * n_labels))
    n_folds = int(np.ceil(len(labeled) / (_HIDDEN_SHARES[1] * n_labels)))
    folds = np.full(len(training.labels), -2)  # -1 for a labelled row that every fold sees
    folds[inputs.labeled], folds[labeled] = -1, inputs.folds(labeled, n_folds)
    folds[np.setdiff1d(np.flatnonzero(np.isin(inputs.twins, inputs.twins[labeled])), labeled)] = -2

    unscored = inputs.counts.sum(axis=1) - np.bincount(
        training.tasks[inputs.scored], minlength=training.n_tasks
    )
    targets = np.eye(training.n_classes, dtype=np.float32)[:, int(training.n_classes == 2) :][training.labels]
    largest = np.argsort(-unscored, kind="stable")[
        : min(np.count_nonzero(unscored), _MAX_OWN_COORDINATES // targets.shape[1])
    ]
    groups: list[Ints | None] = [None]
    if np.count_nonzero(inputs.counts.any(axis=1)) > 1:
        groups += [np.flatnonzero(training.tasks == task) for task in largest]

    of_labeled, parts, means = matrix[labeled], [], []
    for rows in groups:
        theirs: tuple[Sparse, ...] = (matrix, targets, training.tasks, folds)
        x, y, tasks, their_folds = theirs if rows is None else (each[rows] for each in theirs)
        parts.append(np.empty((len(labeled), y.shape[1]), np.float32))
        means.append(np.zeros((matrix.shape[1], y.shape[1]), np.float32))
        for fold in range(n_folds):
            weights = regress(x, y, tasks, (their_folds != fold) & (their_folds > -2), their_folds == fold)
            parts[-1][folds[labeled] == fold] = of_labeled[folds[labeled] == fold] @ weights
            means[-1] += weights / n_folds
    basis = np.hstack(means)
    z = np.vstack([np.hstack(parts), matrix[unlabeled] @ basis])
    return _with_coordinates(inputs, z, labeled, unlabeled), partial(np.matmul, basis)


def _with_coordinates(inputs: Inputs, z: Floats, labeled: Ints, unlabeled: Ints) -> Inputs:
    rows = SomeRows.of(z, np.concatenate([labeled, unlabeled]), len(inputs.twins))
    return replace(
        inputs, transform=Transform.identity(z.shape[1]), z=rows, labeled=labeled, unlabeled=unlabeled
    )


def on_view(offer: Candidates, view: View, basis: Basis, n_dense: int) -> Candidates:
    """Turn linear candidates on a basis into candidates on its view, which also gives them its name."""
    inputs, to_columns = basis

    def weighted_sum(w: Floats) -> list[Term | Viewed]:
        linear = Predictor.of(inputs.transform, offer.weighted_sum(w)).linear
        weights = np.array([to_columns(of_task) for of_task in linear.weights], np.float32)
        return [Viewed(view, weights), Linear.constant(linear.intercepts, n_dense)]

    return replace(offer, names=[view.name] * len(offer.names), weighted_sum=weighted_sum)
