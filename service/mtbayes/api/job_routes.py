"""Routes for jobs. A submission is checked on the usual path, and then stored as it came."""

from dataclasses import replace
from typing import Any

import orjson
from starlette.responses import Response

from mtbayes.api.exchange import Exchange
from mtbayes.api.routing import Route, read_call
from mtbayes.engine.operation import JSON, Operation
from mtbayes.jobs import service
from mtbayes.jobs.schemas import JobReply
from mtbayes.schemas.base import to_json


def job_routes(queue: service.Queue) -> list[Route]:
    async def submit(operation: Operation[Any, Any], exchange: Exchange) -> Response:
        call, engine = await read_call(operation, exchange), exchange.engine
        checked = await engine.answer(call, exchange.departure)
        terms = service.Terms(**orjson.loads(checked.result.body))
        reply = await engine.admissions.run(lambda: service.accept(call, terms, queue), exchange.departure)
        location = "../" * operation.name.count("/") + f"jobs/{reply.job_id}"
        return Response(to_json(reply), 202, {"location": location}, JSON)

    submissions = (replace(one, reply=JobReply, status=202) for one in service.SUBMISSIONS)
    return [*(Route(one, submit) for one in submissions), Route(service.get_job), Route(service.cancel_job)]
