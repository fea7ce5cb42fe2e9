"""Weka's ARFF. SciPy's reader refuses strings, accents and sparse rows, so this one uses the csv module."""

import csv
import io
import re
from itertools import islice

import numpy as np

from mtbayes import limits
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.records import read_columns
from mtbayes.tables.table import ReadOptions, Table

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|([^\s{]+))\s*(.+)""", re.I)
_SPARSE_CELL = re.compile(r"""\b(\d{1,9})\s+('(?:\\.|[^'\\])*'|"[^"]*"|[^,}]+)""")


def read_arff(data: bytes, options: ReadOptions) -> Table:
    numbered = enumerate(map(str.strip, io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names, types = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := _ATTRIBUTE.fullmatch(line):
            names.append(found[1] or found[2] or found[3] or "")
            types.append(found[4])
            limits.check_shape(1, len(names))
    # A sparse row leaves out zeros, and the first level of a category.
    zeros = [_cells(kind.strip("{}"))[0] if kind.startswith("{") else "0" for kind in types]
    rows, row_numbers = [], []
    numbered_rows = list(islice(lines, limits.ROWS + 1))
    limits.check_shape(len(numbered_rows), len(names))
    for number, line in numbered_rows:
        if line.startswith("{"):
            given = {int(at): cell.strip().strip("'\"") for at, cell in _SPARSE_CELL.findall(line)}
            row = [given.pop(at, zero) for at, zero in enumerate(zeros)] + list(given.values())
        else:
            row = _cells(line)
        if len(row) != len(names):
            raise UnreadableFile(f"Line {number} has {len(row)} cells for {len(names)} attributes.")
        rows.append(row)
        row_numbers.append(number)
    if not rows:
        raise UnreadableFile("The file has no rows of data.")
    categories = {at for at, kind in enumerate(types) if kind.startswith("{")}
    columns = list(zip(*rows, strict=True))
    return read_columns(
        names,
        columns,
        options,
        row_numbers=np.array(row_numbers),
        typed_by_hand=True,
        seen_mark="point",
        categories=categories,
    )


def _cells(line: str) -> list[str]:
    quote = min("'\"", key=lambda mark: line.find(mark) % (len(line) + 1))
    separator = "," if "," in line else "\t"
    try:
        return next(
            csv.reader([line], delimiter=separator, quotechar=quote, escapechar="\\", skipinitialspace=True)
        ) or [""]
    except csv.Error:
        raise UnreadableFile(f"The line {quoted(line)} is not a row of ARFF.") from None
