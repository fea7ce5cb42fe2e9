"""Telling numbers and dates from words, in rows of text."""

from collections.abc import Callable, Sequence

from mtbayes.tables.dates import is_date
from mtbayes.tables.numbers import is_missing, is_number

Row = Sequence[str]

COLUMNS_LOOKED_AT, _ROWS_LOOKED_AT = 100, 15


def is_blank(row: Row) -> bool:
    return not any(cell.strip() for cell in row)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def value_columns(rows: Sequence[Row], width: int) -> dict[int, Callable[[str], bool]]:
    """Find the columns whose later rows are mostly numbers or dates, each with the test of its cells."""
    later, tests = rows[len(rows) // 2 :][:_ROWS_LOOKED_AT], dict[int, Callable[[str], bool]]()
    for at in range(min(width, COLUMNS_LOOKED_AT)):
        cells = [row[at] for row in later if at < len(row) and not is_missing(row[at])]
        if fits := next(
            (test for test in (is_number, is_value) if 2 * sum(map(test, cells)) > len(cells)), None
        ):
            tests[at] = fits
    return tests
