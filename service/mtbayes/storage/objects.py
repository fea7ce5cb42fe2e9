"""Named blobs in a folder or a bucket. A write is atomic: a reader sees all of it or nothing."""

import io
import mmap
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, from_url

from mtbayes.errors import Unavailable
from mtbayes.limits import MIB

_QUICK_RETRIES: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=5)}
_CLIENT: Any = {"allow_http": True, "connect_timeout": timedelta(seconds=2), "timeout": timedelta(seconds=20)}
_PART_BYTES = 5 * MIB  # the least that S3 takes
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Entry:
    path: str
    size: int
    modified: float


@contextmanager
def _reaching_the_store() -> Iterator[None]:
    """A missing object stays FileNotFoundError; any other failure is the store's."""
    try:
        yield
    except (FileNotFoundError, AlreadyExistsError):
        raise
    except (BaseError, OSError) as error:
        cause = "The disk is full" if "No space left" in str(error) else "The store does not answer"
        raise Unavailable(f"{cause}. Nothing was lost; try again shortly.") from error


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

    def put(self, path: str, *pieces: bytes | memoryview, durable: bool = False) -> None:
        """With `durable`, a folder's file also survives a power cut."""
        with _reaching_the_store():
            if sum(map(len, pieces)) <= _PART_BYTES:
                self._store.put(path, b"".join(pieces), use_multipart=False)
            else:
                parts = (
                    memoryview(piece)[at : at + _PART_BYTES]
                    for piece in pieces
                    for at in range(0, len(piece), _PART_BYTES)
                )
                self._store.put(path, parts, chunk_size=_PART_BYTES, max_concurrency=2)
            if durable:
                self._flush(path)

    def put_if_absent(self, path: str, data: bytes) -> None:
        with suppress(AlreadyExistsError), _reaching_the_store():
            self._store.put(path, data, mode="create")
            self._flush(path)

    def _flush(self, path: str) -> None:
        for written in (self.folder / path, (self.folder / path).parent) if self.folder else ():
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def get(self, path: str) -> bytes:
        return bytes(self.view(path))

    def view(self, path: str) -> memoryview:
        with _reaching_the_store():
            if self.folder and (self.folder / path).stat().st_size > MIB:
                # Safe to map: a file is replaced, never changed.
                with (self.folder / path).open("rb") as file:
                    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            return memoryview(self._store.get(path).bytes())

    def open(self, path: str) -> IO[bytes]:
        """A file that fetches only what is read."""

        def fetch(start: int, end: int) -> memoryview:
            with _reaching_the_store():
                return memoryview(self._store.get_range(path, start=start, end=end))

        with _reaching_the_store():
            return seekable(self._store.head(path)["size"], fetch)

    def exists(self, path: str) -> bool:
        if self.folder:  # a plain stat is cheap enough for every prediction
            return os.access(f"{self.folder}/{path}", os.F_OK)
        try:
            with _reaching_the_store():
                self._store.head(path)
        except FileNotFoundError:
            return False
        return True

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), _reaching_the_store():
            self._store.delete(path)

    def list(self, prefix: str) -> list[Entry]:
        """Oldest first."""
        with _reaching_the_store():
            found = self._store.list(prefix).collect()
        entries = (Entry(item["path"], item["size"], item["last_modified"].timestamp()) for item in found)
        return sorted(entries, key=lambda entry: entry.modified)

    def remove_abandoned_writes(self) -> None:
        """A process killed in a write leaves `name#1`, which listings hide."""
        for path in self.folder.rglob("*#*") if self.folder else ():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()


def seekable(size: int, fetch: Callable[[int, int], memoryview]) -> IO[bytes]:
    return io.BufferedReader(_Ranges(size, fetch), 2**15)


class _Ranges(io.RawIOBase):
    """A file, from a function that gives any range of its bytes."""

    def __init__(self, size: int, fetch: Callable[[int, int], memoryview]) -> None:
        self._size, self._fetch, self._position = size, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = max(min(len(buffer), self._size - self._position), 0)
        if length:
            buffer[:length] = self._fetch(self._position, self._position + length)
        self._position += length
        return length
