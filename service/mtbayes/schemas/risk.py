"""/bayes-risk and /bayes-risk/batch."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from mtbayes import limits
from mtbayes.schemas.base import Reply, Request, examples
from mtbayes.schemas.specification import EXAMPLE, Projected, Specification


class BatchRequest(Request):
    model_config = examples({"specifications": [EXAMPLE, {"tasks": [{"snr": 1.5, "alpha": 1, "eta": 0}]}]})

    specifications: Annotated[
        list[Specification], Field(min_length=1, max_length=limits.BATCH, fail_fast=True)
    ]


@dataclass
class TaskRisk(Reply):
    name: str
    risk: float
    """The lowest error that any method can reach, using all the tasks."""
    risk_message_passing: float
    """The error that the best known fast method reaches. It equals `risk`, except in a hard phase."""
    risk_alone: float
    """The lowest error using this task's rows only."""
    risk_oracle: float
    """The error with the class means known."""
    risk_guessing: float
    """The error of always naming the largest class."""
    q_u: float
    """The overlap of the best estimate with the class mean, times snr."""
    q_v: float
    """The overlap of the best estimate with the classes."""
    feasible: bool
    """Whether any method beats guessing, however slightly."""
    hard_phase: bool
    """The rows hold the classes, but no fast method is known to find them and reach `risk`."""
    up_to_label_swap: bool
    """The risk holds only once something says which class is which."""


@dataclass
class RiskReply(Reply):
    tasks: list[TaskRisk]
    correlation_projected: Projected
    note: str | None
    """What it means that a task is in a hard phase, if one is."""


@dataclass
class BatchReply(Reply):
    results: list[RiskReply]
