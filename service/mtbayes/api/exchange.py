"""One HTTP request and its response: an id, the body within its limits, and the sending."""

import asyncio
import gzip
import io
import random
import re
import zlib
from dataclasses import dataclass

import numpy as np
from starlette.types import Message, Receive, Scope, Send

from mtbayes.engine.call import Body
from mtbayes.engine.engine import Engine
from mtbayes.errors import Cancelled, InvalidInput, Overloaded, TooLarge, UnsupportedEncoding
from mtbayes.limits import MIB
from mtbayes.schemas.parsing import Parameters

_ALWAYS_ADMITTED_BYTES = 2**16  # so that small requests go on beside large uploads
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_NO_ROOM = "Too many large requests are under way. Try again shortly."


@dataclass
class BodyBudget:
    """The bytes of all the bodies that this process holds."""

    limit: int
    used: int = 0


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send, engine: Engine, budget: BodyBudget):
        self._receive, self._send, self.engine, self._budget = receive, send, engine, budget
        self.headers: dict[bytes, bytes] = dict(lines := scope["headers"])
        if len(self.headers) < len(lines):  # a list may come as several lines
            self.headers[b"accept"] = b",".join(value for name, value in lines if name == b"accept")
        given = self.headers.get(b"x-request-id")
        self.id = given if given and _REQUEST_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        self.parameters: Parameters = ()
        self.owner, self.cache, self.status = "", "none", 0
        self.held = 0  # bytes of the budget, given back when the request ends

    async def body(self, limit: int) -> Body:
        limit, encoding = min(limit, self._budget.limit), self.headers.get(b"content-encoding", b"").lower()
        if encoding not in (b"", b"identity", b"gzip", b"x-gzip"):
            raise UnsupportedEncoding("Content-Encoding: send the body as it is, or with gzip.")
        declared, chunks, more = int(self.headers.get(b"content-length", 0)), io.BytesIO(), True
        self._admit(declared, limit)
        # NumPy asks for huge pages, which take a sixth of the time to fill, and cost nothing until then.
        large = np.empty(declared, np.uint8).data if declared > MIB else None
        while more:
            if (message := await self._receive())["type"] == "http.disconnect":
                raise Cancelled("The caller left.")
            chunk, more = message["body"], message["more_body"]
            self._admit(self.held + len(chunk), limit)
            if large is None:
                chunks.write(chunk)
            else:
                large[self.held : self.held + len(chunk)] = chunk
            self._hold(len(chunk))
        body = large or chunks.getvalue()
        return await self._unpacked(body, limit) if encoding.endswith(b"gzip") else body

    async def departure(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    def admit_large_reply(self) -> None:
        """Refuse it if the budget is already spent, as by replies that their callers are slow to take."""
        if self._budget.used - self.held > self._budget.limit:
            raise Overloaded(_NO_ROOM)

    async def send(self, message: Message) -> None:
        """Mark the response with the id. A large body goes out in slices, as the caller takes them."""
        if not self.status:
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.id), _NO_SNIFFING]
        elif len(message["body"]) > MIB:
            self._hold(len(body := memoryview(message.pop("body"))))
            for start in range(0, len(body), MIB):
                await self._send({**message, "body": body[start : start + MIB], "more_body": True})
                await asyncio.sleep(0)  # a caller that keeps up would never make it wait
        await self._send(message)

    async def _unpacked(self, body: Body, limit: int) -> bytes:
        file, buffer = gzip.GzipFile(fileobj=io.BytesIO(body)), io.BytesIO()
        try:
            while n := await self.engine.threads.run(
                lambda: buffer.write(file.read(4 * MIB)), self.departure
            ):
                self._admit(buffer.tell(), limit)
                self._hold(n)
        except (OSError, EOFError, zlib.error):
            raise InvalidInput("Content-Encoding: the body is not gzip, or is cut short.") from None
        return buffer.getvalue()

    def _admit(self, n_bytes: int, limit: int) -> None:
        if n_bytes > limit:
            raise TooLarge(f"The body is over this route's limit of {limit:,} bytes.")
        if n_bytes > _ALWAYS_ADMITTED_BYTES and self._budget.used - self.held + n_bytes > self._budget.limit:
            raise Overloaded(_NO_ROOM)

    def _hold(self, n_bytes: int) -> None:
        self.held += n_bytes
        self._budget.used += n_bytes
