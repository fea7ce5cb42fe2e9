"""A specification: the parameters of the model, as callers write them."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from mtbayes import limits
from mtbayes.arrays import Bools, Floats
from mtbayes.errors import InvalidInput, quoted
from mtbayes.schemas.base import Name, Request, Whole, examples
from mtbayes.tables.roles import NameIndex
from mtbayes.theory.correlation import EIGENVALUE_TOLERANCE, undo_rounding, uniform_correlation
from mtbayes.theory.problem import MAX_ALPHA, MAX_CLASSES, MAX_SNR, MIN_SHARE, Problem, useless_noise

_ASYMMETRY_TOLERANCE = 1e-6

Sigma = Annotated[float, Field(ge=MAX_SNR**-0.5, le=limits.MAGNITUDE)]
Share = Annotated[float, Field(ge=MIN_SHARE, le=1 - MIN_SHARE)]
LabelNoise = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=int(MAX_ALPHA / 2)), Whole]
Projected = Annotated[
    bool,
    Field(description="The correlations were invalid by rounding, so a valid matrix beside them was used."),
]
_MatrixRow = Annotated[list[float], Field(max_length=limits.TASKS, fail_fast=True)]

EXAMPLE = {
    "tasks": [
        {"name": "new", "snr": 4, "alpha": 0.1, "eta": 0},
        {"name": "old", "sigma": 0.5, "alpha": 0.2, "eta": 1},
    ],
    "correlation": 0.7,
}


DEFAULT_TASK_NAMES = [f"task_{position + 1}" for position in range(limits.TASKS)]


def task_index(tasks: Sequence[str], name: str | None, field: str = "task", advice: str = "") -> int:
    """With one task, the name may be left out. `advice` ends the refusal of an unknown one."""
    if name is None and len(tasks) <= 1:
        return 0
    position = None if name is None else NameIndex(tasks).find(name)
    if position is None:
        known = f"The tasks are {quoted(*tasks) or 'none: leave it out'}."
        problem = f"needed. {known}" if name is None else f"unknown task {quoted(name)}. {known}{advice}"
        raise InvalidInput(f"{field}: {problem}")
    return position


def check_label_noise(label_noise: float, n_classes: int, field: str) -> None:
    if label_noise >= useless_noise(n_classes):
        raise InvalidInput(
            f"{field}: must be below {useless_noise(n_classes):.4g}, at which a label says nothing about "
            f"which of {n_classes} classes a row is in."
        )


def check_classes(positive_share: float | None, label_noise: float | None, n_classes: int, task: int) -> None:
    """Refuse a task's share or label noise that makes no sense with this many classes."""
    if n_classes > 2 and positive_share not in (None, 0.5):
        raise InvalidInput(
            f"tasks[{task}].positive_share: it is for two classes. More than two must be of equal size."
        )
    check_label_noise(label_noise or 0, n_classes, f"tasks[{task}].label_noise")


class NamedTask(Request):
    name: Name | None = None
    """`task_1`, `task_2`... by default."""


def name_tasks(tasks: Sequence[NamedTask]) -> None:
    """Fill in the default names, and refuse a name used twice."""
    names: set[str] = set()
    for task, default in zip(tasks, DEFAULT_TASK_NAMES, strict=False):
        # Straight into __dict__: Pydantic's __setattr__ would double the cost of validating a batch.
        name = task.__dict__["name"] = task.name or default
        if name in names:
            raise ValueError(f"tasks[{len(names)}].name: two tasks are named {quoted(name)}")
        names.add(name)


class Correlated(Request):
    correlation: Annotated[float, Field(ge=-1, le=1)] | None = None
    """The correlation between the class means of every pair of tasks."""
    correlation_matrix: Annotated[list[_MatrixRow], Field(max_length=limits.TASKS, fail_fast=True)] | None = (
        None
    )
    """In place of `correlation`: symmetric, positive semidefinite, in the order of the tasks."""

    def check_correlation(self, n_tasks: int) -> None:
        """The checks that need no linear algebra. `correlation_matrices` does the others."""
        if self.correlation_matrix is not None:
            if self.correlation is not None:
                raise InvalidInput("give correlation or correlation_matrix, not both")
            if {len(self.correlation_matrix), *map(len, self.correlation_matrix)} != {n_tasks}:
                raise InvalidInput(f"correlation_matrix: must be {n_tasks} x {n_tasks}, a row for each task")


class TaskSpecification(NamedTask):
    snr: Annotated[float, Field(gt=0, le=MAX_SNR)] | None = None
    """1 / sigma². Give this or `sigma`."""
    sigma: Sigma | None = None
    """The noise in each dimension, for class means that are 2 apart."""
    alpha: Annotated[float, Field(ge=0, le=MAX_ALPHA)] | None = None
    """Rows per dimension. Give this with `eta`, or the two counts."""
    eta: Annotated[float, Field(ge=0, le=1)] | None = None
    """The labelled share of the rows."""
    labeled: Count | None = None
    """The number of labelled rows. Counts need `dimension`."""
    unlabeled: Count | None = None
    """The number of unlabelled rows."""
    positive_share: Share = 0.5
    """The share of the rows that are in the positive one of two classes."""
    label_noise: LabelNoise = 0.0
    """The chance that a label is wrong. It is then any of the other classes alike."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.snr is None) == (self.sigma is None):
            raise ValueError("give exactly one of snr and sigma")
        if self.labeled is None and self.unlabeled is None:
            if self.alpha is None or self.eta is None:
                raise ValueError("give alpha with eta, or the counts labeled and unlabeled")
        elif self.alpha is not None or self.eta is not None:
            raise ValueError("give alpha with eta, or the counts labeled and unlabeled, not both")
        else:
            self.labeled, self.unlabeled = self.labeled or 0, self.unlabeled or 0
        return self

    def parameters(self, dimension: int | None) -> tuple[float, ...]:
        """Return snr, alpha, eta, positive_share and label_noise, whichever form they were given in."""
        snr = self.sigma**-2 if self.sigma else self.snr or 0
        if self.labeled is None or self.unlabeled is None or dimension is None:
            return snr, self.alpha or 0, self.eta or 0, self.positive_share, self.label_noise
        n_rows = self.labeled + self.unlabeled
        return snr, n_rows / dimension, self.labeled / max(n_rows, 1), self.positive_share, self.label_noise


class Specification(Correlated):
    """Related tasks, each a mixture of Gaussians with one for each class."""

    model_config = examples(EXAMPLE)

    tasks: Annotated[list[TaskSpecification], Field(min_length=1, max_length=limits.TASKS, fail_fast=True)]
    dimension: Annotated[int, Field(ge=1, le=10**12), Whole] | None = None
    """The number of features."""
    n_classes: Annotated[int, Field(ge=2, le=MAX_CLASSES), Whole] = 2
    """More than two are of equal size, and each pair is as far apart as two would be."""
    center_known: bool = False
    """Whether the midpoint of the class means is known. It helps with uneven classes, and rarely is."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        name_tasks(tasks := self.tasks)
        self.check_correlation(len(tasks))
        if len(tasks) > 1 and self.correlation_matrix is None and self.correlation is None:
            raise ValueError("two or more tasks need correlation or correlation_matrix")
        n_classes = self.n_classes
        for position, task in enumerate(tasks):
            if task.alpha is None and self.dimension is None:
                raise ValueError("dimension: needed when a task gives the counts labeled and unlabeled")
            if task.label_noise or n_classes > 2:
                check_classes(task.positive_share, task.label_noise, n_classes, position)
        return self

    @property
    def extended(self) -> bool:
        """Whether it goes beyond the paper's two even classes with right labels."""
        return self.n_classes > 2 or any(
            task.label_noise or task.positive_share != 0.5 for task in self.tasks
        )

    @property
    def names(self) -> list[str]:
        return [str(task.name) for task in self.tasks]

    def to_problem(self, path: str = "specification.") -> tuple[Problem, bool]:
        """A batch of one, and whether its correlations were projected."""
        problem, projected = to_problem([self], [path])
        return problem, bool(projected[0])


def to_problem(specifications: Sequence[Specification], paths: Sequence[str]) -> tuple[Problem, Bools]:
    """Specifications with the same number of tasks as one batch, and whose correlations were projected."""
    flat = [value for one in specifications for task in one.tasks for value in task.parameters(one.dimension)]
    snr, alpha, eta, share, noise = (
        np.array(flat, float).reshape(len(specifications), -1, 5).transpose(2, 0, 1)
    )
    correlation, projected = correlation_matrices(specifications, snr.shape[1], paths)
    n_classes = np.array([one.n_classes for one in specifications])[:, None]
    center_known = np.array([one.center_known for one in specifications])[:, None]
    return Problem(snr, alpha, eta, correlation, share, noise, n_classes, center_known), projected


def correlation_matrices(
    given: Sequence[Correlated], n_tasks: int, paths: Sequence[str]
) -> tuple[Floats, Bools]:
    """(B, T, T) valid matrices, and which of them missed by rounding and were projected."""
    matrices = uniform_correlation(np.array([one.correlation or 0.0 for one in given]), n_tasks)
    projected = np.zeros(len(given), bool)

    def refuse(at: int, reason: object) -> InvalidInput:
        field = "correlation" if given[at].correlation_matrix is None else "correlation_matrix"
        return InvalidInput(f"{paths[at]}{field}: {reason}.")

    if spelt_out := [at for at, one in enumerate(given) if one.correlation_matrix is not None]:
        rows = chain.from_iterable(given[at].correlation_matrix or () for at in spelt_out)
        matrices[spelt_out] = np.fromiter(chain.from_iterable(rows), float).reshape(-1, n_tasks, n_tasks)
        for wrong, reason in (
            (abs(matrices) > 1 + _ASYMMETRY_TOLERANCE, "must lie between -1 and 1"),
            (np.eye(n_tasks) * abs(matrices - 1) > _ASYMMETRY_TOLERANCE, "must be 1, on the diagonal"),
            (abs(matrices - matrices.mT) > _ASYMMETRY_TOLERANCE, "must equal its mirror image"),
        ):
            if wrong.any():
                at, row, column = np.argwhere(wrong)[0]
                raise refuse(at, f"row {row}, column {column} {reason}")
        matrices = np.clip((matrices + matrices.mT) / 2, -1, 1)
        matrices[:, range(n_tasks), range(n_tasks)] = 1
    if n_tasks > 2:
        for at in np.flatnonzero(np.linalg.eigvalsh(matrices)[:, 0] < -EIGENVALUE_TOLERANCE):
            try:
                matrices[at], projected[at] = undo_rounding(matrices[at]), True
            except InvalidInput as error:
                raise refuse(int(at), error) from None
    return matrices, projected
