"""Sparse rows: svmlight, and the arrays of a SciPy matrix. SciPy and scikit-learn load on first use."""

import io
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtbayes import limits
from mtbayes.arrays import Sparse
from mtbayes.errors import UnreadableFile
from mtbayes.tables.labels import without, without_floats
from mtbayes.tables.sparse_rows import as_single, checked_sparse
from mtbayes.tables.table import Coded, ReadOptions, SparseRows, Table
from mtbayes.tables.values import checked_tasks

SCIPY_ARRAYS = {"format", "shape", "data", "indices", "indptr", "row", "col", "_is_array"}
_QID = re.compile(rb"^[ \t]*[^\s#]+[ \t]+qid:([^\s#]+)", re.M)


def read_svmlight(data: bytes, options: ReadOptions) -> Table:
    """An index is the column of that number, so one file's columns are another's. `qid` names the task."""
    from sklearn.datasets import load_svmlight_file

    data = data.removeprefix(b"\xef\xbb\xbf")
    limits.check_sparse(data.count(b"\n"), 0, data.count(b":") - data.count(b"qid:"))
    try:
        matrix, labels = load_svmlight_file(io.BytesIO(data), zero_based=True, dtype=np.float32)
    except (ValueError, OverflowError):
        raise UnreadableFile(
            "The file starts as svmlight, but has a line that is not a number for the label, an optional "
            "qid:task, and then index:value pairs in rising order."
        ) from None
    # The time that scikit-learn takes to read these grows as the square of their number.
    tasks = [task.decode() for task in _QID.findall(data)] if b"qid:" in data else []
    if len(tasks) not in (0, len(labels)):
        raise UnreadableFile("Some lines have a qid and some have none. Every row needs its task.")
    coded = without_floats(Coded.of([None if label != label else label for label in labels.tolist()]))
    return Table(
        np.empty((len(labels), 0)),
        labels=coded if options.unlabeled is None else without(coded, options.unlabeled),
        tasks=checked_tasks(Coded.of(tasks), "The qid of row {}".format) if tasks else None,
        fill=options.missing == "fill",
        sparse=SparseRows(checked_sparse(matrix), open_ended=True),
    )


def scipy_matrix(load: Callable[[str], NDArray[Any]], names: Collection[str]) -> Sparse:
    """Build the matrix that `scipy.sparse.save_npz` wrote. With no `format`, it is one by rows."""
    from scipy import sparse

    kind = load("format").astype(str).item() if "format" in names else "csr"
    shape, values = tuple(load("shape").tolist()), load("data")
    if kind not in ("csr", "csc", "coo") or len(shape) != 2 or values.dtype.kind not in "biuf":
        raise UnreadableFile("Save the sparse matrix with real numbers, after .tocsr().")
    limits.check_sparse(shape[0], shape[1], values.size)
    values = as_single(values)
    if kind == "coo":
        return checked_sparse(sparse.coo_array((values, (load("row"), load("col"))), shape))
    matrix = getattr(sparse, f"{kind}_array")((values, load("indices"), load("indptr")), shape)
    matrix.check_format()  # before any routine trusts the indexes
    return checked_sparse(matrix)
