"""/fit-supervised and /fit-semi-supervised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mtbayes import limits
from mtbayes.schemas.base import FloatMatrix, Reply, Seed, examples
from mtbayes.schemas.miss_costs import MissCosts
from mtbayes.schemas.rows import Cells, Classes, Labels, LabelValue, Rows, RowTasks
from mtbayes.schemas.specification import (
    Correlated,
    LabelNoise,
    NamedTask,
    Projected,
    Share,
    Sigma,
    Specification,
    name_tasks,
)
from mtbayes.tables.table import Label

Method = Literal["paper", "adaptive", "linear"]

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


class TaskRows(Cells, NamedTask):
    labels: Labels | None = None
    """One per row: text, integers or booleans. Null, or the whole list left out, means no label."""
    sigma: Sigma | None = None
    """The noise, if known. It implies class means that are 2 apart, and by default `center_known`."""
    label_noise: LabelNoise | None = None
    """The chance that a label is wrong, if known. It is used where the paper's model is."""
    positive_share: Share | None = None
    """The share of the second of two sorted classes, if known. It is used where the paper's model is."""

    @model_validator(mode="after")
    def _label_per_row(self) -> Self:
        self.check_length(self.labels, "labels")
        return self


class FitRequest(Correlated, Rows):
    model_config = examples({"tasks": [_OLD, _NEW | {"labels": ["yes", "yes", "no", "no"]}]})

    labels: Labels | None = None
    """One per row: text, integers or booleans. Null means no label. It replaces a column of labels."""
    row_tasks: RowTasks | None = None
    """The task of each row. It replaces a column of tasks. By default there is one task."""
    tasks: Annotated[list[TaskRows], Field(min_length=1, max_length=limits.TASKS, fail_fast=True)] | None = (
        None
    )
    """Each with its rows. Beside `features` or `dataset_id`: every task's `name`, for an order or `sigma`."""
    classes: Classes | None = None
    """All the classes. Needed when one looks like "no label", such as -1 or NA."""
    unlabeled: LabelValue | None = None
    """A label that means "no label"."""
    center_known: bool | None = None
    """Whether 0 is the midpoint of the class means. By default a `sigma` implies it, or the rows show it."""
    method: Method | None = None
    """`adaptive` by default, or `paper` when a `sigma` is given. `linear` is faster, and has /weights."""
    miss_costs: MissCosts | None = None
    """Stored with the model. Labels are then those of least expected cost; probabilities do not change."""
    seed: Seed = 0

    @property
    def blocks(self) -> Sequence[Cells]:
        return [block for block in (self, *(self.tasks or ())) if block.n_rows]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        tasks = self.tasks or []
        name_tasks(tasks)
        rows_are_in_tasks = self.dataset_id is None and not self.n_rows
        for field in ("labels", "row_tasks"):
            if rows_are_in_tasks and getattr(self, field) is not None:
                raise ValueError(f"{field}: it goes with features, records or dataset_id, beside it")
            self.check_length(getattr(self, field), field)
        for position, task in enumerate(tasks):
            if not rows_are_in_tasks and (task.n_rows or task.labels is not None):
                raise ValueError("give the rows as dataset_id, as features or in tasks, not in two of them")
            if rows_are_in_tasks and not task.n_rows:
                raise ValueError(f"tasks[{position}].features: needed, unless dataset_id is given")
            task.check_like(tasks[0], f"tasks[{position}]")
        has_sigma = any(task.sigma is not None for task in tasks)
        if has_sigma and self.method not in (None, "paper"):
            raise ValueError(
                f"method: {self.method} estimates the noise itself. Leave out sigma, or use paper"
            )
        self.method = self.method or ("paper" if has_sigma else "adaptive")
        return self


class SemiSupervisedRequest(FitRequest):
    model_config = examples({"tasks": [_OLD, _NEW | {"labels": ["yes", None, None, "no"]}]})

    unsupervised: bool = False
    """Confirms that there is no label at all. Two classes are then found, or those in `classes`, unnamed."""


@dataclass
class LearnerShare(Reply):
    name: str
    """`ridge`, `self_training`, `logistic`, `splines`, `kernel`, `trees`, `ngrams`, `embedding`, `sparse`,
    `levels` or `paper`. For a model from 0.1, the method.
    """
    share: float


@dataclass
class ExpectedClass(Reply):
    label: Label
    expected_recall: float | None
    """The share of its rows that will be given it."""
    expected_precision: float | None
    """The share of the rows given it that will have it. Null if none is expected to be given it."""


@dataclass
class FittedTask(Reply):
    name: str
    n_labeled: int
    n_unlabeled: int
    expected_error: float
    """The error to expect on new rows of this task, of the labels that the stored costs give."""
    expected_error_interval: list[float]
    """The two ends of its 90% interval."""
    expected_error_alone: float
    """The error to expect had this task been fitted without the others."""
    baseline_error: float | None
    """That of always naming the largest class. Null for a model from 0.1, as is `expected_auc`."""
    expected_auc: float | None
    """One class against the rest, averaged over the classes."""
    expected_cost: float
    """The mean for a row. With no `miss_costs` it equals `expected_error`."""
    classes: list[ExpectedClass]
    """At the stored costs."""
    speaks_for: str | None
    """Which rows these figures are for."""
    bayes_risk: float | None
    """The lowest error possible, where the paper's model describes the data."""
    learnable: bool
    """False if the rows show no signal."""
    up_to_label_swap: bool
    """Nothing says which class is which: the predictions may all be the other way round."""
    note: str | None
    """What the figures rest on, when there is little or no signal, or labels are missing or wrong."""
    learners: list[LearnerShare]
    """What the classifier is made of, the largest share first."""


@dataclass
class FitReply(Reply):
    model_id: str
    method: Method
    classes: list[Label]
    n_features: int
    ignored_columns: list[str]
    """Those left out as identifiers or row numbers. An upload's options can give them another type."""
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
