"""From the body, the query and the path of a request to a validated request, or to a short message."""

import codecs
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, RootModel, ValidationError

from mtbayes import limits
from mtbayes.errors import InvalidInput, MalformedJson, TooLarge
from mtbayes.schemas.base import FileRequest, Query
from mtbayes.schemas.matrix import lift_matrices

R = TypeVar("R", bound=BaseModel)
Parameters = Sequence[tuple[str, str]]

_ERRORS_SHOWN = 3
_MANY_ERRORS = 10_000
_NOT_JSON = {
    b"\x1f\x8b": "it is compressed, so send it with `Content-Encoding: gzip`",
    codecs.BOM_UTF16_LE: "it is UTF-16, so save it as UTF-8",
}


def parse_request(schema: type[R], body: bytes, parameters: Parameters) -> R:
    """The parameters of a `Query` are from the query and the path. Those of JSON are from the path alone."""
    if not issubclass(schema, Query):
        request = parse(schema, body)
        return request.model_copy(update=dict(parameters)) if parameters else request
    fields: dict[str, Any] = {}
    for name, value in parameters:
        is_list = name in schema.model_fields and get_origin(schema.model_fields[name].annotation) is list
        fields[name] = [*fields.get(name, ()), value] if is_list else value
    if issubclass(schema, FileRequest) and fields.setdefault("file", body) is not body:
        raise InvalidInput("file: unknown field. The file is the body; with curl, use --data-binary @file.")
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        problems = [one | {"loc": ("query", *one["loc"])} for one in error.errors(include_input=False)]
    raise InvalidInput(_explain(problems, _field_names(schema)))


def parse(schema: type[R], body: bytes) -> R:
    for start, advice in _NOT_JSON.items():
        if body.startswith(start):
            raise MalformedJson(f"The body is not valid JSON: {advice}.")
    rest, lifted = lift_matrices(body.removeprefix(codecs.BOM_UTF8))
    if len(rest) > limits.JSON_BYTES_BESIDE_MATRICES:
        raise TooLarge(
            f"Beside its matrices the body has over {limits.JSON_BYTES_BESIDE_MATRICES:,} bytes. "
            "Upload large data to /datasets."
        )
    try:
        return schema.model_validate_json(rest, context=lifted)
    except ValidationError as error:
        if error.error_count() > _MANY_ERRORS:
            raise InvalidInput("The body has thousands of wrong or unknown fields. See /docs.") from None
        problems: list[Any] = error.errors(include_input=False, include_url=False)
    if problems[0]["type"] == "json_invalid":
        # Positions are off once a matrix is lifted out.
        reason = problems[0]["ctx"]["error"].partition(" at line" if lifted else "\n")[0]
        raise MalformedJson(f"The body is not valid JSON: {reason}.")
    if issubclass(schema, RootModel):  # its errors start with the tag of the variant, which is no field
        problems = [problem | {"loc": problem["loc"][1:]} for problem in problems]
    raise InvalidInput(_explain(problems, _field_names(schema)))


def _explain(problems: Sequence[Any], field_names: Sequence[str]) -> str:
    """Pydantic's errors as `field: what is wrong`, without the input."""
    # A misspelt key also leaves a field missing; the key is the cause.
    ordered = sorted(problems, key=lambda problem: problem["type"] != "extra_forbidden")
    lines = [_explain_one(problem, field_names) for problem in ordered[:_ERRORS_SHOWN]]
    more = f" (and {len(ordered) - len(lines)} more)" if len(ordered) > len(lines) else ""
    return "; ".join(lines) + more + "."


def _explain_one(problem: Any, field_names: Sequence[str]) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:40]}" for step in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "extra_forbidden":
        key = str(problem["loc"][-1])[:40]
        close = get_close_matches(key.lower(), [name for name in field_names if name != key], n=1)
        message = f"unknown field, did you mean '{close[0]}'" if close else "unknown field"
    elif problem["type"] == "union_tag_invalid":
        message = "{discriminator} must be one of {expected_tags}".format(**problem["ctx"])
    return f"{path.removeprefix('.')}: {message}" if path else message


@cache
def _field_names(schema: type[BaseModel]) -> list[str]:
    document = schema.model_json_schema()
    parts = [document, *document.get("$defs", {}).values()]
    return [name for part in parts for name in part.get("properties", ())]
