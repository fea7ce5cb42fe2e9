"""Excel workbooks."""

import io
import re
import zipfile
from dataclasses import replace

import fastexcel
import numpy as np
import polars as pl

from mtbayes import limits
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.assembly import assemble
from mtbayes.tables.cells import is_blank
from mtbayes.tables.frames import sheet_of, without_empty_rows, without_repeated_header
from mtbayes.tables.layout import find_layout
from mtbayes.tables.margins import MOST_NOTES
from mtbayes.tables.numbers import is_number
from mtbayes.tables.roles import NameIndex, assign_roles
from mtbayes.tables.sheet import RawColumn
from mtbayes.tables.table import ReadOptions, Table

_HEAD_ROWS = 100
_ERROR_CELL = re.compile(rb"<v>#[A-Z_/0!?]+</v>")


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    try:
        return _read(fastexcel.read_excel(data), options)
    except fastexcel.CalamineCellError:  # it takes #N/A for a missing cell, and refuses most other errors
        return _read(fastexcel.read_excel(_with_errors_as_missing(data)), options)


def _read(book: fastexcel.ExcelReader, options: ReadOptions) -> Table:
    head = _only_table(book, options)
    limits.check_shape(head.total_height - 1, head.width - 3)
    first = head.to_polars().fill_null("").rows()
    layout = find_layout(first, options)
    roles = assign_roles(layout.header, layout.width, options)

    def load(dtypes: fastexcel.DType | None, n_rows: int | None = None) -> pl.DataFrame:
        rows = book.load_sheet(
            head.name,
            header_row=None,
            skip_rows=layout.start,
            n_rows=n_rows,
            schema_sample_rows=None,
            dtypes=dtypes,
        )
        return rows.to_polars()

    frame, skipped = load(None), [at + 1 for at in layout.descriptions]
    last = [["" if cell is None else str(cell) for cell in row] for row in frame.tail(MOST_NOTES).rows()]
    if n_notes := layout.first_rows(first).n_notes(last[::-1]):
        frame = load(None, len(frame) - n_notes)  # again, as the notes made text of their columns
        below = enumerate(last[-n_notes:], layout.start + len(frame) + 1)
        skipped += [number for number, row in below if not is_blank(row)]
    answered = None if options.types is None else np.ones(len(frame), bool)
    frame, row_numbers = without_empty_rows(frame, roles, layout.start + 1, answered)
    frame, row_numbers = without_repeated_header(frame, row_numbers, layout.header or ())
    sheet = replace(sheet_of(frame, roles, row_numbers), typed_by_hand=True, skipped_rows=skipped)
    # One text cell turns a column to text, which rounds its numbers: take those from a second reading.
    columns = {at: sheet.others.get(at) for at in roles.may_be_numbers}
    if mixed := [
        at
        for at, one in columns.items()
        if isinstance(one, RawColumn) and any(map(is_number, map(str, one.values[:_HEAD_ROWS])))
    ]:
        exact = load("float")[row_numbers - layout.start - 1]
        for at in mixed:
            pairs = zip(exact[:, at], frame[:, at], strict=True)
            sheet.others[at] = RawColumn.of(
                [text if number is None or not _spells(text, number) else number for number, text in pairs]
            )
    return assemble(sheet, roles, options)


def _spells(text: str | None, number: float) -> bool:
    """Tell a cell that was a number from one that was text, such as 007 or 1.250, and only reads as one."""
    return text is None or text == f"{number:.9f}".rstrip("0").rstrip(".")


def _with_errors_as_missing(data: bytes) -> bytes:
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, _ERROR_CELL.sub(b"<v>#N/A</v>", source.read(name)))
    return copy.getvalue()


def _only_table(book: fastexcel.ExcelReader, options: ReadOptions) -> fastexcel.ExcelSheet:
    """The first rows, as text, of the sheet that was asked for or of the one that holds a table."""
    names = book.sheet_names
    if options.sheet is not None:
        position = NameIndex(names).find(options.sheet)
        if position is None:
            raise UnreadableFile(f"sheet: the workbook has only {quoted(*names)}.")
        names = [names[position]]
    sheets = [
        book.load_sheet(name, header_row=None, skip_rows=0, n_rows=_HEAD_ROWS, dtypes="string")
        for name in names
    ]
    tables = [
        sheet for sheet in sheets if sheet.visible == "visible" and sheet.height > 1 and sheet.width > 1
    ]
    if len(tables) > 1:
        found = quoted(*(sheet.name for sheet in tables))
        raise UnreadableFile(f"The sheets {found} each hold a table. Choose one with the option sheet.")
    return (tables or sheets)[0]
