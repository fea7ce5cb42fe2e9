"""/jobs. The request has one variant for each operation that is a POST of JSON."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import Field, RootModel, create_model
from pydantic.alias_generators import to_pascal

from mtbayes.engine.operation import Operation
from mtbayes.operations.registry import OPERATIONS
from mtbayes.schemas.base import InPath, NoQuery, Reply, Request, Timestamp, examples
from mtbayes.schemas.specification import EXAMPLE

Status = Literal["queued", "running", "done", "failed", "cancelled"]
RUNNABLE = {operation.name: operation for operation in OPERATIONS if operation.method == "POST"}
_NO_SOURCE = {"use_attribute_docstrings": False}  # Pydantic would search the stack for each made class


class Submission(Request):
    time_limit_seconds: Annotated[float, Field(gt=0)] | None = None
    """At most, and by default, the server's own limit."""


def with_time_limit(options: type[Request]) -> Any:
    """The query of a file route, as a job takes it."""
    field: Any = Submission.model_fields["time_limit_seconds"]
    return create_model(
        f"{options.__name__}Job",
        __base__=options,
        __cls_kwargs__=_NO_SOURCE,
        time_limit_seconds=(field.annotation, field),
    )


def _variant(operation: Operation[Any, Any]) -> type[Submission]:
    fields: Any = {"operation": (Literal[operation.name], ...), "request": (operation.request, ...)}
    variant: type[Submission] = create_model(
        f"{to_pascal(operation.run.__name__)}Job", __base__=Submission, __cls_kwargs__=_NO_SOURCE, **fields
    )
    return variant


_VARIANTS = [_variant(operation) for operation in RUNNABLE.values() if operation.takes_json]


class JobRequest(RootModel[Any]):
    """`operation` is a route's name, and `request` the body that the route takes."""

    model_config = examples(
        {"operation": "simulate", "request": {"specification": EXAMPLE | {"dimension": 200}}}
    )

    root: Annotated[reduce(operator.or_, _VARIANTS), Field(discriminator="operation")]  # type: ignore[valid-type]


class NamedJob(NoQuery):
    job_id: InPath = ""


@dataclass
class JobError(Reply):
    code: str
    detail: str


@dataclass
class JobReply(Reply):
    job_id: str
    operation: str
    status: Status
    progress: float
    """From 0 to 1."""
    created_at: Timestamp
    result: dict[str, Any] | None = None
    """Once done: what the route would have replied."""
    error: JobError | None = None
    """Once failed: what the route would have refused with."""
