"""From a Polars frame to a `Sheet`."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mtbayes import limits
from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.cells import COLUMNS_LOOKED_AT, Row, is_text
from mtbayes.tables.roles import Roles
from mtbayes.tables.sheet import Column, RawColumn, Sheet, between_data
from mtbayes.tables.table import EMPTY

_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 1 << 18, 500


def sheet_of(frame: pl.DataFrame, roles: Roles, row_numbers: Ints | None = None) -> Sheet:
    """Take the numbers out as one matrix, but for labels, ids and categories, which must keep every digit."""
    classes = [type(dtype) for dtype in frame.dtypes]  # which compare many times faster than their instances
    is_numeric = {one: one.is_numeric() or one is pl.Boolean for one in set(classes)}
    numeric = [at for at in roles.may_be_numbers if is_numeric[classes[at]]]
    rest, names = sorted(set(range(frame.width)).difference(numeric)), frame.columns
    unread, kinds = roles.unread, {classes[at] for at in numeric}
    others = [at for at in rest if at not in unread]
    numbers = frame.clone()
    for at in rest:
        numbers.drop_in_place(names[at])
    numbers = numbers if kinds in ({pl.Float32}, {pl.Float64}) else numbers.cast(pl.Float64)
    return Sheet(
        names=roles.names,
        numbers=_by_rows(numbers) if numeric else np.empty((len(frame), 0)),
        number_positions=numeric,
        others={at: _column(frame.to_series(at), roles.names[at]) for at in others},
        row_numbers=np.arange(1, len(frame) + 1) if row_numbers is None else row_numbers,
        categories={at for at in others if isinstance(frame.to_series(at).dtype, pl.Enum)},
    )


def _by_rows(numbers: pl.DataFrame) -> Floats:
    """Return the matrix in C order. Block by block, NumPy transposes twice as fast as Polars."""
    matrix = np.empty(numbers.shape, np.float32 if numbers.to_series().dtype == pl.Float32 else float)
    n_rows = max(_BLOCK_CELLS // numbers.width, _LEAST_BLOCK_ROWS)
    for start in range(0, len(matrix), n_rows):
        matrix[start : start + n_rows] = numbers.slice(start, n_rows).to_numpy()
    return matrix


def empty_rows(frame: pl.DataFrame) -> Bools:
    empty = pl.repeat(True, len(frame), eager=True)
    for position in range(frame.width):
        column = frame.to_series(position)
        empty &= (
            column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()
        )
        if not empty.any():
            break
    return empty.to_numpy()


def without_empty_rows(
    frame: pl.DataFrame, roles: Roles, first_row: int, answered: Bools | None
) -> tuple[pl.DataFrame, Ints]:
    """Drop the empty rows, and return the numbers of the others.

    Those that are `answered` stay if they lie between rows of data, so that predictions keep their places.
    """
    kept = ~(empty := empty_rows(frame))
    if not empty.any():
        return frame, np.arange(len(frame)) + first_row
    if answered is not None:
        kept |= answered & between_data(kept)
        if "task" in roles.special:  # such a row is taken to be of the task above it
            above = np.maximum.accumulate(np.arange(len(frame)) * ~empty)
            frame = frame.with_columns(frame.to_series(roles.special["task"]).gather(above))
    return frame.filter(kept), np.flatnonzero(kept) + first_row


def without_repeated_header(frame: pl.DataFrame, row_numbers: Ints, header: Row) -> tuple[pl.DataFrame, Ints]:
    """Drop the rows that spell the header again, as where tables were joined end to end."""
    names = {at: name.strip() for at, name in enumerate(header[:COLUMNS_LOOKED_AT]) if is_text(name)}
    if len(names) < 2 or any(frame.to_series(at).dtype != pl.String for at in names):
        return frame, row_numbers
    rows = np.arange(len(frame))
    for at, name in names.items():
        is_name = frame.to_series(at).gather(rows).str.strip_chars('\ufeff" ') == name
        rows = rows[is_name.fill_null(False).to_numpy()]
    if not len(rows):
        return frame, row_numbers
    kept = ~np.isin(np.arange(len(frame)), rows)
    return frame.filter(kept), row_numbers[kept]


def _column(series: pl.Series, name: str) -> Column:
    if isinstance(series.dtype, pl.BaseExtension):  # such as a period of pandas, which is a count
        series = series.ext.storage()
    dtype = series.dtype
    if dtype in (pl.Date, pl.Datetime):
        return _local_times(series)
    if isinstance(dtype, pl.List | pl.Array) and (dtype.inner.is_numeric() or dtype.inner == pl.Boolean):
        return _vectors(series.cast(pl.List(pl.Float32 if dtype.inner == pl.Float32 else pl.Float64)), name)
    if dtype == pl.Duration:
        series = series.dt.total_milliseconds() / 1000
    elif dtype == pl.List(pl.String):  # such as tags
        series = series.list.join(", ")
    elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise UnreadableFile(
            f"Column {quoted(name)} holds neither numbers, text nor lists of numbers. "
            f"Spread it over plain columns, or pass ignore={name}."
        )
    elif not (dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean):
        series = series.cast(pl.String)
    series = series.fill_nan(None) if series.dtype.is_float() else series
    distinct = series.drop_nulls().unique(maintain_order=True)
    codes = series.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=EMPTY)
    return RawColumn(distinct.to_list(), codes.cast(pl.Int32).to_numpy())


def _local_times(series: pl.Series) -> NDArray[np.datetime64]:
    if not isinstance(dtype := series.dtype, pl.Datetime):
        return series.to_numpy()
    if not (offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", dtype.time_zone or "")):
        return series.dt.replace_time_zone(None).to_numpy()
    minutes = int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3]))  # Polars knows zones by name only
    in_utc = series.to_physical().cast(pl.Datetime(dtype.time_unit)).to_numpy()
    return np.asarray(in_utc + np.timedelta64(minutes, "m"))


def _vectors(series: pl.Series, name: str) -> Floats:
    lengths = series.list.len().fill_null(0).to_numpy()
    width = int(lengths[(lengths > 0).argmax()])
    if (uneven := (lengths > 0) & (lengths != width)).any():
        cell = f"Row {uneven.argmax() + 1}, column {quoted(name)}"
        raise UnreadableFile(f"{cell} is not a list of {width} numbers, as the first is.")
    limits.check_shape(len(series), width, f"Column {quoted(name)}")
    cells = series.filter(lengths > 0).explode().to_numpy().reshape(-1, max(width, 1))
    vectors = np.full((len(series), width), np.nan, cells.dtype)
    vectors[lengths > 0] = cells[:, :width]
    return vectors
