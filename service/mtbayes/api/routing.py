"""Routes that read their own JSON body.

FastAPI describes them in the OpenAPI file from their schemas, but does not parse for them: its own way is
several times slower, stalls the event loop on a large body, and echoes the input in its errors.
"""

import inspect
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request, Response

from mtbayes import limits
from mtbayes.api.call import Call, Handler
from mtbayes.operations.operation import JSON, Operation
from mtbayes.schemas.base import to_json


async def _current_call(request: Request) -> Call:
    call: Call = request.scope["call"]
    return call


CurrentCall = Annotated[Call, Depends(_current_call)]


def json_response(reply: Any, status: int = 200) -> Response:
    return Response(reply if isinstance(reply, bytes) else to_json(reply), status, media_type=JSON)


def computed_response(media_types: Iterable[str] = ()) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI description of a reply made by `Call.computed`."""
    content = {media_type: {"schema": {"type": "string"}} for media_type in media_types}
    return {
        200: {
            "content": content,
            "headers": {"X-Cache": {"schema": {"type": "string", "enum": ["hit", "miss"]}}},
        }
    }


def add_json_route(app: FastAPI, path: str, request: type, handler: Handler, **described: Any) -> None:
    """The gate calls the handler; FastAPI's route only describes it."""

    def signature(body: Any) -> None: ...

    signature.__annotations__["body"] = request
    app.add_api_route(path, signature, methods=["POST"], **described)
    app.state.json_routes[path] = handler


def add_operation(app: FastAPI, operation: Operation[Any, Any]) -> None:
    async def handler(call: Call) -> Response:
        media_type = call.media_type(*operation.formats)
        body = await call.body(limits.JSON_BYTES)
        answer = await call.engine.answer(operation, body, call.owner, media_type, call.departure)
        return call.computed(answer.body, media_type, answer.hit)

    add_json_route(
        app,
        f"/{operation.name}",
        operation.request,
        handler,
        name=operation.run.__name__,
        description=inspect.getdoc(operation.run),
        tags=[operation.tag],
        response_model=operation.reply,
        responses=computed_response(operation.formats),
    )
