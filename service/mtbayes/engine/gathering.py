"""Requests that arrive in the same turn of the event loop, answered by one vectorised call.

Nothing waits for company: a request that comes alone is answered alone.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

R = TypeVar("R")
P = TypeVar("P")

_MOST_AT_ONCE = 128


class Gatherer(Generic[R, P]):
    def __init__(self, run_many: Callable[[Sequence[R]], Sequence[P]]) -> None:
        self._run_many = run_many
        self._waiting: list[tuple[R, asyncio.Future[P]]] = []

    def reply_to(self, request: R) -> asyncio.Future[P]:
        loop = asyncio.get_running_loop()
        if len(self._waiting) % _MOST_AT_ONCE == 0:
            loop.call_soon(self._answer)
        self._waiting.append((request, loop.create_future()))
        return self._waiting[-1][1]

    def _answer(self) -> None:
        batch, self._waiting = self._waiting[:_MOST_AT_ONCE], self._waiting[_MOST_AT_ONCE:]
        self._settle([(request, future) for request, future in batch if not future.cancelled()])

    def _settle(self, batch: list[tuple[R, asyncio.Future[P]]]) -> None:
        """If the call fails, each request is run alone, so that only the culprit does."""
        try:
            replies = self._run_many([request for request, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:
                for one in batch:
                    self._settle([one])
        else:
            for (_, future), reply in zip(batch, replies, strict=True):
                future.set_result(reply)
