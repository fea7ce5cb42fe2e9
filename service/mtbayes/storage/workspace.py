"""The store of one process, and one owner's view of it during one request."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import orjson

from mtbayes.errors import NotFound, Unopenable
from mtbayes.settings import Settings
from mtbayes.storage import results
from mtbayes.storage.archive import Archive, Json, Kind, pack, read_description, unpack
from mtbayes.storage.datasets import DATASETS
from mtbayes.storage.memory import Memory
from mtbayes.storage.models import MODELS
from mtbayes.storage.objects import Objects
from mtbayes.storage.quota import Quota

T = TypeVar("T")

ID = re.compile(r"[0-9a-f]{32}")
JOBS_FOLDER, QUEUE_FOLDER = "jobs", "queue"
# Asking a bucket costs more than a prediction, so its word that a model exists is good for this long.
_BUCKET_TRUST_SECONDS = 1.0


@dataclass
class _Loaded:
    value: Any
    expires: float | None
    seen: float  # when it was last known to be in the store


class Storage:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.objects = Objects(settings.data_dir / "store", settings.store_url)
        counted = [MODELS.folder, DATASETS.folder, JOBS_FOLDER, QUEUE_FOLDER]
        self.quota = Quota(self.objects, counted, settings.quota_bytes)
        self.results = results.Results(self.objects, settings.cache_bytes, settings.stored_results_bytes)
        self.loaded: Memory[_Loaded] = Memory(settings.object_memory_bytes)

    def remove_expired(self) -> None:
        self.objects.remove_abandoned_writes()
        for entry in self.objects.list(results.FOLDER):
            if _is_past(entry.modified + self.settings.result_ttl_seconds):
                self.objects.delete(entry.path)
        for entry in self.objects.list(DATASETS.folder):
            with suppress(FileNotFoundError, Unopenable):
                if _is_past(_expiry(read_description(self.objects.open(entry.path)))):
                    self.objects.delete(entry.path)


class Workspace:
    """It notes what the request reads and writes, so that a cached reply never outlives those."""

    def __init__(self, storage: Storage, owner: str) -> None:
        self.storage, self.owner = storage, owner
        self.touched: dict[str, float | None] = {}
        self.has_saved = False

    def save(self, kind: Kind[T], name: str, value: T) -> None:
        path, archive = self._path(kind, name), kind.to_archive(value)
        pieces = pack(archive)
        self.storage.quota.claim(self.owner, path, sum(map(len, pieces)))
        self.storage.objects.put(path, *pieces, durable=kind.durable)
        self.touched[path] = self._keep(path, value, archive).expires
        self.has_saved = True

    def load(self, kind: Kind[T], name: str) -> T:
        path = self._path(kind, name)
        loaded = self.storage.loaded.get(path)
        if loaded is None or not self._is_current(path, loaded):
            with self._expecting(kind, path):
                archive = unpack(self.storage.objects.view(path))
            loaded = self._keep(path, kind.from_archive(archive), archive)
            if _is_past(loaded.expires):
                raise NotFound(kind.missing)
        self.touched[path] = loaded.expires
        value: T = loaded.value
        return value

    def at_hand(self, kind: Kind[T], name: str) -> T | None:
        """The thing, if `load` would return it without waiting for a disk or a network."""
        loaded = self.storage.loaded.get(self._path(kind, name)) if ID.fullmatch(name) else None
        if loaded is None or not (self.storage.objects.folder or _is_trusted(loaded)):
            return None
        value: T = loaded.value
        return value

    def describe(self, kind: Kind[Any], name: str) -> Json:
        path = self._path(kind, name)
        with self._expecting(kind, path):
            description = read_description(self.storage.objects.open(path))
        if _is_past(_expiry(description)):
            raise NotFound(kind.missing)
        return description

    def describe_all(self, kind: Kind[Any], offset: int, limit: int) -> list[Json]:
        """Newest first."""
        descriptions: list[Json] = []
        for entry in reversed(self.storage.objects.list(f"{kind.folder}/{self.owner}")):
            if len(descriptions) == offset + limit:
                break
            with suppress(NotFound, Unopenable):
                descriptions.append(self.describe(kind, entry.path.rpartition("/")[2].removesuffix(".npz")))
        return descriptions[offset:]

    def delete(self, kind: Kind[Any], name: str) -> None:
        path = self._path(kind, name)
        if not self.storage.objects.exists(path):
            raise NotFound(kind.missing)
        self.storage.objects.delete(path)
        self.storage.loaded.discard(path)

    def still_has(self, depends_on: dict[str, float | None]) -> bool:
        exists = self.storage.objects.exists
        return all(not _is_past(expires) and exists(path) for path, expires in depends_on.items())

    def _path(self, kind: Kind[Any], name: str) -> str:
        if not ID.fullmatch(name):
            raise NotFound(kind.missing)
        return f"{kind.folder}/{self.owner}/{name}.npz"

    @contextmanager
    def _expecting(self, kind: Kind[Any], path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            self.storage.loaded.discard(path)
            raise NotFound(kind.missing) from None

    def _keep(self, path: str, value: Any, archive: Archive) -> _Loaded:
        loaded = _Loaded(value, _expiry(archive.description), time.monotonic())
        # Lists of Python objects take several times the room of their JSON.
        n_bytes = sum(array.nbytes for array in archive.arrays.values()) + 6 * len(
            orjson.dumps(archive.details)
        )
        self.storage.loaded.put(path, loaded, n_bytes)
        return loaded

    def _is_current(self, path: str, loaded: _Loaded) -> bool:
        if _is_past(loaded.expires):
            return False
        if self.storage.objects.folder is None and _is_trusted(loaded):
            return True
        asked = time.monotonic()
        exists = self.storage.objects.exists(path)
        loaded.seen = asked if exists else -math.inf
        return exists


def _is_trusted(loaded: _Loaded) -> bool:
    return time.monotonic() < loaded.seen + _BUCKET_TRUST_SECONDS


def _expiry(description: Json) -> float | None:
    return (
        datetime.fromisoformat(description["expires_at"]).timestamp() if "expires_at" in description else None
    )


def _is_past(moment: float | None) -> bool:
    return moment is not None and moment <= time.time()
