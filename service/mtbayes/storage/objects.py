"""Named blobs in a folder or a bucket. A write is atomic: a reader sees all of it or nothing."""

import io
import mmap
import os
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, from_url

from mtbayes.errors import Unavailable
from mtbayes.limits import MIB
from mtbayes.logs import log
from mtbayes.progress import checkpoint

Blob = bytes | mmap.mmap
Piece = bytes | memoryview

_QUICK_RETRIES: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=5)}
# `timeout` covers a whole download, so it is as good as off. The time limit of the request or job ends one.
_CLIENT: Any = {"allow_http": True, "connect_timeout": "2s", "read_timeout": "20s", "timeout": "24h"}
_PART_BYTES = 5 * MIB  # the least that S3 takes
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Entry:
    path: str
    size: int
    modified: float
    version: str | None


@contextmanager
def _reaching_the_store(*expected: type[Exception]) -> Iterator[None]:
    """Any failure but those expected is the store's, and its cause goes to the log."""
    try:
        yield
    except (BaseError, OSError) as error:
        # Below the first paragraph there is only the same again, as Rust's structures.
        cause = str(error).partition("\n\nDebug source")[0]
        if isinstance(error, expected) and "NoSuchBucket" not in cause:
            raise
        log.warning("the store failed", extra={"fields": {"cause": cause[:1000]}})
        what = "The disk is full" if "No space left" in cause else "The store is down or refuses this server"
        raise Unavailable(f"{what}. Nothing was lost, and the server's log has the cause.") from error


class Objects:
    def __init__(self, folder: Path, url: str | None = None) -> None:
        self.folder = None if url else folder
        if url is None:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._store: Any = LocalStore(folder)
        elif url.startswith(("file:", "memory:")):
            self._store = from_url(url)
        else:
            self._store = from_url(url, retry_config=_QUICK_RETRIES, client_options=_CLIENT)

    def check(self) -> None:
        """The store takes writes, and refuses to overwrite when told so: that is how a job ends just once."""
        self.put("readiness", b"ok", durable=False)
        with _reaching_the_store():
            if self.put("readiness", b"ok", durable=False, overwrite=False):
                raise OSError("it ignores conditional writes (If-None-Match)")

    def put(self, path: str, *pieces: Piece, durable: bool = True, overwrite: bool = True) -> bool:
        """Return whether it was written. With `durable`, a folder's file also survives a power cut."""
        taken = () if overwrite else (AlreadyExistsError, FileExistsError)
        with suppress(*taken), _reaching_the_store(*taken):
            if self.folder:
                _write_file(self.folder / path, pieces, durable, overwrite)
            elif sum(map(len, pieces)) <= _PART_BYTES or not overwrite:
                self._store.put(path, b"".join(pieces), mode="overwrite" if overwrite else "create")
            else:
                views = (memoryview(piece) for piece in pieces)
                parts = (
                    one[at : at + _PART_BYTES] for one in views for at in range(0, len(one), _PART_BYTES)
                )
                self._store.put(path, parts, chunk_size=_PART_BYTES, max_concurrency=2)
            return True
        return False

    def open(self, path: str) -> IO[bytes]:
        """One version of the object, however it is replaced meanwhile."""
        with _reaching_the_store(FileNotFoundError):
            if self.folder:
                return (self.folder / path).open("rb")
            file = io.BytesIO()
            for chunk in self._store.get(path).stream(MIB):
                checkpoint()
                file.write(chunk)
        return io.BytesIO(file.getvalue())

    def get(self, path: str) -> Blob:
        with self.open(path) as file:
            if self.folder and os.fstat(file.fileno()).st_size > MIB:  # a file is replaced, never changed
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return file.read()

    def start_of(self, path: str, n_bytes: int) -> bytes:
        """Up to that many bytes of one version."""
        with _reaching_the_store(FileNotFoundError):
            if self.folder:
                with self.open(path) as file:
                    return file.read(n_bytes)
            try:
                return bytes(self._store.get_range(path, start=0, end=n_bytes))
            except BaseError:
                if self._store.head(path)["size"]:
                    raise
                return b""  # an empty object has no range

    def exists(self, path: str) -> bool:
        if self.folder:  # a plain stat is cheap enough for the event loop
            return os.access(f"{self.folder}/{path}", os.F_OK)
        with suppress(FileNotFoundError), _reaching_the_store(FileNotFoundError):
            return bool(self._store.head(path))
        return False

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), _reaching_the_store(FileNotFoundError):
            self._store.delete(path)

    def list(self, prefix: str) -> list[Entry]:
        """Oldest first."""
        with _reaching_the_store():
            found = self._store.list(prefix).collect()
        found.sort(key=lambda one: one["last_modified"])
        return [
            Entry(one["path"], one["size"], one["last_modified"].timestamp(), one["e_tag"]) for one in found
        ]

    def delete_older(self, prefix: str, seconds: float) -> None:
        for entry in self.list(prefix):
            if entry.modified + seconds <= time.time():
                self.delete(entry.path)

    def remove_abandoned_writes(self) -> None:
        """A process killed in a write leaves `name#1`, which listings hide."""
        for path in self.folder.rglob("*#*") if self.folder else ():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()


def _write_file(target: Path, pieces: Sequence[Piece], durable: bool, overwrite: bool) -> None:
    """obstore would copy the pieces, and flushes nothing."""
    new_folders = list(takewhile(lambda folder: not folder.exists(), target.parents))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}#{random.getrandbits(48)}")
    try:
        with draft.open("xb") as file:
            file.writelines(pieces)
        if durable:
            _flush(draft)
        (os.replace if overwrite else os.link)(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    for named in (target, *new_folders) if durable else new_folders:  # a name is kept by its folder
        _flush(named.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
