"""Routes for whoever runs the service. They are about this process, and never leave it."""

from dataclasses import dataclass
from typing import Annotated

from mtbayes import __version__
from mtbayes.api import metrics
from mtbayes.api.routing import Route
from mtbayes.engine.operation import no_work, operation
from mtbayes.jobs.service import Queue
from mtbayes.schemas.base import NoQuery, Reply, documented_as
from mtbayes.storage.workspace import Workspace

TAG = "Service"


@dataclass
class Health(Reply):
    status: str
    version: str


def service_routes(queue: Queue) -> list[Route]:
    @operation("healthz", TAG, method="GET", work=no_work)
    def health(request: NoQuery, workspace: Workspace) -> Health:
        """The process is alive."""
        return Health("ok", __version__)

    @operation("readyz", TAG, method="GET", work=no_work)
    def readiness(request: NoQuery, workspace: Workspace) -> Health:
        """The store takes conditional writes, and Redis answers if it is used."""
        workspace.storage.objects.check()
        queue.check()
        return Health("ok", __version__)

    @operation("metrics", TAG, method="GET", work=no_work, media_type="text/plain")
    def get_metrics(request: NoQuery, workspace: Workspace) -> Annotated[bytes, documented_as(str)]:
        """Prometheus metrics, summed over the workers."""
        workspace.before_waiting()
        return metrics.exposition()

    return [Route(health), Route(readiness), Route(get_metrics)]
