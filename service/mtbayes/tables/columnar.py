"""Parquet and Arrow."""

import io
import os
import re

import orjson
import polars as pl

from mtbayes import limits
from mtbayes.tables.assembly import assemble
from mtbayes.tables.frames import sheet_of
from mtbayes.tables.roles import assign_roles, opens_object
from mtbayes.tables.table import ReadOptions, Table

# Or else Polars panics at a time zone that is an offset, such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
# pandas writes this into the schema. Polars does not show it for Arrow, and the rest of it need not be JSON.
_PANDAS_INDEXES = re.compile(rb'"index_columns": (\[(?:"(?:\\.|[^"\\])*"(?:, )?)+\])')


def read_parquet(data: bytes, options: ReadOptions) -> Table:
    metadata = pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", "").encode()
    return _read(pl.scan_parquet(io.BytesIO(data)), options, metadata)


def read_arrow(data: bytes, options: ReadOptions) -> Table:
    return _read(pl.scan_ipc(io.BytesIO(data)), options, data[: limits.MIB])


def read_arrow_stream(data: bytes, options: ReadOptions) -> Table:
    return _read(
        pl.read_ipc_stream(io.BytesIO(data), n_rows=limits.ROWS + 1).lazy(), options, data[: limits.MIB]
    )


def _read(scan: pl.LazyFrame, options: ReadOptions, metadata: bytes) -> Table:
    while objects := [
        name
        for name, dtype in scan.collect_schema().items()
        if isinstance(dtype, pl.Struct) and opens_object(name, options)
    ]:
        scan = scan.unnest(objects, separator=".")
    names, indexes = scan.collect_schema().names(), _PANDAS_INDEXES.search(metadata)
    roles = assign_roles(names, len(names), options, orjson.loads(indexes[1]) if indexes else ())
    limits.check_shape(
        scan.select(pl.len()).collect().item(), len(names) - len(roles.special) - len(roles.unread)
    )
    return assemble(sheet_of(scan.collect(), roles), roles, options)
