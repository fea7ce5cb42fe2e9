"""From Python arguments to the service's validated requests, and from its refusals to `ValueError`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import orjson

from mtbayes.errors import MtbayesError
from mtbayes.schemas.base import Request
from mtbayes.schemas.parsing import parse
from mtbayes.tables.labels import canonical

R = TypeVar("R", bound=Request)


def request_of(schema: type[R], **fields: Any) -> R:
    """Validate the fields as the service would their JSON. One that is None is left out."""
    given = {name: value for name, value in fields.items() if value is not None}
    return parse(schema, as_json(given))


def as_json(values: Any) -> bytes:
    """Write Python's and NumPy's values as JSON."""
    try:
        return orjson.dumps(values, default=lambda value: np.asarray(value).tolist())
    except orjson.JSONEncodeError:
        raise ValueError("Arguments must be numbers, text, or lists and dicts of those.") from None


def as_route_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Spell costs that are keyed by class, and a task that is no text, as a route takes them."""
    if isinstance(costs := fields.get("miss_costs"), Mapping):
        fields = fields | {"miss_costs": [{"label": label, "cost": cost} for label, cost in costs.items()]}
    if isinstance(task := fields.get("task"), Real | np.bool_):
        fields = fields | {"task": canonical(np.asarray(task).item())}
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
