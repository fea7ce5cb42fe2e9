"""/fit-supervised and /fit-semi-supervised."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mtbayes import limits
from mtbayes.schemas.base import FloatMatrix, Id, Reply, Seed, examples
from mtbayes.schemas.matrix import Matrix
from mtbayes.schemas.rows import Classes, Columns, Labels, LabelValue
from mtbayes.schemas.specification import Correlated, NamedTask, Projected, Sigma, Specification, name_tasks
from mtbayes.tables.table import Label

Method = Literal["paper", "adaptive"]

_OLD = {
    "name": "old",
    "features": [
        [1.9, 0.8],
        [2.2, 1.1],
        [1.6, 1.4],
        [2.4, 0.7],
        [0.2, -0.9],
        [-0.3, -1.2],
        [0.1, -0.4],
        [-0.5, -1],
    ],
    "labels": ["yes", "yes", "yes", "yes", "no", "no", "no", "no"],
}
_NEW = {"name": "new", "features": [[2.1, 1.3], [1.7, 0.9], [0.3, -0.7], [-0.1, -1.1]]}


class TaskRows(NamedTask):
    features: Matrix | None = None
    """A row per sample. Left out beside `dataset_id`."""
    labels: Labels | None = None
    """One per row: text, integers or booleans. Null, or the whole list left out, means no label."""
    sigma: Sigma | None = None
    """The noise, if known. It implies class means of length 1 with their midpoint at 0."""

    @model_validator(mode="after")
    def _label_per_row(self) -> Self:
        if self.features is not None and self.labels is not None and len(self.labels) != len(self.features):
            raise ValueError(
                f"labels has {len(self.labels)} values for {len(self.features)} rows of features"
            )
        return self


class FitRequest(Correlated):
    model_config = examples({"tasks": [_OLD, _NEW | {"labels": ["yes", "yes", "no", "no"]}]})

    dataset_id: Id | None = None
    tasks: Annotated[list[TaskRows], Field(min_length=1, max_length=limits.TASKS, fail_fast=True)] | None = (
        None
    )
    """The rows of each task. Beside `dataset_id`: every task's `name`, to give their order or `sigma`."""
    columns: Columns | None = None
    """The names of the columns of `features`."""
    classes: Classes | None = None
    """All the classes. Needed when one looks like "no label", such as -1 or NA."""
    unlabeled: LabelValue | None = None
    """A label that means "no label"."""
    method: Method | None = None
    """`adaptive` by default, or `paper` when a `sigma` is given."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        tasks = self.tasks or []
        name_tasks(tasks)
        if self.dataset_id is None:
            self._check_rows(tasks)
        elif self.columns is not None or any(t.features is not None or t.labels is not None for t in tasks):
            raise ValueError("give dataset_id, or tasks with features, labels and columns, not both")
        has_sigma = any(task.sigma is not None for task in tasks)
        if has_sigma and self.method == "adaptive":
            raise ValueError("method: adaptive estimates the noise itself. Leave out sigma, or use paper")
        self.method = self.method or ("paper" if has_sigma else "adaptive")
        return self

    def _check_rows(self, tasks: list[TaskRows]) -> None:
        if not tasks:
            raise ValueError("give dataset_id, or tasks with features and labels")
        width = None if self.columns is None else len(self.columns)
        for position, task in enumerate(tasks):
            if task.features is None:
                raise ValueError(f"tasks[{position}].features: needed, unless dataset_id is given")
            width = task.features.shape[1] if width is None else width
            if task.features.shape[1] != width:
                source = "tasks[0]" if self.columns is None else "columns"
                raise ValueError(
                    f"tasks[{position}].features: {task.features.shape[1]} columns where {source} has {width}"
                )


class SemiSupervisedRequest(FitRequest):
    model_config = examples({"tasks": [_OLD, _NEW | {"labels": ["yes", None, None, "no"]}]})

    unsupervised: bool = False
    """Confirms that there is no label at all. Two classes are then found, up to a swap."""


@dataclass
class FittedTask(Reply):
    name: str
    n_labeled: int
    n_unlabeled: int
    expected_error: float
    """The error to expect on new rows of this task."""
    expected_error_interval: list[float]
    """The two ends of its 90% interval."""
    expected_error_alone: float
    """The error to expect had this task been fitted without the others."""
    bayes_risk: float | None
    """The lowest error possible, where the paper's model describes the data."""
    learnable: bool
    """False if the rows show no signal."""
    up_to_label_swap: bool
    """Nothing says which class is which: the predictions may all be the other way round."""
    note: str | None
    """What the figures rest on, when this task has no label or no signal."""


@dataclass
class FitReply(Reply):
    model_id: str
    method: Method
    classes: list[Label]
    n_features: int
    tasks: list[FittedTask]
    correlation_matrix: FloatMatrix
    """Between the tasks, in their order: as given, or estimated."""
    correlation_projected: Projected
    specification: Specification | None
    """The paper's model of these data, ready to post to /bayes-risk."""
    no_specification_reason: str | None
    """Why `specification` and `bayes_risk` are null."""
    rounds: int | None
    """Of the iteration on the unlabelled rows. GET /models/{model_id}/labels has their inferred labels."""
    converged: bool | None
    """False if it was stopped early, or dropped because it diverged or did harm."""
