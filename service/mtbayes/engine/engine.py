"""Answering a call in the first lane that can afford it.

    the event loop   under a millisecond of work, on what is already in memory
    a thread         the same, when it has to wait for the store
    a short child    up to about a second of work, and the parsing of every large body
    a long child     the rest, one call for each core

So the server's own process never computes for long, and nothing short queues behind a fit.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

from mtbayes.engine.call import Answer, Call, advance, advance_briefly, advance_to_the_end, run_in_child
from mtbayes.engine.gathering import Gatherer
from mtbayes.engine.pool import Departure, Pool
from mtbayes.errors import TimedOut
from mtbayes.schemas.base import to_json
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Storage, Workspace, WouldWait

_INLINE_BYTES = 32 * 1024
_INLINE_SECONDS, _SHORT_SECONDS = 0.001, 1.0
_SHORT_PATIENCE_SECONDS = 10  # past this the estimate was wrong, and the call starts again in the long lane
_THREADS, _QUEUE = 16, 512

_gatherer = cache(Gatherer)  # one for each operation


class Engine:
    def __init__(self, storage: Storage) -> None:
        self.storage, settings = storage, storage.settings
        patience = min(_SHORT_PATIENCE_SECONDS, settings.request_seconds)
        self.threads = Pool("store", _THREADS, _QUEUE, settings.request_seconds)  # for work that waits
        self._short = Pool("short", max(settings.threads, 2), _QUEUE, patience)
        self._long = Pool("long", settings.threads, settings.max_queue, settings.request_seconds)

    async def answer(self, call: Call, departure: Departure) -> Answer:
        step: Answer | Call = call
        if len(call.body) <= _INLINE_BYTES or call.operation.takes_file:  # only its options are parsed here
            step = await self._in_the_server(call, departure)
        if isinstance(step, Call) and step.seconds <= _SHORT_SECONDS:
            try:
                step = await self._in_a_child(self._short, departure, advance_briefly, step, _SHORT_SECONDS)
            except TimedOut:
                if self.storage.settings.request_seconds <= _SHORT_PATIENCE_SECONDS:
                    raise
        if isinstance(step, Call):
            step = cast(Answer, await self._in_a_child(self._long, departure, advance_to_the_end, step))
        if step.key:
            self.storage.results.remember(call.owner, step.key, step.result)
        return step

    async def _in_the_server(self, call: Call, departure: Departure) -> Answer | Call:
        workspace, recall = Workspace(self.storage, call.owner, may_wait=False), self.storage.results.recall
        if not (run_many := call.operation.run_many):
            call.read()  # for all waiting requests, before any is run: each stage stays in the CPU's cache
            await asyncio.sleep(0)
        try:
            step = advance(workspace, call, 0 if run_many else _INLINE_SECONDS, recall)
            if run_many and step is call and call.seconds <= _INLINE_SECONDS:
                return Answer(Result(to_json(await _gatherer(run_many).reply_to(call.request))), call.key)
            return step
        except WouldWait:
            workspace.may_wait = True
        return await self.threads.run(partial(advance, workspace, call, _INLINE_SECONDS, recall), departure)

    async def _in_a_child(
        self, pool: Pool, departure: Departure, step: Callable[..., Answer | Call], call: Call, *args: Any
    ) -> Answer | Call:
        """Equal calls in flight share one run. To all but the first, its reply is a hit."""
        work = partial(run_in_child, self.storage, call.owner, step, call, *args)
        joined = (flight := call.key and (call.owner, call.key)) in pool.flights
        outcome = await pool.run(work, departure, flight)
        return replace(outcome, hit=True) if joined and isinstance(outcome, Answer) else outcome
