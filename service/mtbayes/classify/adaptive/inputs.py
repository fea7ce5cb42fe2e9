"""What every learner is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.experts import Experts, fit_experts
from mtbayes.classify.adaptive.label_free import nuisance_shares
from mtbayes.classify.adaptive.shares import class_shares
from mtbayes.classify.adaptive.subsets import evenly, spans_of
from mtbayes.classify.predictor.predictor import Term
from mtbayes.classify.predictor.transform import Transform, blocks
from mtbayes.classify.predictor.views import Viewed
from mtbayes.classify.training import KnownParameters, TrainingSet

_SCORED_CELLS, _MIN_SCORED_ROWS = 20_000, 100
_LABELS_FOR_CURVES = 200


@dataclass(frozen=True)
class SomeRows:
    """An (N, D) array of which only some rows exist. They keep their positions in the training set."""

    values: Floats  # (n, D)
    places: Ints  # (N,), of each row among the values; n for a row that is not there

    @classmethod
    def of(cls, values: Floats, rows: Ints, n_rows: int) -> Self:
        places = np.full(n_rows, len(rows))
        places[rows] = np.arange(len(rows))
        return cls(values, places)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.places), self.values.shape[1]

    def __getitem__(self, rows: Ints) -> Floats:
        return np.asarray(self.values[self.places[rows]])


@dataclass(frozen=True)
class Inputs:
    """A training set with its transform. Rows are named by their positions in it."""

    training: TrainingSet
    known: KnownParameters
    seed: int
    transform: Transform
    z: Floats | SomeRows  # (N, D), the coordinates that the learners work in
    labeled: Ints  # the labelled rows to fit on
    unlabeled: Ints  # the others that have coordinates
    scored: Ints  # (A,), those of them that get held-out logits, in the order of their tasks
    twins: Ints  # (N,), the same number for equal rows, which are held out together
    unlabeled_copies: Ints  # the unlabelled rows that equal a labelled one

    @property
    def shape(self) -> tuple[int, int, int]:
        """Return T, D and K."""
        return self.training.n_tasks, self.z.shape[1], self.training.n_classes

    @cached_property
    def counts(self) -> Ints:
        """Return the (T, K) numbers of labels."""
        n_tasks, _, n_classes = self.shape
        cells = self.training.tasks[self.labeled] * n_classes + self.training.labels[self.labeled]
        return np.bincount(cells, minlength=n_tasks * n_classes).reshape(n_tasks, n_classes)

    @cached_property
    def shares(self) -> Floats:
        """Return the (T, K) shares that the classes are expected to have among new rows."""
        return class_shares(self.counts)

    @cached_property
    def experts(self) -> Experts:
        return fit_experts(self)

    @cached_property
    def nuisance_shares(self) -> Floats:
        return nuisance_shares(self)

    @cached_property
    def spans(self) -> list[slice]:
        """Return where each task's rows are among the scored ones."""
        return spans_of(self.training.tasks[self.scored], self.training.n_tasks)

    def curved_prior(self, weight: float) -> Floats:
        """Return a curved learner's (T,) prior weights, which grow to `weight` with the labels."""
        return np.full(
            len(self.counts), weight * len(self.labeled) / (len(self.labeled) + _LABELS_FOR_CURVES)
        )

    def rows_of(self, task: int) -> Ints:
        """Return the labelled rows of a task, the scored ones first."""
        others = self._unscored[self.training.tasks[self._unscored] == task]
        return np.concatenate([self.scored[self.spans[task]], others])

    def unlabeled_of(self, task: int) -> Ints:
        return np.asarray(self.unlabeled[self.training.tasks[self.unlabeled] == task])

    def sample(self, n_rows: int) -> Ints:
        """Return the scored rows, and then other labelled ones up to that number."""
        return np.concatenate([self.scored, evenly(self._unscored, max(n_rows - len(self.scored), 0))])

    def project(self, rows: Ints, weights: Floats) -> Floats:
        """Return z[rows] @ weights, with no copy of all those rows."""
        single = weights.astype(np.float32)
        parts = [self.z[rows[block]] @ single for block in blocks(len(rows), self.z.shape[1])]
        return np.concatenate(parts or [self.z[rows] @ single], axis=-2)

    def folds(self, rows: Ints, n_folds: int) -> Ints:
        """Deal rows into folds, evenly by task and class. Twins get the same fold."""
        order = np.lexsort([self.training.labels[rows], self.training.tasks[rows]])
        _, first, group = np.unique(self.twins[rows], return_index=True, return_inverse=True)
        folds: Ints = (np.argsort(order) % n_folds)[first][group]
        return folds

    @cached_property
    def _unscored(self) -> Ints:
        return np.setdiff1d(self.labeled, self.scored, assume_unique=True)


@dataclass(frozen=True)
class Candidates:
    """C classifiers from one learner."""

    names: list[str]  # (C,), as a reply shows them
    held_out: Floats  # (C, K, A), the logits of each scored row from a fit that did not see its label
    prior: Floats  # (T, C), the weight of each in each task before any label; 0 where it is not on offer
    weighted_sum: Callable[[Floats], Sequence[Term | Viewed]]  # from (T, C) weights
    same_in_all_tasks: bool = False  # then all the labels weigh the candidates together

    @classmethod
    def single(cls, name: str, held_out: Floats, prior: Floats, terms: Callable[[], list[Term]]) -> Self:
        """Offer one classifier with (K, A) held-out logits and (T,) prior weights."""
        identity = np.eye(len(held_out))
        return cls(
            [name],
            held_out[None],
            prior[:, None],
            lambda w: [t.mapped(w[..., None] * identity) for t in terms()],
        )


Learner = Callable[[Inputs], Candidates | None]


def rows_to_score(training: TrainingSet, labeled: Ints) -> Ints:
    """Choose all the labelled rows of a small set. A large one keeps most of each task for fitting alone."""
    limit, tasks = _SCORED_CELLS // training.n_classes, training.tasks[labeled]
    by_task = [labeled[tasks == task] for task in range(training.n_tasks)]
    if len(labeled) > limit:
        each = limit // training.n_tasks
        by_task = [evenly(rows, max(min(len(rows) // 2, each), _MIN_SCORED_ROWS)) for rows in by_task]
    return np.concatenate(by_task)
