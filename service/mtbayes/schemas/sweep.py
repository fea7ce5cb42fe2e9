"""/sweep and /phase-threshold."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.schemas.base import FloatVector, Name, Reply, Request, Whole, documented_as, examples
from mtbayes.schemas.specification import EXAMPLE, Projected, Specification
from mtbayes.theory.sweep import COUNTS, EXTENSIONS, Parameter

Scale = Literal["linear", "log"]
TaskNames = Annotated[list[Name], Field(min_length=1, max_length=limits.TASKS)]
_End = Annotated[float, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]


class SweepAxis(Request):
    parameter: Parameter
    tasks: TaskNames | None = None
    """All by default. For `correlation`: every pair among these, or a single task with each other one."""
    start: _End
    stop: _End
    steps: Annotated[int, Field(ge=1, le=limits.SWEEP_RISKS), Whole]
    """The number of values, both ends included. Counts of rows and classes are rounded."""
    scale: Scale = "linear"
    title: Name | None = None
    """For the picture and the CSV header. By default it names the parameter and its tasks."""

    @model_validator(mode="after")
    def _positive_if_logarithmic(self) -> Self:
        if self.scale == "log" and min(self.start, self.stop) <= 0:
            raise ValueError("a log scale needs start and stop above 0")
        return self


class SweepRequest(Request):
    model_config = examples(
        {"specification": EXAMPLE, "axes": [{"parameter": "correlation", "start": 0, "stop": 1, "steps": 11}]}
    )

    specification: Specification
    """What the axes do not set stays as it is here."""
    axes: Annotated[list[SweepAxis], Field(min_length=1, max_length=2)]
    tasks: TaskNames | None = None
    """The tasks whose risk is wanted; all by default."""

    @model_validator(mode="after")
    def _axes_fit_the_specification(self) -> Self:
        self.tasks = self.tasks or self.specification.names
        for position, axis in enumerate(self.axes):
            axis.tasks = axis.tasks or self.specification.names
            if axis.parameter in COUNTS and self.specification.dimension is None:
                raise ValueError(f"specification.dimension: needed to sweep {axis.parameter}")
            if axis.parameter == "correlation" and len(self.specification.tasks) < 2:
                raise ValueError(f"axes[{position}].parameter: a correlation needs two tasks or more")
            if axis.parameter == "n_classes" and len(set(axis.tasks)) < len(self.specification.tasks):
                raise ValueError(
                    f"axes[{position}].tasks: every task has the same n_classes. Leave tasks out"
                )
            if axis.parameter == "positive_share" and self.specification.n_classes > 2:
                raise ValueError(f"axes[{position}].parameter: more than two classes must be of equal size")
        return self

    @property
    def extended(self) -> bool:
        """Whether any cell may lie outside the paper's model."""
        return self.specification.extended or any(axis.parameter in EXTENSIONS for axis in self.axes)

    @property
    def n_cells(self) -> int:
        return math.prod(axis.steps for axis in self.axes)


@dataclass
class SweptAxis(Reply):
    parameter: Parameter
    tasks: list[str]
    title: str
    scale: Scale
    values: FloatVector


@dataclass
class SweptTask(Reply):
    name: str
    risk: Annotated[Floats, documented_as(list[float | None])]
    """Flat: the last axis moves fastest. Null where the cell is no valid specification."""
    risk_message_passing: Annotated[Floats | None, documented_as(list[float | None] | None)]
    """Above `risk` in a hard phase. Null for two even classes with right labels, which have none."""


@dataclass
class SweepReply(Reply):
    axes: list[SweptAxis]
    tasks: list[SweptTask]
    correlation_projected: Projected


@dataclass
class GroupThreshold(Reply):
    tasks: list[str]
    """Linked through correlations that are not 0."""
    has_labels: bool
    feasible: bool
    """Whether any method beats guessing."""
    feasible_message_passing: bool
    """Whether a fast one is known to. The two differ only in a hard phase."""
    top_eigenvalue: float
    """With no label, message passing starts to learn when this exceeds 1."""
    snr_factor: float | None
    """Feasible once every snr in it is multiplied by more than this: 0 with labels, null with no rows."""
    alpha_factor: float | None
    """The same, for every alpha."""
    snr_factor_message_passing: float | None
    """The same as `snr_factor`, for message passing. Between the two lies a hard phase."""
    alpha_factor_message_passing: float | None


@dataclass
class ThresholdReply(Reply):
    groups: list[GroupThreshold]
    correlation_projected: Projected
