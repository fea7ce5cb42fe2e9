"""CSV, TSV and their relatives."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from mtbayes import limits
from mtbayes.arrays import Bools
from mtbayes.errors import UnreadableFile
from mtbayes.progress import checkpoint
from mtbayes.tables.assembly import assemble
from mtbayes.tables.cells import COLUMNS_LOOKED_AT, Row, is_blank, is_text
from mtbayes.tables.dialect import (
    Dialect,
    StrayQuote,
    count,
    find_dialect,
    head,
    last_records,
    line_end,
    records,
)
from mtbayes.tables.frames import empty_rows, sheet_of, without_empty_rows, without_repeated_header
from mtbayes.tables.layout import Layout, columns_of, find_layout
from mtbayes.tables.margins import FirstRows
from mtbayes.tables.numbers import MISSING_MARKS, Mark, are_plain, possible_marks, present
from mtbayes.tables.printed import as_delimited
from mtbayes.tables.roles import assign_roles
from mtbayes.tables.table import ReadOptions, Table, folded

_BLOCK_CELLS = 500_000
_KEPT_AS_TEXT = re.compile(rb'(?<![^,;\t\r\n])=(?="[^"\n]++"(?![^,;\t\r\n]))')  # as in ="007", for Excel
_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read_delimited(data: bytes, options: ReadOptions) -> Table:
    if data[-3:].rstrip().endswith(b"\x1a"):  # which ends a DOS file
        data = data[: data.rindex(b"\x1a")]
    if printed := as_delimited(data):
        return _read(printed, Dialect("\t", None), options)
    if b'="' in data[: limits.MIB // 16]:
        data = _KEPT_AS_TEXT.sub(b"", data)
    dialect = find_dialect(data, options)
    try:
        return _read(data, dialect, options)
    except StrayQuote:
        if options.quotes or dialect.spans_lines:
            raise
        return _read(data, replace(dialect, quote=None), options)  # as in `"Best" in town`


def _read(data: bytes, dialect: Dialect, options: ReadOptions) -> Table:
    first = head(data, dialect)
    rows = [row for row, _ in first]
    if line_end(data).encode() not in data and rows and not _is_row_to_predict(rows[0], options):
        raise UnreadableFile("The file has no rows below its first line.")
    layout = find_layout(rows, options, quotes_names=data.startswith(b'"'))
    notes = _notes(data, dialect, layout.first_rows(rows))
    if notes:
        data = data[: notes[0][1]]
        rows = [row for row, _ in head(data, dialect)]
        if all(map(is_blank, rows[layout.start :])):
            raise UnreadableFile("The file has a header but no rows of data.")
    roles = assign_roles(layout.header, layout.width, options)
    name_above_pairs = dialect.separator == "," and layout.width == 2 and layout.start and not layout.header
    if name_above_pairs and b"." not in data and not options.decimal:
        raise UnreadableFile(
            "This is one column with decimal commas, or two. Pass decimal=comma or decimal=point."
        )

    usual: Mark = "comma" if dialect.separator == ";" else "point"
    columns, positions = columns_of(rows[layout.start :], layout.width), roles.may_be_numbers
    seen = options.decimal or _mark_of([columns[at] for at in positions[:COLUMNS_LOOKED_AT]])
    mark = seen or usual
    grouped = set(map(folded, options.decimal_marks))  # in training, so that 1.250 is not plain
    plain = [
        at
        for at in positions
        if are_plain(columns[at], mark) and not (grouped and folded(roles.names[at]) in grouped)
    ]
    # Polars takes every point for a decimal mark, and the first rows may not show what a mark means.
    doubtful = "." * (mark == "comma" or not seen) + "," * (mark == "comma" and not seen)
    above = first[: layout.start]
    at_once = [] if any(_count_below(data, above, sign) for sign in doubtful) else plain
    frame = _read_fast(data, dialect, layout, above, at_once, mark, len(roles.special))
    frame = _read_carefully(data, dialect, layout) if frame is None else frame

    below = enumerate((row for row, _ in notes), layout.start + len(frame) + 1)
    skipped = [
        *(at + 1 for at in layout.descriptions),
        *(number for number, row in below if not is_blank(row)),
    ]
    answered = None
    if options.types is not None and empty_rows(frame).any():
        answered = _not_blank(data, dialect, layout)
        if len(answered) != len(frame):  # Polars does not end a line at a lone carriage return
            frame = _read_carefully(data, dialect, layout)
    frame, row_numbers = without_empty_rows(frame, roles, layout.start + 1, answered)
    frame, row_numbers = without_repeated_header(frame, row_numbers, layout.header or ())
    sheet = sheet_of(_with_plain_numbers(frame, plain, mark, is_sure=seen is not None), roles, row_numbers)
    sheet = replace(sheet, typed_by_hand=True, usual_mark=usual, seen_mark=seen, skipped_rows=skipped)
    return assemble(sheet, roles, options)


def _notes(data: bytes, dialect: Dialect, body: FirstRows) -> list[tuple[Row, int]]:
    """Return the rows under the table, each with the byte at which it starts."""
    n_notes = body.n_notes(row for row, _ in last_records(data, dialect))
    return list(islice(last_records(data, dialect), n_notes))[::-1]


def _is_row_to_predict(row: Row, options: ReadOptions) -> bool:
    """Tell a lone row from a file that has lost its line ends."""
    return options.types is not None and (
        len(row) <= len(options.headerless_columns) or not any(map(is_text, row))
    )


def _mark_of(columns: list[Row]) -> Mark | None:
    """Return the decimal mark that the first cells of these columns show."""
    shown = (possible_marks(present(list(cells))[1]) for cells in columns)
    return next((marks[0] for marks in shown if len(marks) == 1), None)


def _count_below(data: bytes, above: list[tuple[Row, int]], character: str) -> int:
    """Count a character that is no separator, below the header."""
    return count(data, character) - sum("".join(row).count(character) for row, _ in above)


def _not_blank(data: bytes, dialect: Dialect, layout: Layout) -> Bools:
    """Tell for each row whether its line has anything on it, if only separators or quotes."""
    is_filled = [bool(line.strip(b" ")) for line in data.splitlines()]
    return np.array([is_filled[line - 1] for _, line in islice(records(data, dialect), layout.start, None)])


def _read_fast(
    data: bytes,
    dialect: Dialect,
    layout: Layout,
    above: list[tuple[Row, int]],
    numbers: list[int],
    mark: Mark,
    n_special: int,
) -> pl.DataFrame | None:
    """Parse the numbers at once if all are plain, and else leave them as text. Give up on irregular rows."""
    end, lines_above = line_end(data), above[-1][1] if above else 0
    if dialect.spans_lines or (dialect.quote and f'{dialect.separator} "'.encode() in data):
        return None
    n_lines = count(data, end) + (not data.endswith(end.encode())) - lines_above
    limits.check_shape(n_lines, layout.width - n_special)
    text: dict[str, Any] = dict.fromkeys(map(str, range(layout.width)), pl.String())
    frame = None
    for schema in [text | dict.fromkeys(map(str, numbers), pl.Float64()), text] if numbers else [text]:
        checkpoint()
        with suppress(*_POLARS_FAILURES):
            frame = pl.read_csv(
                data,
                has_header=False,
                schema=schema,
                separator=dialect.separator,
                quote_char=dialect.quote,
                eol_char=end,
                skip_lines=lines_above,
                decimal_comma=mark == "comma",
            )
            break
    if frame is None or len(frame) != n_lines:
        return None
    if frame.to_series(-1).has_nulls():  # which is also how Polars reads a row that is too short
        n_separators = count(data, dialect.separator) - sum(max(len(row) - 1, 0) for row, _ in above)
        last = data[-1000:]
        n_blank_at_end = max(last[len(last.rstrip()) :].count(end.encode()) - 1, 0)
        if dialect.quote or n_separators != (layout.width - 1) * (n_lines - n_blank_at_end):
            deque(_checked_rows(data, dialect, layout), maxlen=0)
    return frame


def _checked_rows(data: bytes, dialect: Dialect, layout: Layout) -> Iterator[Row]:
    width = layout.width
    # Cells that may be left off the end of a row: those under no name.
    needed = max((at + 1 for at, name in enumerate(layout.header or ()) if name.strip()), default=width)
    for number, (row, _) in islice(enumerate(records(data, dialect), 1), layout.start, None):
        if len(row) != width:
            if not is_blank(row) and (len(row) < needed or not is_blank(row[width:])):
                raise UnreadableFile(
                    f"Row {number} has {len(row)} cells where the table has {width} columns. "
                    "Look for a stray or missing separator, a column with no name, or a file cut short."
                )
            row = [*row, *[""] * width][:width]
        yield row


def _read_carefully(data: bytes, dialect: Dialect, layout: Layout) -> pl.DataFrame:
    rows = _checked_rows(data, dialect, layout)
    schema = {str(at): pl.String for at in range(layout.width)}
    blocks: list[pl.DataFrame] = []
    while block := list(islice(rows, max(_BLOCK_CELLS // layout.width, 100))):
        checkpoint()
        blocks.append(pl.DataFrame(block, schema, orient="row"))
        limits.check_shape(sum(map(len, blocks)), max(layout.width - 3, 1))
    return pl.concat(blocks)


def _with_plain_numbers(frame: pl.DataFrame, plain: list[int], mark: Mark, is_sure: bool) -> pl.DataFrame:
    """Parse those of these columns of text that hold only plain numbers and missing cells."""
    if not plain or frame.to_series(plain[0]).dtype != pl.String:  # either all are parsed, or none
        return frame
    names = list(map(str, plain))
    # End to end, as a call for each column is slow on a wide table.
    text = pl.concat(frame.select(names).get_columns())

    def in_column(cells: pl.Series) -> Bools:
        return np.asarray(cells.fill_null(False).to_numpy().reshape(len(names), -1).any(axis=1))

    pointed = text.str.replace_many({",": ".", ".": ","}) if mark == "comma" else text
    numbers = pointed.cast(pl.Float64, strict=False).rechunk()
    is_word = numbers.is_null() & text.is_not_null()
    failed = is_word.arg_true()
    is_word.scatter(failed, ~text.gather(failed).str.strip_chars().str.to_lowercase().is_in(MISSING_MARKS))
    left = in_column(is_word)
    if not is_sure:  # 950 beside 1.250 needs a closer look
        marked, grouped = text.str.contains("[.,]"), text.str.contains(r"^-?[1-9]\d{0,2}[.,]\d{3}$")
        left |= in_column(grouped) & in_column(~marked) & ~in_column(marked & ~grouped)
    parsed = np.flatnonzero(~left).tolist()
    return frame.with_columns(numbers.slice(at * len(frame), len(frame)).alias(names[at]) for at in parsed)
