"""The store of one process, and one owner's view of it during one request."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Any, TypeVar

import orjson

from mtbayes.errors import NotFound, Unopenable
from mtbayes.limits import MIB
from mtbayes.settings import Settings
from mtbayes.storage import aliases, results
from mtbayes.storage.archive import Archive, Json, Kind, pack, read_description, unpack
from mtbayes.storage.datasets import DATASETS
from mtbayes.storage.memory import Memory
from mtbayes.storage.models import MODELS
from mtbayes.storage.objects import Entry, Objects
from mtbayes.storage.quota import Quota
from mtbayes.text import embedder

T = TypeVar("T")

ID = re.compile(r"[0-9a-f]{32}")
JOBS_FOLDER, QUEUE_FOLDER = "jobs", "queue"
# Asking whether a model still exists costs much of a prediction, so the store's word is good for this long.
_FOLDER_TRUST_SECONDS, _BUCKET_TRUST_SECONDS = 0.005, 1.0
_LISTED_BYTES = 16 * MIB
_NO_SUCH_NAME = "model_id: there is no such model or alias. See GET /models and /aliases."


class WouldWait(Exception):
    """A workspace that may not wait was asked for something that is not in memory."""


@dataclass
class _Loaded:
    value: Any
    expires: float | None
    trusted_until: float = 0.0  # to be in the store, on the monotonic clock


class Storage:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if settings.text_model:  # a scratch store leaves the process's embedder alone
            embedder.configure(settings.text_model)
        self.objects = Objects(settings.data_dir / "store", settings.store_url)
        self.trust_seconds = _FOLDER_TRUST_SECONDS if self.objects.folder else _BUCKET_TRUST_SECONDS
        counted = [MODELS.folder, DATASETS.folder, JOBS_FOLDER, QUEUE_FOLDER]
        self.quota = Quota(self.objects, counted, settings.quota_bytes)
        self.results = results.Results(self.objects, settings.cache_bytes, settings.stored_results_bytes)
        self.aliases = aliases.Aliases(self.objects)
        self.loaded: Memory[_Loaded] = Memory(settings.object_memory_bytes)
        self.listed: Memory[Json] = Memory(_LISTED_BYTES)  # descriptions, by the version of their file

    def remove_expired(self) -> None:
        self.objects.remove_abandoned_writes()
        self.objects.delete_older(results.FOLDER, self.settings.result_ttl_seconds)
        self.objects.delete_older(aliases.INTENTS_FOLDER, aliases.INTENT_SECONDS)
        for entry in self.objects.list(DATASETS.folder):
            with suppress(FileNotFoundError, Unopenable):
                expires = _expiry(read_description(partial(self.objects.start_of, entry.path)))
                if Workspace(self, owner=entry.path.split("/")[1]).has_expired(entry.path, expires):
                    self.objects.delete(entry.path)


class Workspace:
    """It notes what the request reads and writes, so that a cached reply never outlives those."""

    def __init__(self, storage: Storage, owner: str, may_wait: bool = True) -> None:
        self._storage, self.settings, self.owner, self.may_wait = storage, storage.settings, owner, may_wait
        self._touched: dict[str, _Loaded] = {}
        self._saved: list[str] = []

    def before_waiting(self) -> None:
        """On the event loop this raises, and the engine moves the call to a thread."""
        if not self.may_wait:
            raise WouldWait

    @property
    def storage(self) -> Storage:
        """The only way to the disk or the bucket."""
        self.before_waiting()
        return self._storage

    @property
    def _storage_for_a_glance(self) -> Storage:
        """A folder answers a small question at once, so that is no wait."""
        return self._storage if self._storage.objects.folder else self.storage

    def resolve(self, model_id: str | None) -> str | None:
        """The id of the model that an alias points at. What cannot be an alias comes back as it is."""
        if model_id is None or not aliases.NAME.fullmatch(model_id):
            return model_id
        try:
            leased = self._storage.aliases.leased(self.owner, model_id)
            return (leased or self._storage_for_a_glance.aliases.read(self.owner, model_id)).model_id
        except NotFound:
            raise NotFound(_NO_SUCH_NAME) from None

    def has_expired(self, path: str, expires: float | None) -> bool:
        """A data set outlives its time while a model that was fitted on it has an alias."""
        return expires is not None and expires <= time.time() and _name(path) not in self._kept_datasets

    @cached_property
    def _kept_datasets(self) -> set[str | None]:
        return {alias.dataset_id for alias in self.storage.aliases.read_all(self.owner)[0]}

    def save(self, kind: Kind[T], name: str, value: T) -> None:
        self.save_all(kind, {name: value})

    def save_all(self, kind: Kind[T], values: Mapping[str, T]) -> None:
        """None is stored unless the quota has room for all."""
        archives = {self._path(kind, name): kind.to_archive(value) for name, value in values.items()}
        files = {path: pack(archive) for path, archive in archives.items()}
        self.storage.quota.claim(self.owner, {path: sum(map(len, pieces)) for path, pieces in files.items()})
        for (path, archive), value in zip(archives.items(), values.values(), strict=True):
            self.storage.objects.put(path, *files[path])
            self.storage.loaded.discard(path)
            self._touched[path] = _Loaded(value, _expiry(archive.description))
            self._saved.append(path)

    def load(self, kind: Kind[T], name: str) -> T:
        """Within one request, the same id gives the same thing."""
        path = self._path(kind, name)
        if path not in self._touched:
            if (loaded := self._in_memory(path)) is None:
                with self.storage.loaded.lock_of(path):  # or every caller of a new model would read a copy
                    loaded = self._in_memory(path) or self._read(kind, path)
            self._touched[path] = loaded
        value: T = self._touched[path].value
        return value

    def describe(self, kind: Kind[Any], name: str) -> Json:
        path = self._path(kind, name)
        with self._expecting(kind, path):
            description = read_description(partial(self.storage.objects.start_of, path))
        if self.has_expired(path, _expiry(description)):
            raise NotFound(kind.missing)
        return description

    def describe_all(
        self, kind: Kind[Any], offset: int, limit: int, wanted: Callable[[Json], bool] | None = None
    ) -> tuple[list[Json], list[str]]:
        """A page of descriptions, newest first, and the ids of the files among them that do not open."""
        page: list[Json | str] = []
        for entry in reversed(self.storage.objects.list(f"{kind.folder}/{self.owner}")):
            if len(page) == offset + limit:
                break
            try:
                description = self._listed(kind, _name(entry.path), entry)
                if wanted is None or wanted(description):
                    page.append(description)
            except Unopenable:
                page.append(_name(entry.path))
            except NotFound:  # expired, deleted meanwhile, or not one of ours
                continue
        page = page[offset:]
        return [one for one in page if isinstance(one, dict)], [one for one in page if isinstance(one, str)]

    def delete(self, kind: Kind[Any], name: str) -> None:
        path = self._path(kind, name)
        if not self.storage.objects.exists(path):
            raise NotFound(kind.missing)
        self.storage.objects.delete(path)
        self.storage.loaded.discard(path)
        time.sleep(_FOLDER_TRUST_SECONDS)  # so that no worker uses it after the reply

    def id_in_use(self, kind: Kind[Any]) -> str | None:
        """The id of the first thing of this kind that the request has loaded or saved."""
        return next((_name(path) for path in self._touched if path.startswith(f"{kind.folder}/")), None)

    def result(self, body: bytes, warnings: Sequence[str], model_id: str | None) -> results.Result:
        """A reply, with what it depends on."""
        depends_on = {path: one.expires for path, one in self._touched.items()}
        return results.Result(body, depends_on, self._saved, warnings, model_id)

    def still_has(self, result: results.Result) -> bool:
        """What the result read must exist, and what it stored must be whole, so that a refit mends it."""
        if not all(self._exists(path, expires) for path, expires in result.depends_on.items()):
            return False
        with suppress(FileNotFoundError, Unopenable):
            return all(map(self._unpack, result.saved))
        return False

    def _exists(self, path: str, expires: float | None) -> bool:
        return not self.has_expired(path, expires) and self._storage_for_a_glance.objects.exists(path)

    def _in_memory(self, path: str) -> _Loaded | None:
        """Return what was loaded earlier, if the store still has it."""
        if (loaded := self._storage.loaded.get(path)) is None:
            return None
        if (asked := time.monotonic()) > loaded.trusted_until and self._exists(path, loaded.expires):
            loaded.trusted_until = asked + self._storage.trust_seconds
        return loaded if asked <= loaded.trusted_until else None

    def _unpack(self, path: str) -> Archive:
        with self.storage.objects.open(path) as file:
            return unpack(file)

    def _read(self, kind: Kind[Any], path: str) -> _Loaded:
        with self._expecting(kind, path):
            archive = self._unpack(path)
        loaded = _Loaded(kind.from_archive(archive), _expiry(archive.description))
        if self.has_expired(path, loaded.expires):
            raise NotFound(kind.missing)
        n_bytes = sum(array.nbytes for array in archive.arrays.values()) + _room_for(archive.details)
        self.storage.loaded.put(path, loaded, n_bytes)
        return loaded

    def _listed(self, kind: Kind[Any], name: str, entry: Entry) -> Json:
        if not kind.is_small:
            return self.describe(kind, name)
        description = self.storage.listed.get(str(entry))
        if description is None:
            with self._expecting(kind, path := self._path(kind, name)):
                description = self._unpack(path).description
            self.storage.listed.put(str(entry), description, _room_for(description))
        return description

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


def _name(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".npz")


def _expiry(description: Json) -> float | None:
    moment = description.get("expires_at")
    return datetime.fromisoformat(moment).timestamp() if moment else None


def _room_for(document: Json) -> int:
    """Python's objects take several times the bytes of their JSON."""
    return 6 * len(orjson.dumps(document))
