"""Objects between a parent and its child.

Large arrays and byte strings travel beside the pickle. So they are not copied, and the server does not hold
its GIL while they pass, as it would with the pipes of `multiprocessing`.
"""

import io
import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

_BUFFERS = (bytes, bytearray, memoryview, pickle.PickleBuffer)
_LARGE_BYTES, _HUGE_BYTES = 2**16, 2**26


def dumps(value: Any) -> list[Any]:
    """A pickle, followed by the large buffers in `value`."""
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(value)
    return [file.getvalue(), *(pickle.PickleBuffer(one).raw() for one in pickler.large)]


def loads(parts: Sequence[bytes]) -> Any:
    """Each large buffer comes back as bytes, so a large array is read-only."""
    return _Unpickler(parts).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.large: list[Any] = []

    def persistent_id(self, one: Any) -> int | None:
        if type(one) not in _BUFFERS or memoryview(one).nbytes < _LARGE_BYTES:
            return None
        if not self.large or one is not self.large[-1]:  # a file is both a call's body and in its request
            self.large.append(one)
        return len(self.large)


class _Unpickler(pickle.Unpickler):
    def __init__(self, parts: Sequence[bytes]) -> None:
        super().__init__(io.BytesIO(parts[0]))
        self._parts = parts

    def persistent_load(self, position: int) -> bytes:
        return self._parts[position]


class Channel:
    def __init__(self, connected: socket.socket, is_parent: bool = False) -> None:
        self.socket, self._is_parent = connected, is_parent
        self._file = connected.makefile("rb", 1)  # it reads nothing ahead, so the socket can be polled

    def send(self, message: Any) -> None:
        parts = dumps(message)
        for part in (struct.pack(f"{len(parts) + 1}q", len(parts), *map(len, parts)), *parts):
            self.socket.sendall(part)

    def receive(self) -> Any:
        [n_parts] = struct.unpack("q", self._read(8))
        return loads([self._read(size) for size in struct.unpack(f"{n_parts}q", self._read(8 * n_parts))])

    def _read(self, n_bytes: int) -> Any:
        """Bytes, but for a view of NumPy's huge pages where freeing a gigabyte would stall the server."""
        view = np.empty(n_bytes, np.uint8).data if self._is_parent and n_bytes > _HUGE_BYTES else None
        data = view[: self._file.readinto(view)] if view else self._file.read(n_bytes)
        if len(data) < n_bytes:
            raise EOFError
        return data
