"""One call of an operation, and its steps. They are the same in the server and in a child process."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from mtbayes.engine.channel import dumps, loads
from mtbayes.engine.isolation import ask_parent, run_isolated
from mtbayes.engine.operation import JSON, Operation
from mtbayes.limits import MIB
from mtbayes.schemas.base import Request
from mtbayes.schemas.parsing import Parameters, parse_request
from mtbayes.settings import Settings
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Storage, Workspace

T = TypeVar("T")
Body = bytes | memoryview  # a view is large, so only a child reads it, and there it is bytes

_WORTH_SHARING_SECONDS = 0.2
_TINY_BYTES, _CHILD_MEMORY_BYTES = 2048, 32 * MIB


@dataclass(slots=True)
class Call:
    operation: Operation[Any, Any]
    owner: str
    body: Body = b""
    parameters: Parameters = ()  # from the query and the path
    media_type: str = JSON
    parsed: list[bytes] | None = None  # the request, pickled by the child that read the body

    def read(self) -> tuple[Any, str | None]:
        """The request, and its key in the cache."""
        if self.parsed:
            request = loads(self.parsed)
        elif self.operation.cached and len(self.body) <= _TINY_BYTES and not self.parameters:
            return _read_tiny(self.operation, self.body, self.media_type)
        else:
            request = parse_request(self.operation.request, cast(bytes, self.body), self.parameters)
        return request, self.operation.cache_key(request, self.media_type)

    def seconds(self, request: Request, workspace: Workspace) -> float:
        return self.operation.work(request, workspace).total_seconds(self.media_type)

    def compute(self, request: Request, workspace: Workspace) -> Result:
        return workspace.result(self.operation.render(request, workspace, self.media_type))


@lru_cache(maxsize=256)
def _read_tiny(operation: Operation[Any, Any], body: bytes, media_type: str) -> tuple[Any, str | None]:
    """Validating and hashing would be half the cost of a reply from the cache."""
    request = parse_request(operation.request, body, ())
    return request, operation.cache_key(request, media_type)


@dataclass(slots=True)
class Answer:
    result: Result
    key: str | None  # under which to remember it
    hit: bool = False


@dataclass(slots=True)
class Deferred:
    """A call that is valid and not in the cache, but is too much work for the lane that looked at it."""

    call: Call
    key: str | None
    seconds: float


def recall(workspace: Workspace, key: str | None) -> Answer | None:
    """The reply from this process's memory, if all that it depends on is still in the store."""
    result = workspace.results.recall(workspace.owner, key) if key else None
    return Answer(result, None, hit=True) if result and workspace.still_has(result) else None


def run_in_child(
    workspace: Workspace, step: Callable[..., T], *args: Any, on_question: Callable[[Any], Any] = bool
) -> T:
    """Run `step(workspace, *args)` in a child process, which opens the same store for the same owner."""
    settings, owner = workspace.settings, workspace.owner
    outcome: T = run_isolated(_with_workspace, settings, owner, step, *args, on_question=on_question)
    return outcome


def within(workspace: Workspace, call: Call, allowance: float) -> Answer | Deferred | None:
    """In a child, answer if it takes at most `allowance` seconds. None means that the parent has it."""
    request, key = call.read()
    if key and ask_parent(key):
        return None
    if (seconds := call.seconds(request, workspace)) > allowance:
        parsed = Call(call.operation, call.owner, media_type=call.media_type, parsed=dumps(request))
        return Deferred(parsed, key, seconds)
    return Answer(call.compute(request, workspace), key)


def to_the_end(workspace: Workspace, call: Call, request: Request | None = None) -> Answer:
    """In a child, answer however long it takes. Costly replies pass between workers through the store."""
    request, start = request or call.read()[0], time.monotonic()
    key = call.operation.cache_key(request, call.media_type)
    if key and (result := workspace.results.fetch(call.owner, key)) and workspace.still_has(result):
        return Answer(result, key, hit=True)
    result = call.compute(request, workspace)
    if key and (result.saved or time.monotonic() - start > _WORTH_SHARING_SECONDS):
        workspace.results.share(call.owner, key, result)
    return Answer(result, key)


def _with_workspace(settings: Settings, owner: str, step: Callable[..., T], *args: Any) -> T:
    return step(Workspace(_storage(settings), owner), *args)


@cache
def _storage(settings: Settings) -> Storage:
    """A child's own. It keeps only small things from a folder, whose large files it maps at little cost."""
    memory = min(settings.object_memory_bytes, _CHILD_MEMORY_BYTES)
    return Storage(
        settings if settings.store_url else settings.model_copy(update={"object_memory_bytes": memory})
    )
