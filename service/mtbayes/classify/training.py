"""What a fit is given."""

from dataclasses import dataclass, replace
from typing import Self

from mtbayes.arrays import Bools, Floats, Ints, Sparse, Texts
from mtbayes.features import Features

UNLABELED = -1


@dataclass(frozen=True)
class TrainingSet:
    """The rows of every task, in any order. The arrays are shared: never write to them."""

    features: Floats  # (N, D), float32 or float64; NaN is a missing cell, which `paper` does not take
    labels: Ints  # (N,), a class index or UNLABELED
    tasks: Ints  # (N,), a task index; every task has a row
    n_classes: int
    n_tasks: int
    n_levels: tuple[int, ...] = ()  # of each of the last columns, which hold the codes of categories
    sparse: Sparse | None = None  # (N, V), more columns
    texts: tuple[Texts, ...] = ()  # (N,) for each column of free text

    @property
    def rows(self) -> Features:
        return Features(self.features, self.sparse, self.texts)

    def take(self, rows: Ints) -> Self:
        """Return the training set of some rows, among which every task must have one."""
        taken = self.rows[rows]
        return replace(
            self,
            features=taken.dense,
            labels=self.labels[rows],
            tasks=self.tasks[rows],
            sparse=taken.sparse,
            texts=taken.texts,
        )


@dataclass(frozen=True)
class KnownParameters:
    """What the caller knows of the paper's model. The rest is estimated."""

    sigma: Floats | None = None  # (T,), NaN where unknown; implies class means that are 2 apart
    correlation: Floats | None = None  # (T, T), positive semidefinite
    label_noise: Floats | None = None  # (T,), the chance that a label is wrong; NaN where unknown
    positive_share: Floats | None = None  # (T,), of the second of two classes; NaN where unknown
    # Whether 0 is the midpoint of the class means, in every task or in each. By default a sigma implies it.
    center_known: bool | Bools | None = None
