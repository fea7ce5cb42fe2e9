"""How much of the store each owner may fill."""

import threading
import time
from collections.abc import Mapping, Sequence

from mtbayes.errors import QuotaExceeded
from mtbayes.storage.objects import Objects


class Quota:
    def __init__(self, objects: Objects, folders: Sequence[str], max_bytes: int, rate: int = 2**31) -> None:
        """`rate` is the most that other processes are taken to write for one owner, in bytes a second."""
        self._objects, self._folders, self._max_bytes, self._rate = objects, folders, max_bytes, rate
        self._counted: dict[str, tuple[float, int]] = {}  # owner -> when, and bytes since then
        self._lock = threading.Lock()

    def claim(self, owner: str, sizes: Mapping[str, int]) -> None:
        """Make sure that there is room to write all these paths, each with its number of bytes.

        Counting lists the owner's files, so an old count will do until other processes could have used the
        room that it left.
        """
        n_bytes = sum(sizes.values())
        with self._lock:
            when, used = self._counted.get(owner, (0, self._max_bytes))
            by_others = (time.monotonic() - when) * self._rate
            if used + by_others + n_bytes > self._max_bytes:
                entries = (one for name in self._folders for one in self._objects.list(f"{name}/{owner}"))
                when, used = time.monotonic(), sum(entry.size for entry in entries if entry.path not in sizes)
            if used + n_bytes > self._max_bytes:
                raise QuotaExceeded(
                    f"This needs {n_bytes:,} bytes, and you use {used:,} of your {self._max_bytes:,}. "
                    "Delete models, data sets or finished jobs."
                )
            self._counted[owner] = (when, used + n_bytes)
