"""An operation: a function from a request to a reply, and what the service must know to run it."""

import math
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar, cast, get_type_hints

from mtbayes.schemas.base import FileRequest, Query, Request, model_named_by, to_json
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Workspace

R = TypeVar("R", bound=Request)
P = TypeVar("P")

JSON, CSV, SVG = "application/json", "text/csv", "image/svg+xml"
BINARY = "application/octet-stream"
# The least that a reply in each format is taken to cost. It keeps Polars and Matplotlib out of the server.
_FORMAT_SECONDS = {CSV: 0.01, SVG: 0.15}
_SECONDS_PER_NUMBER_WRITTEN = 50e-9


@dataclass(slots=True)
class Work:
    """What a request will cost, estimated before it runs. Within a factor of a few is close enough."""

    seconds: float = 0.0  # of computing
    reply_numbers: int = 0  # how many numbers and labels the reply holds

    def total_seconds(self, media_type: str) -> float:
        writing = self.reply_numbers * _SECONDS_PER_NUMBER_WRITTEN + _FORMAT_SECONDS.get(media_type, 0)
        return self.seconds + writing


def no_work(request: Request, workspace: Workspace) -> Work:
    """The estimate for an operation that computes next to nothing, though it may wait for the store."""
    return Work()


@dataclass(frozen=True, eq=False)
class Operation(Generic[R, P]):
    name: str  # its path without the first slash, and its name in /jobs
    tag: str
    run: Callable[[R, Workspace], P]
    request: type[R]
    reply: Any  # a type
    status: int
    cached: bool
    method: str
    work: Callable[[R, Workspace], Work] = lambda *_: Work(math.inf)  # by default it queues with the fits
    media_type: str = JSON  # unless `Accept` prefers one of the formats
    formats: Mapping[str, Callable[[R, P, Workspace], bytes]] = field(default_factory=dict)  # by media type
    run_many: Callable[[Sequence[R]], Sequence[P]] | None = None  # for tiny requests that need no workspace

    @cached_property
    def takes_json(self) -> bool:
        return not issubclass(self.request, Query)

    @cached_property
    def takes_file(self) -> bool:
        return issubclass(self.request, FileRequest)

    def cache_key(self, request: R, media_type: str) -> str | None:
        if not self.cached:
            return None
        return f"{self.run.__name__}-{request.fingerprint}.{media_type.partition('/')[2][:3]}"

    def render(self, request: R, workspace: Workspace, media_type: str) -> Result:
        reply = self.run(request, workspace)
        if media_type != self.media_type:
            body = self.formats[media_type](request, reply, workspace)
        else:
            body = cast(bytes, reply) if isinstance(reply, bytes | memoryview) else to_json(reply)
        return workspace.result(body, getattr(reply, "warnings", ()), model_named_by(request))

    def __reduce__(self) -> tuple[Any, ...]:
        """It goes to a child process by its name, as a function does."""
        return pkgutil.resolve_name, (f"{self.run.__module__}:{self.run.__name__}",)


def operation(
    name: str, tag: str, method: str = "POST", **options: Any
) -> Callable[[Callable[[R, Workspace], P]], Operation[R, P]]:
    """The function's name is the operation id, its docstring the description, its annotations the schemas.

    The options are fields of `Operation`. A function that returns None replies 204, and bytes go out as they
    are. By default, only a POST of JSON is cached. If the reply has a field `warnings`, they also go in a
    header, for callers who asked for CSV or a picture, and /metrics counts the reply.
    """

    def decorate(run: Callable[[R, Workspace], P]) -> Operation[R, P]:
        request, _, reply = get_type_hints(run, include_extras=True).values()
        status = 204 if reply is type(None) else 200
        options.setdefault("cached", method == "POST" and not issubclass(request, Query))
        return Operation(name, tag, run, request, reply, status, method=method, **options)

    return decorate
