"""Parquet and Arrow."""

import io
from collections.abc import Collection

import orjson
import polars as pl

from mtbayes import limits
from mtbayes.tables.frames import Source, frame_to_table
from mtbayes.tables.roles import assign_roles
from mtbayes.tables.table import ReadOptions, Table


def read_parquet(data: bytes, options: ReadOptions) -> Table:
    pandas = orjson.loads(pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", "{}"))
    return _read(pl.scan_parquet(io.BytesIO(data)), options, pandas.get("index_columns", ()))


def read_arrow(data: bytes, options: ReadOptions) -> Table:
    return _read(pl.scan_ipc(io.BytesIO(data)), options)


def read_arrow_stream(data: bytes, options: ReadOptions) -> Table:
    return _read(pl.read_ipc_stream(io.BytesIO(data), n_rows=limits.ROWS + 1).lazy(), options)


def _read(scan: pl.LazyFrame, options: ReadOptions, indexes: Collection[str] = ()) -> Table:
    names = scan.collect_schema().names()
    roles = assign_roles(names, len(names), options, indexes)
    limits.check_shape(scan.select(pl.len()).collect().item(), len(roles.numeric) + len(roles.categorical))
    return frame_to_table(scan.collect(), roles, Source(), options)
