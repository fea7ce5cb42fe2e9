"""The stored form of a model or a data set: one `.npz` of arrays and JSON, which `numpy.load` opens."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar, cast

import numpy as np
import orjson
from numpy.lib import format as npy

from mtbayes.arrays import Arrays
from mtbayes.errors import Unopenable

T = TypeVar("T")
Json = dict[str, Any]

# A change to what is stored raises this, and each kind's `from_archive` migrates the older versions.
FORMAT_VERSION = 2
_USUAL_DESCRIPTION_BYTES = 2**15


@dataclass(frozen=True)
class Archive:
    description: Json  # small, and read alone for a listing
    details: Json
    arrays: Arrays
    format: int = FORMAT_VERSION


@dataclass(frozen=True)
class Kind(Generic[T]):
    """One kind of stored thing."""

    folder: str
    missing: str  # what a caller is told when there is none of that id
    to_archive: Callable[[T], Archive]
    from_archive: Callable[[Archive], T]
    is_small: bool  # enough for a listing to check every byte


class _Pieces(list[memoryview]):
    """A file that keeps views of what is written to it, so that large arrays are not copied."""

    def write(self, data: bytes | memoryview) -> int:
        self.append(memoryview(data))
        return len(data)

    def flush(self) -> None: ...


def pack(archive: Archive) -> list[memoryview]:
    """The file, in pieces. `numpy.savez` would copy every array."""
    documents = {"description": archive.description | {"format": FORMAT_VERSION}, "details": archive.details}
    as_bytes = {name: np.frombuffer(orjson.dumps(document), np.uint8) for name, document in documents.items()}
    pieces = _Pieces()
    with zipfile.ZipFile(cast(IO[bytes], pieces), "w") as file:
        for name, array in (as_bytes | archive.arrays).items():
            array = np.asarray(array, order="C")
            with file.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)
    return pieces


def unpack(source: bytes | IO[bytes]) -> Archive:
    """The arrays are read-only. Every byte that they depend on is checked."""
    file, arrays = io.BytesIO(source) if isinstance(source, bytes) else source, {}
    with _noticing_damage(), zipfile.ZipFile(file) as members:
        # A caller's file must not unpack to more than its size, and a damaged list must not lose a member.
        _require(sum(one.file_size for one in members.filelist) < file.seek(-12, io.SEEK_END))
        _require(len(members.filelist) == int.from_bytes(file.read(2), "little"))
        for name in members.namelist():
            with members.open(name) as member:
                arrays[name.removesuffix(".npy")] = array = npy.read_array(member)
                _require(not member.read())  # the CRC is checked at the end
            array.flags.writeable = False
        description, details = (orjson.loads(arrays.pop(name).data) for name in ("description", "details"))
    version = description["format"]
    return Archive(_current(description), details, arrays, version)


def read_description(start_of: Callable[[int], bytes], n_bytes: int = _USUAL_DESCRIPTION_BYTES) -> Json:
    """From a function that gives the first bytes of the file. It is the first member, followed by its CRC."""
    start = start_of(n_bytes)
    end = start.find(b"}PK\x07\x08") + 1  # JSON cannot hold that control character
    if not end and len(start) == n_bytes:
        return read_description(start_of, 8 * n_bytes)
    with _noticing_damage():
        member = start[start.index(npy.MAGIC_PREFIX) : end]
        _require(zlib.crc32(member).to_bytes(4, "little") == start[end + 4 : end + 8])
        description = orjson.loads(np.load(io.BytesIO(member)).data)
    return _current(description)


def _current(description: Json) -> Json:
    if description.pop("format") > FORMAT_VERSION:
        raise Unopenable("This was stored by a later release of mtbayes. Upgrade this server.")
    return description


def _require(is_whole: bool) -> None:
    if not is_whole:
        raise zipfile.BadZipFile


@contextmanager
def _noticing_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception:  # a changed byte fails in as many ways as the libraries have exceptions
        raise Unopenable("The stored file is damaged. Upload or fit it again, or delete it.") from None
