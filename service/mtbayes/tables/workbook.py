"""Excel workbooks."""

import fastexcel
import polars as pl

from mtbayes import limits
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.frames import Source, frame_to_table
from mtbayes.tables.layout import feature_cells, find_layout, uses_decimal_comma
from mtbayes.tables.roles import NameIndex, assign_roles
from mtbayes.tables.table import ReadOptions, Table

_HEAD_ROWS = 100


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    book = fastexcel.read_excel(data)
    sheet = _only_table(book, options)
    limits.check_shape(sheet.total_height - 1, sheet.width - 3)
    head = sheet.to_polars().fill_null("").rows()
    layout = find_layout(head, options)
    roles = assign_roles(layout.header, layout.width, options)

    def load(dtypes: fastexcel.DType | None) -> pl.DataFrame:
        rows = book.load_sheet(
            sheet.name, header_row=None, skip_rows=layout.start, schema_sample_rows=None, dtypes=dtypes
        )
        return rows.to_polars()

    frame = load(None)
    as_text = [at for at in roles.numeric if frame.to_series(at).dtype == pl.String]
    decimal_comma = options.decimal == "comma"
    if as_text:
        if options.decimal is None:
            decimal_comma = bool(uses_decimal_comma(feature_cells(head[layout.start :], as_text), False))
        # One text cell turns a column to text, which rounds its numbers: take those from a second reading.
        exact = load("float")[:, as_text].cast(pl.String)
        mark = "," if decimal_comma else "."
        frame = frame.with_columns(
            column.str.replace(".", mark, literal=True).fill_null(frame[column.name]) for column in exact
        )
    return frame_to_table(frame, roles, Source(layout.start + 1, True, decimal_comma), options)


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
