"""The stored form of a model or a data set: one `.npz` of arrays and JSON, which `numpy.load` opens."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import IO, Any, Generic, TypeVar, cast

import numpy as np
import orjson
from numpy.lib import format as npy
from numpy.typing import NDArray

from mtbayes.arrays import Arrays
from mtbayes.errors import Unopenable
from mtbayes.storage.objects import seekable

T = TypeVar("T")
Json = dict[str, Any]

# A change to what is stored raises this, and migrates the older versions in `_current` and `unpack`.
FORMAT_VERSION = 1
_LOCAL_HEADER_BYTES, _ALIGNMENT = 30, 64


@dataclass(frozen=True)
class Archive:
    description: Json  # small, and read alone for a listing
    details: Json
    arrays: Arrays


@dataclass(frozen=True)
class Kind(Generic[T]):
    """One kind of stored thing."""

    folder: str
    missing: str  # what a caller is told when there is none of that id
    to_archive: Callable[[T], Archive]
    from_archive: Callable[[Archive], T]
    durable: bool


def arrays_of(record: Any) -> Arrays:
    """The fields of a dataclass of arrays. Those that are None are left out."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def grouped(group: str, record: Any) -> Arrays:
    """The same, as `group/field`."""
    return {f"{group}/{name}": array for name, array in arrays_of(record).items()}


def group_of(group: str, arrays: Arrays) -> Arrays:
    """The arguments that make that dataclass again."""
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{group}/")}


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


def unpack(data: memoryview) -> Archive:
    """The arrays are read-only views of `data`."""
    with _opened(seekable(len(data), lambda start, end: data[start:end])) as file:
        arrays = {member.filename.removesuffix(".npy"): _view(data, member) for member in file.infolist()}
        description, details = (orjson.loads(arrays.pop(name).data) for name in ("description", "details"))
        return Archive(_current(description), details, arrays)


def read_description(source: IO[bytes]) -> Json:
    with _opened(source) as file, file.open("description.npy") as member:
        return _current(orjson.loads(npy.read_array(member).data))


def _view(data: memoryview, member: zipfile.ZipInfo) -> NDArray[Any]:
    lengths = struct.unpack_from("<HH", data, member.header_offset + _LOCAL_HEADER_BYTES - 4)
    content = data[member.header_offset + _LOCAL_HEADER_BYTES + sum(lengths) :][: member.file_size]
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile
    header = io.BytesIO(content[:4096])
    npy.read_magic(header)
    shape, _, dtype = npy.read_array_header_1_0(header)
    return np.require(np.frombuffer(content[header.tell() :], dtype).reshape(shape), requirements="A")


def _current(description: Json) -> Json:
    if description.pop("format") > FORMAT_VERSION:
        raise Unopenable("This was stored by a later release of mtbayes. Upgrade this server.")
    return description


@contextmanager
def _opened(source: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source) as file:
            yield file
    except (zipfile.BadZipFile, struct.error, EOFError, KeyError, ValueError):
        raise Unopenable("The stored file is damaged. Delete it, and upload or fit again.") from None
