"""Large JSON matrices, read straight into NumPy.

Pydantic would build a Python float for every cell, and simdjson a tape of the whole body, at several times
the memory (docs/speed.md). So each matrix is lifted out of the body and parsed in blocks by simdjson;
Pydantic validates the rest, and its `Matrix` fields pick up the arrays.
"""

import re
import secrets
import threading
from typing import Annotated, Any

import numpy as np
import simdjson
from blake3 import blake3
from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
)

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.errors import InvalidInput, TooLarge

# Inside a JSON string the quotes would be escaped, so this matches only keys.
_MATRIX_START = re.compile(rb'"features"\s*:\s*(\[)\s*(?=\[)')
_NEXT_ROW = re.compile(rb"\s*,\s*(?=\[)")
_MATRIX_END = re.compile(rb"\]\s*\]")
_BLOCK_BYTES = 2**17
_LONGEST_ROW_BYTES = 64 * limits.COLUMNS

_Cell = Annotated[float, Field(strict=True, allow_inf_nan=False)] | None
_ROWS: TypeAdapter[list[list[float | None]]] = TypeAdapter(
    Annotated[list[Annotated[list[_Cell], Field(fail_fast=True)]], Field(fail_fast=True)]
)

# By the text that stands in their place in the body, which no caller can guess.
Lifted = dict[str, Floats | InvalidInput]
_SECRET = secrets.token_hex(16)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.parser = simdjson.Parser()


_local = _PerThread()


def lift_matrices(body: bytes) -> tuple[bytes, Lifted]:
    """The body with a reference in place of each matrix, and the arrays or what is wrong with them."""
    pieces: list[bytes] = []
    lifted: Lifted = {}
    position = 0
    while len(lifted) <= limits.TASKS and (match := _MATRIX_START.search(body, position)):
        end = _find_end(body, match.end())
        if end is None:
            break
        reference = f"{_SECRET}{len(lifted)}"
        pieces += [body[position : match.start(1)], b'"%b"' % reference.encode()]
        position = end.end()
        try:
            lifted[reference] = _read_rows(body, match.end(), end.start() + 1)
        except InvalidInput as error:  # raised again by the field, so that the message has its path
            lifted[reference] = error
    return b"".join([*pieces, body[position:]]) if pieces else body, lifted


def _find_end(body: bytes, start: int) -> re.Match[bytes] | None:
    """The closing `]]`. Numbers hold no quote or brace, so it is quick to find just before the next one."""
    stop = len(body)
    for mark in (b'"', b"}"):
        stop = body.find(mark, start, stop) + 1 or stop
    last_row_end = body.rfind(b"]", start, max(body.rfind(b"]", start, stop), start))
    return _MATRIX_END.search(body, max(last_row_end, start))


def _read_rows(body: bytes, start: int, end: int) -> Floats:
    if end - start > 2 * limits.CELLS and body.count(b",", start, end) >= limits.CELLS:
        raise TooLarge(f"The matrix has too many cells; the limit is {limits.CELLS:,}.")
    blocks: list[Floats] = []
    n_rows = 0
    while True:
        stop = body.find(b"]", start + _BLOCK_BYTES, end) + 1 or end
        if stop - start > _BLOCK_BYTES + _LONGEST_ROW_BYTES:
            raise TooLarge(f"A row of the matrix has more than {limits.COLUMNS:,} columns.")
        block = _read_block(
            b"".join((b"[", memoryview(body)[start:stop], b"]")),
            n_rows,
            blocks[0].shape[1] if blocks else None,
        )
        blocks.append(block)
        n_rows += len(block)
        limits.check_shape(n_rows, block.shape[1], "The matrix")
        if stop == end:
            return np.concatenate(blocks) if len(blocks) > 1 else block
        following = _NEXT_ROW.match(body, stop)
        if following is None:
            raise InvalidInput(f"row {n_rows} is not a list of numbers")
        start = following.end()


def _read_block(text: bytes, first_row: int, width: int | None) -> Floats:
    try:
        rows: Any = _local.parser.parse(text)
        lengths = set(map(len, rows))
        # as_buffer flattens whatever it is given, so ragged and deeper lists are ruled out first.
        if len(lengths) == 1 and width in (None, *lengths) and _count_lists(text) == len(rows) + 1:
            return np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), *lengths)
    except (ValueError, TypeError, RuntimeError):
        pass
    _local.parser = simdjson.Parser()  # the old one cannot be used again while `rows` lives on in a traceback
    return _validated(text, first_row, width)


def _count_lists(text: bytes) -> int:
    """NumPy counts a long text three times as fast."""
    if len(text) < _BLOCK_BYTES:
        return text.count(b"[")
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("[")))


def _validated(rows: Any, first_row: int = 0, width: int | None = None) -> Floats:
    """The slow way, which allows null and says what is wrong."""
    try:
        cells = _ROWS.validate_json(rows) if isinstance(rows, bytes) else _ROWS.validate_python(rows)
    except ValidationError as error:
        where = [int(index) for index in error.errors(include_input=False)[0]["loc"]]
        if len(where) == 2:
            raise InvalidInput(
                f"row {first_row + where[0]}, column {where[1]} is not a finite number"
            ) from None
        raise InvalidInput("must be a list of rows, each a list of numbers, even for one row") from None
    if not cells:
        raise InvalidInput("needs at least one row")
    width = len(cells[0]) if width is None else width
    for index, row in enumerate(cells):
        if len(row) != width:
            raise InvalidInput(f"row {first_row + index} has {len(row)} values where row 0 has {width}")
    return np.array(cells, float)


def _matrix(value: Any, info: ValidationInfo) -> Floats:
    lifted: Lifted = info.context or {}
    if isinstance(value, str) and value in lifted:
        matrix = lifted[value]
    else:
        matrix = value if isinstance(value, np.ndarray) else _validated(value)
    if isinstance(matrix, InvalidInput):
        raise matrix
    return matrix


def _digest(matrix: Floats) -> str:
    """A request is only ever written out to be hashed."""
    return f"{matrix.shape} {blake3(matrix.ravel().view(np.uint8).data).hexdigest()}"


_SCHEMA = {"type": "array", "minItems": 1, "items": {"type": "array", "items": {"type": ["number", "null"]}}}
# Null is NaN here. `Encoding.apply` fills or refuses it, and checks the rest.
Matrix = Annotated[Floats, PlainValidator(_matrix), PlainSerializer(_digest), WithJsonSchema(_SCHEMA)]
