"""A cache bounded in bytes, shared by the threads of one process."""

import threading
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_BOOKKEEPING_BYTES = 700  # the key and the objects around a value


class Memory(Generic[T]):
    def __init__(self, max_bytes: int) -> None:
        self._entries: LRUCache[str, tuple[T, int]] = LRUCache(max_bytes, getsizeof=lambda entry: entry[1])
        self._lock = threading.Lock()

    def get(self, key: str) -> T | None:
        with self._lock:
            entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def put(self, key: str, value: T, n_bytes: int) -> None:
        n_bytes += _BOOKKEEPING_BYTES
        if n_bytes <= self._entries.maxsize / 2:  # one large value must not push out all the others
            with self._lock:
                self._entries[key] = (value, n_bytes)

    def discard(self, key: str) -> None:
        with self._lock:
            self._entries.pop(key, None)
