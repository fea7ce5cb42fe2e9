"""/simulate."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from mtbayes import limits
from mtbayes.schemas.base import Reply, Request, Seed, Whole, examples
from mtbayes.schemas.fitting import Method
from mtbayes.schemas.specification import EXAMPLE, Projected, Specification


class SimulateRequest(Request):
    model_config = examples({"specification": EXAMPLE | {"dimension": 200}, "trials": 10})

    specification: Specification
    """With `dimension`."""
    trials: Annotated[int, Field(ge=1, le=limits.TRIALS), Whole] = 10
    """Each draws new class means and new rows."""
    method: Method = "paper"
    parameters_given: bool = True
    """Whether the fit is told the noises, the shares and the correlation, as the formula assumes."""
    test_rows: Annotated[int, Field(ge=1, le=limits.ROWS), Whole] = 2000
    """Fresh rows on which each task is tested in each trial."""
    seed: Seed = 0


@dataclass
class SimulatedTask(Reply):
    name: str
    n_labeled: int
    n_unlabeled: int
    risk: float
    """By the formula, for these whole numbers of rows."""
    risk_message_passing: float
    """What the method `paper` should measure. It equals `risk`, except in a hard phase."""
    measured_error: float
    """The mean over the trials, against the true classes. If nothing names them, the best naming counts."""
    standard_error: float


@dataclass
class SimulateReply(Reply):
    tasks: list[SimulatedTask]
    correlation_projected: Projected
