"""The linear learners' turn on each view.

Their candidates join those of the dense columns in one combiner.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mtbayes.arrays import Floats, Ints, Sparse
from mtbayes.classify.adaptive.bases import ToColumns, regress, row_basis
from mtbayes.classify.adaptive.inputs import Candidates, Inputs, SomeRows
from mtbayes.classify.adaptive.subsets import fairly
from mtbayes.classify.adaptive.views import ViewedRows
from mtbayes.classify.predictor.predictor import Predictor, Term
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.predictor.views import Embedding, Viewed
from mtbayes.classify.training import TrainingSet

# The exact basis costs the cube of its rows. These are the most in all, and in one task.
_SCORED, _UNLABELED = (3000, 1500), (1000, 1000)
_EMBEDDED = 10_000
_HIDDEN_SHARES = (0.05, 0.125)  # of the labels: the least that get coordinates, and the most in one fold
_MAX_OWN_COORDINATES = 64


@dataclass(frozen=True)
class Basis:
    """Dense coordinates for a view."""

    name: str
    inputs: Inputs
    term: Callable[[Floats], Viewed]  # from (T, d, K) weights on the coordinates

    def on_view(self, offer: Candidates, n_dense: int) -> Candidates:
        """Turn linear candidates on the coordinates into candidates on the view, with the view's name."""

        def weighted_sum(w: Floats) -> list[Term | Viewed]:
            linear = Predictor.of(self.inputs.transform, offer.weighted_sum(w)).linear
            return [self.term(linear.weights), Linear.constant(linear.intercepts, n_dense)]

        return replace(offer, names=[self.name] * len(offer.names), weighted_sum=weighted_sum)


def rows_in_exact_basis(training: TrainingSet, labeled: Ints) -> Ints:
    """Choose the labelled rows that the exact basis spans."""
    return fairly(labeled, training.tasks, *_SCORED)


def bases_of(
    inputs: Inputs, sparse_views: Sequence[ViewedRows], embedded: Sequence[Embedding]
) -> Iterator[Basis]:
    for viewed in sparse_views:
        yield from _sparse_bases(inputs, viewed)
    for view in embedded:
        labeled = inputs.sample(_EMBEDDED)
        unlabeled = fairly(inputs.unlabeled, inputs.training.tasks, _EMBEDDED, _EMBEDDED)
        z = view.matrix(inputs.training.rows[np.concatenate([labeled, unlabeled])])
        yield Basis(view.name, _with_coordinates(inputs, z, labeled, unlabeled), partial(Viewed, view))


def _sparse_bases(inputs: Inputs, viewed: ViewedRows) -> Iterator[Basis]:
    """Yield the exact basis of the scored rows and, if that leaves labels out, one learnt from all."""

    def basis(labeled: Ints, z: Floats, to_columns: ToColumns) -> Basis:
        with_z = _with_coordinates(inputs, z, labeled, unlabeled)
        return Basis(viewed.view.name, with_z, lambda weights: viewed.term(map(to_columns, weights)))

    unlabeled = fairly(inputs.unlabeled, inputs.training.tasks, *_UNLABELED)
    yield basis(inputs.scored, *row_basis(viewed.matrix[np.concatenate([inputs.scored, unlabeled])]))
    if len(inputs.labeled) > len(inputs.scored):
        labeled = inputs.sample(int(_HIDDEN_SHARES[0] * len(inputs.labeled)))
        yield basis(labeled, *_regression_basis(inputs, viewed.matrix, labeled, unlabeled))


def _regression_basis(
    inputs: Inputs, matrix: Sparse, labeled: Ints, unlabeled: Ints
) -> tuple[Floats, ToColumns]:
    """Take as coordinates the scores of a regression on all the labels, and of one on each large task's.

    A labelled row's coordinates come from regressions that did not see it.
    """
    training, n_labels = inputs.training, len(inputs.labeled)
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
    return z, partial(np.matmul, basis)


def _with_coordinates(inputs: Inputs, z: Floats, labeled: Ints, unlabeled: Ints) -> Inputs:
    rows = SomeRows.of(z, np.concatenate([labeled, unlabeled]), len(inputs.twins))
    return replace(
        inputs, transform=Transform.identity(z.shape[1]), z=rows, labeled=labeled, unlabeled=unlabeled
    )
