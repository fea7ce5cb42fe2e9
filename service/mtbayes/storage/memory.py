"""A cache bounded in bytes, shared by the threads of one process."""

import threading
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

T = TypeVar("T")

_BOOKKEEPING_BYTES = 700  # the key and the objects around a value


class Memory(Generic[T]):
    def __init__(self, max_bytes: int) -> None:
        self._entries: LRUCache[str, tuple[T, int]] = LRUCache(max_bytes, getsizeof=lambda entry: entry[1])
        self._lock = threading.Lock()
        self._key_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def lock_of(self, key: str) -> threading.Lock:
        """Return the lock under which one thread makes a missing value, while the others wait for it."""
        with self._lock:
            return self._key_locks.setdefault(key, threading.Lock())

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
