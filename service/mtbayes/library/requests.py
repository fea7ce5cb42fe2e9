"""From Python arguments to the service's validated requests, and from its refusals to `ValueError`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import orjson

from mtbayes.errors import MtbayesError
from mtbayes.schemas.base import Request
from mtbayes.schemas.parsing import parse

R = TypeVar("R", bound=Request)


def request_of(schema: type[R], **fields: Any) -> R:
    """Validate the fields as the service would their JSON. One that is None is left out."""
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return parse(schema, orjson.dumps(given, default=lambda value: np.asarray(value).tolist()))
    except orjson.JSONEncodeError:
        raise ValueError("Arguments must be numbers, text, or lists and dicts of those.") from None


def as_route_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Spell costs that are keyed by class, and a task that is a whole number, as a route takes them."""
    if isinstance(costs := fields.get("miss_costs"), Mapping):
        fields = fields | {"miss_costs": [{"label": label, "cost": cost} for label, cost in costs.items()]}
    if isinstance(task := fields.get("task"), int | np.integer):
        fields = fields | {"task": str(task)}
    return fields


def correlation_fields(correlation: Any) -> dict[str, Any]:
    """Name a number or a matrix as a request does."""
    return {"correlation_matrix" if np.ndim(correlation) else "correlation": correlation}


@contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except MtbayesError as error:
        raise (error if isinstance(error, ValueError) else ValueError(str(error))).with_traceback(
            None
        ) from None
