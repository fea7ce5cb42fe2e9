"""Replies already computed: all of them in memory, and the costly ones in the store for every worker."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import orjson

from mtbayes.errors import QuotaExceeded, Unavailable
from mtbayes.storage.memory import Memory
from mtbayes.storage.objects import Objects
from mtbayes.storage.quota import Quota
from mtbayes.storage.seal import sealed, unsealed

FOLDER = "results"


@dataclass(slots=True)
class Result:
    body: bytes
    # The models and data sets that it was computed from or names, each with its expiry, if it has one.
    depends_on: dict[str, float | None] = field(default_factory=dict)
    saved: list[str] = field(default_factory=list)  # those of them that it stored
    warnings: Sequence[str] = ()  # the reply's, whatever its format
    model_id: str | None = None  # the one that the request named, with any alias resolved


class Results:
    def __init__(self, objects: Objects, memory_bytes: int, stored_bytes: int) -> None:
        self.memory: Memory[Result] = Memory(memory_bytes)
        self._objects = objects
        self._quota = Quota(objects, [FOLDER], stored_bytes, rate=2**27)  # they are slow to compute

    def recall(self, owner: str, key: str) -> Result | None:
        return self.memory.get(f"{owner}/{key}")

    def remember(self, owner: str, key: str, result: Result) -> None:
        self.memory.put(f"{owner}/{key}", result, len(result.body))

    def fetch(self, owner: str, key: str) -> Result | None:
        """A cache that fails is a miss."""
        with suppress(FileNotFoundError, Unavailable):
            if content := unsealed(self._objects.get(f"{FOLDER}/{owner}/{key}")):
                header, _, body = bytes(content).partition(b"\n")
                return Result(body, *orjson.loads(header))
        return None

    def share(self, owner: str, key: str, result: Result) -> None:
        path = f"{FOLDER}/{owner}/{key}"
        header = orjson.dumps([result.depends_on, result.saved, result.warnings, result.model_id])
        pieces = sealed(header, b"\n", result.body)
        with suppress(QuotaExceeded, Unavailable):
            self._quota.claim(owner, {path: sum(map(len, pieces))})
            self._objects.put(path, *pieces, durable=False)
