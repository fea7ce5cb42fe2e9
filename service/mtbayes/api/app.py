"""The application, put together."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from starlette.types import ASGIApp

from mtbayes.api.gate import Gate
from mtbayes.api.job_routes import job_routes
from mtbayes.api.openapi import describe
from mtbayes.api.pages import create_pages
from mtbayes.api.routing import Route, Router
from mtbayes.api.service_routes import service_routes
from mtbayes.engine.engine import Engine
from mtbayes.engine.isolation import warm_up
from mtbayes.jobs.runner import PRELOADED
from mtbayes.jobs.service import Queue, open_queue
from mtbayes.jobs.upkeep import keep_tidy
from mtbayes.operations.registry import OPERATIONS
from mtbayes.settings import Settings
from mtbayes.storage.workspace import Storage


def all_routes(queue: Queue) -> list[Route]:
    return [*map(Route, OPERATIONS), *job_routes(queue), *service_routes(queue)]


def create_app(settings: Settings) -> ASGIApp:
    storage = Storage(settings)
    queue = open_queue(storage)
    routes = all_routes(queue)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        threading.Thread(target=keep_tidy, args=(storage,), name="upkeep", daemon=True).start()
        warm_up(PRELOADED)
        queue.start()
        yield
        await asyncio.to_thread(queue.stop)

    pages = create_pages(cache(lambda: describe(route.operation for route in routes)), lifespan)
    return Gate(Router(routes), Engine(storage), pages)
