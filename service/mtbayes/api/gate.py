"""What every request passes: access, routing, errors, metrics and the log."""

import asyncio
import time
from urllib.parse import parse_qsl

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mtbayes.api import metrics
from mtbayes.api.access import Access
from mtbayes.api.exchange import BodyBudget, Exchange
from mtbayes.api.problems import no_route, problem, problem_for
from mtbayes.api.routing import Route, Router
from mtbayes.engine.engine import Engine
from mtbayes.errors import InvalidInput, MtbayesError, Overloaded, Unavailable
from mtbayes.logs import log

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_FAILED = "The server failed on this request. Its log has the cause, under this reply's X-Request-Id."


class Gate:
    def __init__(self, router: Router, engine: Engine, pages: ASGIApp) -> None:
        self._router, self._engine, self._pages = router, engine, pages
        self._settings = settings = engine.storage.settings
        self._access, self._budget = Access(settings), BodyBudget(settings.body_memory_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._pages(scope, receive, send)
        start, exchange = time.perf_counter(), Exchange(scope, receive, send, self._engine, self._budget)
        pattern, routes, exchange.parameters = self._router.match(scope["path"])
        try:
            response = await self._respond(scope, routes, exchange)
            await response(scope, receive, exchange.send)
        finally:
            self._budget.used -= exchange.held
            # The route's pattern, never the path or the query, which hold ids and column names.
            self._record(scope["method"], pattern, exchange, time.perf_counter() - start)

    async def _respond(self, scope: Scope, routes: dict[str, Route], exchange: Exchange) -> ASGIApp:
        path, query = scope["raw_path"], scope["query_string"].decode(errors="replace")
        try:
            if path.endswith(b"/") and path != b"/":  # the new address is relative, to hold behind any proxy
                return RedirectResponse(f"../{path.decode().split('/')[-2]}{query and '?'}{query}")
            exchange.owner = self._access.owner(scope["path"], exchange.headers) or ""
            if (route := routes.get(scope["method"])) is None:
                return no_route(list(routes)) if routes or exchange.owner else self._pages
            if query:
                if route.operation.takes_json:
                    raise InvalidInput("This route takes no query. Put its fields in the JSON body.")
                exchange.parameters = [*parse_qsl(query, keep_blank_values=True), *exchange.parameters]
            return await route.handle(route.operation, exchange)
        except MtbayesError as error:
            return problem_for(error)
        except MemoryError:
            return problem_for(Overloaded("The server is out of memory."))
        except asyncio.CancelledError:  # uvicorn's, once the drain is over
            return problem_for(Unavailable("The server stopped before this was done. Send it again."))
        except Exception:
            log.exception("request failed", extra={"fields": {"request_id": exchange.id.decode()}})
            return problem(500, "internal_error", _FAILED)

    def _record(self, method: str, route: str, exchange: Exchange, seconds: float) -> None:
        method, status = method if method in _METHODS else "other", exchange.status
        metrics.record(method, route, status, exchange.cache, seconds)
        if self._settings.access_log:
            fields = {"request_id": exchange.id.decode(), "method": method, "route": route, "status": status}
            fields |= {"ms": round(1000 * seconds, 2), "cache": exchange.cache, "owner": exchange.owner}
            log.info("request", extra={"fields": fields})
