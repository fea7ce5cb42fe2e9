"""The stored form of a model or a data set: one `.npz` of arrays and JSON, which `numpy.load` opens."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import IO, Any, Generic, TypeVar, cast

import numpy as np
import orjson
from numpy.lib import format as npy

from mtbayes.arrays import Arrays
from mtbayes.errors import Unopenable

T = TypeVar("T")
Json = dict[str, Any]

# A change to what is stored raises this, and migrates the older versions in `_opened` and `unpack`.
FORMAT_VERSION = 1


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


def grouped(group: str, record: Any) -> Arrays:
    """A dataclass of arrays, as `group/field`. Fields that are None are left out."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {f"{group}/{name}": np.asarray(value) for name, value in values.items() if value is not None}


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
            with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)
    return pieces


def unpack(file: IO[bytes]) -> Archive:
    with _opened(file) as (description, members):
        arrays = {name: members[name] for name in members if name not in ("description", "details")}
        return Archive(description, orjson.loads(members["details"].data), arrays)


def read_description(file: IO[bytes]) -> Json:
    with _opened(file) as (description, _):
        return description


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[tuple[Json, Any]]:
    try:
        with np.load(file, allow_pickle=False) as members:
            description = orjson.loads(members["description"].data)
            if description.pop("format") > FORMAT_VERSION:
                raise Unopenable("This was stored by a later release of mtbayes. Upgrade this server.")
            yield description, members
    except (zipfile.BadZipFile, EOFError, ValueError):
        raise Unopenable("The stored file is damaged. Delete it, and upload or fit again.") from None
