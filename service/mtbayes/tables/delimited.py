"""CSV, TSV and their relatives."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from mtbayes import limits
from mtbayes.errors import TooLarge, UnreadableFile
from mtbayes.progress import checkpoint
from mtbayes.tables.frames import Source, frame_to_table
from mtbayes.tables.layout import (
    Layout,
    Row,
    feature_cells,
    find_layout,
    is_blank,
    uses_decimal_comma,
    usual_width,
)
from mtbayes.tables.roles import assign_roles
from mtbayes.tables.table import ReadOptions, Table

_SEPARATORS = "\t;,| "
_HEAD_ROWS, _HEAD_CELLS = 100, 5_000
_LONGEST_LINE = 64 * limits.COLUMNS
_BLOCK_CELLS = 500_000


def read_delimited(data: bytes, options: ReadOptions) -> Table:
    separator = _find_separator(data)
    head = _head(data, separator)
    layout = find_layout([row for row, _ in head], options)
    roles = assign_roles(layout.header, layout.width, options)
    line_end = "\n" if b"\n" in data else "\r"
    limits.check_shape(_count(data, line_end) - layout.start, layout.width - len(roles.special))

    if options.decimal:
        decimal_comma: bool | None = options.decimal == "comma"
    else:
        cells = feature_cells([row for row, _ in head[layout.start :]], roles.numeric)
        decimal_comma = uses_decimal_comma(cells, comma_is_usual=separator == ";")
    if decimal_comma is None:
        decimal_comma = separator == ";" and b"," in data and b"." not in data

    lines_above = head[layout.start - 1][1] if layout.start else 0
    # Polars takes a point as a decimal mark even beside commas, where it may group thousands.
    numeric = [] if decimal_comma and b"." in data else roles.numeric
    frame = _read_fast(data, separator, line_end, lines_above, layout.width, numeric, decimal_comma)
    if frame is None:
        frame = _read_carefully(data, separator, layout)
    elif frame[:, -1].has_nulls():  # which is also how Polars reads a row that is too short
        for _ in _checked_rows(data, separator, layout):
            pass
    return frame_to_table(frame, roles, Source(layout.start + 1, True, decimal_comma), options)


def _count(data: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + limits.MIB] for start in range(0, len(codes), limits.MIB))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise TooLarge(f"A line is too long for a table: the limit is {limits.COLUMNS:,} columns.")
        yield line


def _records(data: bytes, separator: str) -> Iterator[tuple[Row, int]]:
    """Each row, with the line on which it ends."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield row, reader.line_num
    except UnicodeDecodeError:
        raise UnreadableFile(
            "The file is neither UTF-8 text nor xlsx, npy, npz, Parquet or Arrow. "
            "From a spreadsheet, save it as 'CSV UTF-8' or xlsx."
        ) from None
    except csv.Error:
        raise UnreadableFile(f"Line {reader.line_num} has an endless cell. Is a quote left open?") from None


def _head(data: bytes, separator: str) -> list[tuple[Row, int]]:
    head, n_cells, n_filled = [], 0, 0
    for row, line in islice(_records(data, separator), 100 * _HEAD_ROWS):
        limits.check_shape(1, len(row) - 3)  # beside the label, task and id
        head.append((row, line))
        if not is_blank(row):
            n_cells, n_filled = n_cells + len(row), n_filled + 1
        if n_filled >= _HEAD_ROWS or (n_cells > _HEAD_CELLS and n_filled >= 12):
            break
    return head


def _find_separator(data: bytes) -> str:
    """The first that splits most rows, the comma coming late because it may be a decimal mark."""
    start = data[: limits.MIB // 4]
    for separator in _SEPARATORS:
        if separator.encode() in start and usual_width(_head_or_nothing(data, separator)) > 1:
            return separator
    return ","


def _head_or_nothing(data: bytes, separator: str) -> list[Row]:
    try:
        return [row for row, _ in _head(data, separator)]
    except UnreadableFile:
        return []


def _read_fast(
    data: bytes,
    separator: str,
    line_end: str,
    lines_above: int,
    width: int,
    numeric: list[int],
    decimal_comma: bool,
) -> pl.DataFrame | None:
    """Parse the numbers at once if they are clean, else keep them as text. None if the rows are irregular."""
    if b'"' in data and (_count(data, '"') % 2 or f'{separator} "'.encode() in data):
        return None
    for as_numbers in (set(numeric), set()):
        try:
            return pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                eol_char=line_end,
                skip_lines=lines_above,
                decimal_comma=decimal_comma,
                schema={str(at): pl.Float64 if at in as_numbers else pl.String for at in range(width)},
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            checkpoint()
    return None


def _checked_rows(data: bytes, separator: str, layout: Layout) -> Iterator[Row]:
    width = layout.width
    # Cells that may be left off the end of a row: those under no name.
    needed = max((at + 1 for at, name in enumerate(layout.header or ()) if name.strip()), default=width)
    for number, (row, _) in islice(enumerate(_records(data, separator), 1), layout.start, None):
        if len(row) != width:
            if not is_blank(row) and (len(row) < needed or not is_blank(row[width:])):
                raise UnreadableFile(
                    f"Row {number} has {len(row)} cells where the table has {width} columns. "
                    "Look there for a stray or missing separator or quote, or a file cut short."
                )
            row = [*row, *[""] * width][:width]
        yield row


def _read_carefully(data: bytes, separator: str, layout: Layout) -> pl.DataFrame:
    rows = _checked_rows(data, separator, layout)
    schema = {str(at): pl.String for at in range(layout.width)}
    blocks: list[pl.DataFrame] = []
    while block := list(islice(rows, max(_BLOCK_CELLS // layout.width, 100))):
        checkpoint()
        blocks.append(pl.DataFrame(block, schema, orient="row"))
        limits.check_shape(sum(map(len, blocks)), layout.width - 3)
    return pl.concat(blocks)
