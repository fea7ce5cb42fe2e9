"""Replies as CSV."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any

from numpy.typing import NDArray

Column = Sequence[Any] | NDArray[Any] | None

_FORMULA = r"^[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def write_csv(columns: Mapping[str, Column] | Iterable[tuple[str, Column]]) -> bytes:
    """Columns that are None are left out, and NaN is an empty cell. A name used again gets a number.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    import polars as pl

    named: dict[str, Column] = {}
    for name, values in columns.items() if isinstance(columns, Mapping) else columns:
        if values is not None:
            safe = re.sub(_FORMULA, r"'\g<0>", name)
            candidates = chain([safe], (f"{safe}_{number}" for number in count(2)))
            named[next(one for one in candidates if one not in named)] = values
    frame = pl.DataFrame(named, nan_to_null=True)
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    buffer = io.BytesIO()
    frame.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep()).write_csv(buffer)
    return buffer.getvalue()
