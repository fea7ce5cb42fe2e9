"""Uvicorn's HTTP/1.1 connection, with four things that it lacks.

It is closed when its client stalls: uvicorn times out only the gap between two requests. It refuses a head
that goes on and on. It declines an offer to upgrade to HTTP/2, as Java's client and `curl --http2` make,
without losing the body. And it writes a reply's head and body in one system call.
This leans on uvicorn's private state, so its version is pinned.
"""

import asyncio
import sys
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from mtbayes.api.problems import problem_for
from mtbayes.errors import MtbayesError, StalledUpload, TooLarge

_CHECKS_PER_STALL, _CHECKS_FOR_A_HEAD = 6, 2
_LEAST_BYTES = 1024  # what counts as progress, so that a trickle cannot hold a connection
_MOST_HEAD_BYTES = 2**17


class _Buffered:
    """A transport that holds what is written until the next turn of the event loop."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._held = transport, loop, list[bytes]()
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        self._flush()  # whatever else is done to the transport comes after the writes
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held.append(data)

    def _flush(self) -> None:
        if self._held and not self.is_closing():
            self._transport.writelines(self._held)
        self._held = []


class Connection(HttpToolsProtocol):
    stall_seconds: float  # set by the worker when it starts

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Buffered(transport, self.loop))
        self._n_received, self._n_in_head, self._n_checks = 0, 0, 0
        self._last_state: object = None
        self._check()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._n_received += len(data)
        cycle, was_in_a_head, self._unread = self.cycle, self._is_in_a_head(), data
        while self._unread:
            self._data, self._unread = self._unread, b""
            super().data_received(self._data)
        self._data = b""
        self._n_in_head = self._n_in_head + len(data) if was_in_a_head and self.cycle is cycle else 0
        if self._n_in_head > _MOST_HEAD_BYTES:
            self._refuse(TooLarge(f"The request's headers are over the limit of {_MOST_HEAD_BYTES:,} bytes."))

    def _is_in_a_head(self) -> bool:
        return self.cycle is None or self.cycle.scope is not self.scope

    def _should_upgrade(self) -> bool:
        """The parser stops at the end of such a head in any case. This keeps the request from starting."""
        return True

    def handle_websocket_upgrade(self) -> None:
        """Read the request again, without its offer."""
        stop: Any = sys.exception()
        headers = b"".join(b"%b: %b\r\n" % pair for pair in self.headers if pair[0] != b"upgrade")
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        if method == b"CONNECT":
            self.send_400_response("This is not a proxy.")
            return
        self.parser = httptools.HttpRequestParser(self)
        head = b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, headers)
        self._unread = head + self._data[stop.args[0] :]

    def _check(self) -> None:
        """One timer looks at the connection now and then, so that requests pay nothing."""
        self._timer = self.loop.call_later(self.stall_seconds / _CHECKS_PER_STALL, self._check)
        owed, progress = self._owed()
        state = (owed, progress, self.cycle)
        self._n_checks, self._last_state = self._n_checks + 1 if state == self._last_state else 0, state
        if owed and self._n_checks >= (_CHECKS_FOR_A_HEAD if owed == "head" else _CHECKS_PER_STALL):
            if owed == "body" and not self.cycle.response_started:
                self._refuse(StalledUpload(f"The body stalled for {self.stall_seconds:g} seconds."))
            self.transport.abort()

    def _refuse(self, error: MtbayesError) -> None:
        reply = problem_for(error)
        headers = b"".join(b"%b: %b\r\n" % pair for pair in reply.raw_headers)
        self.transport.write(b"%b%b\r\n%b" % (STATUS_LINE[reply.status_code], headers, bytes(reply.body)))
        self.transport.abort()

    def _owed(self) -> tuple[str | None, object]:
        """What the client has yet to do, if anything, and a measure that changes as long as it does it."""
        if n_unsent := self.transport.get_write_buffer_size():
            return "reading", (n_unsent, self.cycle and self.cycle.expected_content_length)
        if self.timeout_keep_alive_task is not None or self.pipeline:
            return None, None
        if not self._is_in_a_head() and self.cycle.more_body:
            return "body", self._n_received // _LEAST_BYTES
        return "head" if self.cycle is None or self.cycle.response_complete else None, None
