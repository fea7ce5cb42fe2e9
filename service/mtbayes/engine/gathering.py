"""Requests that arrive in the same turn of the event loop, answered by one vectorised call.

Nothing waits for company: a request that comes alone is answered alone.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

R = TypeVar("R")
P = TypeVar("P")

_MOST_AT_ONCE = 128


class Gatherer(Generic[R, P]):
    def __init__(self, run_many: Callable[[Sequence[R]], Sequence[P]]) -> None:
        self._run_many = run_many
        self._waiting: list[tuple[R, asyncio.Future[P | None]]] = []

    def reply_to(self, request: R) -> asyncio.Future[P | None]:
        """None if the call failed. Each caller then runs its own request, and only the culprit fails."""
        loop = asyncio.get_running_loop()
        if len(self._waiting) % _MOST_AT_ONCE == 0:
            loop.call_soon(self._answer)
        self._waiting.append((request, loop.create_future()))
        return self._waiting[-1][1]

    def _answer(self) -> None:
        batch, self._waiting = self._waiting[:_MOST_AT_ONCE], self._waiting[_MOST_AT_ONCE:]
        replies: Sequence[P | None] = [None] * len(batch)
        with suppress(Exception):
            replies = self._run_many([request for request, _ in batch])
        for (_, future), reply in zip(batch, replies, strict=True):
            if not future.cancelled():
                future.set_result(reply)
