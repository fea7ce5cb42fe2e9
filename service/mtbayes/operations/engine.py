"""Answering a request: parse it, look in the cache, and run it where it belongs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from mtbayes.isolation import run_isolated
from mtbayes.operations.examples import fit_the_example
from mtbayes.operations.gathering import Gatherer
from mtbayes.operations.operation import JSON, Lane, Operation, lane_for_size, off_the_loop
from mtbayes.operations.pool import Departure, Pool
from mtbayes.operations.registry import OPERATIONS
from mtbayes.schemas.base import Request, to_json
from mtbayes.schemas.parsing import parse
from mtbayes.schemas.prediction import EXAMPLE_MODEL_ID
from mtbayes.settings import Settings
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Storage, Workspace

T = TypeVar("T")

_LIGHT_THREADS, _LIGHT_QUEUE = 8, 512
_WORTH_SHARING_SECONDS = 0.2

_gatherer = cache(Gatherer[Any, Any])  # one for each operation


@dataclass
class Answer:
    body: bytes
    hit: bool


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
        key = _cache_key(operation, request, media_type)
        if key and (result := self.storage.results.recall(owner, key)):
            lane = Lane.LIGHT if result.depends_on and not self.storage.objects.folder else Lane.INLINE
            if await self.run(lane, lambda: workspace.still_has(result.depends_on), departure):
                return Answer(result.body, hit=True)

        lane = operation.lane(request, workspace)
        if lane is Lane.INLINE and media_type == JSON:
            gathered = operation.run_many and await _gatherer(operation.run_many).reply_to(request)
            return _compute(operation, request, workspace, JSON, gathered)
        pool, flight = self.pools[off_the_loop(lane)], key and (owner, key)
        joined = pool.is_running(flight)
        work = compute_apart if lane is Lane.HEAVY else _compute
        answer = await pool.run(lambda: work(operation, request, workspace, media_type), departure, flight)
        return Answer(answer.body, answer.hit or joined)


def _compute(
    operation: Operation[Any, Any], request: Request, workspace: Workspace, media_type: str, reply: Any = None
) -> Answer:
    """Light work, in this process. The reply may be there already."""
    body = to_json(reply) if reply else operation.render(request, workspace, media_type)
    if key := _cache_key(operation, request, media_type):
        workspace.storage.results.remember(workspace.owner, key, Result(body, workspace.touched))
    return Answer(body, hit=False)


def compute_apart(
    operation: Operation[Any, Any], request: Request, workspace: Workspace, media_type: str
) -> Answer:
    """Heavy work and jobs, in a child process. Costly replies pass between workers through the store."""
    results, owner = workspace.storage.results, workspace.owner
    key = _cache_key(operation, request, media_type)
    result = results.fetch(owner, key) if key else None
    hit = result is not None and workspace.still_has(result.depends_on)
    if result is None or not hit:
        result = run_isolated(
            _in_the_child, workspace.storage.settings, owner, operation.name, request, media_type, key
        )
    if key:
        results.remember(owner, key, result)
    return Answer(result.body, hit)


def rehearse() -> None:
    """Load what a first fit needs."""
    fit_the_example(EXAMPLE_MODEL_ID)


@cache
def _storage(settings: Settings) -> Storage:
    """A child's own. It keeps nothing from a folder, whose files it maps at almost no cost."""
    return Storage(settings if settings.store_url else settings.model_copy(update={"object_memory_bytes": 0}))


def _in_the_child(
    settings: Settings, owner: str, name: str, request: Request, media_type: str, key: str | None
) -> Result:
    start, workspace = time.monotonic(), Workspace(_storage(settings), owner)
    result = Result(OPERATIONS[name].render(request, workspace, media_type), workspace.touched)
    if key and (workspace.has_saved or time.monotonic() - start > _WORTH_SHARING_SECONDS):
        workspace.storage.results.share(owner, key, result)
    return result


def _parse(operation: Operation[Any, Any], body: bytes) -> Any:
    request = parse(operation.request, body)
    if operation.cached:
        _ = request.fingerprint  # hashes the rows, so it belongs on this thread
    return request


def _cache_key(operation: Operation[Any, Any], request: Request, media_type: str) -> str | None:
    if not operation.cached:
        return None
    return f"{operation.run.__name__}-{request.fingerprint}.{media_type.partition('/')[2][:3]}"
