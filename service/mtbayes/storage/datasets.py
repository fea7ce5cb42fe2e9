"""A data set as it is stored."""

from dataclasses import dataclass

import numpy as np
import orjson
from blake3 import blake3

from mtbayes.arrays import Arrays
from mtbayes.storage.archive import Archive, Json, Kind
from mtbayes.tables.table import Coded, Table

_SPECIAL = ("labels", "tasks", "ids")


@dataclass(frozen=True)
class Dataset:
    description: Json
    table: Table


def content_id(table: Table) -> str:
    """The same table has the same id, whatever file it came in."""
    details, arrays = _split(table)
    digest = blake3(orjson.dumps([details, table.features.shape, table.features.dtype.str]))
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest(16)


def _split(table: Table) -> tuple[Json, Arrays]:
    special: dict[str, Coded] = {name: column for name in _SPECIAL if (column := getattr(table, name))}
    details = {
        "columns": table.columns,
        "fill": table.fill,
        "role_columns": table.role_columns,
        "special": {name: column.values for name, column in special.items()},
        "categories": {name: column.values for name, column in table.categories.items()},
    }
    coded = special | {f"category_{at}": column for at, column in enumerate(table.categories.values())}
    codes = {name: column.codes.astype(np.int32, copy=False) for name, column in coded.items()}
    return details, {"features": table.features, **codes}


def _to_archive(dataset: Dataset) -> Archive:
    return Archive(dataset.description, *_split(dataset.table))


def _from_archive(archive: Archive) -> Dataset:
    details, arrays = archive.details, archive.arrays
    special = {name: Coded(values, arrays[name]) for name, values in details["special"].items()}
    categories = {
        name: Coded(values, arrays[f"category_{at}"])
        for at, (name, values) in enumerate(details["categories"].items())
    }
    labels, tasks, ids = map(special.get, _SPECIAL)
    table = Table(
        arrays["features"],
        details["columns"],
        categories,
        labels,
        tasks,
        ids,
        details["fill"],
        details["role_columns"],
    )
    return Dataset(archive.description, table)


DATASETS = Kind(
    folder="datasets",
    missing="dataset_id: there is no such data set. It may have expired; upload it again.",
    to_archive=_to_archive,
    from_archive=_from_archive,
    is_small=False,
)
