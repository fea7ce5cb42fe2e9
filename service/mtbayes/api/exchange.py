"""One HTTP request and its response: the body within its limits, the format to answer in, and the reply."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import mimeparse
import numpy as np
from starlette.types import Receive, Send

from mtbayes.api.access import Headers
from mtbayes.engine.call import Body
from mtbayes.engine.engine import Engine
from mtbayes.engine.operation import JSON
from mtbayes.errors import Cancelled, InvalidInput, Overloaded, TooLarge, UnsupportedEncoding
from mtbayes.limits import MIB

_ALWAYS_ADMITTED_BYTES = 2**16  # so that small requests go on beside large uploads


@dataclass(slots=True)
class Response:
    status: int
    body: bytes = b""
    media_type: str = JSON
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)

    def all_headers(self) -> list[tuple[bytes, bytes]]:
        if self.status == 204:
            return self.headers
        return [(b"content-length", b"%d" % len(self.body)), _content_type(self.media_type), *self.headers]


@dataclass
class BodyBudget:
    """The bytes of all the bodies that this process holds."""

    limit: int
    used: int = 0


@dataclass(slots=True)
class Exchange:
    engine: Engine
    headers: Headers
    receive: Receive
    budget: BodyBudget
    owner: str = ""
    parameters: Sequence[tuple[str, str]] = ()
    held: int = 0  # given back when the request ends
    cache: str = "none"

    async def body(self, limit: int) -> Body:
        limit, encoding = min(limit, self.budget.limit), self.headers.get(b"content-encoding", b"").lower()
        if encoding not in (b"", b"identity", b"gzip", b"x-gzip"):
            raise UnsupportedEncoding("Content-Encoding: send the body as it is, or with gzip.")
        body = await self._received(limit)
        return await self._unpacked(body, limit) if encoding.endswith(b"gzip") else body

    async def departure(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass

    def media_type(self, offered: tuple[str, ...]) -> str:
        """The one that `Accept` prefers. The last is the default, and wins a tie."""
        return _negotiate(self.headers.get(b"accept", b"")[:500], offered)

    async def send(self, response: Response, send: Send) -> None:
        """A large body goes out in slices, each once the caller has taken the one before."""
        body: Body = response.body
        start = 0
        await send(
            {"type": "http.response.start", "status": response.status, "headers": response.all_headers()}
        )
        if len(body) > MIB:
            self._hold(len(body := memoryview(body)))
            for start in range(MIB, len(body), MIB):
                await send(
                    {"type": "http.response.body", "body": body[start - MIB : start], "more_body": True}
                )
                await asyncio.sleep(0)  # a caller that keeps up would never make it wait
        await send({"type": "http.response.body", "body": body[start:]})

    async def _received(self, limit: int) -> Body:
        declared, chunks = int(self.headers.get(b"content-length", 0)), io.BytesIO()
        self._admit(declared, limit)
        # NumPy asks for huge pages, which take a sixth of the time to fill, and cost nothing until then.
        large = np.empty(declared, np.uint8).data if declared > MIB else None
        while True:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise Cancelled("The caller left.")
            chunk: bytes = message["body"]
            self._admit(self.held + len(chunk), limit)
            if large is None:
                chunks.write(chunk)
            else:
                large[self.held : self.held + len(chunk)] = chunk
            self._hold(len(chunk))
            if not message["more_body"]:
                return large or chunks.getvalue()

    async def _unpacked(self, body: Body, limit: int) -> bytes:
        file, buffer = gzip.GzipFile(fileobj=io.BytesIO(body)), io.BytesIO()
        try:
            while n_bytes := await self.engine.on_a_thread(
                lambda: buffer.write(file.read(4 * MIB)), self.departure
            ):
                self._admit(buffer.tell(), limit)
                self._hold(n_bytes)
        except (OSError, EOFError, zlib.error):
            raise InvalidInput("Content-Encoding: the body is not gzip, or is cut short.") from None
        return buffer.getvalue()

    def _admit(self, n_bytes: int, limit: int) -> None:
        if n_bytes > limit:
            raise TooLarge(f"The body is over this route's limit of {limit:,} bytes.")
        if n_bytes > _ALWAYS_ADMITTED_BYTES and self.budget.used - self.held + n_bytes > self.budget.limit:
            raise Overloaded("Too many large requests are under way. Try again shortly.")

    def _hold(self, n_bytes: int) -> None:
        self.held += n_bytes
        self.budget.used += n_bytes


@lru_cache(maxsize=64)
def _negotiate(accept: bytes, offered: tuple[str, ...]) -> str:
    """If none is acceptable, RFC 9110 lets a server disregard the header."""
    try:
        return str(mimeparse.best_match(offered, accept.decode("latin-1").lower()) or offered[-1])
    except ValueError:
        return offered[-1]


@lru_cache
def _content_type(media_type: str) -> tuple[bytes, bytes]:
    return b"content-type", (media_type + "; charset=utf-8" * media_type.startswith("text/")).encode()
