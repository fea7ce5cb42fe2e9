"""What every request passes: its id, access, routing, errors, metrics and the log."""

import asyncio
import random
import re
import time
from urllib.parse import parse_qsl

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mtbayes.api import metrics
from mtbayes.api.access import Access
from mtbayes.api.exchange import BodyBudget, Exchange, Response
from mtbayes.api.problems import no_route, problem, problem_for
from mtbayes.api.routing import Route, Router
from mtbayes.engine.engine import Engine
from mtbayes.errors import InvalidInput, MtbayesError, Overloaded, Unavailable
from mtbayes.logs import log

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}


class Gate:
    def __init__(self, router: Router, engine: Engine, pages: ASGIApp) -> None:
        settings = engine.storage.settings
        self._router, self._engine, self._pages, self._logs_access = (
            router,
            engine,
            pages,
            settings.access_log,
        )
        self._access, self._budget = Access(settings), BodyBudget(settings.body_memory_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._pages(scope, receive, send)
        start, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        if len(headers) < len(scope["headers"]):  # a list may come as several lines
            headers[b"accept"] = b",".join(value for name, value in scope["headers"] if name == b"accept")
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)
        marks = [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]
        exchange = Exchange(self._engine, headers, receive, self._budget)
        pattern, routes, exchange.parameters = self._router.match(scope["path"])
        try:
            if response := await self._respond(scope, routes, exchange, request_id):
                status, response.headers = response.status, response.headers + marks
                await exchange.send(response, send)
            else:
                status = await self._serve_page(scope, receive, send, marks)
        finally:
            self._budget.used -= exchange.held
            # The route's pattern, never the path or the query, which hold ids and column names.
            self._record(scope["method"], pattern, exchange, request_id, status, time.perf_counter() - start)

    async def _respond(
        self, scope: Scope, routes: dict[str, Route], exchange: Exchange, request_id: bytes
    ) -> Response | None:
        """None for a page."""
        path, query = scope["path"], scope["query_string"]
        try:
            if scope["raw_path"].endswith(b"/") and path != "/":
                return _without_the_slash(scope["raw_path"], query)
            exchange.owner = self._access.owner(path, exchange.headers) or ""
            route = routes.get(scope["method"])
            if route is None:
                return no_route(list(routes)) if routes or exchange.owner else None
            if query:
                if route.operation.takes_json:
                    raise InvalidInput("This route takes no query. Put its fields in the JSON body.")
                in_query = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
                exchange.parameters = [*in_query, *exchange.parameters]
            return await route.handle(route.operation, exchange)
        except MtbayesError as error:
            return problem_for(error)
        except MemoryError:
            return problem_for(Overloaded("The server is out of memory."))
        except asyncio.CancelledError:  # uvicorn's, once the drain is over
            return problem_for(Unavailable("The server stopped before this was done. Send it again."))
        except Exception:
            log.exception("request failed", extra={"fields": {"request_id": request_id.decode()}})
            detail = (
                "The server failed on this request. Its log has the cause, under this reply's X-Request-Id."
            )
            return problem(500, "internal_error", detail)

    async def _serve_page(
        self, scope: Scope, receive: Receive, send: Send, marks: list[tuple[bytes, bytes]]
    ) -> int:
        """Returns the status."""
        status = 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if not status:
                status, message["headers"] = message["status"], message["headers"] + marks
            await send(message)

        await self._pages(scope, receive, send_marked)
        return status

    def _record(
        self, method: str, route: str, exchange: Exchange, request_id: bytes, status: int, seconds: float
    ) -> None:
        method = method if method in _METHODS else "other"
        metrics.record(method, route, status, exchange.cache, seconds)
        if self._logs_access:
            fields = {"request_id": request_id.decode(), "method": method, "route": route, "status": status}
            fields |= {"ms": round(1000 * seconds, 2), "cache": exchange.cache, "owner": exchange.owner}
            log.info("request", extra={"fields": fields})


def _without_the_slash(path: bytes, query: bytes) -> Response:
    """The address is relative, so that it holds behind any proxy."""
    location = b"../" + path[:-1].rpartition(b"/")[2] + (query and b"?" + query)
    return Response(307, media_type="text/plain", headers=[(b"location", location)])
