"""From a method and a path to an operation, and from its answer to a response."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import mimeparse
from starlette.responses import Response
from starlette.routing import compile_path

from mtbayes import limits
from mtbayes.api import metrics
from mtbayes.api.exchange import Exchange
from mtbayes.engine.call import Call
from mtbayes.engine.operation import Operation

_MOST_HEADER_BYTES = 2000  # by default, nginx refuses a reply whose headers pass 4 KiB


async def read_call(operation: Operation[Any, Any], exchange: Exchange) -> Call:
    call = Call(operation, exchange.owner, b"", exchange.parameters, operation.media_type)
    if operation.formats:
        offered = (*operation.formats, operation.media_type)
        call.media_type = _negotiate(exchange.headers.get(b"accept", b"")[:500], offered)
    if operation.takes_json or operation.takes_file:
        call.body = await exchange.body(limits.JSON_BYTES if operation.takes_json else limits.FILE_BYTES)
    return call


async def run_operation(operation: Operation[Any, Any], exchange: Exchange) -> Response:
    call = await read_call(operation, exchange)
    answer = await exchange.engine.answer(call, exchange.departure)
    if operation.status == 204:
        return Response(status_code=204)
    result, headers = answer.result, {"vary": "Accept"} if operation.formats else {}
    if len(result.body) > limits.MIB and not (result.saved or operation.method == "DELETE"):
        exchange.admit_large_reply()  # only where a refusal leaves the store as it was
    if operation.cached or operation.method == "POST":
        headers["x-cache"] = exchange.cache = "hit" if answer.hit else "miss"
    if result.model_id and call.media_type != operation.media_type:
        headers["x-model-id"] = result.model_id
    if result.warnings:
        metrics.WARNED.labels(f"/{operation.name}").inc()
        headers["x-warnings"] = _as_header(result.warnings)
    return Response(result.body, operation.status, headers, call.media_type)


@lru_cache(maxsize=64)
def _negotiate(accept: bytes, offered: tuple[str, ...]) -> str:
    """The one that `Accept` prefers. The last wins a tie, and, as RFC 9110 allows, if none is acceptable."""
    try:
        return str(mimeparse.best_match(offered, accept.decode("latin-1").lower()) or offered[-1])
    except ValueError:
        return offered[-1]


def _as_header(warnings: Sequence[str]) -> str:
    """A JSON list in printable ASCII, of as many warnings as there is room for."""
    shown = list(warnings[:20])
    while len(json.dumps(shown)) > _MOST_HEADER_BYTES:
        shown.pop()
    if len(shown) < len(warnings):
        shown.append(f"The JSON reply has {len(warnings) - len(shown)} more.")
    return json.dumps(shown)


@dataclass(frozen=True)
class Route:
    operation: Operation[Any, Any]
    handle: Callable[[Operation[Any, Any], Exchange], Awaitable[Response]] = run_operation


class Router:
    """Most paths are fixed, and are found by one look-up. FastAPI only describes the routes."""

    def __init__(self, routes: Iterable[Route]) -> None:
        by_path: dict[str, dict[str, Route]] = {}
        for route in routes:
            methods = by_path.setdefault(f"/{route.operation.name}", {})
            methods[route.operation.method] = route
            if route.operation.method == "GET":
                methods["HEAD"] = route
        self._fixed = {path: methods for path, methods in by_path.items() if "{" not in path}
        self._patterns = [(compile_path(path)[0], path, by_path[path]) for path in by_path if "{" in path]

    def match(self, path: str) -> tuple[str, dict[str, Route], list[tuple[str, str]]]:
        """The path's pattern, its routes by method, and the parameters in it."""
        if methods := self._fixed.get(path):
            return path, methods, []
        for regex, pattern, methods in self._patterns:
            if found := regex.match(path):
                return pattern, methods, list(found.groupdict().items())
        return "other", {}, []
