"""One call of an operation, and the step that every lane takes with it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any, TypeVar, cast

from mtbayes.engine.channel import dumps, loads
from mtbayes.engine.isolation import ask_parent, run_isolated
from mtbayes.engine.operation import JSON, Operation
from mtbayes.limits import MIB
from mtbayes.schemas.base import model_named_by, with_model
from mtbayes.schemas.parsing import Parameters, parse_request
from mtbayes.settings import Settings
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Storage, Workspace

T = TypeVar("T")
Body = bytes | memoryview  # a view is large, so only a child reads it, and there it is bytes

_WORTH_SHARING_SECONDS = 0.2
_TINY_BYTES, _LEAST_CHILD_MEMORY_BYTES = 2048, 32 * MIB

_parse_tiny: Any = lru_cache(maxsize=256)(parse_request)  # parsing is a third of a reply from the cache


@dataclass(slots=True)
class Call:
    operation: Operation[Any, Any]
    owner: str
    body: Body = b""
    parameters: Parameters = ()  # from the query and the path
    media_type: str = JSON
    # What the lanes find out, in this order.
    request: Any = None
    model_id: str | None = None  # that of the request, with an alias resolved
    key: str | None = None  # in the cache
    seconds: float = 0.0  # the estimate of its work
    pickled: list[bytes] | None = None  # in place of a large request, which the server only passes on

    def read(self) -> Any:
        """The validated request."""
        if self.request is None and self.pickled:
            self.request = loads(self.pickled)
        elif self.request is None:
            is_tiny = self.operation.cached and len(self.body) <= _TINY_BYTES and not self.parameters
            parse = _parse_tiny if is_tiny else parse_request
            self.request = parse(self.operation.request, cast(bytes, self.body), self.parameters or ())
        return self.request

    def resolve(self, workspace: Workspace) -> Any:
        """The request as its operation and the cache see it. An alias is looked up by the first lane only."""
        named = model_named_by(self.read())
        self.model_id = self.model_id or workspace.resolve(named)
        if self.model_id != named:
            self.request = with_model(self.request, self.model_id)
        self.key = self.operation.cache_key(self.request, self.media_type)
        return self.request


@dataclass(slots=True)
class Answer:
    result: Result
    key: str | None  # under which the server is to remember it
    hit: bool = False


def advance(
    workspace: Workspace, call: Call, allowance: float, recall: Callable[[str, str], Result | None]
) -> Answer | Call:
    """Parse, look in the cache, estimate, and run. A call that needs over `allowance` seconds comes back."""
    request = call.resolve(workspace)
    if call.key and (result := recall(call.owner, call.key)) and workspace.still_has(result):
        return Answer(result, call.key, hit=True)
    call.seconds = call.operation.work(request, workspace).total_seconds(call.media_type)
    if call.seconds > allowance:
        return call
    return Answer(call.operation.render(request, workspace, call.media_type), call.key)


def advance_briefly(workspace: Workspace, call: Call, allowance: float) -> Answer | Call:
    """In a short child, whose cache is the server's."""
    if isinstance(step := advance(workspace, call, allowance, lambda _, key: ask_parent(key)), Answer):
        return step
    return replace(call, body=b"", request=None, pickled=dumps(call.request))


def advance_to_the_end(workspace: Workspace, call: Call) -> Answer:
    """In a long child or a job. Costly replies pass between workers through the store."""
    start, results = time.monotonic(), workspace.storage.results
    answer = cast(Answer, advance(workspace, call, math.inf, results.fetch))
    is_costly = answer.result.saved or time.monotonic() - start > _WORTH_SHARING_SECONDS
    if call.key and is_costly and not answer.hit:
        results.share(call.owner, call.key, answer.result)
    return answer


def run_in_child(storage: Storage, owner: str, step: Callable[..., T], *args: Any, **hooks: Any) -> T:
    """Run `step(workspace, *args)` in a child process, which opens the same store for the same owner."""
    recall = partial(storage.results.recall, owner)
    return cast(T, run_isolated(_open_and_run, storage.settings, owner, step, *args, answer=recall, **hooks))


@cache
def _storage(settings: Settings) -> Storage:
    """A child's own. It keeps only its share in memory, as there are more children with more cores."""
    whole = settings.object_memory_bytes
    share = max(whole // settings.threads, min(whole, _LEAST_CHILD_MEMORY_BYTES))
    return Storage(
        settings if settings.store_url else settings.model_copy(update={"object_memory_bytes": share})
    )


def _open_and_run(settings: Settings, owner: str, step: Callable[..., Any], *args: Any) -> Any:
    return step(Workspace(_storage(settings), owner), *args)
