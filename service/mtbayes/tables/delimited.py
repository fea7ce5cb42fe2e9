"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from mtbayes import limits
from mtbayes.errors import TooLarge, UnreadableFile
from mtbayes.progress import checkpoint
from mtbayes.tables.assembly import assemble
from mtbayes.tables.frames import empty_rows, sheet_of, without_empty_rows
from mtbayes.tables.layout import Layout, Row, columns_of, find_layout, is_blank, is_text, usual_width
from mtbayes.tables.numbers import MISSING_MARKS, Mark, are_plain, possible_marks, present
from mtbayes.tables.roles import assign_roles
from mtbayes.tables.table import ReadOptions, Table
from mtbayes.tables.unwrapping import NOT_UTF8

_SEPARATORS = "\t;,| "
_LEAST_HEAD_ROWS, _HEAD_ROWS, _HEAD_CELLS = 12, 100, 5_000
_LONGEST_LINE = 64 * limits.COLUMNS
_BLOCK_CELLS, _COLUMNS_LOOKED_AT = 500_000, 100
_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class _StrayQuote(UnreadableFile):
    @property
    def code(self) -> str:
        return "unreadable_file"


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quotes: bool  # whether they enclose cells, or are characters like any other


def read_delimited(data: bytes, options: ReadOptions) -> Table:
    separator = _find_separator(data, options)
    if options.quotes is not None or b'"' not in data:
        return _read(data, _Dialect(separator, options.quotes is not False and b'"' in data), options)
    if _has_unpaired_quotes(data):
        return _read(data, _dialect_of_unpaired_quotes(data, separator, options), options)
    try:
        return _read(data, _Dialect(separator, True), options)
    except _StrayQuote:  # as in `"Best" in town`
        return _read(data, _Dialect(separator, False), options)


def _read(data: bytes, dialect: _Dialect, options: ReadOptions) -> Table:
    head = _head(data, dialect)
    rows = [row for row, _ in head]
    line_end = "\n" if b"\n" in data else "\r"
    if line_end.encode() not in data and rows and (options.types is None or any(map(is_text, rows[0]))):
        raise UnreadableFile("The file has no rows below its first line.")
    layout = find_layout(rows, options)
    roles = assign_roles(layout.header, layout.width, options)
    name_above_pairs = dialect.separator == "," and layout.width == 2 and layout.start and not layout.header
    if name_above_pairs and b"." not in data and not options.decimal:
        raise UnreadableFile(
            "This is one column with decimal commas, or two. Pass decimal=comma or decimal=point."
        )
    lines_above = head[layout.start - 1][1] if layout.start else 0
    n_lines = _count(data, line_end) + (not data.endswith(line_end.encode())) - lines_above
    if not dialect.quotes or n_lines > 4 * limits.ROWS:  # a quoted cell may have several lines
        limits.check_shape(n_lines, layout.width - len(roles.special))

    usual: Mark = "comma" if dialect.separator == ";" else "point"
    first_columns = columns_of(rows[layout.start :], layout.width)
    seen = options.decimal or _mark_of(
        [first_columns[at] for at in roles.may_be_numbers[:_COLUMNS_LOOKED_AT]]
    )
    mark = seen or usual
    plain = [
        at for at in roles.may_be_numbers if are_plain(first_columns[at], mark, is_sure=seen is not None)
    ]
    at_once = [] if mark == "comma" and b"." in data else plain  # Polars takes every point for a decimal mark
    frame = _read_fast(
        data,
        dialect,
        layout.width,
        at_once,
        eol_char=line_end,
        skip_lines=lines_above,
        decimal_comma=mark == "comma",
    )
    if frame is None or len(frame) != n_lines:  # a cell over several lines may be a stray quote
        frame = _read_carefully(data, dialect, layout)
    elif frame.to_series(-1).has_nulls():  # which is also how Polars reads a row that is too short
        n_separators = _count(data, dialect.separator) - sum(
            max(len(row) - 1, 0) for row in rows[: layout.start]
        )
        last = data[-1000:]
        n_blank_at_end = max(last[len(last.rstrip()) :].count(line_end.encode()) - 1, 0)
        if dialect.quotes or n_separators != (layout.width - 1) * (n_lines - n_blank_at_end):
            deque(_checked_rows(data, dialect, layout), maxlen=0)
    limits.check_shape(len(frame), layout.width - len(roles.special))

    answered = None
    if options.types is not None and empty_rows(frame).any():
        is_filled = [bool(line.strip(b" ")) for line in data.splitlines()]
        answered = np.array(
            [is_filled[line - 1] for _, line in islice(_records(data, dialect), layout.start, None)]
        )
    frame, row_numbers = without_empty_rows(frame, roles, layout.start + 1, answered)
    sheet = sheet_of(_with_plain_numbers(frame, plain, mark), roles, row_numbers)
    return assemble(replace(sheet, typed_by_hand=True, usual_mark=usual, seen_mark=seen), roles, options)


def _mark_of(columns: list[Row]) -> Mark | None:
    """Return the decimal mark that the first cells of these columns show."""
    shown = (possible_marks(present(list(cells))[1]) for cells in columns)
    return next((marks[0] for marks in shown if len(marks) == 1), None)


def _with_plain_numbers(frame: pl.DataFrame, plain: list[int], mark: Mark) -> pl.DataFrame:
    """Parse those of these columns of text that hold only plain numbers and missing cells."""
    if not plain or frame.to_series(plain[0]).dtype != pl.String:  # either all are parsed, or none
        return frame
    names = list(map(str, plain))
    text = pl.concat(
        frame.select(names).get_columns(), rechunk=True
    )  # a call a column is slow on a wide table
    pointed = text.str.replace_many({",": ".", ".": ","}) if mark == "comma" else text
    numbers = pointed.cast(pl.Float64, strict=False)
    failed = (numbers.is_null() & text.is_not_null()).arg_true()
    words = failed.filter(~text.gather(failed).str.strip_chars().str.to_lowercase().is_in(MISSING_MARKS))
    wordy = set((words // len(frame)).unique())
    parts = ((name, at * len(frame)) for at, name in enumerate(names) if at not in wordy)
    return frame.with_columns(numbers.slice(start, len(frame)).alias(name) for name, start in parts)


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


def _records(data: bytes, dialect: _Dialect) -> Iterator[tuple[Row, int]]:
    """Yield each row, with the line on which it ends."""
    csv.field_size_limit(_LONGEST_LINE)
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    quoting: Any = csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE
    reader = csv.reader(
        _lines(text), delimiter=dialect.separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    line = 0
    try:
        for row in reader:
            yield row, (line := reader.line_num)
    except UnicodeDecodeError:
        raise UnreadableFile(NOT_UTF8) from None
    except csv.Error:
        raise _StrayQuote(
            f"The row that starts on line {line + 1} has a quote that is not closed. "
            "If quotes are just characters in this file, pass quotes=false."
        ) from None


def _head(data: bytes, dialect: _Dialect) -> list[tuple[Row, int]]:
    head, n_cells, n_filled = [], 0, 0
    for row, line in islice(_records(data, dialect), 100 * _HEAD_ROWS):
        limits.check_shape(1, len(row) - 3)  # beside the label, task and id
        head.append((row, line))
        if not is_blank(row):
            n_cells, n_filled = n_cells + len(row), n_filled + 1
        if n_filled >= _HEAD_ROWS or (n_cells > _HEAD_CELLS and n_filled >= _LEAST_HEAD_ROWS):
            break
    return head


def _has_unpaired_quotes(data: bytes) -> bool:
    """Tell whether any line has an odd number of them."""
    codes, line_end, is_open = np.frombuffer(data, np.uint8), ord("\n" if b"\n" in data else "\r"), 0
    for start in range(0, len(codes), limits.MIB):
        block = codes[start : start + limits.MIB]
        quotes, ends = np.flatnonzero(block == ord('"')), np.flatnonzero(block == line_end)
        if ((np.searchsorted(quotes, ends) + is_open) % 2).any():
            return True
        is_open = (is_open + len(quotes)) % 2
    return bool(is_open)


def _dialect_of_unpaired_quotes(data: bytes, separator: str, options: ReadOptions) -> _Dialect:
    """Quotes enclose cells, unless that breaks or joins lines that are each a whole row without them."""
    quoted, literal = _Dialect(separator, True), _Dialect(separator, False)
    start = find_layout([row for row, _ in _head(data, literal)], replace(options, header=False)).start
    widths = (
        len(row)
        for row, _ in islice(_records(data, literal), start, None)
        if len(row) > 1 or not is_blank(row)
    )
    if (width := next(widths, 1)) == 1 or any(other != width for other in widths):
        return quoted
    try:
        joined = next(
            (number for number, (_, line) in enumerate(_records(data, quoted), 1) if line != number), None
        )
    except _StrayQuote:
        return literal if separator == "\t" else quoted
    if joined and separator != "\t":
        raise UnreadableFile(
            f"A quote on line {joined} either opens a cell of several lines or is just a character. "
            "Pass quotes=true or quotes=false."
        )
    return literal if joined else quoted


def _find_separator(data: bytes, options: ReadOptions) -> str:
    """Take the one that splits the most rows alike. The comma loses a tie, as it may be a decimal mark."""
    start = data[: limits.MIB // 4]
    present = [separator for separator in _SEPARATORS if separator.encode() in start]
    if options.decimal == "comma" and not re.search(
        rb'"|,[A-Za-z]', start
    ):  # every comma is then in a number
        present = [separator for separator in present if separator != ","] or [";"]
    if len(present) == 1 and present != [" "]:
        return present[0]
    scores = {separator: _rows_split_alike(data, separator) for separator in present}
    if not any(scores.values()):
        return ";" if options.decimal == "comma" else ","
    # Spaces also occur in titles, in text and beside other separators, so they are the last resort.
    return max(scores, key=lambda separator: (scores[separator] > 0, separator != " ", scores[separator]))


def _rows_split_alike(data: bytes, separator: str) -> float:
    """Return the share of the first rows that the separator splits into the usual number of cells."""
    for quotes in (True, False)[: 1 + (separator == "\t")]:
        with suppress(_StrayQuote):
            rows = [row for row, _ in _head(data, _Dialect(separator, quotes)) if not is_blank(row)]
            width = usual_width(rows)
            share = sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0
            # A column of sentences has spaces and commas too, but not as many in each row.
            return share if 2 * share > 1 or separator not in " ," else 0
    return 0


def _read_fast(
    data: bytes, dialect: _Dialect, width: int, numbers: list[int], **options: Any
) -> pl.DataFrame | None:
    """Parse the numbers at once if all are plain, and else leave them as text. Give up on irregular rows."""
    if dialect.quotes and (_count(data, '"') % 2 or f'{dialect.separator} "'.encode() in data):
        return None
    text: dict[str, Any] = dict.fromkeys(map(str, range(width)), pl.String())
    for schema in (text | dict.fromkeys(map(str, numbers), pl.Float64()), text)[not numbers :]:
        checkpoint()
        with suppress(*_POLARS_FAILURES):
            quote = '"' if dialect.quotes else None
            return pl.read_csv(
                data,
                has_header=False,
                separator=dialect.separator,
                quote_char=quote,
                schema=schema,
                **options,
            )
    return None


def _checked_rows(data: bytes, dialect: _Dialect, layout: Layout) -> Iterator[Row]:
    width = layout.width
    # Cells that may be left off the end of a row: those under no name.
    needed = max((at + 1 for at, name in enumerate(layout.header or ()) if name.strip()), default=width)
    for number, (row, _) in islice(enumerate(_records(data, dialect), 1), layout.start, None):
        if len(row) != width:
            if not is_blank(row) and (len(row) < needed or not is_blank(row[width:])):
                raise UnreadableFile(
                    f"Row {number} has {len(row)} cells where the table has {width} columns. "
                    "Look for a stray or missing separator, a column with no name, or a file cut short."
                )
            row = [*row, *[""] * width][:width]
        yield row


def _read_carefully(data: bytes, dialect: _Dialect, layout: Layout) -> pl.DataFrame:
    rows = _checked_rows(data, dialect, layout)
    schema = {str(at): pl.String for at in range(layout.width)}
    blocks: list[pl.DataFrame] = []
    while block := list(islice(rows, max(_BLOCK_CELLS // layout.width, 100))):
        checkpoint()
        blocks.append(pl.DataFrame(block, schema, orient="row"))
        limits.check_shape(sum(map(len, blocks)), layout.width - 3)
    return pl.concat(blocks)
