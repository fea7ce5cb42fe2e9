"""One HTTP request as a route sees it: its owner, its body within the limits, and the ways to answer."""

import asyncio
import io
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from fastapi import Response
from starlette.types import Message, Receive

from mtbayes.api.access import Headers
from mtbayes.errors import Cancelled, Overloaded, StalledUpload, TooLarge
from mtbayes.operations.engine import Engine
from mtbayes.operations.operation import JSON, Lane
from mtbayes.storage.workspace import Workspace

T = TypeVar("T")

_STALL_SECONDS = 30
_ALWAYS_ADMITTED_BYTES = 2**16  # so that small requests go on beside large uploads


@dataclass
class BodyBudget:
    """The bytes of all the bodies that this process holds."""

    limit: int
    used: int = 0


@dataclass(slots=True)
class Call:
    engine: Engine
    owner: str
    headers: Headers
    receive: Receive
    budget: BodyBudget
    held: int = 0  # given back when the request ends
    cache: str = "none"

    async def body(self, limit: int) -> bytes:
        limit = min(limit, self.budget.limit)
        declared = int(self.headers.get(b"content-length", 0))
        self._admit(declared, limit)
        buffer = None
        may_wait_for_ever = 0 < declared <= _ALWAYS_ADMITTED_BYTES  # it holds little, and a timer is not free
        while True:
            message = await (self.receive() if may_wait_for_ever else self._receive_in_time())
            if message["type"] == "http.disconnect":
                raise Cancelled("The caller left.")
            chunk: bytes = message["body"]
            self._admit(self.held + len(chunk), limit)
            self.held += len(chunk)
            self.budget.used += len(chunk)
            if buffer is None and not message["more_body"]:
                return chunk
            buffer = buffer or io.BytesIO(bytes(declared))  # its pages cost nothing until they are written
            buffer.write(chunk)
            if not message["more_body"]:
                return buffer.getvalue()

    async def _receive_in_time(self) -> Message:
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                return await self.receive()
        except TimeoutError:
            raise StalledUpload(f"No more of the body came for {_STALL_SECONDS} seconds.") from None

    def _admit(self, n_bytes: int, limit: int) -> None:
        if n_bytes > limit:
            raise TooLarge(f"The body is over this route's limit of {limit:,} bytes.")
        if n_bytes > _ALWAYS_ADMITTED_BYTES and self.budget.used - self.held + n_bytes > self.budget.limit:
            raise Overloaded("Too many large requests are under way. Try again shortly.")

    async def departure(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass

    async def run(self, work: Callable[[Workspace], T], lane: Lane = Lane.LIGHT) -> T:
        return await self.engine.run(
            lane, lambda: work(Workspace(self.engine.storage, self.owner)), self.departure
        )

    def media_type(self, *beside_json: str) -> str:
        """The one that `Accept` prefers, or JSON."""
        return _negotiate(self.headers.get(b"accept", b"")[:500], beside_json) if beside_json else JSON

    def computed(self, body: bytes, media_type: str = JSON, hit: bool = False) -> Response:
        self.cache = "hit" if hit else "miss"
        response = Response(body, media_type=media_type)
        response.raw_headers.append((b"x-cache", b"hit" if hit else b"miss"))
        return response


Handler = Callable[[Call], Awaitable[Response]]


@lru_cache(maxsize=64)
def _negotiate(accept: bytes, beside_json: tuple[str, ...]) -> str:
    best, best_quality = JSON, 0.0
    for choice in accept.decode("latin-1").lower().replace(" ", "").split(","):
        media_type, *parameters = choice.split(";")
        try:
            quality = next((float(one[2:]) for one in parameters if one.startswith("q=")), 1.0)
        except ValueError:
            continue
        # Generated clients list every type at once, and can only read JSON: it wins a tie.
        if media_type in (JSON, *beside_json) and (quality, media_type == JSON) > (best_quality, False):
            best, best_quality = media_type, quality
    return best
