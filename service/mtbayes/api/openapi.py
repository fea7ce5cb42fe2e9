"""The OpenAPI file: what FastAPI derives, made true to this service and fit for client generators."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from mtbayes.api.problems import MEDIA_TYPE, Problem

_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
_ERRORS = {
    "400": "The body is not JSON",
    "401": "The key is missing or unknown",
    "403": "A foreign page or host name, on a server with no keys",
    "404": "There is no such model, data set or job",
    "408": "The body stopped arriving",
    "409": "The stored model or data set is damaged, or from a later release",
    "413": "The input is past a limit",
    "422": "The input is wrong",
    "429": "Your quota of storage or of jobs is used up",
    "503": "The server is overloaded, or its store or Redis is down",
}
_FORMATS = {"number": "double", "integer": "int64"}
_LABEL_TYPES = [{"type": "string"}, {"type": "integer", "format": "int64"}, {"type": "boolean"}]


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        tags=app.openapi_tags,
        separate_input_output_schemas=False,
    )
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = TypeAdapter(Problem).json_schema()
    for path, methods in document["paths"].items():
        for route in methods.values():
            for status, meaning in _ERRORS.items():
                if status == "503" or path not in ("/healthz", "/readyz"):
                    route["responses"][status] = {"description": meaning, "content": _PROBLEM}
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"key": []}]
    _tidy(document["paths"])
    _tidy(schemas)
    schemas["Label"] = {"anyOf": _LABEL_TYPES}
    return document


def _tidy(node: Any) -> None:
    """Give numbers their width, and labels one named type. Drop the titles of compound fields.

    Generators would make a class of each such title, and of each union that is spelt out.
    """
    if isinstance(node, dict):
        if [one.get("type") for one in node.get("anyOf", ())][:3] == [one["type"] for one in _LABEL_TYPES]:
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
