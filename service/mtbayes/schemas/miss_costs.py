"""What it costs to miss each class."""

from typing import Annotated

from pydantic import Field

from mtbayes import limits
from mtbayes.schemas.base import Request
from mtbayes.schemas.rows import LabelValue


class MissCost(Request):
    label: LabelValue
    cost: Annotated[float, Field(gt=0, le=limits.MAGNITUDE)]
    """Of getting one row of that class wrong, in any unit. A class that is not listed costs 1."""


MissCosts = Annotated[list[MissCost], Field(max_length=limits.CLASSES, fail_fast=True)]
