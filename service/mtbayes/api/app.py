"""The application, put together."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from mtbayes import __version__
from mtbayes.api import file_routes, problems, stored_routes
from mtbayes.api.explorer_routes import add_explorer
from mtbayes.api.gate import Gate
from mtbayes.api.health_routes import add_health_routes
from mtbayes.api.job_routes import add_job_routes
from mtbayes.api.openapi import describe
from mtbayes.api.routing import add_operation
from mtbayes.isolation import warm_up
from mtbayes.jobs.service import open_queue
from mtbayes.jobs.upkeep import keep_tidy
from mtbayes.operations.engine import Engine, rehearse
from mtbayes.operations.registry import OPERATIONS
from mtbayes.settings import Settings
from mtbayes.storage.workspace import Storage

_DESCRIPTION = (
    "For related classification tasks: the lowest error that any method can reach, and the classifier that "
    "reaches it. Errors are `application/problem+json` with a stable `code`."
)


def create_app(settings: Settings) -> FastAPI:
    storage = Storage(settings)
    queue = open_queue(storage)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        threading.Thread(target=keep_tidy, args=(storage, stopping), name="upkeep", daemon=True).start()
        warm_up(rehearse)
        queue.start()
        yield
        stopping.set()
        await asyncio.to_thread(queue.stop)

    app: FastAPI = FastAPIOffline(
        title="mtbayes",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redoc_url=None,
        static_url="/static",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            RequestValidationError: problems.on_bad_parameters,
            HTTPException: problems.on_no_route,
        },
    )
    app.state.json_routes = {}
    for operation in OPERATIONS.values():
        add_operation(app, operation)
    add_health_routes(app, queue)
    add_job_routes(app, queue)
    app.include_router(file_routes.router)
    app.include_router(stored_routes.router)
    add_explorer(app)

    app.add_middleware(Gate, engine=Engine(storage), json_routes=app.state.json_routes)
    app.openapi = cache(lambda: describe(app))  # type: ignore[method-assign]
    return app
