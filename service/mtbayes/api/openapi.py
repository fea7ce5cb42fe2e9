"""The OpenAPI file: what FastAPI derives, made true to this service and fit for client generators."""

import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Path, Query
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from mtbayes import __version__
from mtbayes.api.problems import MEDIA_TYPE, ProblemDetails
from mtbayes.engine.operation import BINARY, JSON, Operation
from mtbayes.schemas.models import ModelFile

_DESCRIPTION = """\
For related classification tasks: the lowest error that any method can reach, and the classifier that
reaches it.

From a file to predictions:

1. **Upload** it with `POST /datasets`. The reply says how it was read, and has its `dataset_id`.
2. **Fit** with `POST /fit-supervised`. The reply says what error to expect, and has the `model_id`.
3. **Predict** with `POST /predict`, or `POST /predict/file`.

Every example below runs as shown. Errors are `application/problem+json` with a stable `code`.

To do the same in a browser, or to plan with no data yet, open [the explorer](./).
"""
_EXAMPLE_FILE = "id,x,y,label\nfirst,1.8,1.0,yes\nsecond,0.0,-0.8,no\n"
_FILE_BODY = {
    "required": True,
    "description": "CSV, TSV, xlsx, JSON, JSON Lines, ARFF, svmlight, npy, npz, Parquet or Arrow, or a "
    "gzip or zip of one. With curl: `--data-binary @file`",
    "content": {
        "application/octet-stream": {
            "schema": {"type": "string", "format": "binary", "examples": [_EXAMPLE_FILE]}
        }
    },
}
_BYTES = {BINARY: {"schema": {"type": "string", "format": "binary"}}}
_MODEL_BODY = {"required": True, "description": "A model's `.npz` file.", "content": _BYTES}
_CACHE_HEADER = {"X-Cache": {"schema": {"type": "string", "enum": ["hit", "miss"]}}}
_WARNINGS_HEADER = {
    "X-Warnings": {"description": "The reply's `warnings`, if any, as JSON.", "schema": {"type": "string"}}
}
_MODEL_HEADER = {
    "X-Model-Id": {"description": "With CSV or SVG, the model that answered.", "schema": {"type": "string"}}
}
_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
_ERRORS = {
    "400": "The body is not JSON",
    "401": "The key is missing or unknown",
    "403": "A foreign page or host name, on a server with no keys",
    "404": "There is no such model, alias, data set or job",
    "408": "The body stopped arriving",
    "409": "What is stored is damaged or from a later release, or the model to delete has an alias",
    "413": "The input is past a limit",
    "415": "The body is compressed, and not with gzip",
    "422": "The input is wrong",
    "429": "Your quota of storage or of jobs is used up",
    "503": "The server is overloaded, or its store or Redis is down",
}
_FORMATS = {"number": "double", "integer": "int64"}
_LABEL_TYPES = ["string", "integer", "boolean"]


def describe(operations: Iterable[Operation[Any, Any]]) -> dict[str, Any]:
    document = get_openapi(
        title="mtbayes",
        version=__version__,
        description=_DESCRIPTION,
        routes=[_as_fastapi_route(operation) for operation in operations],
        separate_input_output_schemas=False,
    )
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = TypeAdapter(ProblemDetails).json_schema() | {"title": "Problem"}
    for path, methods in document["paths"].items():
        for route in methods.values():
            for status, meaning in _ERRORS.items():
                if status == "503" or path not in ("/healthz", "/readyz"):
                    route["responses"][status] = {"description": meaning, "content": _PROBLEM}
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"key": []}]
    _tidy(document["paths"])
    _tidy(schemas)
    # With no type, since generated Java reads a union by trying each type in turn, and 2 passes for true.
    schemas["Label"] = {"description": "Text, an integer or a boolean."}
    return document


def _as_fastapi_route(operation: Operation[Any, Any]) -> APIRoute:
    """A route that is never called, with the signature from which FastAPI derives the description."""
    path = f"/{operation.name}"

    def endpoint() -> None: ...

    endpoint.__signature__ = inspect.Signature(list(_parameters(operation)))  # type: ignore[attr-defined]
    success: dict[str, Any] = {
        "content": {name: {"schema": {"type": "string"}} for name in operation.formats}
    }
    if operation.media_type == BINARY:
        success["content"] = _BYTES
    if operation.cached or (operation.method, operation.status) == ("POST", 200):
        success["headers"] = _CACHE_HEADER
    if "warnings" in getattr(operation.reply, "__dataclass_fields__", ()):
        success["headers"] = success.get("headers", {}) | _WARNINGS_HEADER
    if operation.formats and "model_id" in operation.request.model_fields:
        success["headers"] = success.get("headers", {}) | _MODEL_HEADER
    file_body = _MODEL_BODY if issubclass(operation.request, ModelFile) else _FILE_BODY
    return APIRoute(
        path,
        endpoint,
        methods=[operation.method],
        name=operation.run.__name__,
        generate_unique_id_function=lambda route: route.name,
        description=inspect.getdoc(operation.run),
        tags=[operation.tag],
        status_code=operation.status,
        response_model=None if operation.status == 204 else operation.reply,
        response_class={JSON: JSONResponse, BINARY: Response}.get(operation.media_type, PlainTextResponse),
        responses=None if operation.status == 204 else {operation.status: success},
        openapi_extra={"requestBody": file_body} if operation.takes_file else None,
    )


def _parameters(operation: Operation[Any, Any]) -> Iterator[inspect.Parameter]:
    parameter = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    for name, field in operation.request.model_fields.items():
        if f"{{{name}}}" in operation.name:
            yield parameter(name, annotation=Annotated[str, Path()])
        elif not (operation.takes_json or field.exclude):
            query = Query(description=field.description, examples=field.examples)
            default = inspect.Parameter.empty if field.is_required() else field.default
            yield parameter(
                name, default=default, annotation=Annotated[field.annotation, *field.metadata, query]
            )
    if operation.takes_json:
        yield parameter("body", annotation=Annotated[operation.request, Body()])


def _tidy(node: Any) -> None:
    """Give numbers their width, and labels one named type. Drop the titles of compound fields.

    Generators would make a class of each such title, and of each union that is spelt out.
    """
    if isinstance(node, dict):
        if [one.get("type") for one in node.get("anyOf", ())][:3] == _LABEL_TYPES:
            label, nullable = {"$ref": "#/components/schemas/Label"}, node.pop("anyOf")[3:]
            node.update({"anyOf": [label, *nullable]} if nullable else label)
        for name, width in _FORMATS.items():
            if node.get("type") in (name, [name, "null"]):
                node["format"] = width
        is_scalar = node.get("type") in ("string", "number", "integer", "boolean") and "enum" not in node
        if isinstance(node.get("title"), str) and "properties" not in node and not is_scalar:
            del node["title"]
        node = [value for key, value in node.items() if key != "examples"]
    for child in node if isinstance(node, list) else ():
        _tidy(child)
