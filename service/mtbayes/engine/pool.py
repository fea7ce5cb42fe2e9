"""Threads with a bounded queue, on which equal requests share one computation."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from mtbayes.errors import Cancelled, Overloaded
from mtbayes.progress import Progress, checkpoint, reporting_to

T = TypeVar("T")
Departure = Callable[[], Awaitable[object]]  # returns when the caller has left


def supervised(work: Callable[[], T], progress: Progress, seconds: float) -> T:
    """Run the work here, with progress, cancellation and a time limit. Requests and jobs both use it."""
    progress.deadline = time.monotonic() + seconds
    with reporting_to(progress):
        checkpoint()
        try:
            return work()
        except Exception:
            raise
        except BaseException as panic:  # Rust's, which would pass every handler
            raise RuntimeError("a native library panicked") from panic


@dataclass
class _Flight:
    work: list[Callable[[], Any]]  # emptied on cancelling: the executor's queue must not keep the rows
    submitted: Future[Any]
    outcome: asyncio.Future[Any]
    progress: Progress
    callers: int = 0


class Pool:
    """Call it from the event loop only."""

    def __init__(self, name: str, threads: int, max_queue: int, seconds: float) -> None:
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._capacity, self._seconds = threads + max_queue, seconds
        self._flights: dict[object, _Flight] = {}
        self.admitted = 0

    def is_running(self, key: object) -> bool:
        return key in self._flights

    async def run(self, work: Callable[[], T], departure: Departure, key: object = None) -> T:
        """Calls with the same key share one run of `work`, which stops when the last of them leaves."""
        key = key or object()
        flight = self._flights.get(key) or self._start(work, key)
        flight.callers += 1
        departed = asyncio.ensure_future(departure())
        try:
            await asyncio.wait([flight.outcome, departed], return_when=asyncio.FIRST_COMPLETED)
            if not flight.outcome.done():
                raise Cancelled("The caller left.")
            result: T = flight.outcome.result()
            return result
        finally:
            departed.cancel()
            flight.callers -= 1
            if not flight.callers:
                del self._flights[key]
                flight.progress.cancelled = True
                if flight.submitted.cancel():
                    flight.work.clear()
            del flight  # an exception's traceback holds this frame; the cycle would keep the rows in memory

    def _start(self, work: Callable[[], Any], key: object) -> _Flight:
        if self.admitted >= self._capacity:
            raise Overloaded("Too many computations are waiting. Try again shortly, or use /jobs.")
        progress, held = Progress(), [work]
        submitted = self._executor.submit(supervised, lambda: held.pop()(), progress, self._seconds)
        flight = self._flights[key] = _Flight(held, submitted, asyncio.wrap_future(submitted), progress)
        self.admitted += 1
        flight.outcome.add_done_callback(self._release)
        return flight

    def _release(self, outcome: asyncio.Future[Any]) -> None:
        self.admitted -= 1
        if not outcome.cancelled():
            outcome.exception()  # seen, even if every caller has left
