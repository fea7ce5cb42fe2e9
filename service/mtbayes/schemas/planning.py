"""/plan and /learning-curve."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mtbayes import limits
from mtbayes.schemas.base import Id, Name, Reply, Request, examples
from mtbayes.schemas.prediction import EXAMPLE_MODEL_ID
from mtbayes.schemas.specification import (
    EXAMPLE,
    Count,
    LabelNoise,
    Projected,
    Specification,
    check_label_noise,
)
from mtbayes.theory.planning import Action

_MAX_OFFERS = 10

Price = Annotated[float, Field(ge=0, le=limits.MAGNITUDE)]


class TaskCosts(Request):
    """What differs for one task."""

    name: Name
    label_existing: Price | None = None
    add_labeled: Price | None = None
    add_unlabeled: Price | None = None
    label_noise: LabelNoise | None = None


class Offer(Request):
    """A further source of labels, with a price and a noise of its own."""

    action: Literal["label_existing", "add_labeled"] = "add_labeled"
    price: Price
    label_noise: LabelNoise
    task: Name | None = None
    """Whose rows it labels. By default it is an option for each task."""


class Costs(Request):
    """The price of one row, in any unit."""

    label_existing: Price = 1.0
    add_labeled: Price = 1.0
    add_unlabeled: Price = 1.0
    label_noise: LabelNoise | None = None
    """Of the labels bought at these prices. By default they are like those that the task has."""
    tasks: Annotated[list[TaskCosts], Field(max_length=limits.TASKS)] = Field(default_factory=list)
    offers: Annotated[list[Offer], Field(max_length=_MAX_OFFERS)] = Field(default_factory=list)

    @property
    def label_noises(self) -> dict[str, float]:
        """Every noise that is given, by its place in the request."""
        given = {"costs": self.label_noise}
        given |= {f"costs.tasks[{at}]": task.label_noise for at, task in enumerate(self.tasks)}
        given |= {f"costs.offers[{at}]": offer.label_noise for at, offer in enumerate(self.offers)}
        return {f"{place}.label_noise": noise for place, noise in given.items() if noise is not None}


class PlanRequest(Request):
    model_config = examples(
        {
            "specification": EXAMPLE | {"dimension": 1000},
            "task": "new",
            "target_risk": 0.06,
            "costs": {"label_existing": 4, "add_labeled": 5, "add_unlabeled": 1},
        }
    )

    specification: Specification | None = None
    model_id: Id | None = None
    """In place of `specification`: plan from a fit's own held-out error."""
    task: Name | None = None
    """Whose error is to come down. Not needed with one task."""
    target_risk: Annotated[float, Field(gt=0, lt=1)]
    """With a specification it is a `risk_message_passing`: what a method can really reach."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """With a model: the chance that `n_rows` reaches the target. A specification's plan is certain."""
    costs: Costs = Field(default_factory=Costs)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.specification is None) == (self.model_id is None):
            raise ValueError("give exactly one of specification and model_id")
        for field, noise in self.costs.label_noises.items():
            if self.specification is None:
                raise ValueError(f"{field}: a model's curve is for labels like its own. Use a specification")
            check_label_noise(noise, self.specification.n_classes, field)
        return self


@dataclass
class PlanOption(Reply):
    action: Action
    task: str
    """The task whose data the action changes."""
    label_noise: float | None
    """Of the labels that it adds. Null if it adds none, and for a model."""
    reachable: bool
    """For a model: whether some amount reaches the target with the `confidence` asked for."""
    amount: float | None
    """The least that reaches the target, in rows per dimension. Null if none does."""
    n_rows: int | None
    """The same in whole rows, where the dimension is known."""
    cost: float | None
    """The price times `n_rows`, or times `amount` where the dimension is not known."""
    risk: float
    """Expected after the action, and so often below the target. If that is out of reach, its best."""
    risk_interval: list[float] | None
    """For a model: the two ends of the 90% interval of `risk`."""
    up_to_label_swap: bool
    """The risk holds only once something says which class is which."""


@dataclass
class PlanReply(Reply):
    model_id: str | None
    """The model that answered: its id, also when an alias was asked for."""
    task: str
    current_risk: float
    options: list[PlanOption]
    """Cheapest first; then those out of reach, best first."""
    correlation_projected: Projected


class LearningCurveRequest(Request):
    model_config = examples({"model_id": EXAMPLE_MODEL_ID, "task": "new", "label_counts": [4, 16, 64]})

    model_id: Id
    task: Name | None = None
    """Not needed with one task."""
    label_counts: (
        Annotated[list[Count], Field(min_length=1, max_length=limits.BATCH, fail_fast=True)] | None
    ) = None
    """Numbers of labels for this task, its own included. By default from a quarter of those to 64 times."""


@dataclass
class CurvePoint(Reply):
    n_labels: int
    expected_error: float
    expected_error_interval: list[float]
    """The two ends of its 90% interval."""


@dataclass
class LearningCurveReply(Reply):
    model_id: str
    """The model that answered: its id, also when an alias was asked for."""
    task: str
    n_labels: int
    """What the task had in the fit."""
    points: list[CurvePoint]
    error_floor: float
    """The error to expect with labels without limit."""
    error_floor_interval: list[float]
    """The two ends of its 90% interval."""
