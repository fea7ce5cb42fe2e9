"""Limits on the size of one request. docs/deployment.md lists them."""

from mtbayes.errors import TooLarge

MIB = 2**20

FILE_BYTES = 2048 * MIB  # as sent, and again once unpacked
WORKBOOK_BYTES = 1024 * MIB  # an xlsx file once unpacked
JSON_BYTES = 256 * MIB
JSON_BYTES_BESIDE_MATRICES = 16 * MIB
JSON_VALUES = 20_000_000  # in a file, counted by its commas and brackets
ROWS = 5_000_000
COLUMNS = 200_000
CELLS = 100_000_000
REPLY_NUMBERS = 50_000_000  # about 1 GB of JSON
MERGED_DATASETS = 100
TASKS = 100
CLASSES = 100
CATEGORIES = 1_000_000  # in one column
TEXT_LENGTH = 200  # of a name, a label or an id
FREE_TEXT_LENGTH = 1_000_000  # of a cell of free text
SPARSE_COLUMNS = 20_000_000
MAGNITUDE = 1e100  # sums of squares must not overflow
SINGLE_MAGNITUDE = 10**15  # the same in single precision, in which sparse cells are held
SWEEP_RISKS = 10_000_000  # cells x tasks
SWEEP_WORK = 10**10  # cells x tasks³
PICTURE_CELLS = 1_100_000
PICTURE_TASKS = 16
TRIALS = 10_000
SIMULATED_CELLS = 10**11  # over all trials
SIMULATED_MEANS = 2_000_000  # tasks x dimension; a fit holds some twenty arrays of that size
BATCH = 10_000
BATCH_MATRIX_ENTRIES = 2_000_000


def check_sparse(n_rows: int, n_columns: int, n_stored: int) -> None:
    _check("The sparse matrix", n_rows, ROWS, "rows")
    _check("The sparse matrix", n_columns, SPARSE_COLUMNS, "columns")
    _check("The sparse matrix", n_stored, CELLS, "stored cells")


def check_shape(n_rows: int, n_columns: int, what: str = "The table") -> None:
    _check(what, n_rows, ROWS, "rows")
    _check(what, n_columns, COLUMNS, "columns")
    _check(what, n_rows * n_columns, CELLS, "cells")


def _check(what: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise TooLarge(f"{what} has {count:,} {unit}; the limit is {limit:,}.")


def check_reply(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > REPLY_NUMBERS:
        raise TooLarge(
            f"The reply would hold {n_rows * n_columns:,} numbers; the limit is {REPLY_NUMBERS:,}. "
            f"Send at most {REPLY_NUMBERS // n_columns:,} rows at a time."
        )
