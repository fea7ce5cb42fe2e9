"""Finding the table in the first rows of a text file or a sheet: titles above it, its header, its numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

import numpy as np

from mtbayes.errors import UnreadableFile
from mtbayes.tables.dates import is_date
from mtbayes.tables.numbers import is_missing, is_number, parse_numbers, possible_marks
from mtbayes.tables.roles import known_names
from mtbayes.tables.table import ReadOptions, folded

Row = Sequence[str]

_ROWS_TO_STAND_APART = 10
_YEARS = range(1800, 2100)
_COLUMNS_LOOKED_AT, _ROWS_LOOKED_AT = 100, 15


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int  # the index of the first row of data
    width: int


def is_blank(row: Row) -> bool:
    return not any(cell.strip() for cell in row)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest length among the later rows, where titles are behind."""
    filled = [row for row in rows if not is_blank(row)]
    widths = Counter(len(row) for row in filled[len(filled) // 3 :])
    return widths.most_common(1)[0][0] if widths else 0


def find_layout(rows: Sequence[Row], options: ReadOptions) -> Layout:
    filled = [at for at, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        raise UnreadableFile("The file is empty.")
    width = usual_width(rows)
    numeric = _numeric_columns([rows[at] for at in filled[len(filled) // 2 :][:_ROWS_LOOKED_AT]], width)
    sizes = {at: _n_filled(rows[at]) for at in filled}
    used = min(width, max(sizes.values()))
    full = [at for at, size in sizes.items() if 2 * size > used]  # a title fills few cells
    first_data = next((at for at in filled if _is_data(rows[at], numeric)), full[0])
    if options.header is False:
        return Layout(None, min(first_data, full[0]), width)

    header = _find_header(rows, full, first_data, options)
    if header is None and (options.header or _names_columns(rows, first_data, numeric, options)):
        header = first_data
    if header is not None and not (options.header or numeric) and _recurs_below(rows, header, options):
        return Layout(None, header, width)
    if header is None:
        return Layout(None, first_data, width)
    start = next((at for at in filled if at > header), None)
    if start is None:
        raise UnreadableFile("The file has a header but no rows of data.")
    names = list(rows[header])
    if names[0].startswith("#"):  # as numpy.savetxt writes it
        names = (
            names[1:] if names[0] == "#" and len(names) > width else [names[0].removeprefix("# "), *names[1:]]
        )
    body = [rows[at] for at in filled if at > header]
    is_numbered = len(body) > 1 and all(row[0] == str(number) for number, row in enumerate(body, 1))
    if is_numbered and len(names) == width - 1 and not all(is_blank(row[-1:]) for row in body):
        names = ["", *names]  # as R's write.table leaves out the name of its row numbers
    # A separator at the end of the header alone, or of the rows alone.
    if is_blank(names[width:]) and all(is_blank(row[len(names) : width]) for row in body):
        names = (names + [""] * width)[:width]
    return Layout(names, start, len(names))


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not _is_value(cell)


def _numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    columns = ([row[at] for row in rows if at < len(row)] for at in range(min(width, _COLUMNS_LOOKED_AT)))
    return [at for at, cells in enumerate(columns) if sum(map(_is_value, cells)) > sum(map(is_text, cells))]


def _is_data(row: Row, numeric: list[int]) -> bool:
    cells = [row[at] for at in numeric if at < len(row) and row[at].strip()]
    return 0 < len(cells) >= 2 * sum(map(is_text, cells))


def _find_header(rows: Sequence[Row], full: list[int], first_data: int, options: ReadOptions) -> int | None:
    """Of the rows above the data, take that with the most known names, then the fullest, then the last."""
    known = {name for name in known_names(options) if not is_number(name)}

    @cache
    def n_known(at: int) -> int:
        return len(known.intersection(folded(cell).removeprefix("# ") for cell in rows[at]))

    candidates = [at for at in range(first_data) if at in full or n_known(at)]
    # A line such as `Rows, 150` among the titles can pass for data, so the next full row has its chance too.
    for at in [at for at in full if at >= first_data][:1]:
        if n_known(at) or all(is_text(cell) for cell in rows[at] if cell.strip()):
            candidates.append(at)
    best = max(candidates, key=lambda at: (n_known(at), _n_filled(rows[at]), at), default=None)
    # Right under as good a row of names, it is a first row of data whose cells happen to be words.
    while (
        best
        and best - 1 in candidates
        and n_known(best - 1) == n_known(best)
        and _are_names(rows[best - 1], rows[best])
    ):
        best -= 1
    return best


def _are_names(row: Row, below: Row) -> bool:
    names = [cell for cell in map(str.strip, row) if cell]
    return len(set(names)) == len(names) == _n_filled(below) > 1 and all(
        is_text(name) and not name.endswith(":") for name in names
    )


def _recurs_below(rows: Sequence[Row], at: int, options: ReadOptions) -> bool:
    """Tell whether a row's cells recur in the columns of categories, as values do and names do not."""
    below = [row for row in rows[at + 1 :] if row != rows[at] and not is_blank(row)]
    columns = zip(rows[at][:_COLUMNS_LOOKED_AT], columns_of(below, len(rows[at])), strict=False)
    again = [
        cell in cells
        for cell, cells in columns
        if cell.strip() and (cell in cells or 2 * len(set(cells)) < len(cells))
    ]
    return 3 * sum(again) > 2 * len(again) and known_names(options).isdisjoint(map(folded, rows[at]))


def _n_filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _names_columns(rows: Sequence[Row], at: int, numeric: list[int], options: ReadOptions) -> bool:
    """Whether a first row of numbers is a header: the 0, 1, 2... that pandas writes, or a model's columns."""
    names = [cell.strip() for cell in rows[at]]
    counted = names[1:] if not names[0] else names
    is_count = len(counted) > 1 and counted == [str(position) for position in range(len(counted))]
    if is_count or (options.types and set(options.types) <= set(names)):
        fractional = any(re.search("[.,]", cell) for row in rows[at + 1 :] for cell in row)
        if len(set(counted)) > 3 or (fractional and is_count) or not names[0]:
            return True
    elif not any(is_text(names[position]) for position in numeric if position < len(names)):
        is_scale, stands_apart = _as_a_scale([row for row in rows[at:] if not is_blank(row)], numeric)
        if stands_apart or not is_scale:
            return is_scale
    raise UnreadableFile(f"Row {at + 1} could be a header or data. Say which: header=true or header=false.")


def _as_a_scale(rows: Sequence[Row], numeric: list[int]) -> tuple[bool, bool]:
    """Tell whether the first row may be a header of years, wavelengths or dates, and if it plainly is.

    Such numbers rise or fall in steps, and are not like the cells under them.
    """
    usable = [row for row in rows if len(row) > max(numeric, default=0)]
    if len(usable) < 3 or usable[0] is not rows[0]:
        return False, False
    named = [at for at in numeric if not is_missing(rows[0][at])]  # an index has no name
    first, *body = ([row[at].strip() for at in named] for row in usable)
    if len(first) < 2:
        return False, False
    if all(map(is_date, first)):
        return (not any(is_date(cell) for row in body for cell in row),) * 2
    cells = np.array([first, *body], object)
    filled = np.vectorize(is_number)(cells)
    if not filled[0].all() or not (marks := possible_marks(list(cells[filled]))):
        return False, False
    numbers = np.full(cells.shape, np.nan)
    numbers[filled] = parse_numbers(list(cells[filled]), marks[0])
    top, rest = numbers[0], numbers[1:]
    steps, low, high = np.diff(top), np.fmin.reduce(rest), np.fmax.reduce(rest)
    years = all(cell.isdigit() and int(cell) in _YEARS for cell in first)
    with np.errstate(all="ignore"):
        far = bool(np.all(np.maximum(low - top, top - high) > 3 * (high - low)))
        whole_over_fractions = bool((top % 1 == 0).all() and np.mean(rest[filled[1:]] % 1 != 0) > 0.7)
        even = bool(np.allclose(steps, steps[0])) and not any(
            np.allclose(np.diff(row), steps[0]) for row in rest
        )
    if not ((steps > 0).all() or (steps < 0).all()) or not (years or len(first) > 2):
        return far and (whole_over_fractions or len(rest) >= _ROWS_TO_STAND_APART), False  # codes, perhaps
    signs = far + whole_over_fractions + (even and (years or len(first) > 3))
    signs += even and years and len(first) > 4
    return signs > 0, signs > 1


def columns_of(rows: Sequence[Row], width: int) -> list[Row]:
    """Return the cells of each column, with an empty one where a row is short."""
    return list(zip_longest(*rows, [""] * width, fillvalue=""))
