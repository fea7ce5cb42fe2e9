"""Routes for jobs. A submission is checked on the usual path, and then stored as it came."""

from dataclasses import replace
from typing import Any

import orjson

from mtbayes.api.exchange import Exchange, Response
from mtbayes.api.routing import Route, read_call
from mtbayes.engine.operation import Operation
from mtbayes.jobs import service
from mtbayes.jobs.schemas import JobReply
from mtbayes.schemas.base import to_json
from mtbayes.storage.workspace import Workspace


def job_routes(queue: service.Queue) -> list[Route]:
    async def submit(operation: Operation[Any, Any], exchange: Exchange) -> Response:
        call, engine = await read_call(operation, exchange), exchange.engine
        checked = await engine.answer(call, exchange.departure)
        terms, workspace = (
            service.Terms(**orjson.loads(checked.result.body)),
            Workspace(engine.storage, call.owner),
        )
        reply = await engine.on_a_thread(
            lambda: service.accept(call, terms, queue, workspace), exchange.departure
        )
        location = "../" * operation.name.count("/") + f"jobs/{reply.job_id}"
        return Response(202, to_json(reply), headers=[(b"location", location.encode())])

    submissions = (replace(one, reply=JobReply, status=202) for one in service.SUBMISSIONS)
    return [*(Route(one, submit) for one in submissions), Route(service.get_job), Route(service.cancel_job)]
