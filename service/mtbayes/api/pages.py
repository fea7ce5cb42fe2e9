"""The explorer, /docs and the OpenAPI file. Their addresses are relative, so any proxy may serve them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi.openapi.docs import get_swagger_ui_html
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Lifespan, Scope

from mtbayes.api.problems import no_route

_FOLDER = Path(__file__).parent / "explorer"
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"

# A browser that kept some of the explorer's files past an upgrade would mix two versions.
_ASK_EACH_TIME = {"Cache-Control": "no-cache"}


class _ExplorerFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_ASK_EACH_TIME)
        return response


def create_pages(openapi: Callable[[], dict[str, Any]], lifespan: Lifespan[Starlette]) -> Starlette:
    def document(request: Request) -> Response:
        """For /docs it says that the routes are beside it. Client generators would take that for a host."""
        beside = {"servers": [{"url": "."}]} if "relative" in request.query_params else {}
        return JSONResponse(openapi() | beside)

    routes = [
        Route("/", _explorer),
        Route("/docs", _docs),
        Route("/openapi.json", document),
        Mount("/explorer", _ExplorerFiles(directory=_FOLDER)),
        Mount("/static", StaticFiles(packages=[("fastapi_offline", "static")])),
    ]
    return Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: _on_no_page})


async def _explorer(request: Request) -> Response:
    return FileResponse(
        _FOLDER / "index.html", headers={"Content-Security-Policy": _POLICY, **_ASK_EACH_TIME}
    )


async def _docs(request: Request) -> Response:
    return get_swagger_ui_html(
        title="mtbayes",
        openapi_url="openapi.json?relative",
        swagger_js_url="static/swagger-ui-bundle.js",
        swagger_css_url="static/swagger-ui.css",
        swagger_favicon_url="static/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )


async def _on_no_page(request: Request, error: Any) -> Response:
    return no_route(["GET", "HEAD"] if error.status_code == 405 else [])
