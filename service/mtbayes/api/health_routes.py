"""Routes for whoever runs the service."""

from dataclasses import dataclass

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse

from mtbayes import __version__
from mtbayes.api import metrics
from mtbayes.api.routing import CurrentCall, json_response
from mtbayes.jobs.service import Queue
from mtbayes.schemas.base import Reply
from mtbayes.storage.workspace import Workspace


@dataclass
class Health(Reply):
    status: str
    version: str


def add_health_routes(app: FastAPI, queue: Queue) -> None:
    @app.get("/healthz", tags=["Service"], response_model=Health)
    async def health() -> Response:
        """The process is alive."""
        return json_response(Health("ok", __version__))

    def check(workspace: Workspace) -> None:
        workspace.storage.objects.put("readiness", b"ok")
        queue.check()

    @app.get("/readyz", tags=["Service"], response_model=Health)
    async def readiness(call: CurrentCall) -> Response:
        """The store can be written, and Redis answers if it is used."""
        await call.run(check)
        return json_response(Health("ok", __version__))

    @app.get("/metrics", tags=["Service"], response_class=PlainTextResponse)
    async def get_metrics(call: CurrentCall) -> Response:
        """Prometheus metrics, summed over the workers."""
        return PlainTextResponse(await call.run(lambda _: metrics.exposition()))
