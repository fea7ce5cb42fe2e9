"""Requests that arrive together, answered by one vectorised call."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

_MOST_AT_ONCE = 128
_TURNS = 3  # of the loop, in which a request that is already in a socket gets here


class Gatherer:
    def __init__(self, run_many: Callable[[Sequence[Any]], Sequence[Any]]) -> None:
        self._run_many = run_many
        self._batch: tuple[list[Any], list[Any]] = [], []  # the requests, and then their replies

    async def reply_to(self, request: Any) -> Any:
        """Answer it with those that have already arrived. No timer waits for more."""
        if self._batch[1] or len(self._batch[0]) == _MOST_AT_ONCE:
            self._batch = [], []
        (requests, replies), position = self._batch, len(self._batch[0])
        requests.append(request)
        for _ in range(_TURNS):
            if not replies:
                await asyncio.sleep(0)
        if not replies:
            try:
                replies += self._run_many(requests)
            except Exception:  # each is then run alone, so that only the culprit fails
                replies += [None] * len(requests)
        return replies[position] or self._run_many([request])[0]
