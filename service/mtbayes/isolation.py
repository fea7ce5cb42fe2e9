"""Running a function in a child process, with the caller's progress and cancellation.

There it cannot hold the server's GIL, it can be stopped in the middle of a library call, and it may abort or
run out of memory at the cost of one request. Children are kept for the next call, and end with their parent.
"""

import os
import pickle
import pkgutil
import resource
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from mtbayes.errors import Crashed, MtbayesError
from mtbayes.logs import Failure
from mtbayes.progress import Progress, checkpoint, reporting_to

P = ParamSpec("P")
T = TypeVar("T")

_POLL_MILLISECONDS = 50
_GRACE_SECONDS = 1.0  # to reach a checkpoint, before it is killed


def run_isolated(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """The function must be importable by name. As many children exist as threads have called at once."""
    child = _borrow()
    try:
        outcome = child.call(function, args, kwargs)
    except (EOFError, ConnectionError):
        raise Crashed("The computation ended abruptly, most likely for lack of memory.") from None
    finally:
        if child.is_ready():
            _idle.append(child)
        else:
            child.kill()
    if isinstance(outcome, Exception):
        raise outcome
    return cast(T, outcome)


def warm_up(function: Callable[[], object]) -> None:
    """Start a child that runs this first, so that no request waits for it. It returns at once."""
    _idle.append(_Child(f"{function.__module__}:{function.__name__}"))


class _Channel:
    """Objects between a parent and its child. Arrays go beside the pickle, so that they are not copied."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected

    def send(self, message: Any) -> None:
        arrays: list[pickle.PickleBuffer] = []
        parts = [
            memoryview(pickle.dumps(message, 5, buffer_callback=arrays.append)),
            *(one.raw() for one in arrays),
        ]
        for part in (np.array([len(parts), *map(len, parts)], np.int64).data, *parts):
            self.socket.sendall(part)

    def receive(self) -> Any:
        [n_parts] = self._read(8).view(np.int64)
        pickled, *arrays = (self._read(size) for size in self._read(8 * n_parts).view(np.int64))
        return pickle.loads(pickled.data, buffers=arrays)

    def has_message(self) -> bool:
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(poller.poll(_POLL_MILLISECONDS))

    def _read(self, n_bytes: int) -> NDArray[np.uint8]:
        buffer = np.empty(n_bytes, np.uint8)
        unfilled = buffer.data
        while unfilled:
            if not (count := self.socket.recv_into(unfilled)):
                raise EOFError
            unfilled = unfilled[count:]
        return buffer


class _Child:
    def __init__(self, first: str = "") -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-c",
                    f"import {__name__}; {__name__}._serve({theirs.fileno()}, {first!r})",
                ],
                stdin=subprocess.PIPE,  # closes when this process ends, however it does
                stderr=subprocess.DEVNULL,  # native panics and warnings can print the caller's data
                pass_fds=[theirs.fileno()],
                process_group=0,  # so that Ctrl-C lets it finish
            )
        self._channel, self._busy = _Channel(ours), False

    def is_ready(self) -> bool:
        return not self._busy and self._process.poll() is None

    def call(self, *call: Any) -> Any:
        self._busy = True
        self._channel.send(call)
        try:
            return self._wait(checkpoint)
        except MtbayesError:
            self._process.send_signal(signal.SIGUSR1)
            deadline = time.monotonic() + _GRACE_SECONDS
            self._wait(lambda _: time.monotonic() > deadline)
            raise

    def _wait(self, give_up: Callable[[float], bool | None]) -> Any:
        fraction = 0.0
        while not give_up(fraction):
            if self._channel.has_message():
                finished, value = self._channel.receive()
                if finished:
                    self._busy = False
                    return value
                fraction = value
        return None

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._channel.socket.close()


_idle: list[_Child] = []


def _borrow() -> _Child:
    """The one used last, whose caches are warm."""
    while True:
        try:
            child = _idle.pop()
        except IndexError:
            return _Child()
        if child.is_ready():
            return child
        child.kill()


def _serve(descriptor: int, first: str) -> None:
    """The child's whole life."""
    channel, progress = _Channel(socket.socket(fileno=descriptor)), Progress()
    signal.signal(signal.SIGUSR1, lambda *_: setattr(progress, "cancelled", True))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the parent drains, and then its end ends this
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold rows
    os.nice(10)  # small requests get a core at once
    if first:
        pkgutil.resolve_name(first)()
    while True:
        function, args, kwargs = channel.receive()
        progress = Progress(on_advance=lambda fraction: channel.send((False, fraction)))
        with reporting_to(progress):
            channel.send((True, _outcome(function, args, kwargs)))
        del args, kwargs


def _outcome(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except (MtbayesError, MemoryError) as error:
        return error if isinstance(error, MtbayesError) else MemoryError()
    except BaseException as error:  # a panic in Rust is not an Exception
        return Failure.of(error)
