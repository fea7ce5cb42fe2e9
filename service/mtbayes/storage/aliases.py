"""Names that point at models. Each is one small file, so a move is one atomic write.

A process may go on using what it read for a short lease, and a change is acknowledged only once that long has
passed. So a request that follows the acknowledgement sees the change, on every worker and replica.
"""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import orjson

from mtbayes.errors import InUse, NotFound, QuotaExceeded, Unavailable, Unopenable, quoted
from mtbayes.limits import MIB
from mtbayes.progress import checkpoint
from mtbayes.storage.memory import Memory
from mtbayes.storage.objects import Objects
from mtbayes.storage.seal import sealed, unsealed

# In lower case, as some disks ignore case. Ids and the example models are no aliases.
NAME = re.compile(r"(?![0-9a-f]{32}$|example$|example-reduction$)[a-z0-9][a-z0-9_.-]{0,63}")
MOST_ALIASES = 1000
INTENTS_FOLDER, INTENT_SECONDS = "intents", 30
_FOLDER_LEASE_SECONDS, _BUCKET_LEASE_SECONDS = 0.02, 0.5
_MISSING = "name: there is no such alias. GET /aliases lists yours."


@dataclass(frozen=True)
class Alias:
    name: str
    model_id: str
    previous_model_id: str | None
    dataset_id: str | None  # the model's, which is kept from expiring
    updated_at: str


class Aliases:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._lease_seconds = _FOLDER_LEASE_SECONDS if objects.folder else _BUCKET_LEASE_SECONDS
        self._leased: Memory[tuple[Alias, float]] = Memory(4 * MIB)  # by path, with the end of the lease
        self._listed: Memory[Alias] = Memory(4 * MIB)  # by the version of the file

    def leased(self, owner: str, name: str) -> Alias | None:
        """The alias, if it was read so lately that no change to it can have been acknowledged since."""
        lease = self._leased.get(_path(owner, name))
        return lease[0] if lease and time.monotonic() < lease[1] else None

    def read(self, owner: str, name: str) -> Alias:
        path, lease_end = _path(owner, name), time.monotonic() + self._lease_seconds
        try:
            content = unsealed(self._objects.get(path))
        except FileNotFoundError:
            raise NotFound(_MISSING) from None
        if content is None:
            raise Unopenable(f"The stored alias {quoted(name)} is damaged. Set it again, or delete it.")
        alias = Alias(**orjson.loads(content))
        self._leased.put(path, (alias, lease_end), len(content))
        return alias

    def read_all(self, owner: str) -> tuple[list[Alias], list[str]]:
        """The owner's aliases, the last one changed first, and the names of those that are damaged."""
        aliases, damaged = [], []
        for entry in reversed(self._objects.list(f"aliases/{owner}")):
            name, _, suffix = entry.path.rpartition("/")[2].rpartition(".")
            try:
                if suffix == "alias":
                    aliases.append(self._listed.get(str(entry)) or self.read(owner, name))
                    self._listed.put(str(entry), aliases[-1], entry.size)
            except Unopenable:
                damaged.append(name)
            except NotFound:  # deleted meanwhile, or not one of ours
                continue
        return aliases, damaged

    def write(self, owner: str, alias: Alias) -> None:
        """Call it within `pointing_at`."""
        path = _path(owner, alias.name)
        if not self._objects.exists(path) and len(self._objects.list(f"aliases/{owner}")) >= MOST_ALIASES:
            raise QuotaExceeded(f"You have {MOST_ALIASES:,} aliases, which is the limit. Delete one.")
        self._objects.put(path, *sealed(orjson.dumps(alias)))
        time.sleep(self._lease_seconds)

    def delete(self, owner: str, name: str) -> None:
        if not self._objects.exists(path := _path(owner, name)):
            raise NotFound(_MISSING)
        self._objects.delete(path)
        time.sleep(self._lease_seconds)

    # No alias may point at a deleted model, and replicas share no lock. So each side stores its intent before
    # it looks for the other's, and at least one of the two sees the other. Deleting gives way.

    @contextmanager
    def pointing_at(self, owner: str, model_id: str) -> Iterator[None]:
        """Within this block, the model is deleted already or will not be."""
        with self._intending(owner, f"point-{model_id}"):
            while self._is_intended(owner, f"delete-{model_id}"):
                checkpoint()
                time.sleep(0.02)
            yield

    @contextmanager
    def deleting(self, owner: str, model_id: str) -> Iterator[None]:
        """Refuse a model that has an alias. Within this block it gets none."""
        # A full disk takes no intent, but no alias either, and deleting is how to make room.
        with self._intending(owner, f"delete-{model_id}", Unavailable):
            if self._is_intended(owner, f"point-{model_id}"):
                raise InUse("model_id: an alias is being pointed at this model, so it cannot be deleted now.")
            if names := [alias.name for alias in self.read_all(owner)[0] if alias.model_id == model_id]:
                raise InUse(
                    f"model_id: this model has the alias {quoted(*names)}. Move or delete that first."
                )
            yield

    @contextmanager
    def _intending(self, owner: str, intent: str, *unless: type[Exception]) -> Iterator[None]:
        path = f"{INTENTS_FOLDER}/{owner}/{intent}.{secrets.token_hex(8)}"
        with suppress(*unless):
            self._objects.put(path, b"", durable=False)
        try:
            yield
        finally:
            self._objects.delete(path)

    def _is_intended(self, owner: str, intent: str) -> bool:
        """An old intent was left by a process that died."""
        entries, since = self._objects.list(f"{INTENTS_FOLDER}/{owner}"), time.time() - INTENT_SECONDS
        return any(f"/{intent}." in entry.path and entry.modified > since for entry in entries)


def _path(owner: str, name: str) -> str:
    if not NAME.fullmatch(name):
        raise NotFound(_MISSING)
    return f"aliases/{owner}/{name}.alias"
