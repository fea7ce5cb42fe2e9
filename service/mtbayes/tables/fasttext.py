"""fastText's lines: `__label__name`, and then the text."""

import io
import re
from dataclasses import replace

import numpy as np

from mtbayes import limits
from mtbayes.errors import UnreadableFile
from mtbayes.tables.records import read_columns
from mtbayes.tables.table import ReadOptions, Table

_COLUMNS = ["label", "text"]
_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_for_fasttext_model(data: bytes, options: ReadOptions) -> bool:
    """Tell lines with no labels, for a model of such lines, from a table whose header names the text."""
    cells = re.split(r"[,;\t|]", data[:1000].decode("utf-8-sig", "ignore").strip().partition("\n")[0].lower())
    has_header = not set(_COLUMNS).isdisjoint(cell.strip('" \r') for cell in cells)
    return list(options.headerless_columns) == _COLUMNS and not (has_header or options.header)


def read_fasttext(data: bytes, options: ReadOptions) -> Table:
    """Read a row from each line. One with no `__label__` has no label."""
    limits.check_shape(max(data.count(b"\n"), data.count(b"\r")), len(_COLUMNS))
    labels, texts, row_numbers = [], [], []
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig"), 1):
        if len(found := set(_LABEL.findall(line))) > 1:
            raise UnreadableFile(f"Line {number} has {len(found)} labels, and a row can have only one.")
        if line.strip():
            labels.append(found.pop() if found else "")
            texts.append(_LABEL.sub("", line))
            row_numbers.append(number)
    options = options if options.categorical else replace(options, text=["text"])
    table = read_columns(
        _COLUMNS, [labels, texts], options, row_numbers=np.array(row_numbers), typed_by_hand=True
    )
    return replace(table, headerless_columns=_COLUMNS)
