"""`.npy` and `.npz`, never unpickled."""

import io
import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.labels import without, without_floats
from mtbayes.tables.roles import ROLES
from mtbayes.tables.table import Coded, ReadOptions, Table, folded
from mtbayes.tables.values import check_distinct_columns, checked_numbers, checked_tasks

_ARRAY_NAMES = {
    "features": ("features", "x"),
    "label": ("labels", "label", "y"),
    "task": ("tasks", "task"),
    "id": ("ids", "id"),
    "columns": ("columns",),
}


def read_npy(data: bytes, options: ReadOptions) -> Table:
    if options.wanted is None and (options.label or options.task or options.id or options.ignore):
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
        elif asked and options.wanted is None:
            raise UnreadableFile(f"{role}: there is no such array among {quoted(*members)}.")
    if len(members) == 1 and not chosen:
        chosen["features"] = next(iter(members))
    if "features" not in chosen:
        raise UnreadableFile(f"The npz file needs an array 'features' or 'X'; it has {quoted(*members)}.")

    def load(role: str) -> NDArray[Any]:
        member = members[chosen[role]]
        with archive.open(member) as stream:
            _read_header(stream, member.file_size, f"The array {quoted(chosen[role])}")
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)

    features = _features(load("features"), options)
    coded = {
        role: _coded(load(role), features.shape[role == "columns"], chosen[role])
        for role in chosen
        if role != "features"
    }
    if "label" in coded and options.unlabeled is not None:
        coded["label"] = without(coded["label"], options.unlabeled)
    if "task" in coded:
        coded["task"] = checked_tasks(coded["task"], lambda row: f"{chosen['task']}[{row}]")
    columns = [str(name) for name in coded["columns"].cells()] if "columns" in coded else None
    check_distinct_columns(columns or [])
    no_features = {*ROLES, *map(folded, options.ignore)}
    if misplaced := [name for name in columns or () if folded(name) in no_features and not options.wanted]:
        raise UnreadableFile(
            f"Every column of an npz file's features is a feature: take {quoted(*misplaced)} out."
        )
    return Table(
        features,
        columns,
        labels=coded.get("label"),
        tasks=coded.get("task"),
        ids=coded.get("id"),
        fill=options.missing == "fill",
        ignored_columns=[name for name in members if name not in chosen.values()],
    )


def _read_header(stream: IO[bytes], size: int, what: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Check what the header promises before any memory is set aside for it."""
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read(stream)
    if dtype.hasobject:
        raise UnreadableFile(f"{what} holds pickled objects. Save it after .astype(float) or .astype(str).")
    if dtype.kind not in "biufUS" or len(shape) not in (1, 2) or min(shape) < 1 or not dtype.itemsize:
        raise UnreadableFile(f"{what} must be a non-empty vector or matrix of real numbers or text.")
    limits.check_shape(shape[0], math.prod(shape[1:]), what)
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
    if options.categorical and options.wanted is None:
        raise UnreadableFile("categorical: NumPy files hold only numeric features. Send CSV or Parquet.")
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    features = np.require(array, np.float32 if single else np.float64, ["C", "A"])
    return checked_numbers(features, options.missing == "fill")


def _coded(array: NDArray[Any], length: int, name: str) -> Coded:
    if array.size != length or max(array.shape) != length:
        raise UnreadableFile(f"The array {quoted(name)} has shape {array.shape}; it needs {length} values.")
    distinct, first, codes = np.unique(array.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(first)
    values = [v.decode() if isinstance(v, bytes) else None if v != v else v for v in distinct[order].tolist()]
    return without_floats(Coded.merging(values, np.argsort(order)[codes]))
