"""Answering a request: parse it, look in the cache, and run it where it belongs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from mtbayes.limits import MIB
from mtbayes.operations.gathering import Gatherer
from mtbayes.operations.operation import JSON, Lane, Operation
from mtbayes.operations.pool import Departure, Pool
from mtbayes.schemas.base import Request, to_json
from mtbayes.schemas.parsing import parse
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Storage, Workspace

T = TypeVar("T")

_INLINE_BYTES, _LIGHT_BYTES = 32 * 1024, 4 * MIB
_LIGHT_THREADS, _LIGHT_QUEUE = 8, 512
_WORTH_SHARING_SECONDS = 0.2

_gatherer = cache(Gatherer[Any, Any])  # one for each operation


@dataclass
class Answer:
    body: bytes
    hit: bool


def lane_for_size(n_bytes: int) -> Lane:
    """For work in proportion to the bytes that it reads."""
    return Lane.INLINE if n_bytes <= _INLINE_BYTES else Lane.LIGHT if n_bytes <= _LIGHT_BYTES else Lane.HEAVY


def off_the_loop(lane: Lane) -> Lane:
    return Lane.LIGHT if lane is Lane.INLINE else lane


class Engine:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        settings = storage.settings
        self.pools = {
            Lane.LIGHT: Pool("light", _LIGHT_THREADS, _LIGHT_QUEUE, settings.request_seconds),
            Lane.HEAVY: Pool("heavy", settings.threads, settings.max_queue, settings.request_seconds),
        }

    async def run(self, lane: Lane, work: Callable[[], T], departure: Departure) -> T:
        return work() if lane is Lane.INLINE else await self.pools[lane].run(work, departure)

    async def answer(
        self, operation: Operation[Any, Any], body: bytes, owner: str, media_type: str, departure: Departure
    ) -> Answer:
        workspace = Workspace(self.storage, owner)
        request = await self.run(lane_for_size(len(body)), lambda: _parse(operation, body), departure)
        key = _cache_key(operation, request, media_type) if operation.cached else None
        if key and (result := self.storage.results.recall(owner, key)):
            lane = Lane.LIGHT if result.depends_on and not self.storage.objects.folder else Lane.INLINE
            if await self.run(lane, lambda: workspace.still_has(result.depends_on), departure):
                return Answer(result.body, hit=True)

        lane = operation.lane(request, workspace)
        if lane is Lane.INLINE and media_type == JSON:
            if (
                key
                and operation.run_many
                and (reply := await _gatherer(operation.run_many).reply_to(request))
            ):
                answer = Answer(to_json(reply), hit=False)
                self.storage.results.remember(owner, key, Result(answer.body, {}))
                return answer
            return compute(operation, request, workspace, media_type, shared=False)
        pool, flight = self.pools[off_the_loop(lane)], key and (owner, key)
        joined = pool.is_running(flight)
        answer = await pool.run(
            lambda: compute(operation, request, workspace, media_type, shared=lane is Lane.HEAVY),
            departure,
            flight,
        )
        return Answer(answer.body, answer.hit or joined)


def compute(
    operation: Operation[Any, Any], request: Request, workspace: Workspace, media_type: str, *, shared: bool
) -> Answer:
    """Run the operation and cache its reply. With `shared`, costly replies pass between workers."""
    if not operation.cached:
        return Answer(operation.render(request, workspace, media_type), hit=False)
    results, owner, key = (
        workspace.storage.results,
        workspace.owner,
        _cache_key(operation, request, media_type),
    )
    result = results.fetch(owner, key) if shared else None
    hit = result is not None and workspace.still_has(result.depends_on)
    if result is None or not hit:
        start = time.monotonic()
        result = Result(operation.render(request, workspace, media_type), workspace.touched)
        if shared and (workspace.has_saved or time.monotonic() - start > _WORTH_SHARING_SECONDS):
            results.share(owner, key, result)
    results.remember(owner, key, result)
    return Answer(result.body, hit)


def _parse(operation: Operation[Any, Any], body: bytes) -> Any:
    request = parse(operation.request, body)
    if operation.cached:
        _ = request.fingerprint  # hashes the rows, so it belongs on this thread
    return request


def _cache_key(operation: Operation[Any, Any], request: Request, media_type: str) -> str:
    return f"{operation.run.__name__}-{request.fingerprint}.{media_type.partition('/')[2][:3]}"
