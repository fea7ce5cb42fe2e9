"""CSV, TSV and their relatives."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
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
_LEAST_HEAD_ROWS, _HEAD_ROWS, _HEAD_CELLS = 12, 100, 5_000
_LONGEST_LINE = 64 * limits.COLUMNS
_BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class _Dialect:
    separator: str
    line_end: str
    decimal_comma: bool
    lines_above: int  # the data


def read_delimited(data: bytes, options: ReadOptions) -> Table:
    separator = _find_separator(data, options)
    head = _head(data, separator)
    rows = [row for row, _ in head]
    layout = find_layout(rows, options)
    roles = assign_roles(layout.header, layout.width, options)
    dialect = _Dialect(
        separator,
        line_end="\n" if b"\n" in data else "\r",
        decimal_comma=_has_decimal_commas(
            data, separator, feature_cells(rows[layout.start :], roles.numeric), options
        ),
        lines_above=head[layout.start - 1][1] if layout.start else 0,
    )
    name_above_pairs = separator == "," and layout.width == 2 and layout.start and not layout.header
    if name_above_pairs and b"." not in data and not options.decimal:
        raise UnreadableFile(
            "This is one column with decimal commas, or two. Pass decimal=comma or decimal=point."
        )
    n_lines = (
        _count(data, dialect.line_end) + (not data.endswith(dialect.line_end.encode())) - dialect.lines_above
    )
    limits.check_shape(n_lines, layout.width - len(roles.special))

    frame = _read_fast(data, dialect, layout.width, roles.numeric)
    if frame is None or len(frame) != n_lines:  # a cell over several lines may be a stray quote
        frame = _read_carefully(data, separator, layout)
    elif frame[:, -1].has_nulls():  # which is also how Polars reads a row that is too short
        n_separators = _count(data, separator) - sum(max(len(row) - 1, 0) for row in rows[: layout.start])
        last = data[-1000:]
        n_blank_at_end = max(last[len(last.rstrip()) :].count(dialect.line_end.encode()) - 1, 0)
        if b'"' in data or n_separators != (layout.width - 1) * (n_lines - n_blank_at_end):
            deque(_checked_rows(data, separator, layout), maxlen=0)
    return frame_to_table(frame, roles, Source(layout.start + 1, True, dialect.decimal_comma), options)


def _has_decimal_commas(data: bytes, separator: str, first_cells: list[str], options: ReadOptions) -> bool:
    if options.decimal:
        return options.decimal == "comma"
    seen = uses_decimal_comma(first_cells, comma_is_usual=separator == ";")
    return separator == ";" and b"," in data and b"." not in data if seen is None else seen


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
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            yield row, (line := reader.line_num)
    except UnicodeDecodeError:
        raise UnreadableFile(
            "The file is neither UTF-8 text nor xlsx, npy, npz, Parquet or Arrow. "
            "From a spreadsheet, save it as 'CSV UTF-8' or xlsx."
        ) from None
    except csv.Error:
        raise UnreadableFile(
            f"The row that starts on line {line + 1} has a quote that is not closed."
        ) from None


def _head(data: bytes, separator: str) -> list[tuple[Row, int]]:
    head, n_cells, n_filled = [], 0, 0
    for row, line in islice(_records(data, separator), 100 * _HEAD_ROWS):
        limits.check_shape(1, len(row) - 3)  # beside the label, task and id
        head.append((row, line))
        if not is_blank(row):
            n_cells, n_filled = n_cells + len(row), n_filled + 1
        if n_filled >= _HEAD_ROWS or (n_cells > _HEAD_CELLS and n_filled >= _LEAST_HEAD_ROWS):
            break
    return head


def _find_separator(data: bytes, options: ReadOptions) -> str:
    """The one that splits the most rows alike. In a tie the comma comes late, as it may be a decimal mark."""
    start = data[: limits.MIB // 4]
    present = [separator for separator in _SEPARATORS if separator.encode() in start]
    if options.decimal == "comma" and b'"' not in start:
        present = [separator for separator in present if separator != ","] or [";"]
    if len(present) == 1 and present != [" "]:
        return present[0]
    scores = {separator: _rows_split_alike(data, separator) for separator in present}
    if not any(scores.values()):
        return ";" if options.decimal == "comma" else ","
    # Spaces also occur in titles, in text and beside other separators, so they are the last resort.
    return max(scores, key=lambda separator: (scores[separator] > 0, separator != " ", scores[separator]))


def _rows_split_alike(data: bytes, separator: str) -> float:
    """Their share."""
    try:
        rows = [row for row, _ in _head(data, separator) if not is_blank(row)]
    except UnreadableFile:
        return 0
    width = usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0


def _read_fast(data: bytes, dialect: _Dialect, width: int, numeric: list[int]) -> pl.DataFrame | None:
    """Parse the numbers at once if they are clean, else keep them as text. None if the rows are irregular."""
    if b'"' in data and (_count(data, '"') % 2 or f'{dialect.separator} "'.encode() in data):
        return None
    # Polars takes a point as a decimal mark even beside commas, where it may group thousands.
    for as_numbers in [set()] if dialect.decimal_comma and b"." in data else [set(numeric), set()]:
        try:
            return pl.read_csv(
                data,
                has_header=False,
                separator=dialect.separator,
                eol_char=dialect.line_end,
                skip_lines=dialect.lines_above,
                decimal_comma=dialect.decimal_comma,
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
                    "Look for a stray or missing separator, a column with no name, or a file cut short."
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
