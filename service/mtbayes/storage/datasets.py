"""A data set as it is stored."""

from dataclasses import dataclass, replace

import numpy as np
import orjson
from blake3 import blake3

from mtbayes.arrays import Arrays
from mtbayes.storage.archive import Archive, Json, Kind
from mtbayes.tables.numbers import is_currency
from mtbayes.tables.sparse_rows import by_rows
from mtbayes.tables.table import Coded, SparseRows, Table

_SPECIAL = ("labels", "tasks", "ids")
_GROUPS = ("dates", "vectors", "texts", "identifiers")  # of arrays, by the names of their columns
_NOTES = ("date_orders", "decimal_marks", "units", "headerless_columns")
_CSR = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Dataset:
    description: Json
    table: Table


def content_id(table: Table) -> str:
    """The same table has the same id, whatever file it came in and however its amounts were formatted."""
    units = {name: unit for name, unit in table.units.items() if not is_currency(unit)}
    details, arrays = _split(replace(table, units=units, decimal_marks={}))
    digest = blake3(orjson.dumps([details, table.features.shape, table.features.dtype.str]))
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest(16)


def _split(table: Table) -> tuple[Json, Arrays]:
    """Leave out what a table does not have, so that numbers and categories are stored as in format 1."""
    special: dict[str, Coded] = {name: column for name in _SPECIAL if (column := getattr(table, name))}
    details: Json = {
        "columns": table.columns,
        "fill": table.fill,
        "role_columns": table.role_columns,
        "special": {name: column.values for name, column in special.items()},
        "categories": {name: column.values for name, column in table.categories.items()},
    }
    coded = special | {f"category_{at}": column for at, column in enumerate(table.categories.values())}
    arrays: Arrays = {"features": table.features}
    arrays |= {name: column.codes.astype(np.int32, copy=False) for name, column in coded.items()}
    details |= {name: value for name in _NOTES if (value := getattr(table, name))}
    for group in _GROUPS:
        for at, (name, cells) in enumerate(getattr(table, group).items()):
            is_text = cells.dtype == object  # which goes as JSON, since NumPy would pickle it
            details.setdefault(group, {})[name] = is_text
            arrays[f"{group}_{at}"] = (
                np.frombuffer(orjson.dumps(cells.tolist()), np.uint8) if is_text else cells
            )
    if sparse := table.sparse:
        details["sparse"] = {
            "width": sparse.matrix.shape[1],
            "columns": sparse.columns,
            "open_ended": sparse.open_ended,
        }
        arrays |= {f"sparse_{part}": getattr(sparse.matrix, part) for part in _CSR}
    return details, arrays


def _to_archive(dataset: Dataset) -> Archive:
    return Archive(dataset.description, *_split(dataset.table))


def _from_archive(archive: Archive) -> Dataset:
    details, arrays = archive.details, archive.arrays
    fields: Json = {name: Coded(values, arrays[name]) for name, values in details["special"].items()}
    fields |= {
        name: details[name] for name in ("columns", "fill", "role_columns", *_NOTES) if name in details
    }
    fields["categories"] = {
        name: Coded(values, arrays[f"category_{at}"])
        for at, (name, values) in enumerate(details["categories"].items())
    }
    for group in _GROUPS:
        for at, (name, is_text) in enumerate(details.get(group, {}).items()):
            cells = arrays[f"{group}_{at}"]
            fields.setdefault(group, {})[name] = (
                np.array(orjson.loads(cells.data), object) if is_text else cells
            )
    if sparse := details.get("sparse"):
        values, indices, indptr = (arrays[f"sparse_{part}"] for part in _CSR)
        matrix = by_rows(values, indices, indptr, sparse["width"])
        fields["sparse"] = SparseRows(matrix, sparse["columns"], sparse["open_ended"])
    return Dataset(archive.description, Table(arrays["features"], **fields))


DATASETS = Kind(
    folder="datasets",
    missing="dataset_id: there is no such data set. It may have expired; upload it again.",
    to_archive=_to_archive,
    from_archive=_from_archive,
    is_small=False,
)
