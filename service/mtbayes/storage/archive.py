"""The stored form of a model or a data set: one `.npz` of arrays and JSON, which `numpy.load` opens."""

import io
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import IO, Any, Generic, TypeVar

import numpy as np
import orjson

from mtbayes.arrays import Arrays
from mtbayes.errors import Unavailable

T = TypeVar("T")
Json = dict[str, Any]

# A change to what is stored raises this, and migrates the older versions in `_description` and `unpack`.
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


def pack(archive: Archive) -> memoryview:
    documents = {"description": archive.description | {"format": FORMAT_VERSION}, "details": archive.details}
    as_bytes = {name: np.frombuffer(orjson.dumps(document), np.uint8) for name, document in documents.items()}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **as_bytes, **archive.arrays)
    return buffer.getbuffer()


def unpack(file: IO[bytes]) -> Archive:
    with np.load(file, allow_pickle=False) as members:
        arrays = {name: members[name] for name in members if name not in ("description", "details")}
        return Archive(_description(members), orjson.loads(members["details"].data), arrays)


def read_description(file: IO[bytes]) -> Json:
    with np.load(file, allow_pickle=False) as members:
        return _description(members)


def _description(members: Any) -> Json:
    description: Json = orjson.loads(members["description"].data)
    if description.pop("format") > FORMAT_VERSION:
        raise Unavailable("This was stored by a later release of mtbayes. Upgrade this server.")
    return description
