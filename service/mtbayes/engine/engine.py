"""Answering a call in the first lane that can afford it.

    the event loop   under a millisecond of work, on what is already in memory
    a thread         the same, when it has to wait for the store
    a short child    up to about a second of work, and the parsing of every large body
    a long child     the rest, one call for each core

So the server's own process never computes for long, and nothing short queues behind a fit.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from mtbayes.engine.call import Answer, Call, Deferred, recall, run_in_child, to_the_end, within
from mtbayes.engine.gathering import Gatherer
from mtbayes.engine.operation import JSON
from mtbayes.engine.pool import Departure, Pool
from mtbayes.errors import TimedOut
from mtbayes.schemas.base import Request, to_json
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Storage, Workspace, WouldWait

T = TypeVar("T")

_INLINE_BYTES = 32 * 1024
_INLINE_SECONDS, _SHORT_SECONDS = 0.001, 1.0
_SHORT_PATIENCE_SECONDS = 10  # past this the estimate was wrong, and the call starts again in the long lane
_THREADS, _QUEUE = 16, 512

_gatherer = cache(Gatherer[Any, Any])  # one for each operation


class Engine:
    def __init__(self, storage: Storage) -> None:
        self.storage, settings = storage, storage.settings
        patience = min(_SHORT_PATIENCE_SECONDS, settings.request_seconds)
        self._threads = Pool("store", _THREADS, _QUEUE, settings.request_seconds)
        self._short = Pool("short", max(settings.threads, 2), _QUEUE, patience)
        self._long = Pool("long", settings.threads, settings.max_queue, settings.request_seconds)

    async def answer(self, call: Call, departure: Departure) -> Answer:
        step: Answer | Deferred = Deferred(call, None, 0)
        if len(call.body) <= _INLINE_BYTES or call.operation.takes_file:  # only its options are parsed here
            step = await self._in_the_server(call, departure)
        if isinstance(step, Deferred) and step.seconds <= _SHORT_SECONDS:
            step = await self._in_a_short_child(step, departure)
        if isinstance(step, Deferred):
            step = await self._in_a_long_child(step, departure)
        if step.key:
            self.storage.results.remember(call.owner, step.key, step.result)
        return step

    async def on_a_thread(self, work: Callable[[], T], departure: Departure) -> T:
        """For work that waits, and hardly computes."""
        return await self._threads.run(work, departure)

    async def _in_the_server(self, call: Call, departure: Departure) -> Answer | Deferred:
        (request, key), run_many = call.read(), call.operation.run_many
        workspace = Workspace(self.storage, call.owner, may_wait=False)
        try:
            if step := _recall_or_defer(call, request, key, workspace):
                return step
            if (
                run_many
                and call.media_type == JSON
                and (reply := await _gatherer(run_many).reply_to(request))
            ):
                return Answer(Result(to_json(reply)), key)
            return Answer(call.compute(request, workspace), key)
        except WouldWait:
            workspace.may_wait = True
        return await self.on_a_thread(
            lambda: (
                _recall_or_defer(call, request, key, workspace)
                or Answer(call.compute(request, workspace), key)
            ),
            departure,
        )

    async def _in_a_short_child(self, deferred: Deferred, departure: Departure) -> Answer | Deferred:
        call, workspace = deferred.call, Workspace(self.storage, deferred.call.owner)

        def work() -> Answer | Deferred:
            recalled: list[Any] = []

            def is_cached(key: str) -> bool:
                recalled.append(recall(workspace, key))
                return recalled[0] is not None

            return run_in_child(workspace, within, call, _SHORT_SECONDS, on_question=is_cached) or recalled[0]

        try:
            return await _shared(self._short, work, deferred, departure)
        except TimedOut:
            if self.storage.settings.request_seconds <= _SHORT_PATIENCE_SECONDS:
                raise
            return Deferred(call, deferred.key, math.inf)

    async def _in_a_long_child(self, deferred: Deferred, departure: Departure) -> Answer:
        call, workspace = deferred.call, Workspace(self.storage, deferred.call.owner)
        return await _shared(
            self._long, lambda: run_in_child(workspace, to_the_end, call), deferred, departure
        )


def _recall_or_defer(
    call: Call, request: Request, key: str | None, workspace: Workspace
) -> Answer | Deferred | None:
    """None if the reply is to be computed here."""
    if answer := recall(workspace, key):
        return answer
    seconds = call.seconds(request, workspace)
    return Deferred(call, key, seconds) if seconds > _INLINE_SECONDS else None


async def _shared(pool: Pool, work: Callable[[], T], deferred: Deferred, departure: Departure) -> T | Answer:
    """Equal calls in flight share one run. To all but the first, its reply is a hit."""
    flight = deferred.key and (deferred.call.owner, deferred.key)
    joined = pool.is_running(flight)
    step = await pool.run(work, departure, flight)
    return Answer(step.result, step.key, hit=True) if joined and isinstance(step, Answer) else step
