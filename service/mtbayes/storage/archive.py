"""The stored form of a model or a data set: one `.npz` of arrays and JSON, which `numpy.load` opens."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar, cast

import numpy as np
import orjson
from numpy.lib import format as npy
from numpy.typing import NDArray

from mtbayes.arrays import Arrays
from mtbayes.errors import Unopenable
from mtbayes.storage.objects import Blob

T = TypeVar("T")
Json = dict[str, Any]

# A change to what is stored raises this, and each kind's `from_archive` migrates the older versions.
FORMAT_VERSION = 2
_LOCAL_HEADER_BYTES, _ALIGNMENT = 30, 64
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
    """The file, in pieces."""
    documents = {"description": archive.description | {"format": FORMAT_VERSION}, "details": archive.details}
    as_bytes = {name: np.frombuffer(orjson.dumps(document), np.uint8) for name, document in documents.items()}
    pieces = _Pieces()
    with zipfile.ZipFile(cast(IO[bytes], pieces), "w") as file:
        for name, array in (as_bytes | archive.arrays).items():
            array = np.asarray(array, order="C")
            # Padding in the header aligns the array, so that it can be used where it lies.
            entry = zipfile.ZipInfo(f"{name}.npy")
            padding = -(sum(map(len, pieces)) + _LOCAL_HEADER_BYTES + len(entry.filename) + 4) % _ALIGNMENT
            entry.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            with file.open(entry, "w") as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)
    return pieces


def unpack(data: Blob) -> Archive:
    """The arrays are read-only views of `data`. Every byte that they depend on is checked."""
    view, arrays = memoryview(data), {}
    with _noticing_damage():
        members = zipfile.ZipFile(
            io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data)
        ).filelist
        _require(len(members) == int.from_bytes(data[-12:-10], "little"))  # as the file's last record says
        for member in members:
            name, content = _member(view[member.header_offset :])
            _require(name == member.filename)
            arrays[name.removesuffix(".npy")] = _array(content[: member.file_size], member.CRC)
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
        [crc] = struct.unpack_from("<I", start, end + 4)
        description = orjson.loads(_array(_member(memoryview(start)[:end])[1], crc).data)
    return _current(description)


def _member(view: memoryview) -> tuple[str, memoryview]:
    """The name in the header that starts the view, and all that follows that header."""
    name_length, extra_length = struct.unpack_from("<HH", view, _LOCAL_HEADER_BYTES - 4)
    rest = view[_LOCAL_HEADER_BYTES:]
    return bytes(rest[:name_length]).decode(), rest[name_length + extra_length :]


def _array(content: memoryview, crc: int) -> NDArray[Any]:
    _require(zlib.crc32(content) == crc)
    header = io.BytesIO(content[:4096])
    npy.read_magic(header)
    shape, _, dtype = npy.read_array_header_1_0(header)
    return np.require(np.frombuffer(content[header.tell() :], dtype).reshape(shape), requirements="A")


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
