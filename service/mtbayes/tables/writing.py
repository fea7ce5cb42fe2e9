"""Replies as CSV."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

_FORMULA = r"^[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def write_csv(columns: Mapping[str, Sequence[Any] | NDArray[Any] | None]) -> bytes:
    """Columns that are None are left out, and NaN is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    import polars as pl

    frame = pl.DataFrame(
        {re.sub(_FORMULA, r"'\g<0>", name): values for name, values in columns.items() if values is not None},
        nan_to_null=True,
    )
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    buffer = io.BytesIO()
    frame.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep()).write_csv(buffer)
    return buffer.getvalue()
