"""`.npy` and `.npz`, never unpickled."""

import io
import math
import zipfile
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.inference import NUMBERS
from mtbayes.tables.labels import canonical, without, without_floats
from mtbayes.tables.roles import ROLES
from mtbayes.tables.sparse_files import SCIPY_ARRAYS, scipy_matrix
from mtbayes.tables.table import Coded, ReadOptions, SparseRows, Table, TypeChoice, clean, folded
from mtbayes.tables.values import check_distinct_columns, checked_numbers, checked_tasks

_ARRAY_NAMES = {
    "features": ("features", "x"),
    "label": ("labels", "label", "y"),
    "task": ("tasks", "task"),
    "id": ("ids", "id"),
    "columns": ("columns",),
}


def read_npy(data: bytes, options: ReadOptions) -> Table:
    if options.types is None and (options.label or options.task or options.id or options.ignore):
        raise UnreadableFile("An npy file has only features. For labels, tasks or ids, send npz or CSV.")
    stream = io.BytesIO(data)
    shape, fortran_order, dtype = _read_header(stream, len(data), "The array")
    array = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
    features = _features(array.reshape(shape, order="F" if fortran_order else "C"), options)
    return Table(features, fill=options.missing == "fill")


def read_npz(archive: zipfile.ZipFile, options: ReadOptions) -> Table:
    members = {info.filename.removesuffix(".npy").lower(): info for info in archive.infolist()}
    chosen: dict[str, str] = {}
    for role, usual in _ARRAY_NAMES.items():
        asked = getattr(options, role, None)
        if name := next((name for name in ((asked.lower(),) if asked else usual) if name in members), None):
            chosen[role] = name
        elif asked and options.types is None:
            raise UnreadableFile(f"{role}: there is no such array among {quoted(*members)}.")
    if len(members) == 1 and not chosen:
        chosen["features"] = next(iter(members))
    is_sparse = {"shape", "data"} <= members.keys() and "features" not in chosen
    if "features" not in chosen and not is_sparse:
        raise UnreadableFile(f"The npz file needs an array 'features' or 'X'; it has {quoted(*members)}.")

    def load(name: str) -> NDArray[Any]:
        with archive.open(members[name]) as stream:
            _read_header(
                stream,
                members[name].file_size,
                f"The array {quoted(name)}",
                is_sparse and name in SCIPY_ARRAYS,
            )
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)

    sparse = scipy_matrix(load, members) if is_sparse else None
    features = (
        _features(load(chosen["features"]), options) if sparse is None else np.empty((sparse.shape[0], 0))
    )
    shape = (features if sparse is None else sparse).shape
    coded = {role: _coded(load(name), shape[0], name) for role, name in chosen.items() if role in ROLES}
    if "label" in coded and options.unlabeled is not None:
        coded["label"] = without(coded["label"], options.unlabeled)
    if "task" in coded:
        coded["task"] = checked_tasks(coded["task"], lambda row: f"{chosen['task']}[{row}]")
    columns = _names(load(chosen["columns"]), shape[1], is_sparse) if "columns" in chosen else None
    used = {*chosen.values(), *(SCIPY_ARRAYS if is_sparse else ())}
    choices = {name: TypeChoice("ignored", "The array has no role.") for name in members if name not in used}
    table = Table(
        features,
        labels=coded.get("label"),
        tasks=coded.get("task"),
        ids=coded.get("id"),
        fill=options.missing == "fill",
        type_choices=choices,
    )
    if is_sparse:  # the words of a vocabulary are just words, even "label"
        return replace(table, sparse=SparseRows(sparse, columns))
    no_features = {*ROLES, *map(folded, options.ignore)}
    if misplaced := [name for name in columns or () if folded(name) in no_features and options.types is None]:
        raise UnreadableFile(
            f"Every column of an npz file's features is a feature: take {quoted(*misplaced)} out."
        )
    return replace(table, columns=columns, type_choices=choices | dict.fromkeys(columns or (), NUMBERS))


def _read_header(
    stream: IO[bytes], size: int, what: str, of_sparse: bool = False
) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Check what the header promises before any memory is set aside for it."""
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read(stream)
    if dtype.hasobject:
        raise UnreadableFile(f"{what} holds pickled objects. Save it after .astype(float) or .astype(str).")
    if (
        dtype.kind not in "biufUS"
        or not dtype.itemsize
        or not (of_sparse or (len(shape) in (1, 2) and min(shape) > 0))
    ):
        raise UnreadableFile(f"{what} must be a non-empty vector or matrix of real numbers or text.")
    if len(shape) == 2 and not of_sparse:
        limits.check_shape(*shape, what)
    else:
        limits.check_sparse(0, 0, math.prod(shape))
    if math.prod(shape) * dtype.itemsize > size - stream.tell():
        raise UnreadableFile(
            f"{what} is cut short. Was the upload interrupted, or sent without --data-binary?"
        )
    return shape, fortran_order, dtype


def _features(array: NDArray[Any], options: ReadOptions) -> Floats:
    if array.ndim != 2 or array.dtype.kind in "US":
        raise UnreadableFile(
            "The features must be a matrix of numbers with a row per sample, even for one row."
        )
    if (options.categorical or options.text or options.date) and options.types is None:
        raise UnreadableFile("NumPy files hold only numeric features. Send CSV or Parquet.")
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    features = np.require(array, np.float32 if single else np.float64, ["C", "A"])
    return checked_numbers(features, options.missing == "fill")


def _vector(array: NDArray[Any], length: int, name: str) -> NDArray[Any]:
    if array.size != length or max(array.shape) != length:
        raise UnreadableFile(f"The array {quoted(name)} has shape {array.shape}; it needs {length} values.")
    return array.ravel()


def _names(array: NDArray[Any], width: int, of_sparse: bool) -> list[str]:
    """Return the names of the columns. In a vocabulary of character n-grams, spaces count."""
    cells = _vector(array, width, "columns").tolist()
    names = [
        cell if isinstance(cell, str) else cell.decode() if isinstance(cell, bytes) else canonical(cell)
        for cell in cells
    ]
    names = names if of_sparse else list(map(clean, names))
    check_distinct_columns(names)
    return names


def _coded(array: NDArray[Any], length: int, name: str) -> Coded:
    distinct, first, codes = np.unique(_vector(array, length, name), return_index=True, return_inverse=True)
    order = np.argsort(first)
    values = [v.decode() if isinstance(v, bytes) else None if v != v else v for v in distinct[order].tolist()]
    return without_floats(Coded.merging(values, np.argsort(order)[codes]))
