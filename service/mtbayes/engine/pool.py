"""Threads with a bounded queue, on which equal requests share one computation."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from mtbayes.errors import Cancelled, Overloaded
from mtbayes.progress import Progress

T = TypeVar("T")
Departure = Callable[[], Awaitable[object]]  # returns when the caller has left


class Pool:
    """Call it from the event loop only."""

    def __init__(self, name: str, threads: int, max_queue: int, seconds: float) -> None:
        self._executor, self._places = ThreadPoolExecutor(threads, name), asyncio.Semaphore(threads)
        self._capacity, self._seconds = threads + max_queue, seconds
        self._callers: Counter[object] = Counter()
        self.flights: dict[object, asyncio.Task[Any]] = {}  # the work that runs or waits, by its key

    async def run(self, work: Callable[[], T], departure: Departure, key: object = None) -> T:
        """Calls with the same key share one run of `work`, which stops when the last of them leaves."""
        if (key := key or object()) not in self.flights:
            if len(self.flights) >= self._capacity:
                raise Overloaded("Too many computations are waiting. Try again shortly, or use /jobs.")
            self.flights[key] = asyncio.create_task(self._in_its_turn(work))
        self._callers[key] += 1
        departed = asyncio.ensure_future(departure())
        try:
            await asyncio.wait([self.flights[key], departed], return_when=asyncio.FIRST_COMPLETED)
            if not self.flights[key].done():
                raise Cancelled("The caller left.")
            return cast(T, self.flights[key].result())
        finally:
            departed.cancel()
            self._callers[key] -= 1
            if not self._callers[key]:
                del self._callers[key]
                self.flights.pop(key).cancel()

    async def _in_its_turn(self, work: Callable[[], T]) -> T:
        """It waits here, as the executor's queue would keep the rows of a caller who has left."""
        progress = Progress()
        try:
            async with self._places:
                return await asyncio.wrap_future(self._executor.submit(progress.run, work, self._seconds))
        finally:
            progress.cancelled = True
