"""What every request passes: its id, access, errors, metrics and the log."""

import random
import re
import time
from collections.abc import Mapping

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mtbayes.api import metrics
from mtbayes.api.access import Access
from mtbayes.api.call import BodyBudget, Call, Handler
from mtbayes.api.problems import problem, problem_for
from mtbayes.errors import InvalidInput, MtbayesError, Overloaded
from mtbayes.logs import log
from mtbayes.operations.engine import Engine

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = {"GET", "POST", "DELETE"}


class Gate:
    def __init__(self, app: ASGIApp, engine: Engine, json_routes: Mapping[str, Handler]) -> None:
        settings = engine.storage.settings
        self._app, self._engine, self._logs_access = app, engine, settings.access_log
        self._json_routes = json_routes
        self._access, self._budget = Access(settings), BodyBudget(settings.body_memory_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)
        call = scope["call"] = Call(self._engine, "", headers, receive, self._budget)
        handler = self._json_routes.get(scope["path"]) if scope["method"] == "POST" else None

        async def send_marked(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] += [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            call.owner = self._access.owner(scope["path"], headers) or ""
            if handler and scope["query_string"]:
                raise InvalidInput("This route takes no query. Put its fields in the JSON body.")
            responder = self._app if handler is None else await handler(call)
            await responder(scope, receive, send_marked)
        except MtbayesError as error:
            await problem_for(error)(scope, receive, send_marked)
        except MemoryError:
            await problem_for(Overloaded("The server is out of memory."))(scope, receive, send_marked)
        except Exception:
            log.exception("request failed", extra={"fields": {"request_id": request_id.decode()}})
            detail = (
                "The server failed on this request. Its log has the cause, under this reply's X-Request-Id."
            )
            await problem(500, "internal_error", detail)(scope, receive, send_marked)
        finally:
            self._budget.used -= call.held
            self._record(scope, call, request_id, status, time.perf_counter() - start)

    def _record(self, scope: Scope, call: Call, request_id: bytes, status: int, seconds: float) -> None:
        # The route's pattern, never the path or the query, which hold ids and column names.
        unrouted = scope["path"] if scope["path"] in self._json_routes else "other"
        route = scope["route"].path if "route" in scope else unrouted
        method = scope["method"] if scope["method"] in _METHODS else "other"
        metrics.record(method, route, status, call.cache, seconds)
        if self._logs_access:
            fields = {"request_id": request_id.decode(), "method": method, "route": route, "status": status}
            fields |= {"ms": round(1000 * seconds, 2), "cache": call.cache, "owner": call.owner}
            log.info("request", extra={"fields": fields})
