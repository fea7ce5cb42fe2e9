"""Routes for jobs. A submission is checked on the usual path, and then stored as it came."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import orjson
from starlette.responses import Response

from mtbayes.api.exchange import Exchange
from mtbayes.api.routing import Route, read_call
from mtbayes.engine.operation import JSON, Operation
from mtbayes.engine.pool import Pool
from mtbayes.jobs import service
from mtbayes.jobs.schemas import JobReply
from mtbayes.schemas.base import to_json

_QUEUE = 512


def job_routes(queue: service.Queue) -> list[Route]:
    # An owner's jobs are stored one at a time, so they wait for a thread of that owner's and stall no other.
    turns: dict[str, Pool] = defaultdict(lambda: Pool("admission", 1, _QUEUE, math.inf))

    async def submit(operation: Operation[Any, Any], exchange: Exchange) -> Response:
        call = await read_call(operation, exchange)
        checked = await exchange.engine.answer(call, exchange.departure)
        terms = service.Terms(**orjson.loads(checked.result.body))
        reply = await turns[call.owner].run(lambda: service.accept(call, terms, queue), exchange.departure)
        location = "../" * operation.name.count("/") + f"jobs/{reply.job_id}"
        return Response(to_json(reply), 202, {"location": location}, JSON)

    submissions = (replace(one, reply=JobReply, status=202) for one in service.SUBMISSIONS)
    return [*(Route(one, submit) for one in submissions), Route(service.get_job), Route(service.cancel_job)]
