"""An operation: a function from a JSON request to a reply, and what the service must know to run it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, TypeVar, get_type_hints

from mtbayes.limits import MIB
from mtbayes.schemas.base import Reply, Request, to_json
from mtbayes.storage.workspace import Workspace

R = TypeVar("R", bound=Request)
P = TypeVar("P", bound=Reply)

JSON, CSV, SVG = "application/json", "text/csv", "image/svg+xml"
_INLINE_BYTES, _LIGHT_BYTES = 32 * 1024, 4 * MIB


class Lane(Enum):
    """Where work runs."""

    INLINE = auto()  # on the event loop: well under a millisecond, and no waiting
    LIGHT = auto()  # on a thread that is never held up by heavy work: up to about a tenth of a second
    HEAVY = auto()  # queued for the few compute threads, which hand an operation to a child process


def lane_for_size(n_bytes: int) -> Lane:
    """For work in proportion to the bytes that it reads."""
    return Lane.INLINE if n_bytes <= _INLINE_BYTES else Lane.LIGHT if n_bytes <= _LIGHT_BYTES else Lane.HEAVY


def off_the_loop(lane: Lane) -> Lane:
    return Lane.LIGHT if lane is Lane.INLINE else lane


@dataclass(frozen=True)
class Operation(Generic[R, P]):
    name: str  # its route, and its name in /jobs
    run: Callable[[R, Workspace], P]
    request: type[R]
    reply: type[P]
    tag: str
    lane: Callable[[R, Workspace], Lane]
    formats: Mapping[str, Callable[[R, P, Workspace], bytes]]  # by media type, beside JSON
    cached: bool
    run_many: Callable[[Sequence[R]], Sequence[P]] | None  # for inline requests that need no workspace

    def render(self, request: R, workspace: Workspace, media_type: str) -> bytes:
        reply = self.run(request, workspace)
        return to_json(reply) if media_type == JSON else self.formats[media_type](request, reply, workspace)


def operation(
    name: str,
    tag: str,
    *,
    lane: Callable[[Any, Workspace], Lane] = lambda request, workspace: Lane.HEAVY,
    formats: Mapping[str, Callable[[Any, Any, Workspace], bytes]] | None = None,
    cached: bool = True,
    run_many: Callable[[Sequence[Any]], Sequence[Any]] | None = None,
) -> Callable[[Callable[[R, Workspace], P]], Operation[R, P]]:
    """The function's name is the operation id, its docstring the description, its annotations the schemas."""

    def decorate(run: Callable[[R, Workspace], P]) -> Operation[R, P]:
        request, _, reply = get_type_hints(run).values()
        return Operation(name, run, request, reply, tag, lane, formats or {}, cached, run_many)

    return decorate
